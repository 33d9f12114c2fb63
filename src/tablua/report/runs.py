"""Which runs a page holds, and how they are packed into it."""

from __future__ import annotations

import json
import zlib
from base64 import b64encode
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from jinja2.utils import htmlsafe_json_dumps

from tablua.record import Record, reading, views
from tablua.record.rows import Failing
from tablua.record.views import RunDetail, RunSummary, StepDetail

# In lines, of which a step is one and a run is one. A record too large to show whole gets a smaller share,
# which leaves the time to the parts that read all of it.
WHOLE, SHARE = 80_000, 30_000
MOST_FAILING = 6

_CHARACTERS = 24_000_000  # of calls and outputs, shared out among the lines
_BUNDLE_LINES = 1_000


class Runs(NamedTuple):
    """The runs that are wanted in the page. Their steps are read only while there is room for them."""

    places: dict[str, int]  # in the record: of those that the page links to, then of the latest first
    total: int
    text_limit: int  # longer calls and outputs lose their middle


class Packed(NamedTuple):
    """The runs that fit. The page unpacks a bundle only when one of its runs is wanted."""

    listed: list[tuple[RunSummary, int]]  # latest first, each with the number of its bundle
    bundles: list[str]


def chosen_runs(record: Record, examples: Iterable[str]) -> Runs:
    places = {task: place for place, task in enumerate(reading.tasks(record))}
    lines = record.db.value("select count(*) from tablua_outcome") + len(places)
    room, chosen = WHOLE if lines <= WHOLE else SHARE, {}
    for task in dict.fromkeys([*filter(places.__contains__, examples), *reversed(places)]):
        needed = 1 + record.db.value("select count(*) from tablua_outcome where task = ?", (task,))
        if needed <= room:
            room -= needed
            chosen[task] = places[task]
        elif needed <= SHARE:  # a longer run could never fit, and should not keep out those before it
            break
    return Runs(chosen, len(places), _CHARACTERS // max(min(lines, WHOLE), 1))


def details(record: Record, runs: Runs) -> Iterator[RunDetail]:
    for task in runs.places:
        found = views.detail(record, task)
        yield found._replace(steps=[_shortened(step, runs.text_limit) for step in found.steps])


def pack(record: Record, runs: Runs, room: int) -> Packed:
    """As many of the runs as fit in `room` bytes."""
    listed: list[tuple[RunSummary, int]] = []
    bundles: list[str] = []
    left = room
    for bundle in _bundles(details(record, runs)):
        text = json.dumps({found.run.task: found[1:] for found in bundle}, separators=(",", ":"))
        packed = b64encode(zlib.compress(text.encode(), 5)).decode()
        entries = [(_listed(found.run), len(bundles)) for found in bundle]
        size = len(packed) + len(htmlsafe_json_dumps(entries))
        if size <= left:
            left -= size
            listed += entries
            bundles.append(packed)
        elif size <= room:
            break
    return Packed(sorted(listed, key=lambda entry: -runs.places[entry[0].task]), bundles)


def _bundles(runs: Iterable[RunDetail]) -> Iterator[list[RunDetail]]:
    bundle, lines = [], 0
    for found in runs:
        bundle.append(found)
        if (lines := lines + len(found.steps) + 1) >= _BUNDLE_LINES:
            yield bundle
            bundle, lines = [], 0
    if bundle:
        yield bundle


def _listed(run: RunSummary) -> RunSummary:
    return run._replace(reason=_cut(run.reason, 300), cost=run.cost and round(run.cost, 9))


def _shortened(step: StepDetail, limit: int) -> StepDetail:
    return step._replace(
        cmd=_cut(step.cmd, limit),
        output=_cut(step.output, limit),
        failing=tuple(Failing(test.name, "", _cut(test.reason, 200)) for test in step.failing[:MOST_FAILING]),
        # Digits that are never shown would be most of the page.
        candidates={
            move: {model: round(p, 3) for model, p in given.items()}
            for move, given in step.candidates.items()
        },
    )


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]} […] {text[-(limit // 2) :]}"
