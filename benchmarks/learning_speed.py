"""What a ranking costs beside plain sqlite3 writing one step, as the record grows.

python -m benchmarks.learning_speed [--sizes 1000 100000 1000000]
"""

import argparse
import json
import random
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import mean, median

import tablua
from tablua.record import schema

MOVES = ["read", "search", "edit", "test", "think", "undo", "rewrite", "install"]
STEPS = 3000
RUN = 25


def play(harness, steps, chance, before_each=lambda run: None):
    """An invented agent, whose moves go well or badly by the move and by what came before."""
    for _ in range(steps // RUN):
        with harness.start(f"run-{chance.getrandbits(48)}", facts={"agent": chance.choice("abc")}) as run:
            passed, last = 0, 0
            for n in range(RUN):
                before_each(run)
                move = chance.randrange(len(MOVES))
                good = chance.random() < 0.15 + 0.08 * move * (1 if last % 2 else 0.5)
                passed, last = passed + (good and move == 2), move
                output = "x" * chance.randrange(300)
                run.record(MOVES[move], f"call {n % 7}", output, exit=int(not good), passed=passed, total=RUN)
            run.end(works=passed > 0)


def build(path, steps):
    """Plays up to 10,000 steps, and copies their rows under new names for the rest."""
    with tablua.Harness(path, gates=None, changes=["edit"], mode="off") as harness:
        play(harness, min(steps, 10_000), random.Random(1))
        for copy in range(1, steps // 10_000):
            with harness.record.db.write() as sql:
                for table in ("state", "decision", "outcome", "step", "effect", "fact", "run"):
                    columns = [row[1] for row in sql.execute(f"pragma table_info(tablua_{table})")]
                    copied = ", ".join(f"'z{copy:03}' || task" if c == "task" else f'"{c}"' for c in columns)
                    sql.execute(
                        f"insert into tablua_{table} select {copied} from tablua_{table} where task < 'z'"
                    )


class Floor:
    """Plain sqlite3 writing a step's nine rows in WAL mode, one transaction a call."""

    def __init__(self, path):
        self.db, self.n = sqlite3.connect(path), 0
        self.db.executescript(
            f"pragma journal_mode = wal; pragma synchronous = normal; {schema.MIGRATIONS[6]}"
        )

    def step(self):
        self.n += 1
        for table, columns, rows in (
            ("state", "stage", [("building",)]),
            ("candidate", "move, jev_p", [(move, 0.2) for move in MOVES[:5]]),
            ("decision", "chosen, by", [("edit", "host")]),
            ("action", "i, cmd", [(1, "")]),
            ("outcome", "verb, outcome, progress", [("edit", "complete", 1)]),
        ):
            with self.db:
                query = (
                    f"insert into tablua_{table} (task, n, {columns}) values ('t', ?{', ?' * len(rows[0])})"
                )
                self.db.executemany(query, [(self.n, *row) for row in rows])


def timed(work):
    """Seconds on the clock, and of this thread's CPU, which other programs on the machine do not disturb."""
    wall, cpu = time.perf_counter(), time.thread_time()
    work()
    return time.perf_counter() - wall, time.thread_time() - cpu


def measure(path, interface):
    """Runs in a process of its own, so that the first ranking and the peak memory are its own too."""
    floor, floors, rankings = Floor(f"{path}.{interface}"), [], []
    with tablua.Harness(path, gates=None, mode="off") as harness:
        learner, calls = harness.learner, [harness.record.call(move) for move in MOVES]
        first = timed(lambda: learner.rank(MOVES))[0]
        ask = {
            "predict": lambda run: learner.predict(run.history, calls),
            "rank": lambda run: learner.rank(MOVES, task=run.task, n=run.n),
        }[interface]

        def both(run):
            floors.append(timed(floor.step)[1])
            rankings.append(timed(lambda: ask(run)))

        play(harness, STEPS, random.Random(interface), both)
    walls, cpus = zip(*rankings, strict=True)
    megabytes = (
        sum(resource.getrusage(whose).ru_maxrss for whose in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        // 1024
    )
    figures = first * 1e3, mean(floors) * 1e6, median(cpus) * 1e6, mean(cpus) * 1e6
    longest = round(max(cpus) * 1e3), round(max(walls) * 1e3)
    print(json.dumps([*map(round, figures), round(mean(cpus) / mean(floors), 2), *longest, megabytes]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[1000, 100_000, 1_000_000])
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure)
    print(
        "steps, call, first ms, floor us, median us, mean us, mean / floor, longest CPU ms, on the clock, peak MB"
    )
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            build(Path(folder, "agent.sqlite"), size)
            # The first process makes the first fit; the second finds it stored.
            for interface in ("predict", "rank"):
                command = [
                    sys.executable,
                    "-m",
                    __spec__.name,
                    "--measure",
                    f"{folder}/agent.sqlite",
                    interface,
                ]
                figures = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
                print(size, interface, *figures, sep=", ", flush=True)
    return None


if __name__ == "__main__":
    main()
