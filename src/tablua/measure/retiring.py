"""Marks a gate as retired in its own file, with the evidence, and leaves every other byte as it was."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from tablua.drafts import drafted
from tablua.errors import GateError, InputError
from tablua.gates import Gate, load
from tablua.gates.reader import BUILT_IN, path_of
from tablua.harness.gateset import switchable
from tablua.measure.experiments import verdict
from tablua.measure.pairs import Experiment
from tablua.plurals import counted
from tablua.record import Record


@dataclass(frozen=True)
class Retired:
    gate: str
    file: str
    line: int
    evidence: str
    forced: bool


def retire(record: Record | None, gates: str | os.PathLike[str], gate: str, force: bool = False) -> Retired:
    """Needs a "retire" verdict in the record for the gate's present text, or `force`."""
    found = switchable(load(gates), gate)
    if found.state == "off":
        raise GateError(
            f"{found.file}: the gate {gate!r} is retired already; remove @retired to bring it back"
        )
    if found.file in map(path_of, BUILT_IN) or not os.path.isfile(found.file):
        raise GateError(
            f"the gate {gate!r} is not in a file of yours; copy {found.file}, and give the copy as --gates"
        )
    result = _result(record, found, force)
    earned = result is not None and result.verdict == "retire"
    if result and not (earned or force):
        raise GateError(
            f"the verdict on {gate!r} is {result.verdict}: {result.why} To retire it anyway, use --force"
        )
    evidence = ("" if earned else "by force; ") + (_evidence(result) if result else "no A/B was run")
    line = found.scenarios[0].line
    _insert(Path(found.file).resolve(), line, [f"# retired {date.today()}: {evidence}", "@retired"])
    return Retired(gate, found.file, line, evidence, not earned)


def _result(record: Record | None, gate: Gate, force: bool) -> Experiment | None:
    try:
        if record is None:
            raise InputError(f"there is no record with a verdict on {gate.name!r}; give one")
        return verdict(record, gate, gate.name)
    except InputError as error:
        if force:
            return None
        raise GateError(f"{error}; or retire it with no verdict, by --force") from None


def _evidence(result: Experiment) -> str:
    said = f"{'a live' if result.live else 'an'} A/B of {counted(result.pairs, 'pair')} said {result.verdict}"
    if not result.pairs:
        return said
    on, off = result.on, result.off
    return (
        f"{said} at a margin of {100 * result.margin:g} points: {on.works:.0%} of runs worked with it and "
        f"{off.works:.0%} without, in {on.steps:.1f} and {off.steps:.1f} steps"
        + (f"; {result.crashed} crashed" if result.crashed else "")
    )


def _insert(path: Path, before: int, added: list[str]) -> None:
    """Adds lines with the indent and ending of line `before`. The file is replaced whole or not at all."""
    if not os.access(path, os.W_OK):
        raise GateError(f"{path} is read-only; make it writable")
    lines = path.read_bytes().splitlines(keepends=True)
    parts = re.fullmatch(rb"(\xef\xbb\xbf|)([ \t]*)(.*?)(\r\n|\r|\n)", lines[before - 1], re.DOTALL)
    assert parts  # a scenario has steps after it
    mark, indent, text, ending = parts.groups()
    lines[before - 1] = mark + b"".join(indent + line + ending for line in (*map(str.encode, added), text))
    with drafted(path) as draft:
        draft.write_bytes(b"".join(lines))
