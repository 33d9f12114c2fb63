"""A feature file's scenarios: as they are written, and as they will run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from tablua.program.syntax import parse_gherkin

_STEP_KINDS = {"Context": "given", "Action": "when", "Outcome": "then"}


class Line(NamedTuple):
    keyword: str
    text: str
    number: int
    kind: str = ""  # given, when or then, once And and But are resolved


class Scenario(NamedTuple):
    name: str
    number: int  # of its heading's line
    lines: tuple[Line, ...]
    background: bool = False


def written(path: str, text: str) -> list[Scenario]:
    """Every scenario and background, in the file's order."""
    return [
        Scenario(node["name"], node["location"]["line"], _lines(node["steps"]), kind == "background")
        for kind, node in blocks(parse_gherkin(path, text))
        if kind != "rule"
    ]


def runnable(path: str, text: str) -> list[Scenario]:
    """One scenario for each that would run: backgrounds put first, and outlines filled in."""
    # Gherkin's own compiler takes a column's name for a regular expression, and fails on "price (EUR".
    return list(_runs(parse_gherkin(path, text).get("feature", {}), []))


def is_gates(text: str) -> bool:
    """Whether a feature file holds Tablua's gates, whose lines need no step definitions."""
    return bool(re.search(r"^[ \t]*#[ \t]*gate[ \t]*:", text, re.IGNORECASE | re.MULTILINE))


def blocks(node: Any) -> Iterator[tuple[str, Any]]:
    """The rules, backgrounds and scenarios of a parsed document, each with its kind."""
    for child in node.get("feature", node).get("children", ()):
        for kind, block in child.items():
            yield kind, block
            yield from blocks(block)


def _runs(parent: Any, background: list[Any]) -> Iterator[Scenario]:
    for child in parent.get("children", ()):
        if "background" in child:
            background = background + child["background"]["steps"]
        elif "rule" in child:
            yield from _runs(child["rule"], background)
        else:
            node = child["scenario"]
            for example in _examples(node):
                own = [step | {"text": _filled(step["text"], example)} for step in node["steps"]]
                lines = _lines(background + own if own else [])
                yield Scenario(_filled(node["name"], example), node["location"]["line"], lines)


def _examples(scenario: Any) -> Iterator[dict[str, str]]:
    if not scenario["examples"]:
        yield {}
    for table in scenario["examples"]:
        for row in table["tableBody"]:
            cells = zip(table["tableHeader"]["cells"], row["cells"], strict=True)
            yield {name["value"]: cell["value"] for name, cell in cells}


def _filled(text: str, example: dict[str, str]) -> str:
    return re.sub("<([^<>]+)>", lambda found: example.get(found[1], found[0]), text)


def _lines(steps: list[Any]) -> tuple[Line, ...]:
    lines, kind = [], ""
    for step in steps:
        kind = kind if step["keywordType"] == "Conjunction" else _STEP_KINDS.get(step["keywordType"], "")
        lines.append(Line(step["keyword"].strip(), step["text"], step["location"]["line"], kind))
    return tuple(lines)
