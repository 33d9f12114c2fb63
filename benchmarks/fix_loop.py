"""The time that a step of `tablua fix` takes, less the writer's and the tests', by the project's size."""

import argparse
import statistics
import time
from pathlib import Path
from unittest.mock import patch

import tablua
from benchmarks.fix_projects import PROJECTS
from tablua.agent import Prompt, Reply, Turn, play
from tablua.agent.code import CodeWorld, Project
from tablua.agent.code import project as projects
from tablua.agent.replies import fenced
from tablua.agent.sandbox import Sandbox, scratch

SAMPLE = PROJECTS[0]


class Clock:
    """Times each step, and the test runs within it."""

    def __init__(self) -> None:
        self.own: list[float] = []
        self.testing: list[float] = []
        self._run_tests, self._since = projects.run_tests, time.perf_counter()

    def run_tests(self, *args, **options):
        started = time.perf_counter()
        verdict = self._run_tests(*args, **options)
        self.testing.append(time.perf_counter() - started)
        self._since += self.testing[-1]
        return verdict

    def watch(self, turn: Turn) -> None:
        if turn.step:
            if turn.step.move not in ("run_check", "read_help"):  # which are commands, as tests are
                self.own.append(time.perf_counter() - self._since)
            self._since = time.perf_counter()


class Futile:
    """A writer that answers at once, with a change that never helps."""

    def write(self, prompt: Prompt) -> Reply:
        return Reply(fenced("stats.py", f"{SAMPLE.files['stats.py']}# try {prompt.attempt}"))


def measure(folder: Path, files: int, runs: int) -> str:
    SAMPLE.write(folder / "project")
    for n in range(files - 2):
        module = folder / "project" / f"package_{n // 20}" / f"module_{n}.py"
        module.parent.mkdir(exist_ok=True)
        module.write_text("".join(f"def step_{n}_{i}(x):\n    return x + {i}\n\n\n" for i in range(50)))
    sandbox = Sandbox(folder / "project", env={"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})
    own, testing = [], []
    with tablua.Harness(folder / "agent.sqlite", gates="builder", ends={"publish", "blocked"}) as harness:
        for n in range(runs):
            world, clock = CodeWorld(Project(sandbox, folder / f"copy-{n}"), lambda diff: False), Clock()
            with patch.object(projects, "run_tests", clock.run_tests):
                play(harness.start("fix"), world, writer=Futile(), watch=clock.watch)
            own += clock.own
            testing += clock.testing
    median, worst, tests = statistics.median(own), max(own), statistics.median(testing)
    times = (f"{seconds * 1000:.1f} ms" for seconds in (median, statistics.mean(own), worst))
    return f"| {files:,} | {len(own)} | {' | '.join(times)} | {median / tests:.1%} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[2, 200, 2000])
    parser.add_argument("--runs", type=int, default=3)
    args = parser.parse_args()
    print("| Files | Steps | Median | Mean | Worst | Median, of one pytest run |")
    for files in args.files:
        with scratch() as folder:
            print(measure(folder, files, args.runs), flush=True)


if __name__ == "__main__":
    main()
