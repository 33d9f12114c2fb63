"""Matches a line of Gherkin to a template such as "the stage is {name}"."""

from __future__ import annotations

import re
from collections.abc import Iterable
from itertools import pairwise
from typing import Any

from tablua.errors import GateError, brief, nearest

QUOTES = "\"'`"

_QUOTED = "|".join(f"{quote}[^{quote}]+{quote}" for quote in QUOTES)
_NAME = rf"""(?:{_QUOTED}|(?!(?:is|was|not)(?!\S))[^\s,;"'`]+)"""
_NUMERALS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten")
_SLOTS = {
    "n": rf"\d{{1,9}}|{'|'.join(_NUMERALS)}",
    "number": r"-?\d{1,18}(?:\.\d+)?",
    "name": _NAME,
    "names": rf"{_NAME}(?:(?:[,;] (?:and |or )?|[,;]| and | or ){_NAME})*",
    "text": r".+",
}
_PUNCTUATION = str.maketrans("\u201c\u201d\u201e\u2018\u2019", '"""\'\'')


def tidy(line: str) -> str:
    """A line as an editor may have left it, with straight quotes, single spaces and no full stop."""
    return " ".join(line.translate(_PUNCTUATION).split()).rstrip(".;, ")


def split(line: str, separators: str) -> list[str]:
    """The pieces of a tidy line between any of the `separators`, but for those inside a quoted name."""
    found = re.finditer(rf"(?<!\w)(?:{_QUOTED})(?!\w)|([{re.escape(separators)}])", line)
    cuts = [-1, *(mark.start() for mark in found if mark[1]), len(line)]
    return [line[start + 1 : end] for start, end in pairwise(cuts)]


def unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in QUOTES else text


def match(template: str, line: str) -> list[Any] | None:
    """The values in the slots of `template`, if `line` fits it in any letter case. "(s)" is optional text."""
    pieces = re.split(r"([{(].*?[})])", template)
    lower = line.lower()
    # Most templates are ruled out by their plain words, so their patterns are never compiled.
    if not all(words.lower() in lower for words in pieces[::2]):
        return None
    slots = [piece[1:-1] for piece in pieces if piece.startswith("{")]
    found = re.fullmatch("".join(map(_pattern, pieces)), line, re.IGNORECASE)
    return list(map(_value, slots, found.groups())) if found else None


def check_template(template: str) -> None:
    for slot in re.findall(r"{(.*?)}", template):
        if slot not in _SLOTS:
            known = ", ".join(f"{{{name}}}" for name in _SLOTS)
            raise GateError(f"the phrase {template!r} has the unknown slot {{{slot}}}; use one of {known}")


def unknown(kind: str, line: str, templates: Iterable[str]) -> GateError:
    close = nearest(line, [_filled(template, line) for template in templates])
    return GateError(f"{brief(line)} is not a known {kind}; the nearest is {close!r}")


def _filled(template: str, line: str) -> str:
    """A template with the values of a mistyped line in its slots, so that it can be pasted."""
    from difflib import get_close_matches

    if not line.lower().startswith("the "):
        template = template.removeprefix("(the )")
    text = template.replace("(", "").replace(")", "")
    own = re.sub(r"{.*?}", "", text).lower().split()
    values = [word for word in line.split()[:30] if not get_close_matches(word.lower(), own, cutoff=0.7)]

    def fill(slot: re.Match[str]) -> str:
        numeric = slot[1] in ("n", "number")
        fitting = [word for word in values if word[0].isdigit() == numeric]
        if not fitting:
            return "2" if numeric else "NAME"
        values.remove(value := fitting[0 if slot.start() == 0 or slot[1] == "name" else -1])
        return value.rstrip("+")

    return re.sub(r"{(.*?)}", fill, text)


def _pattern(piece: str) -> str:
    if piece.startswith("{"):
        return f"({_SLOTS[piece[1:-1]]})"
    return f"(?:{re.escape(piece[1:-1])})?" if piece.startswith("(") else re.escape(piece)


def _value(slot: str, text: str) -> object:
    if slot == "n":
        return int(text) if text.isdecimal() else _NUMERALS.index(text.casefold())
    if slot == "number":
        return float(text)
    if slot == "names":
        names = [name for name in re.findall(_NAME, text) if name.lower() not in ("and", "or")]
        return frozenset(unquoted(name).lower() for name in names)
    return unquoted(text)
