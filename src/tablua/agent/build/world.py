"""From an ask to a shipped app: the stage is worked out from facts, and the person agrees and says yes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from tablua.agent.build.draft import Draft
from tablua.agent.build.memory import Memory
from tablua.agent.build.moves import MOVES, file_for, in_order
from tablua.agent.build.prompts import HELP, prompt_for
from tablua.agent.build.scaffold import CODE
from tablua.agent.code.project import Project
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
from tablua.errors import InputError
from tablua.record import Failing

if TYPE_CHECKING:
    from tablua.harness import Run

# Shows a text and asks a question, unless the yes was given in advance. None means that nobody is there.
Person = Callable[[str, str, bool], bool | None]

_BREAKS = ("post", "get", "reads", "renders", "line", "press", "field", "parses", "orphan")
_TO_AGREE = 'The feature waits for your agreement. To have it changed, resume with a new ask: "also ...".'
_TO_PUBLISH = "The app works in the copy, and waits for your yes."


class BuildWorld:
    """`yes` agrees to one feature and to publishing it: the run's first, or the one that was left waiting.

    When a run is resumed, an `ask` that it has not had before is a remark, and the feature is written again.
    """

    def __init__(self, project: Project, ask: str, person: Person, *, yes: bool = False) -> None:
        self.draft, self.ask, self.person, self.yes = Draft(project), ask.strip(), person, yes
        # These last only as long as the process: a resumed run asks again.
        self._started = self._declined = False
        self._vouched = ""

    def look(self, run: Run) -> Situation | Waiting | Ending:
        memory = Memory.of(run)
        if not self._started:
            self._take_up(run, memory)
        stage = self._stage(memory)
        if ending := memory.ending or self._overtaken():
            run.note(stage=stage)
            return ending
        if stage == "awaiting_agreement":
            return self.look(run) if self._agreement(run, memory) else _wait(run, stage, _TO_AGREE)
        if stage == "awaiting_yes" and self._declined:
            return _wait(run, stage, _TO_PUBLISH)
        moves = in_order(stage, run.history, memory, self.draft.files)
        kinds = memory.break_kinds
        facts = {"breaks": len(kinds), **{f"breaks_{kind}": kinds.count(kind) for kind in _BREAKS}}
        brief = "\n".join([f"Build this app: {memory.ask}", memory.summary, *memory.trouble(5)])
        return Situation(stage, {move: MOVES[move] for move in moves}, facts, brief)

    def perform(self, run: Run, move: str, writer: Writer) -> Result:
        memory = Memory.of(run)
        try:
            result = self._move(run, move, writer, memory)
        except WritingError as error:
            self.draft.workspace.set_edits(memory.edits)
            self._save(run, memory)
            memory.tries += 1
            memory.notes["refused"] = f"Your last reply was refused. {error}"
            # The app is as it was, so its result stands, and the gates count one more round.
            result = replace(_tested(memory), output=str(error), outcome="broken")
        self._keep(run, memory)
        return result

    def _stage(self, memory: Memory) -> str:
        if memory.ending and memory.ending.shipped:
            return "shipped"
        if memory.answered < len(memory.asks):
            return "changing" if self.draft.is_change else "no_feature"
        if memory.agreed != self.draft.digest:
            return "awaiting_agreement"
        if not (memory.findings and memory.findings.green):
            return "building"
        return "awaiting_yes" if memory.offered else "ready"

    def _move(self, run: Run, move: str, writer: Writer, memory: Memory) -> Result:
        match move:
            case "run_test" | "look_at_app":
                memory.looking |= move == "look_at_app"
                memory.findings = self.draft.test(memory.looking)
                return _tested(memory, move)
            case "run_check":
                said = "\n".join(map(str, memory.breaks))
                return Result(said or "No breaks.", "tablua program breaks", exit=int(bool(said)))
            case "read_help":
                memory.notes[move] = HELP
                return Result(HELP, "help")
            case "think":
                reply = self._write(move, file_for(move, memory, self.draft.files), writer, memory)
                thought = without_thinking(reply.text).strip()
                memory.notes[move] = f"A diagnosis, which may be wrong: {thought}"
                return Result(thought)
            case "undo":
                if memory.before is None:
                    return Result("There is no change to take back.", outcome="no_effect")
                self.draft.workspace.set_edits(memory.before)
                memory.before, memory.notes["undo"] = None, "Your last change broke more, and was taken back."
                return self._changed(run, memory)
            case "publish":
                return self._publish(memory)
            case "blocked":
                trouble = " ".join([memory.summary, *memory.trouble(1)[:1]]).strip() or memory.notes.get(
                    "refused", ""
                )
                memory.ending = Ending("stuck", f"Gave up. {trouble}", works=False, shipped=False)
                return Result(memory.ending.reason)
        wanted = file_for(move, memory, self.draft.files)
        reply = self._write(move, wanted, writer, memory)
        objections = self.draft.apply(reply, wanted)
        written = self._feature_written if move == "write_feature" else self._code_written
        result = written(run, memory)
        return replace(result, output=left_out(objections, reply.cut_off) + result.output)

    def _write(self, move: str, path: str, writer: Writer, memory: Memory) -> Reply:
        app, is_change = self.draft.files, self.draft.is_change
        try:
            return writer.write(prompt_for(move, path, memory, app, is_change))
        except WritingError as error:
            if str(error) != PROMPT_TOO_LONG:
                raise
        least = {name: text for name, text in app.items() if name in (path, CODE)}
        return writer.write(prompt_for(move, path, memory, least, is_change))

    def _feature_written(self, run: Run, memory: Memory) -> Result:
        memory.answered, memory.first = len(memory.asks), memory.first or self.draft.digest
        memory.before, memory.findings, memory.agreed, memory.offered = None, None, "", False
        memory.best, memory.tries, memory.notes = (), 0, {}
        self._save(run, memory)
        return self._as_edit(
            memory, Result(f"Wrote {', '.join(self.draft.workspace.sizes(since=memory.edits))}.")
        )

    def _code_written(self, run: Run, memory: Memory) -> Result:
        result = self._changed(run, memory)
        memory.before, memory.tries = memory.edits, memory.tries + 1
        memory.notes = {"read_help": HELP} if "read_help" in memory.notes else {}
        if memory.score > memory.best:
            memory.best, memory.tries = memory.score, 0
        return result

    def _changed(self, run: Run, memory: Memory) -> Result:
        findings = self.draft.test(memory.looking)
        self._save(run, memory)
        memory.findings, memory.offered = findings, False
        return self._as_edit(memory, _tested(memory))

    def _as_edit(self, memory: Memory, result: Result) -> Result:
        workspace = self.draft.workspace
        return replace(result, cmd=workspace.diff(memory.edits), files=workspace.sizes(since=memory.edits))

    def _agreement(self, run: Run, memory: Memory) -> bool:
        """Asks the person. Their agreement is a step of theirs, which no gate holds and no decider picks."""
        memory.shown = self.draft.digest
        memory.keep(run)
        question = "Is this what the app should do?"
        if not self.person(self.draft.feature_shown(), question, self._is_vouched(memory)):
            return False
        self.draft.add_scaffold()
        memory.agreed, memory.findings = self.draft.digest, self.draft.test()
        self._save(run, memory)
        self._keep(run, memory)
        run.record("agree", by="person", stage="awaiting_agreement", **vars(_tested(memory)))
        return True

    def _publish(self, memory: Memory) -> Result:
        workspace, shown = self.draft.workspace, self.draft.change_shown()
        doubts = "".join(f"The scenarios pass, but: {one}\n" for one in memory.breaks)
        if not self.person(shown + doubts, f"Write this to {workspace.source}?", self._is_vouched(memory)):
            memory.offered = self._declined = True
            return Result(_TO_PUBLISH, shown, outcome="denied")
        if ending := self._overtaken():
            return Result(ending.reason, shown, outcome="broken")
        workspace.publish()
        memory.ending = Ending("finished", f"The app is in {workspace.source}.", works=True, shipped=True)
        return Result(memory.ending.reason, shown, files=workspace.sizes())

    def _overtaken(self) -> Ending | None:
        changed = ", ".join(self.draft.project.changed_meanwhile()[:5])
        reason = f"Nothing was written, as these files changed meanwhile: {changed}."
        return Ending("stopped", reason, shipped=False) if changed else None

    def _is_vouched(self, memory: Memory) -> bool:
        return self.yes and self.draft.digest == (self._vouched or memory.first)

    def _take_up(self, run: Run, memory: Memory) -> None:
        """Starts the run's memory, or brings a new copy to where a resumed run left its own."""
        workspace = self.draft.workspace
        self.draft.check_features()
        if memory.asks:
            if memory.folder != str(workspace.source):
                raise InputError(f"The run to resume builds in {memory.folder}. Give that as --dir.")
            self.draft.project.take_up(memory.edits, memory.fingerprint)
        if self.ask and self.ask not in memory.asks:
            memory.asks.append(self.ask)
        if not memory.asks:
            raise InputError("There is no build to resume in this record. Give an ask, without --resume.")
        run.note(ask=memory.ask)
        memory.folder, self._vouched, self._started = str(workspace.source), memory.shown, True
        self._keep(run, memory)
        if memory.edits:
            self._save(run, memory)

    def _save(self, run: Run, memory: Memory) -> None:
        found = self.draft.save(run.harness.record)
        # Until the scaffold is there, every line would seem to lack its step.
        memory.breaks = found if memory.agreed else []

    def _keep(self, run: Run, memory: Memory) -> None:
        memory.edits = self.draft.workspace.edits
        memory.fingerprint = self.draft.project.fingerprint(memory.edits)
        memory.keep(run)


def _wait(run: Run, stage: str, reason: str) -> Waiting:
    run.note(stage=stage)
    return Waiting(reason)


def _tested(memory: Memory, cmd: str = "") -> Result:
    if not (findings := memory.findings):
        return Result()
    return Result(
        str(findings),
        cmd,
        passed=findings.passed,
        total=findings.total,
        failing=[Failing(*failure[:3]) for failure in findings.failures],
        pages_ok=findings.pages_ok,
        undefined=memory.break_kinds.count("line"),
    )
