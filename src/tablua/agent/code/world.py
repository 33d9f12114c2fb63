"""The moves that mend a project, and the facts that the host checks after each."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from tablua.agent.code.locate import Excerpt
from tablua.agent.code.memory import Memory
from tablua.agent.code.project import Project
from tablua.agent.code.prompts import prompt_for
from tablua.agent.code.reference import read_help, run_check
from tablua.agent.code.standing import Standing
from tablua.agent.protocols import (
    PROMPT_TOO_LONG,
    Ending,
    Reply,
    Result,
    Situation,
    Waiting,
    Writer,
    WritingError,
)
from tablua.agent.replies import left_out, without_thinking
from tablua.agent.testing import Verdict
from tablua.record import Failing

if TYPE_CHECKING:
    from tablua.harness import Run

MOVES = {
    "undo": "Take back the last change.",
    "fix_failure": "Make the smallest change that mends the failing tests.",
    "think": "Work out why the tests fail, and note it for the next change.",
    "rewrite": "Drop the changes that gained nothing, and write the failing code afresh.",
    "write_code": "Write a function, class or module that is missing.",
    "read_help": "Read the documentation of the libraries that the failing code uses.",
    "run_check": "Run the project's static check, and note what it finds.",
    "run_test": "Run the tests again.",
    "publish": "Show the person the change, and apply it if they say yes.",
    "blocked": "Give up, and tell the person what still fails.",
}
ENDS = frozenset({"publish", "blocked"})

_MISSING = re.compile(r"No module named|cannot import name|NotImplementedError")
_REFUSED = re.compile(r"PermissionError|Read-only file system|Network is unreachable|name resolution")
_DIAGNOSIS = "A diagnosis, which may be wrong"
_ROUNDS_BEFORE_HELP = 4
_ROUNDS_BEFORE_GIVING_UP = 9
_SMALLEST_PROMPT = 3000


class CodeWorld:
    """`confirm` is shown the diff, and answers yes, no, or None if nobody is there to ask."""

    def __init__(
        self,
        project: Project,
        confirm: Callable[[str], bool | None],
        *,
        check: str | None = None,
        prompt_size: int = 24_000,
    ) -> None:
        self.project, self.confirm, self.check, self.prompt_size = project, confirm, check, prompt_size
        # These two last only as long as the process: a resumed run tests again, and asks again.
        self._tested = False
        self._halt: Waiting | Ending | None = None

    def look(self, run: Run) -> Situation | Waiting | Ending:
        memory = Memory.of(run)
        if halt := memory.ending or self._halt:
            return halt
        if not self._tested or not memory.standing:
            self._take_up(memory)
            return Situation(run.history.state.stage or "building", {"run_test": MOVES["run_test"]})
        standing = memory.standing
        moves = ["publish", "blocked"] if standing.green else _in_order(run, memory, standing)
        failures = "\n\n".join(case.detail[-800:] for case in standing.failing[:2])
        return Situation(
            "ready" if standing.green else "building",
            {move: MOVES[move] for move in moves},
            {"files_changed": len(memory.edits), "tests_load": _tests_load(standing)},
            f"Make the project's tests pass without changing them.\n{str(standing)[-2000:]}\n\n{failures}",
        )

    def perform(self, run: Run, move: str, writer: Writer) -> Result:
        memory = Memory.of(run)
        try:
            result = self._move(move, writer, memory)
        except WritingError:
            self.project.workspace.set_edits(memory.edits)
            raise
        memory.edits = self.project.workspace.edits
        memory.fingerprint = self.project.fingerprint(memory.edits)
        memory.keep(run)
        return result

    def _move(self, move: str, writer: Writer, memory: Memory) -> Result:
        if move == "run_test" or not (standing := memory.standing):
            return self._run_test(memory)
        match move:
            case "undo":
                return self._undo(memory)
            case "think":
                return self._think(writer, memory, standing)
            case "read_help":
                code = self.project.code_for(standing.failing, self.prompt_size // 2)
                return memory.note(move, "From the documentation", read_help(self.project, standing, code))
            case "run_check":
                return memory.note(move, "The static check says", run_check(self.project, self.check))
            case "publish":
                return self._publish(memory)
            case "blocked":
                first = standing.failing[0].id if standing.failing else "nothing"
                reason = (
                    f"Gave up with {standing.passed} of {standing.total} tests passing; {first} still fails."
                )
                memory.ending = Ending("stuck", reason, works=standing.green, shipped=False)
                return Result(str(standing))
        return self._change(move, writer, memory, standing)

    def _take_up(self, memory: Memory) -> None:
        """Bring a new copy to where a resumed run left its own."""
        if not memory.standing:
            return
        self.project.expect(memory.expected)
        self.project.take_up(memory.edits, memory.fingerprint)

    def _run_test(self, memory: Memory) -> Result:
        self._tested = True
        if memory.standing:
            try:
                memory.standing = self.project.test()
            except WritingError as error:  # so the last result can no longer be trusted
                self._halt = Ending("error", f"{error}.", shipped=False)
                raise
        else:
            verdict = self.project.survey()
            if reason := _unworkable(verdict, self.project):
                self._halt = Ending("error", reason, shipped=False)
                return Result(verdict.ran.output, "run the tests", verdict.ran.exit, "broken")
            memory.expected = self.project.expected
            memory.standing = memory.expected.judge(verdict)
            memory.best_passed = memory.standing.passed
        if memory.standing.green and not memory.edits:
            memory.ending = Ending("finished", "The tests already pass.", works=True, shipped=False)
        result = _tested(memory.standing, "run the tests")
        refused = [case.id for case in memory.standing.failing if _REFUSED.search(case.reason)]
        if refused and self.project.sandbox.confinement != "none":
            hint = (
                f"The sandbox may be the cause of a failure. To leave it out, add: -- --deselect {refused[0]}"
            )
            return replace(result, output=f"{hint}\n{result.output}")
        return result

    def _change(self, move: str, writer: Writer, memory: Memory, standing: Standing) -> Result:
        workspace, reply = self.project.workspace, Reply("")
        try:
            if move == "rewrite":
                workspace.set_edits(memory.best)
            start = workspace.edits
            reply, code = self._write(move, writer, memory, standing)
            objections = self.project.apply(reply.text, code, reply.cut_off)
            if workspace.edits == start:
                raise WritingError(
                    "; ".join(objections) or "The reply changes nothing, so the bug is still there."
                )
            diff = workspace.diff(memory.edits)
            after = self.project.test()
        except WritingError as error:
            workspace.set_edits(memory.edits)
            memory.attempts += 1
            if (said := without_thinking(reply.text).strip()) and "```" not in said and not reply.cut_off:
                memory.note("think", _DIAGNOSIS, Result(said))  # words alone are still a diagnosis
            else:
                memory.note("tried", "Your last reply was of no use", Result(str(error)))
            # The tree is as it was, so its result stands, and the gates count one more round.
            return replace(_tested(standing), output=str(error), outcome="broken")

        changed = workspace.sizes(since=memory.edits)
        memory.take_change(workspace.edits, after)
        output = f"{left_out(objections, reply.cut_off)}{after}"
        return replace(_tested(after, diff), output=output, files=changed)

    def _think(self, writer: Writer, memory: Memory, standing: Standing) -> Result:
        memory.notes.pop("think", None)
        try:
            thought, _ = self._write("think", writer, memory, standing)
        except WritingError as error:
            return Result(str(error), outcome="broken")
        return memory.note("think", _DIAGNOSIS, Result(without_thinking(thought.text).strip()))

    def _write(
        self, move: str, writer: Writer, memory: Memory, standing: Standing
    ) -> tuple[Reply, list[Excerpt]]:
        """The reply, and the code that the writer was shown."""
        size = min(self.prompt_size, memory.prompt_size or self.prompt_size)
        code = self.project.code_for(standing.failing, size // 2)
        tests = self.project.tests_of(standing.failing)
        prompt = prompt_for(move, code, standing.failing, tests, memory.notes, memory.attempts, size)
        try:
            return writer.write(prompt), code
        except WritingError as error:
            if str(error) != PROMPT_TOO_LONG or size <= _SMALLEST_PROMPT:
                raise
        memory.prompt_size = size // 2
        return self._write(move, writer, memory, standing)

    def _undo(self, memory: Memory) -> Result:
        if memory.before is None:
            return Result("There is no change to take back.", outcome="no_effect")
        workspace = self.project.workspace
        edits, memory.before = memory.before, None
        memory.note(
            "tried", "This change broke other tests, and was taken back", Result(workspace.diff(edits))
        )
        workspace.set_edits(edits)
        memory.standing = self.project.test()
        return _tested(memory.standing, workspace.diff(memory.edits))

    def _publish(self, memory: Memory) -> Result:
        workspace = self.project.workspace
        diff = workspace.diff()
        answer = self.confirm(diff)
        if answer is None:
            self._halt = Waiting("The tests pass in the copy, and the change waits for your yes.")
            return Result("Nobody was there to say yes.", diff, outcome="denied")
        if not answer:
            memory.ending = Ending("stopped", "You said no to the change.", works=True, shipped=False)
            return Result(memory.ending.reason, diff, outcome="denied")
        if changed := self.project.bars_publishing():
            reason = f"Nothing was applied, as these files changed meanwhile: {', '.join(changed[:5])}."
            memory.ending = Ending("stopped", reason, shipped=False)
            return Result(reason, diff, outcome="broken")
        workspace.publish()
        reason = f"The tests pass. Changed {', '.join(sorted(workspace.edits))}."
        memory.ending = Ending("finished", reason, works=True, shipped=True)
        return Result("Applied.", diff, files=workspace.sizes())


def _in_order(run: Run, memory: Memory, standing: Standing) -> list[str]:
    """The moves while tests fail, the most promising first. The gates then hold some."""
    history = run.history
    first = []
    if memory.before is not None and standing.passed <= memory.passed_before:
        first.append("undo")
    if history.rounds >= _ROUNDS_BEFORE_GIVING_UP:
        first.append("blocked")
    if history.rounds == _ROUNDS_BEFORE_HELP:
        first += [move for move in ("read_help", "run_check") if move not in history.since_change]
    if not history.rounds and any(_MISSING.search(case.reason) for case in standing.failing):
        first.append("write_code")
    rest = [move for move in MOVES if move not in ("undo", "publish")]
    return list(dict.fromkeys([*first, *rest, *([] if memory.before is None else ["undo"])]))


def _tested(standing: Standing, cmd: str = "") -> Result:
    failing = [Failing(case.id, case.source, case.reason) for case in standing.failing]
    return Result(str(standing), cmd, passed=standing.passed, total=standing.total, failing=failing)


def _tests_load(standing: Standing) -> bool:
    return all(case.status != "uncollected" for case in standing.failing)


def _unworkable(verdict: Verdict, project: Project) -> str | None:
    """Why no change to the code could bring these tests to green, if none could."""
    ran = verdict.ran
    lines = ran.output.strip().split("\n")
    last = next((line for line in reversed(lines) if "error" in line.lower()), lines[-1]).strip("= ")[:200]
    if ran.timed_out:
        return f"The tests hung, or need more than {project.sandbox.timeout:g} s. If so, raise --timeout."
    if verdict.cases is not None:
        if verdict.having("passed", "failed", "uncollected"):
            return None
        return "No tests were collected, or all were skipped. Check the folder, or give --test-command."
    if "No module named pytest" in ran.output:
        return f"{project.sandbox.python.executable} has no pytest. Install it there, or give --python."
    if "while loading conftest" in ran.output:  # which imports the program, and so may be mended
        return None
    advice = "Have it write JUnit XML to {junit}." if project.command else "Check that pytest runs there."
    return f"The test command left no report (exit {ran.exit}: {last}). {advice}"
