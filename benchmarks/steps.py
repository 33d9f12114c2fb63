"""What one step costs through the row calls and the harness, beside plain sqlite3 and LangGraph's saver.

python -m benchmarks.steps DB [--seed N]     works on a copy, and prints JSON; `benchmarks.speed` calls it
"""

from __future__ import annotations

import argparse
import json
import os
import resource
import shutil
import sqlite3
import statistics
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import tablua
from benchmarks import workload
from tablua.record import schema

Steps = list[dict[str, Any]]
Way = Callable[[str, Steps], None]
FIVE = [{"move": move, "jev_p": 0.2} for move in workload.MOVES[:5]]


def floor_file(path: Path) -> sqlite3.Connection:
    """The original's tables, in WAL mode."""
    sql = sqlite3.connect(path)
    sql.executescript("pragma journal_mode = wal; pragma synchronous = normal")
    sql.executescript(schema.MIGRATIONS[6].replace(" without rowid", ""))
    return sql


def floor(sql: sqlite3.Connection, task: str, steps: Steps) -> None:
    """Nine rows a step, one transaction a call."""
    for n, step in enumerate(steps, 1):
        with sql:
            sql.execute(
                "insert into tablua_state (task, n, stage, passed, total) values (?, ?, 'building', 1, 8)",
                (task, n),
            )
        with sql:
            rows = [(task, n, row["move"], row["jev_p"]) for row in FIVE]
            sql.executemany("insert into tablua_candidate (task, n, move, jev_p) values (?, ?, ?, ?)", rows)
        with sql:
            sql.execute(
                "insert into tablua_decision (task, n, chosen, by) values (?, ?, ?, 'jev')",
                (task, n, step["move"]),
            )
        with sql:
            sql.execute(
                "insert into tablua_action (task, n, i, cmd, exit) values (?, ?, 1, ?, 0)",
                (task, n, step["cmd"]),
            )
        with sql:
            insert = "insert into tablua_outcome (task, n, verb, outcome, progress) values (?, ?, ?, 'complete', 1)"
            sql.execute(insert, (task, n, step["move"]))


def row_calls(t: tablua.Record, task: str, steps: Steps) -> None:
    for n, step in enumerate(steps, 1):
        t.state(task=task, n=n, stage="building", passed=1, total=8)
        t.candidates(task, n, FIVE)
        t.decision(task=task, n=n, chosen=step["move"], by="jev")
        t.action(task=task, n=n, i=1, cmd=step["cmd"], exit=0)
        t.outcome(task=task, n=n, verb=step["move"], outcome="complete", passed=1, total=8)


def langgraph(path: Path) -> tuple[Way, Way]:
    """A graph with the saver, and one without. Its state is the latest step, so it does not grow with the run."""
    from langgraph.checkpoint.sqlite import SqliteSaver
    from langgraph.graph import END, START, StateGraph

    def graph(saver: Any) -> Any:
        builder = StateGraph(dict).add_node("step", lambda state, config: advance(state, config))
        builder.add_edge(START, "step").add_conditional_edges("step", lambda s: "step" if s["left"] else END)
        return builder.compile(checkpointer=saver)

    def advance(state: dict[str, Any], config: Any) -> dict[str, Any]:
        return {"left": state["left"] - 1, **config["configurable"]["steps"][state["left"] - 1]}

    saved, bare = graph(SqliteSaver(sqlite3.connect(path, check_same_thread=False))), graph(None)

    def run(compiled: Any, task: str, steps: Steps) -> None:
        compiled.invoke({"left": len(steps)}, {"configurable": {"thread_id": task, "steps": steps}})

    return partial(run, saved), partial(run, bare)


def side_by_side(ways: dict[str, Way], runs: list[Steps]) -> dict[str, float]:
    """Seconds a step, each way taking its turn at each run. Means, so that refits and checkpoints count."""
    seconds: dict[str, float] = defaultdict(float)
    tag = time.time_ns()
    for number, steps in enumerate(runs):
        for name, way in ways.items():
            start = time.perf_counter()
            way(f"{tag % 10**6}{name[0]}-{number}", steps)
            seconds[name] += time.perf_counter() - start
    return {name: total / sum(map(len, runs)) for name, total in seconds.items()}


def depth(harness: tablua.Harness, seed: int) -> float:
    """A step 10,000 deep in a run against the tenth step of fresh runs, taken in turn."""

    def timed(run: tablua.Run, step: dict[str, Any]) -> float:
        start = time.perf_counter()
        run.offer(workload.MOVES, stage="building"), run.check(step["move"], step["cmd"]), run.record(**step)
        return time.perf_counter() - start

    steps, deep, ratios = next(workload.runs(seed, 10_000)), harness.start("deep"), []
    for step in steps:
        timed(deep, step)
    for fresh in islice(workload.runs(seed + 1, 10), 100):
        with harness.start("shallow") as run:
            pairs = [(timed(deep, step), timed(run, step)) for step in fresh]
        ratios.append(pairs[-1][0] / pairs[-1][1])
    return statistics.median(ratios)


def bytes_a_step(folder: Path, runs: list[Steps]) -> dict[str, float]:
    """Without text, and less the empty file."""
    bare = [[{**step, "cmd": "", "output": "", "failing": None} for step in steps] for steps in runs]
    sizes = {}
    for way in ("empty", "row calls", "harness"):
        with tablua.Harness(folder / way, workload.GATES, changes=workload.CHANGES) as harness:
            for number, steps in enumerate([] if way == "empty" else bare):
                if way == "harness":
                    workload.play(harness, f"ticket-{number}", steps)
                else:
                    row_calls(harness.record, f"ticket-{number}", steps)
            fits = harness.record.db.value("select total(length(model)) from tablua_fit")
        sizes[way] = (folder / way).stat().st_size - fits
    return {way: (sizes[way] - sizes["empty"]) / sum(map(len, runs)) for way in ("row calls", "harness")}


def flushed_copy(db: Path, folder: str) -> str:
    """Flushed, or the first run's ending would be charged for writing the whole copy to disk."""
    copy = shutil.copy(db, folder)
    os.sync()
    return copy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("db", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--once", action="store_true", help="also what does not depend on the record's size")
    options = parser.parse_args()
    runs = list(islice(workload.runs(options.seed), 60))
    with (
        tempfile.TemporaryDirectory(dir=options.db.parent) as scratch,
        tablua.Harness(
            flushed_copy(options.db, scratch), workload.GATES, changes=workload.CHANGES
        ) as harness,
    ):
        plain = partial(floor, floor_file(Path(scratch, "floor.sqlite")))
        workload.play(harness, "warming up", runs.pop())
        found: dict[str, Any] = {
            "harness": side_by_side({"floor": plain, "ours": partial(workload.play, harness)}, runs),
            "row calls": side_by_side({"floor": plain, "ours": partial(row_calls, harness.record)}, runs),
            "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
        }
        if options.once:
            saved, bare = langgraph(Path(scratch, "langgraph.sqlite"))
            found["langgraph"] = side_by_side({"floor": plain, "saved": saved, "bare": bare}, runs[:20])
            found["depth"] = depth(harness, options.seed)
            found["bytes"] = bytes_a_step(Path(scratch), runs)
    print(json.dumps(found))


if __name__ == "__main__":
    main()
