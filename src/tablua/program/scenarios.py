"""A feature file's scenarios: as they are written, and as they will run."""

from __future__ import annotations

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
        Scenario(
            node["name"],
            node["location"]["line"],
            tuple(Line(s["keyword"].strip(), s["text"], s["location"]["line"]) for s in node["steps"]),
            kind == "background",
        )
        for kind, node in blocks(parse_gherkin(path, text))
        if kind != "rule"
    ]


def runnable(path: str, text: str) -> list[Scenario]:
    """One scenario for each that would run: backgrounds put first, and outlines filled in."""
    from gherkin.pickles.compiler import Compiler

    document = parse_gherkin(path, text)
    nodes = {part["id"]: part for _, node in blocks(document) for part in (node, *node.get("steps", ()))}

    def line(step: Any) -> Line:
        node = nodes[step["astNodeIds"][0]]
        kind = _STEP_KINDS.get(step.get("type"), "")
        return Line(node["keyword"].strip(), step["text"], node["location"]["line"], kind)

    return [
        Scenario(run["name"], nodes[run["astNodeIds"][0]]["location"]["line"], tuple(map(line, run["steps"])))
        for run in Compiler().compile(document | {"uri": path})
    ]


def blocks(node: Any) -> Iterator[tuple[str, Any]]:
    """The rules, backgrounds and scenarios of a parsed document, each with its kind."""
    for child in node.get("feature", node).get("children", ()):
        for kind, block in child.items():
            yield kind, block
            yield from blocks(block)
