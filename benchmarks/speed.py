"""Times every interface at 1,000, 100,000 and 1,000,000 steps. This is `make bench`.

python -m benchmarks.speed [--sizes 1000 100000] [--only steps adapters commands] [--seed N]
"""

from __future__ import annotations

import argparse
import json
import os
import shlex
import tempfile
from pathlib import Path

from benchmarks import adapters, workload
from benchmarks.importing import measure
from tablua.cli.terminal import say, table

# The least that a command on the whole record could do: start Python, and read each step's outcome.
READ_FLOOR = """
import sqlite3, sys
for row in sqlite3.connect(sys.argv[1]).execute("select task, n, verb, outcome, progress from tablua_outcome"): pass
"""
PARTS = ("steps", "adapters", "commands")
COMMANDS = (
    "runs --json",
    "show ticket-3",
    "sql 'select verb, avg(progress) from tablua_outcome group by verb'",
    "rank read edit run_test",
    "eval",
    "gates list",
    "gates check",
    "gates audit",
    "gates replay",
    "gates suggest",
    "report --out {folder}/report.html",
    "export {folder}/runs.jsonl",
    "import {folder}/runs.jsonl --db {folder}/imported.sqlite",
    "share {folder}/shared.sqlite",
    "prune --keep-last 10 --yes",
)


def time_steps(records: dict[str, Path], seed: int) -> None:
    rows, once = [], {}
    for label, db in records.items():
        extra = () if once else ("--once",)
        found = json.loads(measure("-m", "benchmarks.steps", db, "--seed", seed, *extra).output)
        once = once or found
        for way in ("row calls", "harness"):
            ours, floor = found[way]["ours"], found[way]["floor"]
            rows.append((way, label, ours * 1000, floor * 1000, ours / floor, found["megabytes"]))
    peer = once["langgraph"]
    for name, cost in (
        ("LangGraph with SqliteSaver", peer["saved"]),
        ("the saver alone", peer["saved"] - peer["bare"]),
    ):
        rows.append((name, "new", cost * 1000, peer["floor"] * 1000, cost / peer["floor"], None))
    table(("a step through", "record", "ms", "floor ms", "times the floor", "peak MB"), rows)
    say(f"A step 10,000 deep in a run takes {once['depth']:.2f} times the tenth.")
    say(
        "Bytes a step, without text: " + ", ".join(f"{way} {size:.0f}" for way, size in once["bytes"].items())
    )


def time_commands(records: dict[str, Path]) -> None:
    rows = []
    for label, db in records.items():
        with tempfile.TemporaryDirectory(dir=db.parent) as folder:
            for line in COMMANDS:
                words = [word.format(folder=folder) for word in shlex.split(line)]
                floor = measure("-c", READ_FLOOR, db)
                cost = measure("-m", "tablua", *words, *(() if "--db" in words else ("--db", db)))
                name = " ".join(words[: 1 + (words[0] == "gates")])
                rows.append((name, label, cost.wall, cost.cpu, cost.cpu / floor.cpu, cost.megabytes))
    table(("tablua", "record", "seconds", "CPU seconds", "times the read floor", "peak MB"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--seed", type=int, default=int.from_bytes(os.urandom(2)), help="default: a new one")
    options = parser.parse_args()
    say(f"Seed {options.seed}")
    with tempfile.TemporaryDirectory() as scratch:
        records = {f"{size:,} steps": Path(scratch, f"{size}.sqlite") for size in options.sizes}
        for db, size in zip(records.values(), options.sizes, strict=True):
            workload.make(db, size, options.seed)
        if "steps" in options.only:
            time_steps(records, options.seed + 1)
        if "adapters" in options.only:
            adapters.time_calls(records, repeats=20, mode="evidence")
            adapters.time_hook(records, repeats=20, mode="evidence")
        if "commands" in options.only:
            time_commands(records)


if __name__ == "__main__":
    main()
