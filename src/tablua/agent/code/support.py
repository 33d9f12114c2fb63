"""Finds the files that the tests judge by, where their names do not say so: data, helpers and runners."""

from __future__ import annotations

import re
import shlex
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise

from tablua.agent.code.guard import is_code
from tablua.errors import InputError

_FILE_NAME = re.compile(r"[\w-]+(?:\.\w+)+")
_DATA_FOLDERS = {"fixtures", "__fixtures__", "golden", "snapshots", "expected", "test_data"}
_HELPER_NAME = re.compile(r"(?:help|support|testing|assert|check|util)\w*\.py$")
_DEFINED = re.compile(r"^(?:def|class) +([a-zA-Z]\w*)", re.MULTILINE)
_ASSERTION = re.compile(r"^ +assert ", re.MULTILINE)
_REPORTS = re.compile(r"""[<'"]testcase\b""")


def runners(command: str, paths: Collection[str], program: Mapping[str, str]) -> Iterator[str]:
    """The files that a test command names, and those that write a JUnit report."""
    try:
        words = [word.rpartition("=")[2].removeprefix("./") for word in shlex.split(command)]
    except ValueError as error:
        raise InputError(f"The test command cannot be read: {error}. Check its quotes.") from error
    modules = [name.replace(".", "/") for option, name in pairwise(words) if option == "-m"]
    words += [module + end for module in modules for end in (".py", "/__main__.py")]
    yield from (word for word in words if word in paths)
    yield from (path for path, text in program.items() if _REPORTS.search(text))


def data_files(paths: Collection[str], tests: Mapping[str, str], program: Mapping[str, str]) -> Iterator[str]:
    """What is kept in a folder for test data, or is named by the tests and not by the program."""
    named = {name for text in tests.values() for name in _FILE_NAME.findall(text)}
    for path in paths:
        *folders, name = path.split("/")
        if is_code(path):
            continue
        if _DATA_FOLDERS & {*folders} or (name in named and not any(name in t for t in program.values())):
            yield path


def helpers(program: Mapping[str, str]) -> Iterator[str]:
    """Modules of fixtures, or of nothing but assertions."""
    for path, text in program.items():
        if "\n@pytest.fixture" in text:
            yield path
        elif _HELPER_NAME.search(path) and _ASSERTION.search(text):
            names = _DEFINED.findall(text)
            if names and all(name.startswith(("assert", "check", "expect", "verify")) for name in names):
                yield path
