"""What the default gates, and suggested ones, would have held in real agents' runs.

python -m benchmarks.gates [--data FOLDER] [--splits 5]

The runs are InterCode's, mini-swe-agent's and AgentDojo's: benchmarks/convert.py credits and makes them.
"""

from __future__ import annotations

import argparse
import json
import lzma
import random
from pathlib import Path
from typing import Any

import tablua
from tablua.cli.terminal import say, table
from tablua.gates import GateSource, load
from tablua.harness.transfer import import_run
from tablua.measure import Replay, replay, suggest

Runs = list[dict[str, Any]]


def read(path: Path) -> Runs:
    with lzma.open(path) as lines:
        return [json.loads(line) for line in lines]


def recorded(runs: Runs) -> tablua.Record:
    record = tablua.open(":memory:", changes={"attempt", "edit"})
    with record.db.write():
        for run in runs:
            import_run(record, run)
    return record


def enforced() -> GateSource:
    """Those of the default gates that hold calls, and do not only watch."""
    return [gate for gate in load("general") if gate.state == "on"]


def suggested_elsewhere(runs: Runs, seed: int) -> tuple[list[str], Replay]:
    """Gates suggested from 70% of the problems, and their replay together on the other 30%."""
    problems = sorted({run["problem"] for run in runs})
    unseen = set(random.Random(seed).sample(problems, round(0.3 * len(problems))))
    with recorded([run for run in runs if run["problem"] not in unseen]) as record:
        found = suggest(record)
    with recorded([run for run in runs if run["problem"] in unseen]) as record:
        return [gate.gate for gate in found.gates], replay(record, found.gherkin, together=True)[-1]


def shares(row: Replay) -> tuple[str, str]:
    return (
        f"{row.repeats / row.all_repeats:.1%} of {row.all_repeats:,}",
        f"{row.harmed / row.all_successes:.2%} of {row.all_successes:,}",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--splits", type=int, default=5)
    options = parser.parse_args()
    paths = sorted((options.data / "runs").glob("*.jsonl.xz"))
    if not paths:
        parser.error(f"no runs in {options.data}; make them with benchmarks.convert, or give --data")

    default, suggested = [], []
    for path in paths:
        source, runs = path.name.split(".")[0], read(path)
        with recorded(runs) as record:
            default.append((source, "default", *shares(replay(record, enforced(), together=True)[-1])))
            watching = replay(record, [gate for gate in load("general") if gate.state == "watching"])
            default += [(source, f"{row.gate} (@watch)", *shares(row)) for row in watching]
        for seed in range(options.splits):
            names, row = suggested_elsewhere(runs, seed)
            suggested.append((source, seed, ", ".join(names) or "none", *shares(row)))
    figures = ("wasted repeats held", "successful runs harmed")
    table(("source", "gates", *figures), default)
    say()
    table(("source", "split", "suggested from other problems", *figures), suggested)


if __name__ == "__main__":
    main()
