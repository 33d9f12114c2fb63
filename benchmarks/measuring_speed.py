"""How long audit, replay and suggest take on a million steps, and in how much memory.

python -m benchmarks.measuring_speed [--data FOLDER] [--steps 1000000]
"""

from __future__ import annotations

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

from benchmarks.gates import read, recorded
from benchmarks.importing import measure
from benchmarks.speed import READ_FLOOR
from benchmarks.workload import repeat
from tablua.cli.terminal import table

BY_FACT = """
Scenario: one agent's attempts
  # gate: by_fact
  Then attempt is not offered
  # because: attempt | the fact agent is sql/gpt-3.5, 2+ stalls | Step Broken | more
"""
COMMANDS = (
    "audit",
    "audit --gates builder",
    "audit --gates by_fact.feature",
    "replay",
    "replay --gates builder",
    "suggest",
)


def grow(source: Path, db: Path, steps: int) -> int:
    """A record of the source's runs, over and over under new names. Returns how many steps it has."""
    with recorded(read(source)) as record:
        record.db.rows("vacuum into ?", (str(db),))
        once = record.db.value("select count(*) from tablua_outcome")
    copies = -(-steps // once)
    repeat(db, copies)
    return copies * once


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--steps", type=int, default=1_000_000)
    options = parser.parse_args()
    source = options.data.resolve() / "runs" / "intercode.jsonl.xz"
    if not source.exists():
        parser.error(f"there is no {source}; make it with benchmarks.convert, or give --data")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        db = Path("agent.sqlite")
        Path("by_fact.feature").write_text(BY_FACT)
        steps, rows = grow(source, db, options.steps), []
        for command in COMMANDS:
            floor = measure("-c", READ_FLOOR, db)
            cost = measure("-m", "tablua", "gates", *command.split(), "--db", db, "--json")
            times = (cost.wall, cost.cpu, cost.cpu / floor.cpu)
            rows.append((command, steps, *(f"{time:.1f}" for time in times), cost.megabytes))
    table(("tablua gates", "steps", "seconds", "CPU seconds", "times the floor", "peak MB"), rows)


if __name__ == "__main__":
    main()
