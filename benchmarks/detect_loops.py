"""A converging run and a stuck one, through Tablua's general gates and pydantic-ai-harness's DetectLoops.

python -m benchmarks.detect_loops
"""

from __future__ import annotations

import os
from importlib.metadata import version

from pydantic_ai_harness import DetectLoops

from tablua.cli.terminal import say, table
from tests.adapters.cases import CASES, EDITS, TEST
from tests.adapters.drivers import PydanticAI
from tests.adapters.world import Call, Script, World, pytest_output

os.environ["PYDANTIC_AI_NO_VERSION_CHECK"] = "1"

_CONVERGING = CASES["2 edit and test, converging"]
# The calls, what the tests print, and whether the agent is stuck.
RUNS = {
    "converging: 7 failures fall to 0": (_CONVERGING.replies, _CONVERGING.world["test_outputs"], False),
    "stuck: one failure, varying output": (
        [step for n in range(8) for step in (EDITS[2 * n], EDITS[2 * n + 1], TEST)],
        [pytest_output(["total"], seconds=0.3 + n / 7) for n in range(8)],
        True,
    ),
}


def by_tablua(calls: list[Call], outputs: list[str]) -> str:
    driver = PydanticAI(":memory:", World(test_outputs=outputs))
    driver.play(Script(calls))
    query = "select n, gate, kind from tablua_hold order by n limit 1"
    return "".join(
        f"call {n}: {gate} ({kind})" for n, gate, kind in driver.adapter.harness.record.db.rows(query)
    )


def by_detect_loops(calls: list[Call], outputs: list[str]) -> str:
    world, found = World(test_outputs=outputs), []

    async def note(ctx: object, loop: object) -> None:
        found.append(f"call {len(world.ran)}: {loop.pattern}")

    agent = PydanticAI(":memory:", world).agent(Script(calls), capabilities=[DetectLoops(action=note)])
    agent.run_sync("Go.")
    return found[0] if found else ""


def main() -> None:
    rows = []
    for name, (calls, outputs, stuck) in RUNS.items():
        for guard, play in {"Tablua": by_tablua, "DetectLoops": by_detect_loops}.items():
            flag = play(calls, outputs)
            rows.append((name, len(calls), guard, flag or "never", bool(flag) == stuck))
    table(("run", "calls", "guard", "first flagged at", "right"), rows)
    say(", ".join(f"{name} {version(name)}" for name in ("pydantic-ai-harness", "pydantic-ai-slim")))


if __name__ == "__main__":
    main()
