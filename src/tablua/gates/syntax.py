"""Reads Gherkin into plain data, which can be kept: the parser takes longer to import than a hook may run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, TypedDict

from tablua.errors import GateError, brief

MAX_LINE = 2000
MAX_SCENARIOS = 1000

_KEYWORD = (
    r"(?i)^(\s*)(?:(feature|rule|background|scenario outline|scenario|examples|example)\s*:"
    r"|(given|when|then|and|but)\s+)"
)
_NOTE = r"(?i)\s*#+\s*(gate|because)\s*:(.*)"


class Parsed(TypedDict):
    """One scenario. Lines are numbered as in the file."""

    title: str
    line: int
    tags: list[str]
    steps: list[tuple[int, str, str, bool]]  # line, keyword, text, whether it is a consequence
    notes: list[tuple[int, str, str]]  # line, "gate" or "because", text


def parse(text: str, file: str) -> list[Parsed]:
    """The scenarios of a `.feature` file, or of the `feature` source blocks of an `.org` file."""
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    for number, line in enumerate(lines, 1):
        if len(line) > MAX_LINE:
            raise GateError(f"{file}:{number}: the line has {len(line)} characters; keep it to {MAX_LINE}")
    is_org = file.lower().endswith(".org")
    blocks = _source_blocks(lines, file) if is_org else [(0, lines)]
    return [scenario for before, block in blocks for scenario in _scenarios(block, before, file)]


def _source_blocks(lines: list[str], file: str) -> Iterator[tuple[int, list[str]]]:
    """Each block's lines, with the number of lines before them."""
    start = None
    for number, line in enumerate(lines, 1):
        words = line.lower().split()[:2]
        if words in (["#+begin_src", "feature"], ["#+begin_src", "gherkin"]) and start is None:
            start = number
        elif words[:1] == ["#+end_src"] and start is not None:
            yield start, lines[start : number - 1]
            start = None
    if start is not None:
        raise GateError(f"{file}:{start}: this source block never ends; close it with #+end_src")


def _scenarios(lines: list[str], before: int, file: str) -> list[Parsed]:
    from gherkin.errors import CompositeParserException
    from gherkin.parser import Parser
    from gherkin.pickles.compiler import Compiler

    # Gherkin would take "given" for prose, and drop the condition without a word.
    lines = [re.sub(_KEYWORD, _capitalised, line) for line in lines]
    if sum(line.lstrip().startswith(("Scenario", "Example", "|")) for line in lines) > MAX_SCENARIOS:
        raise GateError(f"{file}: it has too many scenarios; keep to {MAX_SCENARIOS}")
    if not any(line.lstrip().startswith("Feature:") for line in lines):
        lines, before = ["Feature:", *lines], before - 1
    try:
        document: Any = Parser().parse("\n".join(lines) + "\n")
    except CompositeParserException as error:
        number = min(error.errors[0].location["line"], len(lines))
        raise _not_gherkin(file, before + number, lines[number - 1]) from None

    nodes = {node["id"]: node for node in _nodes(document["feature"]) if "id" in node}
    for node in (document["feature"], *nodes.values()):
        _refuse_prose(node, lines, before, file)

    def line_of(node_id: str) -> int:
        return before + int(nodes[node_id]["location"]["line"])

    scenarios = []
    document["uri"] = file
    try:
        pickles = Compiler().compile(document)
    except re.error as error:  # the compiler takes a column's name for a pattern
        raise GateError(
            f"{file}: {error.pattern!r} cannot name a column of Examples; use plain words"
        ) from None
    for pickle in pickles:
        steps = [(step["astNodeIds"][0], step["text"], step["type"]) for step in pickle["steps"]]
        scenario = Parsed(
            title=" ".join(pickle["name"].split()),
            line=line_of(pickle["astNodeIds"][0]),
            tags=[tag["name"][1:].lower() for tag in pickle["tags"]],
            steps=[(line_of(i), nodes[i]["keyword"], text, kind == "Outcome") for i, text, kind in steps],
            notes=[],
        )
        scenarios.append(scenario)
    notes = [(before + c["location"]["line"], re.match(_NOTE, c["text"])) for c in document["comments"]]
    _assign(
        [(line, note[1].lower(), " ".join(note[2].split())) for line, note in notes if note], scenarios, file
    )
    return scenarios


def _assign(notes: list[tuple[int, str, str]], scenarios: list[Parsed], file: str) -> None:
    """A note belongs to the scenario that it stands in, but a second name belongs to the next one."""
    starts = sorted({scenario["line"] for scenario in scenarios})
    by_start: dict[int, list[tuple[int, str, str]]] = {start: [] for start in starts}
    owner = 0
    for line, kind, text in notes:
        while owner + 1 < len(starts) and starts[owner + 1] < line:
            owner += 1
        if starts and kind == "gate" and any(note[1] == "gate" for note in by_start[starts[owner]]):
            owner += 1
        if owner == len(starts):
            raise GateError(
                f"{file}:{line}: '# {kind}: {text}' belongs to no scenario; add a 'Scenario:' line"
            )
        by_start[starts[owner]].append((line, kind, text))
    for scenario in scenarios:
        scenario["notes"] = by_start[scenario["line"]]


def _refuse_prose(node: dict[str, Any], lines: list[str], before: int, file: str) -> None:
    """Gherkin reads a misspelt first step as a description. Prose is for the Feature alone, and has no steps."""
    for prose in node.get("description", "").split("\n"):
        if prose.strip() and ("steps" in node or prose.lstrip().startswith("Then ")):
            raise _not_gherkin(file, before + lines.index(prose, node["location"]["line"]) + 1, prose)


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _nodes(child)


def _capitalised(found: re.Match[str]) -> str:
    return f"{found[1]}{found[2].title()}:" if found[2] else f"{found[1]}{found[3].title()} "


def _not_gherkin(file: str, number: int, line: str) -> GateError:
    return GateError(
        f"{file}:{number}: {brief(line.strip())} is not Gherkin here; start with 'Scenario:', "
        "then lines that begin with Given, When, And, But or Then, or with # for a comment"
    )
