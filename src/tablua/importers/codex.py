"""Codex's rollout files, and what `codex exec --json` prints."""

from __future__ import annotations

from collections.abc import Iterator

from tablua.importers.log import Found, Json, Log, Session, Transcript, obj, text
from tablua.importers.messages import take_item

_BOOKKEEPING = ("compacted", "world_state", "inter_agent_communication_metadata", "error")
_BOOKKEEPING_STREAMS = ("item.", "turn.")
_ENVELOPES = ("session_meta", "response_item", "event_msg", "turn_context")


def recognises(value: object) -> bool:
    record = obj(value)
    if record.get("type") in _ENVELOPES:
        return "payload" in record
    return record.get("type") == "thread.started" or _is_old_header(record)


def _is_old_header(record: Json) -> bool:
    """The first rollouts had a header, then bare items with no envelope."""
    return "type" not in record and (
        {"id", "timestamp", "instructions"} <= record.keys() or "record_type" in record
    )


def read(log: Log) -> Iterator[Found]:
    """One run for each turn of the user's."""
    session, named = Session(log, log.name), False
    for record in log.records():
        kind, payload = text(record.get("type")), obj(record.get("payload"))
        if kind in ("session_meta", "thread.started") or _is_old_header(record):
            # Later headers belong to the sessions that this one was forked from.
            id = text(payload.get("id") or record.get("thread_id") or record.get("id"))
            if id and not named:
                yield from session.end()
                session, named = Session(log, id), True
        elif _starts_turn(kind, payload, record):
            yield from session.end_turn()
        elif kind == "turn_context":
            session.agent = text(payload.get("model")) or session.agent
        elif kind == "response_item":
            take_item(session.turn, payload)
        elif kind == "item.completed":
            _take_event(session.turn, obj(record.get("item")))
        elif kind != "event_msg" and kind not in _BOOKKEEPING and not kind.startswith(_BOOKKEEPING_STREAMS):
            take_item(session.turn, record)
    yield from session.end()


def _starts_turn(kind: str, payload: Json, record: Json) -> bool:
    # Codex also writes warnings of its own as user messages, so in an envelope only its events tell.
    if kind == "event_msg":
        return payload.get("type") in ("user_message", "task_started", "turn_started")
    return kind == "turn.started" or (kind == "message" and record.get("role") == "user")


def _take_event(turn: Transcript, item: Json) -> None:
    kind, failed = item.get("type"), item.get("status") in ("failed", "declined")
    if kind == "command_execution":
        turn.call("shell", {"command": item.get("command")}, item.get("id"))
        output, declined = item.get("aggregated_output"), item.get("status") == "declined"
        turn.result(output, item.get("id"), exit=item.get("exit_code"), failed=failed, denied=declined)
    elif kind == "file_change":
        # The patch is not printed, and two changes to one file must not pass for the same call.
        turn.add("apply_patch", {"changes": item.get("changes"), "item": item.get("id")}, None, failed=failed)
    elif kind == "mcp_tool_call":
        output = item.get("error") or obj(item.get("result")).get("content")
        turn.add(item.get("tool"), item.get("arguments"), output, failed=failed)
    elif kind == "web_search":
        turn.add(kind, {"query": item.get("query")}, None, failed=failed)
