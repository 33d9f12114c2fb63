"""How fast `tablua import` is in each format, and whether its memory grows with the file.

python -m benchmarks.importing [--data FOLDER] [--repeats 3]
"""

from __future__ import annotations

import argparse
import json
import lzma
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from tablua.cli.terminal import table
from tests.importers import logs

# The least that an import could do: start Python, parse the JSON, and write each step as one row.
FLOOR = """
import json, lzma, sqlite3, sys
db = sqlite3.connect(sys.argv[2])
db.executescript("pragma journal_mode=wal; pragma synchronous=normal; create table step(task, n, step)")
for line in lzma.open(sys.argv[1]):
    run = json.loads(line)
    with db:
        rows = [(run["task"], n, json.dumps(step)) for n, step in enumerate(run["steps"])]
        db.executemany("insert into step values (?, ?, ?)", rows)
"""
# Linux counts a child's peak memory from its parent's size at the fork, so a small process starts it.
MEASURED = """
import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)
"""


class Cost(NamedTuple):
    cpu: float
    wall: float
    megabytes: int
    output: str


def measure(*arguments: object) -> Cost:
    start = time.perf_counter()
    command = [sys.executable, "-c", MEASURED, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    cpu, kilobytes = done.stderr.split()[-2:]
    return Cost(float(cpu), time.perf_counter() - start, int(kilobytes) // 1024, done.stdout)


def write_logs(source: Path, folder: Path) -> dict[str, Path]:
    """The real commands and outputs of `source`, written out as each agent would log them."""
    with lzma.open(source) as lines:
        runs = [[(s["cmd"], s["output"], s["exit"]) for s in json.loads(line)["steps"]] for line in lines]
    paths = {}
    for write, format in logs.WRITERS.items():
        paths[format] = folder / format
        paths[format].mkdir(exist_ok=True)
        for number, calls in enumerate(runs):
            (paths[format] / f"{number}.json").write_text(write(calls, f"run-{number}"))
    for times in (1, 8):
        paths[f"claude-code, one file x{times}"] = path = folder / f"{times}.jsonl"
        path.write_text("".join(map(logs.claude_code, runs * times)))
    return paths


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    public = {path.name: path for path in sorted((options.data / "runs").glob("*.jsonl.xz"))}
    if not public:
        parser.error(f"no runs in {options.data}; name the folder of public data with --data")
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        swe_mini, db = public["swe-mini.jsonl.xz"], Path(scratch, "agent.sqlite")
        for name, path in (public | write_logs(swe_mini, Path(scratch))).items():
            imports, floors = [], []
            for _ in range(options.repeats):
                imports.append(measure("-m", "tablua", "import", path, "--db", db, "--json"))
                os.remove(db)
                floors.append(measure("-c", FLOOR, public.get(name, swe_mini), db))
                os.remove(db)
            best, steps = min(imports), json.loads(imports[0].output)["steps"]
            ratio = round(best.cpu / min(floors).cpu, 1) if "x8" not in name else None
            wall = min(cost.wall for cost in imports)
            rows.append((name, steps, round(steps / wall), round(steps / best.cpu), ratio, best.megabytes))
    table(("input", "steps", "steps/s", "steps/CPU s", "times the floor", "peak MB"), rows)


if __name__ == "__main__":
    main()
