"""A seeded, invented agent to time things with, and records of any size made from its runs."""

from __future__ import annotations

import random
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import tablua
from tablua.record import copying

MOVES = ("read", "search", "edit", "fix_failure", "run_test", "think", "shell", "undo")
CHANGES = {"edit", "fix_failure", "undo"}
GATES = ("general", "builder")
_WORDS = (
    "self",
    "return",
    "value",
    "import",
    "config",
    "def",
    "for",
    "items",
    "None",
    "path",
    "if",
    "key",
    "\n",
)


def runs(seed: int, length: int | None = None) -> Iterator[list[dict[str, Any]]]:
    """Runs of 5 to 75 steps, each step as the keywords of `Run.record`. Outputs average 600 characters."""
    chance = random.Random(seed)
    texts = [" ".join(chance.choices(_WORDS, k=int(chance.expovariate(1 / 110)) + 1)) for _ in range(500)]
    while True:
        passed, steps = chance.randrange(5), []
        for _ in range(length or chance.randint(5, 75)):
            move, target = chance.choice(MOVES), chance.randrange(60)
            step = {"move": move, "cmd": f"{move} src/module_{target}.py", "output": chance.choice(texts)}
            step |= {"exit": int(chance.random() < 0.05 * MOVES.index(move)), "cost": chance.random() / 100}
            if move == "run_test":
                passed = min(max(passed + chance.choice((-1, 0, 0, 0, 1, 1)), 0), 8)
                summary = f"E assert {passed} == 8\n{8 - passed} failed in {chance.random():.2f}s"
                failing = [f"test_{i}" for i in range(passed, 8)]
                step |= {
                    "passed": passed,
                    "total": 8,
                    "failing": failing,
                    "output": summary,
                    "exit": int(passed < 8),
                }
            steps.append(step)
        yield steps


def play(harness: tablua.Harness, name: str, steps: list[dict[str, Any]]) -> None:
    """Each step as a careful host takes it: offer every move, check the call, record it."""
    with harness.start(name, facts={"agent": "bench"}) as run:
        for step in steps:
            run.offer(MOVES, stage="building")
            run.check(step["move"], step["cmd"])
            run.record(**step)
        run.end(works=run.history.best_passed >= 6)


def make(db: Path, steps: int, seed: int, fitted: bool = True) -> None:
    """A record of about that many steps. Past 10,000, it repeats its runs under new names."""
    with tablua.Harness(db, GATES, changes=CHANGES) as harness:
        made = 0
        for number, run in enumerate(runs(seed)):
            play(harness, f"ticket-{number}", run)
            if (made := made + len(run)) >= min(steps, 10_000):
                break
    repeat(db, max(round(steps / made), 1))
    if fitted:
        with tablua.open(db) as record, tablua.Learner(record) as learner:
            learner.refit("progress")


def repeat(db: Path, times: int) -> None:
    """Makes a record hold each of its runs that many times, under new names and problems."""
    with tablua.open(db) as record:
        tables = {name: copying.columns(record, name).keys() - {"id"} for name in copying.RUN_TABLES}
    with closing(sqlite3.connect(db)) as sql, sql:
        sql.execute("delete from tablua_fit")
        for name, columns in tables.items():
            sql.execute(f"create temp table first_{name} as select * from tablua_{name}")
            listed = ", ".join(f'"{column}"' for column in columns)
            renamed = ", ".join(
                f"?1 || {c}" if c in ("task", "problem", "uid") else f'"{c}"' for c in columns
            )
            insert = f"insert into tablua_{name} ({listed}) select {renamed} from first_{name}"
            sql.executemany(insert, [(f"{copy}-",) for copy in range(1, times)])
