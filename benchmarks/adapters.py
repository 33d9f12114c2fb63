"""What an adapter adds to a tool call, and how the hook's process compares with `python -c pass`.

python -m benchmarks.adapters [--steps 100000] [--repeats 40] [--mode shadow] [--only calls|hook]
"""

from __future__ import annotations

import argparse
import asyncio
import json
import operator
import os
import random
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable
from contextvars import copy_context
from pathlib import Path
from statistics import median

import tablua
from tablua.adapters.claude_code import turns
from tablua.cli.terminal import table
from tablua.facts import read_call, step_facts
from tablua.harness.transfer import import_run
from tests.adapters import drivers
from tests.adapters.world import Call, Script, World, call, pytest_output

os.environ.update(
    PYDANTIC_AI_NO_VERSION_CHECK="1", OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false"
)

CALLS = 20  # in a run
DEEP, DEEP_TURNS = 10_000, 3  # the calls of a long turn, and how many such turns are timed


def routine(seed: int, length: int = CALLS) -> tuple[list[Call], list[str]]:
    """Search, read, edit and test in turn, and what the tests print: one fewer fails after some edits."""
    chance, calls, outputs, failing = random.Random(seed), [], [], "abcdefg"
    for n in range(length // 4):
        failing = failing[chance.random() < 0.4 :]
        calls += [call("search", text=f"w{n}"), call("read", path=f"{n}.py"), call("edit", text=f"x = {n}")]
        calls.append(call("run_tests"))
        outputs.append(pytest_output(failing, seconds=chance.random()))
    return calls, outputs


def steps_of(seed: int, length: int = CALLS) -> list[dict[str, object]]:
    calls, outputs = routine(seed, length)
    given = [outputs.pop(0) if one.tool == "run_tests" else "ok" for one in calls]
    return [step_facts(read_call(*one), text) for one, text in zip(calls, given, strict=True)]


def fill(path: Path, steps: int) -> None:
    """A record of that many steps, with a stored fit."""
    with tablua.open(path) as record:
        with record.db.write():
            for seed in range(steps // CALLS):
                import_run(record, {"task": f"old-{seed}", "steps": steps_of(seed)})
        with tablua.Learner(record) as learner:
            learner.refit("progress")


def runner(driver: drivers.Driver, script: Script, loop: asyncio.Runner, on: bool) -> Callable[[], object]:
    """One run of the framework's agent, with the adapter or without, ready to be timed."""
    run = loop.get_loop().run_until_complete  # `loop.run` takes the repr of each result, in some Pythons
    if isinstance(driver, drivers.PydanticAI):
        agent = driver.agent(script, capabilities=[driver.adapter] * on)
        return lambda: run(agent.run("Go."))
    if isinstance(driver, drivers.LangChain):
        graph, asked = driver.agent(script, middleware=[driver.adapter] * on), {"messages": ["Go."]}
        context = copy_context()
        if not on:
            context.run(driver.module()._listener.set, None)  # the adapter's callback is part of its cost
        if isinstance(driver, drivers.LangChainAsync):
            return lambda: context.run(run, graph.ainvoke(asked))
        return lambda: context.run(graph.invoke, asked)
    if isinstance(driver, drivers.OpenAIAgents):
        from agents import Runner

        agent = driver.agent(script)
        return lambda: run((driver.adapter if on else Runner).run(agent, "Go.", max_turns=None))
    if on:
        return lambda: driver.play(script)
    tools = {tool.__name__: tool for tool in driver.world.tools}
    return lambda: [tools[one.tool](**one.arguments) for one in script.replies]


def time_calls(records: dict[str, Path], repeats: int, mode: str) -> None:
    rows = []
    kinds = (
        drivers.Functions,
        drivers.PydanticAI,
        drivers.LangChain,
        drivers.LangChainAsync,
        drivers.OpenAIAgents,
    )
    for kind in kinds:
        for label, source in records.items():
            path = Path(shutil.copy(source, source.with_suffix(".copy")))
            outputs = [text for seed in range(repeats + 1) for text in routine(seed)[1]]
            # Without the adapter, with its hooks but no harness behind them, and with both.
            trio = [kind(path, World(test_outputs=outputs), mode=mode) for _ in range(3)]
            trio[1].adapter.harness = None
            spent: list[list[float]] = [[], [], []]
            with asyncio.Runner() as loop:
                for seed in range(repeats + 1):
                    for i in random.Random(seed).sample(range(3), 3):
                        play = runner(trio[i], Script(routine(seed)[0]), loop, on=i > 0)
                        began = time.process_time()
                        play()
                        spent[i].append((time.process_time() - began) * 1000 / CALLS)
            for driver in trio:
                driver.close()
            bare, *adapted = (times[1:] for times in spent)
            hooks, added = (median(map(operator.sub, times, bare)) for times in adapted)
            rows.append((kind.__name__, label, median(bare), added, hooks))
    table(("adapter", "record", "bare ms/call", "added", "by the hooks alone"), rows)


def timed(*command: object, event: object = None) -> tuple[float, float]:
    """A process's milliseconds, by the clock and of CPU."""
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(list(map(str, command)), input=json.dumps(event).encode(), check=True, capture_output=True)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall * 1000, (sum(after[:2]) - sum(before[:2])) * 1000


class Hook:
    """Times the hook's events on one record, each beside a `python -c pass`."""

    def __init__(self, path: Path, mode: str) -> None:
        program = Path(sys.executable).with_name("tablua")
        self.path, self.command = path, (program, "hook", "claude-code", "--db", path, "--mode", mode)
        self.spent: dict[str, list[tuple[float, ...]]] = defaultdict(list)

    def send(self, kind: str, label: str = "", **fields: object) -> None:
        floor = timed(sys.executable, "-c", "pass")
        took = timed(*self.command, event={"session_id": "s", "hook_event_name": kind} | fields)
        self.spent[kind + label].append((took[0], floor[0], took[0] / floor[0], took[1] / floor[1]))
        if kind == "Stop":
            self._await_upkeep()

    def call(self, n: int, label: str = "") -> None:
        command = "pytest -q 2>&1 | tail -20" if n % 2 else f"sed -i 's/x = {n}/x = 0/' app.py"
        about = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": f"id{n}"}
        done = about | {"tool_response": {"stdout": routine(n)[1][-1] if n % 2 else "", "stderr": ""}}
        self.send("PreToolUse", label, **about)
        self.send("PostToolUse", label, **done)
        self.send("PostToolBatch", label, tool_calls=[done])

    def go_deep(self) -> None:
        """Begins a turn and records its first calls, as that many events would have."""
        with tablua.Harness(self.path, short_lived=True) as harness, harness.record.db.write():
            run = turns.join(harness, "s", "s", "", "")
            for facts in steps_of(0, DEEP):
                run.record(**facts)
            turns.join(harness, "s", "s", "", "")

    def _await_upkeep(self) -> None:
        """What a Stop leaves to another process is not timed, and must not slow the next event."""
        with tablua.open(self.path) as record:
            while record.db.rows("select 1 from tablua_kept limit 1"):
                time.sleep(0.1)


def time_hook(records: dict[str, Path], repeats: int, mode: str) -> None:
    rows = []
    for label, source in records.items():
        hook = Hook(Path(shutil.copy(source, source.with_suffix(".copy"))), mode)
        for n in range(repeats):
            hook.call(n)
            if n % 5 == 4:
                hook.send("Stop")
        for _ in range(DEEP_TURNS):
            hook.go_deep()
            for n in range(repeats // DEEP_TURNS):
                hook.call(n, f", {DEEP:,} calls deep")
            hook.send("Stop", f", {DEEP:,} calls deep")
        rows += [(kind, label, *map(median, zip(*times, strict=True))) for kind, times in hook.spent.items()]
    table(("event", "record", "ms", "python -c pass", "times", "times, in CPU"), rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--mode", choices=["off", "shadow", "evidence"], default="evidence")
    parser.add_argument("--only", choices=["calls", "hook"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        records = {
            "new": Path(scratch, "new.sqlite"),
            f"{options.steps:,} steps": Path(scratch, "old.sqlite"),
        }
        for path, steps in zip(records.values(), (0, options.steps), strict=True):
            fill(path, steps)
        if options.only != "hook":
            time_calls(records, options.repeats, options.mode)
        if options.only != "calls":
            time_hook(records, options.repeats, options.mode)


if __name__ == "__main__":
    main()
