"""Finds the code that a failure points to, and as much of it as fits in a prompt."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from tablua.agent.testing import Case
from tablua.program.syntax import BOM, lines_of, plain
from tablua.program.units import Span, spans

_FRAME = re.compile(r"([\w./-]+\.\w+)(?::|\", line )(\d+)")
_WORD = re.compile(r"[A-Za-z_]\w+")
# It starts at a line's end, which is found ten times sooner than a word.
_DEFINITION = re.compile(
    r"\n(?:[ \t]*+(?:(?:async|export|default|pub|public|private|static|final|abstract|local) )*+"
    r"(?:def|class|function|func|fn|const) +|(?=\w++ *[:=]))(\w+)"
)
_IMPORT = re.compile(r"^\s*(?:from|import) .*|.*\brequire\(.*", re.MULTILINE)
_HOPS = 4  # from a test, along the names that each piece of code uses
_BREADTH = 12


class Excerpt(NamedTuple):
    """A whole file, or with `unit` one function, class or method of it."""

    path: str
    unit: str
    text: str


class Place(NamedTuple):
    path: str
    span: Span | None


class Sources:
    """A program's texts by path, with the files that define each name and that are each module."""

    def __init__(self, texts: Mapping[str, str], base: Sources | None = None) -> None:
        self.texts: Mapping[str, str] = {**base.texts, **texts} if base else texts
        self._own, self._base = texts, base
        self._found: dict[str, list[str]] = {}

    def with_edits(self, edits: Mapping[str, str]) -> Sources:
        """Only the edits are read anew, so a step costs little in a large project."""
        return Sources(edits, self)

    def defining(self, name: str) -> list[str]:
        if name not in self._found:
            earlier = self._base.defining(name) if self._base else []
            self._found[name] = [path for path in earlier if path not in self._own]
            self._found[name] += [path for path, names in self._names.items() if name in names]
        return self._found[name]

    def named(self, module: str) -> list[str]:
        return self.defining(f"/{module}")

    @cached_property
    def _names(self) -> dict[str, set[str]]:
        return {
            path: {*_DEFINITION.findall(f"\n{text.removeprefix(BOM)}"), f"/{_module(path)}"}
            for path, text in self._own.items()
        }


def locate(failing: Sequence[Case], program: Sources, tests: Mapping[str, str], size: int) -> list[Excerpt]:
    """The likeliest of `sources` first, up to `size` characters. Large files come a unit at a time."""
    found: list[Excerpt] = []
    for path, span in _ranked(failing, program, tests):
        text = program.texts[path]
        choices = [Excerpt(path, span.name, _text(text, span))] if span else []
        if len(text) <= (size // 2 if _spans(path, text) else size):
            choices.insert(0, Excerpt(path, "", plain(text)))
        for excerpt in choices:
            others = [other for other in found if not _holds(excerpt, other)]
            fits = sum(len(piece.text) for piece in (*others, excerpt)) <= size
            if fits and not any(_holds(other, excerpt) for other in found):
                at = next((n for n, other in enumerate(found) if _holds(excerpt, other)), len(found))
                found = [*others[:at], excerpt, *others[at:]]
    return found


def test_source(case: Case, tests: Mapping[str, str]) -> str:
    """The failing test's own code; the start of its file if it never loaded."""
    text = tests.get(case.file, "")
    name = ".".join(case.id.partition("[")[0].split("::")[1:])
    span = next((span for span in _spans(case.file, text) if span.name == name), None)
    return _text(text, span) if span else plain(text)[:1500]


def _ranked(failing: Sequence[Case], program: Sources, tests: Mapping[str, str]) -> list[Place]:
    scores: dict[Place, float] = {}
    sources = program.texts

    def follow(text: str, context: str, home: str, weight: float) -> Iterator[tuple[Place, float]]:
        imported = set(_WORD.findall(" ".join(_IMPORT.findall(context))))
        for name in dict.fromkeys(_WORD.findall(text)):
            paths = program.defining(name)
            near = [path for path in paths if path == home] or [p for p in paths if _module(p) in imported]
            for path in near or paths[:_BREADTH]:
                share = weight / len(near) if near else weight / len(paths) / 2
                units = _spans(path, sources[path])
                named = [Place(path, span) for span in units if span.name.rpartition(".")[2] == name]
                # A name that is no unit is a constant, or is not Python.
                yield from ((place, share) for place in named or [Place(path, None)])
                # Using a class calls its special methods, which no code names.
                yield from ((Place(path, s), share * 0.8) for s in units if s.name.startswith(f"{name}.__"))

    front: list[tuple[Place, float]] = []
    for case in failing:
        for depth, place in enumerate(reversed(list(_frames(case.detail, sources)))):
            front.append((place, 2 + 1 / (1 + depth)))
        own = tests.get(case.file, "")
        front += follow(f"{test_source(case, tests)}\n{case.reason}\n{case.id}", own, "", 1)
        hints = {*_WORD.findall(" ".join(_IMPORT.findall(own))), _module(case.file).removeprefix("test_")}
        front += ((Place(path, None), 0.3) for hint in sorted(hints) for path in program.named(hint))
    for _ in range(_HOPS):
        fresh = [place for place, _ in front if place not in scores]
        for place, weight in front:
            scores[place] = max(scores.get(place, 0), weight)
        front = []
        for place in sorted(dict.fromkeys(fresh), key=scores.__getitem__, reverse=True)[:_BREADTH]:
            if place.span and place.span.kind != "class":
                text = sources[place.path]
                front += follow(_text(text, place.span), text, place.path, scores[place] * 0.6)
    ranked = sorted(scores, key=scores.__getitem__, reverse=True)
    return ranked or _by_words(failing, sources)


def _by_words(failing: Sequence[Case], sources: Mapping[str, str]) -> list[Place]:
    """With no frame and no name to go on: the files that share most words with the failure."""
    words = set(_WORD.findall(" ".join(f"{case.id} {case.detail}" for case in failing)))
    shared = Counter(
        {path: len(words & {*_WORD.findall(f"{path} {text}")}) for path, text in sources.items()}
    )
    return [Place(path, None) for path, _ in shared.most_common()]


def _frames(detail: str, sources: Mapping[str, str]) -> Iterator[Place]:
    for path, line in _FRAME.findall(detail):
        if path in sources:
            around = [span for span in _spans(path, sources[path]) if span.start < int(line) <= span.end]
            yield Place(path, around[-1] if around else None)


def _module(path: str) -> str:
    return path.removesuffix("/__init__.py").rpartition("/")[2].partition(".")[0]


def _holds(outer: Excerpt, inner: Excerpt) -> bool:
    return outer.path == inner.path and (not outer.unit or f"{inner.unit}.".startswith(f"{outer.unit}."))


def _text(text: str, span: Span) -> str:
    return "".join(lines_of(plain(text))[span.start : span.end])


_spans = lru_cache(maxsize=512)(spans)
