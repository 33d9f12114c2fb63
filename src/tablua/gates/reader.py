"""Loads gates: from a file, a built-in set or Gherkin text, to predicates."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

from tablua.errors import GateError, brief, misspelling_of, nearest
from tablua.gates import syntax, wording
from tablua.gates.conditions import condition, keyword
from tablua.gates.consequences import consequence
from tablua.gates.gate import Claim, Condition, Gate, Scenario

T = TypeVar("T")
GateSource = str | os.PathLike[str] | Gate | Iterable["GateSource"] | None
Parser = Callable[[str, str], list[syntax.Parsed]]

BUILT_IN = ("general", "builder")
_TAGS = ("fixed", "watch", "retired")


def load(source: GateSource, parse: Parser = syntax.parse) -> tuple[Gate, ...]:
    """The gates of a path, a built-in set's name, Gherkin text, or a list of any of these."""
    if source is None:
        return ()
    if isinstance(source, Gate):
        return (source,)
    if isinstance(source, str) and "\n" in source:
        return _gates(parse(source, "<gates>"), "<gates>")
    if isinstance(source, str | os.PathLike):
        path = path_of(source)
        return _gates(parse(_read(path), path), path)
    gates: dict[str, Gate] = {}
    for gate in (gate for part in source for gate in load(part, parse)):
        if gates.setdefault(gate.name, gate) is not gate:
            raise GateError(
                f"{gate.file}: the gate {gate.name!r} is in {gates[gate.name].file} too; rename one"
            )
    return tuple(gates.values())


def path_of(source: str | os.PathLike[str]) -> str:
    built_in = os.path.join(os.path.dirname(__file__), f"{source}.feature")
    return built_in if source in BUILT_IN else os.fspath(source)


def find(gates: Sequence[Gate], name: str) -> Gate:
    for gate in gates:
        if gate.name == name:
            return gate
    close = nearest(str(name), [gate.name for gate in gates])
    hint = f"the nearest is {close!r}" if close else "no gates are loaded"
    raise GateError(f"there is no gate named {brief(name)}; {hint}")


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8") as file:
            return file.read()
    except UnicodeDecodeError:
        raise GateError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise GateError(
            f"{path}: {error.strerror}; give a .feature or .org file, or one of {', '.join(BUILT_IN)}"
        ) from None


def _gates(scenarios: list[syntax.Parsed], file: str) -> tuple[Gate, ...]:
    by_name: dict[str, list[syntax.Parsed]] = {}
    for scenario in scenarios:
        by_name.setdefault(_at(file, scenario["line"], _name, scenario), []).append(scenario)
    return tuple(_gate(name, parts, file) for name, parts in by_name.items())


def _gate(name: str, parts: list[syntax.Parsed], file: str) -> Gate:
    reasons = {text: line for part in parts for line, kind, text in part["notes"] if kind == "because"}
    unmeasured = [text for text in reasons if text.lower().startswith("unmeasured")]
    return Gate(
        name=name,
        scenarios=tuple(_scenario(name, part, file) for part in parts),
        claims=tuple(
            _at(file, line, _claim, text, line) for text, line in reasons.items() if text not in unmeasured
        ),
        unmeasured="; ".join(text.partition(":")[2].strip() or text for text in unmeasured),
        tags=_at(file, parts[0]["line"], _tags, parts),
        file=file,
    )


def _name(scenario: syntax.Parsed) -> str:
    name = next(
        (wording.tidy(text).strip("\"'") for _, kind, text in scenario["notes"] if kind == "gate"), ""
    )
    if not name:
        raise GateError(
            f"the scenario {brief(scenario['title'])} has no name; add a line '# gate: some_name' to it"
        )
    if not re.fullmatch(r"[\w.-]+", name):
        raise GateError(f"{brief(name)} cannot name a gate; use letters, digits, '_', '-' and '.' only")
    return name


def _tags(parts: list[syntax.Parsed]) -> frozenset[str]:
    tags = frozenset(tag for part in parts for tag in part["tags"])
    for tag in tags.difference(_TAGS):
        if meant := misspelling_of(tag, _TAGS):  # a misspelt @watch would enforce the gate
            raise GateError(f"@{tag} is not a tag of Tablua's; write @{meant}, or a tag less like it")
    for tag in tags.intersection(_TAGS).difference(parts[0]["tags"]):
        raise GateError(f"@{tag} is for a whole gate; put it on this first scenario, or name the other apart")
    if "fixed" in tags and tags & {"watch", "retired"}:
        raise GateError("a @fixed gate is always on, so it cannot be @watch or @retired too; remove one tag")
    return tags


def _scenario(name: str, parsed: syntax.Parsed, file: str) -> Scenario:
    steps = parsed["steps"]
    conditions = tuple(_at(file, line, condition, text) for line, _, text, then in steps if not then)
    consequences = tuple(_at(file, line, consequence, text) for line, _, text, then in steps if then)
    if not consequences:
        raise GateError(
            f"{file}:{parsed['line']}: the gate {name!r} has no Then line; say which moves it holds"
        )
    lines = [
        f"Scenario: {parsed['title']}",
        f"# gate: {name}",
        *(f"{word}{wording.tidy(text)}" for _, word, text, _ in steps),
        *(f"# because: {text}" for _, kind, text in parsed["notes"] if kind == "because"),
    ]
    return Scenario(parsed["title"] or name, conditions, consequences, "\n  ".join(lines), parsed["line"])


def _claim(text: str, line: int) -> Claim:
    parts = [wording.tidy(part) for part in wording.split(wording.tidy(text), "|")]
    if len(parts) != 4 or not all(parts) or parts[3].lower() not in ("more", "less"):
        raise GateError(
            f"the reason {brief(text)} is not a claim; write 'move | situation | effect | more' "
            "(or less), or 'unmeasured: why'"
        )
    move, situation, effect, direction = parts
    return Claim(
        text=" | ".join(parts),
        move=None if move.lower() == "any" else wording.unquoted(move),
        situation=() if situation.lower() == "any" else _situation(situation),
        effect=keyword(wording.unquoted(effect)),
        direction="more" if direction.lower() == "more" else "less",
        line=line,
    )


def _situation(text: str) -> tuple[Condition, ...]:
    """Conditions between commas. A piece that is no condition by itself goes on with the one before it."""
    conditions: list[Condition] = []
    for piece in wording.split(text, ",;"):
        try:
            conditions.append(condition(piece))
        except GateError as alone:
            try:
                conditions[-1] = condition(f"{conditions[-1].text},{piece}")
            except (GateError, IndexError):
                raise alone from None
    return tuple(conditions)


def _at(file: str, line: int, read: Callable[..., T], *args: object) -> T:
    try:
        return read(*args)
    except GateError as error:
        raise GateError(f"{file}:{line}: {error}") from None
