"""The demo's problems: working functions, with bugs put in at random."""

from __future__ import annotations

import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, lru_cache
from importlib.resources import files
from itertools import cycle, islice
from random import Random
from typing import Any

from tablua.demo.cases import Problem, call, checked
from tablua.demo.code import meaning
from tablua.demo.edits import KINDS, edits
from tablua.demo.tester import Tester, passed
from tablua.errors import InputError, brief

TWO_BUGS = 0.25  # the share of problems that have a second


@cache
def working() -> dict[str, Problem]:
    listed = tomllib.loads(files("tablua.demo").joinpath("functions.toml").read_text("utf-8"))
    functions = [with_answers(entry["source"], entry["cases"]) for entry in listed["function"]]
    return {function.name: function for function in functions}


def names(functions: Sequence[str], count: int, seed: int = 0) -> list[str]:
    """Problems on each function in turn: "gcd-1", "median-1", "gcd-2". Another seed gives other bugs."""
    turns = enumerate(islice(cycle(functions), count))
    return [f"{function}-{seed * 1000 + i // len(functions) + 1}" for i, function in turns]


def problems() -> list[str]:
    """Those of an A/B."""
    return names(list(working()), 10 * len(working()))


def split(seed: int) -> tuple[list[str], list[str]]:
    """Half of the functions to practise on, and half for the learner not to see."""
    functions = Random(seed).sample(list(working()), len(working()))
    return functions[::2], functions[1::2]


@lru_cache(maxsize=1024)
def broken(name: str) -> Problem:
    """The problem of this name, which is also the seed of its bugs. Every kind of edit is as likely a bug."""
    function, random = working().get(name.partition("-")[0]), Random(name)
    if function is None:
        raise InputError(f"the demo has no problem {brief(name)}; name one of its functions, as in 'gcd-7'")
    source = function.source
    with Tester(function) as tester:
        for _ in range(1 + (random.random() < TWO_BUGS)):
            source = _with_bug(source, tester, random)
    return replace(function, name=name, source=source)


def _with_bug(source: str, tester: Tester, random: Random) -> str:
    """Only an edit that changes what the cases show, and leaves one failing, is a bug."""
    before = [tried.reason for tried in tester.test(source)]
    for edited in _edited(source, random):
        results = tester.test(edited)
        differs = [tried.reason for tried in results] != before
        if differs and passed(results) < len(results) and results[0].symptom != "SyntaxError":
            return edited
    return source


def _edited(source: str, random: Random) -> Iterator[str]:
    """The source with each edit that parses, kind by kind, in random order."""
    for kind in random.sample(list(KINDS), len(KINDS)):
        found = edits(source)[kind]
        for edit in random.sample(found, len(found)):
            if meaning(edit.apply(source)):
                yield edit.apply_neatly(source)


def with_answers(source: str, inputs: list[list[Any]]) -> Problem:
    """A working function as a problem, whose cases expect what it gives for these arguments."""
    problem = checked(source, [(arguments, None) for arguments in inputs], None, Problem.timeout)
    namespace: dict[str, Any] = {}
    exec(source, namespace)
    cases = tuple((arguments, call(namespace[problem.function], arguments)) for arguments in inputs)
    return replace(problem, cases=cases, timeout=0.02, short=True)
