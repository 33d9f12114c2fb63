"""The gates that a report is about, each with what the record says of it."""

from __future__ import annotations

from pathlib import Path
from typing import Literal, NamedTuple

from tablua import measure
from tablua.errors import GateError
from tablua.gates import Gate, GateState, load
from tablua.measure import Audit, Experiment, Replay
from tablua.measure.sampling import is_sampled, stride_of
from tablua.record import Record

Source = Literal["given", "recorded", "general"]

# Oldest first, with those that a run was resumed under after those that it began under.
# A gate that was only switched off for a run, as an A/B does, comes before its other rows.
_RECORDED = """
select name, predicate, state, retired_by is not null, fixed from tablua_gate
left join (
  select gateset, max(id) as latest from (
    select gateset, id from tablua_task
    union all select s.gateset, id + 0.5 from tablua_switch s join tablua_task using (task))
  group by gateset) using (gateset)
order by state != 'off' or retired_by is not null, latest
"""


class Rule(NamedTuple):
    name: str
    state: GateState
    fixed: bool
    gherkin: str
    audits: list[Audit]
    replay: Replay
    experiments: list[Experiment]


class Unread(NamedTuple):
    """A recorded gate that cannot be run here: it is not Gherkin, or uses a phrase of the host's."""

    name: str
    text: str
    why: str


class Chosen(NamedTuple):
    source: Source
    gates: tuple[Gate, ...]
    unread: list[Unread]

    @property
    def in_use(self) -> tuple[Gate, ...]:
        """Those that a suggestion must add to."""
        return () if self.source == "general" else self.gates


class Rules(NamedTuple):
    source: Source
    gates: list[Rule]
    unread: list[Unread]
    stride: int  # about one run in so many was replayed


def choose(record: Record, given: tuple[Gate, ...] | None) -> Chosen:
    if given is not None:
        # Advice names a gate's file, and a page that is sent on should not show the sender's folders.
        return Chosen("given", tuple(gate._replace(file=Path(gate.file).name) for gate in given), [])
    gates, unread = _recorded(record)
    return Chosen("recorded", gates, unread) if gates else Chosen("general", load("general"), unread)


def rules(record: Record, chosen: Chosen) -> Rules:
    source, gates, unread = chosen
    audits, experiments = measure.audit(record, gates), measure.verdicts(record, gates)
    stride = stride_of(record)
    replays = measure.replay(
        record, gates, track=lambda runs: ((file, run) for file, run in runs if is_sampled(run.task, stride))
    )
    rows = [
        Rule(
            name=gate.name,
            state=gate.state,
            fixed=gate.fixed,
            gherkin=gate.text,
            audits=[row for row in audits if row.gate == gate.name],
            replay=replay,
            experiments=[row for row in experiments if row.gate == gate.name],
        )
        for gate, replay in zip(gates, replays, strict=True)
    ]
    return Rules(source, rows, unread, stride)


def _recorded(record: Record) -> tuple[tuple[Gate, ...], list[Unread]]:
    """Every gate that a run ran under, as it last stood."""
    latest = {name: rest for name, *rest in record.db.rows(_RECORDED)}
    gates: list[Gate] = []
    unread = []
    for name, (text, *marks) in sorted(latest.items()):
        if not text.startswith("Scenario:"):
            unread.append(Unread(name, text, "It is not written in Gherkin."))
            continue
        try:
            gates += [gate._replace(tags=_tags(*marks)) for gate in load(f"{text}\n")]
        except GateError as error:
            why = f"{error}. If the phrase is your own, name its module with --phrases."
            unread.append(Unread(name, text, why))
    return tuple(gates), unread


def _tags(state: GateState, retired: bool, fixed: bool) -> frozenset[str]:
    if state == "watching":
        return frozenset({"watch"})
    if state == "off" and retired:
        return frozenset({"retired"})
    return frozenset({"fixed"} if fixed else ())
