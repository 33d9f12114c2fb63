"""Answers one hook event."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from tablua.adapters import faults
from tablua.adapters.claude_code import turns
from tablua.adapters.follower import Follower, StuckError
from tablua.errors import InputError
from tablua.facts import read_call
from tablua.facts.results import DECLINED, text_of
from tablua.harness import Harness, Run

Json = dict[str, Any]

CALL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure", "PostToolBatch")
END_EVENTS = ("UserPromptSubmit", "Stop", "StopFailure", "SubagentStop", "SessionEnd")

_USUAL_TOOLS = ("Read", "Edit", "Write", "Bash")  # no event lists the agent's tools
_HEARD = "claude-code refusals heard"
_ASKED = "claude-code asked about "


class Event:
    """An event's fields. Those that are missing or of another type are empty."""

    def __init__(self, fields: object) -> None:
        self.fields: Json = fields if isinstance(fields, dict) else {}
        self.kind, self.session = self.text("hook_event_name"), self.text("session_id")
        subagent = self.text("agent_id")
        self.name = f"{self.session}/{subagent}" if subagent else self.session
        # A subagent in the background outlives the turn that started it.
        self.prompt = "" if subagent else self.text("prompt_id")
        self.call = self.text("tool_name"), self.fields.get("tool_input"), self.text("tool_use_id")

    def text(self, key: str) -> str:
        value = self.fields.get(key)
        return value if isinstance(value, str) else ""

    def check(self) -> None:
        about_a_call = self.kind in CALL_EVENTS and self.kind != "PostToolBatch"
        for key in ("hook_event_name", "session_id", *(["tool_name"] if about_a_call else [])):
            if not self.text(key):
                raise InputError(f"the event has no {key}; give one of Claude Code's hook events")


def answer(event: Event, harness: Harness, ask: bool, report: faults.Report) -> Json:
    """Records the event, and gives what to tell Claude Code. With `ask`, a person decides on held calls."""
    if event.kind in END_EVENTS:
        _end_turns(event, harness)
        return {}
    for turn in turns.lasting(harness.record, event.session):
        if turn.name == event.name and _is_past(turn, event):
            turns.close(harness.record, turn, "interrupted", "the user began another turn")
        elif turn.name == event.name and turn.ending and event.kind != "PreToolUse":
            return {}  # the calls that were under way when it ended are steps already

    model = event.text("model")
    follower = Follower(
        lambda: turns.join(harness, event.session, event.name, event.prompt, model), None, report
    )
    if not (run := follower.run):
        return {}
    own = [move for move in run.history.moves if not move.islower() or "_" in move]  # not kinds of command
    follower.know([*_USUAL_TOOLS, *own])
    if event.kind == "PreToolUse":
        return _before(event, follower, run, ask)
    return _batch(event, follower, run) if event.kind == "PostToolBatch" else _after(event, follower, run)


def _is_past(turn: turns.Turn, event: Event) -> bool:
    """Whether the user has begun another turn, with no event to say so."""
    if event.prompt and turn.prompt:
        return event.prompt != turn.prompt
    return turn.ending == "interrupted" and event.kind == "PreToolUse"  # no Stop follows an interrupt


def _before(event: Event, follower: Follower, run: Run, ask: bool) -> Json:
    if ask and (hold := follower.hold(read_call(*event.call[:2]))):
        run.keep(_ASKED + event.call[2], hold.gate)
        return _specific(event, permissionDecision="ask", permissionDecisionReason=hold.reason)
    ticket = follower.admit(*event.call)
    if not (ticket and ticket.refusal):
        return {}  # "allow" would be a permission of its own
    denial = _specific(event, permissionDecision="deny", permissionDecisionReason=ticket.refusal)
    return denial | (_halt(follower) if run.kept(_HEARD) != "0" else {})


def _after(event: Event, follower: Follower, run: Run) -> Json:
    fields = event.fields
    if fields.get("is_interrupt") is True:
        run.end(ending="interrupted", reason="the user interrupted a call")
        return {}
    if run.kept(_ASKED + event.call[2]) and (hold := follower.hold(read_call(*event.call[:2]))):
        run.override(hold)  # it ran, so the person let it through
    took = fields.get("duration_ms")
    more: Json = {"duration_ms": took} if isinstance(took, int | float) else {}
    if event.kind == "PostToolUseFailure":
        follower.witness(*event.call, fields.get("error"), failed=True, **more)
    else:
        follower.witness(*event.call, _steady(fields.get("tool_response")), failed=False, **more)
    evidence = follower.evidence()
    return _specific(event, additionalContext=evidence) if evidence else {}


def _batch(event: Event, follower: Follower, run: Run) -> Json:
    """Records the calls that had no event of their own: the invalid, and those that others declined."""
    listed, refusals = event.fields.get("tool_calls"), []
    for entry in map(Event, listed if isinstance(listed, list) else ()):
        output, call_id = text_of(entry.fields.get("tool_response")), entry.call[2]
        if call_id and run.has(call_id):
            continue
        if output.startswith("<tool_use_error>"):
            refusals.append(follower.reject(*entry.call, output))
        elif output.startswith((*DECLINED, "PreToolUse:")):
            follower.witness(*entry.call, output, outcome="denied")
        elif call_id:
            follower.witness(*entry.call, output)
    halt = _halt(follower)
    run.keep(_HEARD, str(run.history.refusals))
    reasons = " ".join(dict.fromkeys(filter(None, refusals)))
    return halt | (_specific(event, additionalContext=reasons) if reasons else {})


def _halt(follower: Follower) -> Json:
    try:
        follower.stop_if_stuck()
    except StuckError as stuck:
        follower.end(stuck)
        return {"continue": False, "stopReason": f"Tablua: {stuck}"}
    return {}


def _end_turns(event: Event, harness: Harness) -> None:
    """No ending is objected to: giving up is always allowed, and success stays unknown."""
    ending, reason = {
        "UserPromptSubmit": ("interrupted", "the user began another turn"),
        "StopFailure": ("error", event.text("error")),
        "SessionEnd": ("interrupted", f"the session ended ({event.text('reason') or 'other'})"),
    }.get(event.kind, (None, ""))
    everyone = event.kind == "SessionEnd" or (
        event.kind == "Stop" and not event.fields.get("background_tasks")
    )
    own = event.name if event.kind != "SubagentStop" or event.name != event.session else None
    over = [turn for turn in turns.lasting(harness.record, event.session) if everyone or turn.name == own]
    for turn in over:
        turns.close(harness.record, turn, ending, reason)
    if over and event.kind in ("Stop", "SessionEnd"):  # never while a person waits to begin
        from tablua.adapters.claude_code.upkeep import after_turn

        after_turn(harness.record, learns=harness.steering.mode != "off")


def _steady(response: object) -> object:
    """A tool's response without its timings, which would make every result look new."""
    if not isinstance(response, Mapping):
        return response
    return {key: value for key, value in response.items() if "duration" not in key.lower()}


def _specific(event: Event, **fields: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event.kind, **fields}}
