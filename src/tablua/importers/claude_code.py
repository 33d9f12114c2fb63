"""Claude Code's session files, and what `claude -p --output-format stream-json` prints."""

from __future__ import annotations

from collections.abc import Iterator

from tablua.facts.results import DECLINED, text_of
from tablua.importers.log import Found, Json, Log, Session, obj, objs, text
from tablua.importers.messages import take_block

_BOOKKEEPING = {
    *("system", "summary", "attachment", "progress", "result", "started", "stream_event", "queue-operation"),
    *("file-history-snapshot", "permission-mode", "mode", "agent-name", "custom-title", "ai-title", "tag"),
    *("last-prompt", "pr-link", "frame-link", "worktree-state", "relocated", "rate_limit_event"),
    *("bridge-session", "atis-latch"),
}


def recognises(value: object) -> bool:
    record = obj(value)
    kind = text(record.get("type"))
    if kind in ("user", "assistant"):
        return isinstance(record.get("message"), dict)
    return kind in _BOOKKEEPING and not record.keys().isdisjoint(
        ("sessionId", "session_id", "leafUuid", "snapshot")
    )


def read(log: Log) -> Iterator[Found]:
    """One run for each turn of the user's, as the hook records them, and each subagent's apart."""
    sessions: dict[tuple[str, str], Session] = {}
    sidechains: dict[str, str] = {}
    seen: set[tuple[str, str, str]] = set()
    id = log.name
    for record in log.records():
        # A fork begins with a copy of its parent's records, which are still the parent's runs.
        id = _session_id(obj(record.get("forkedFrom"))) or _session_id(record) or id
        key = id, _thread(record, sidechains)
        kind, message = text(record.get("type")), obj(record.get("message"))
        if kind not in ("user", "assistant"):
            if kind not in _BOOKKEEPING:
                log.unknown(record.get("type"))
            continue
        session = sessions.get(key) or sessions.setdefault(key, Session(log, *key))
        blocks = [block for block in objs(message.get("content")) if "tool" in text(block.get("type"))]
        if _written_before(record, blocks, seen):
            log.pass_over("a second copy of a record")
        elif kind == "assistant":
            _take_reply(session, message, blocks)
        elif blocks:
            _take_results(session, record, blocks)
        elif not (record.get("isMeta") or record.get("isCompactSummary") or record.get("isSynthetic")):
            yield from session.end_turn()
    for session in sessions.values():
        yield from session.end()


def _session_id(record: Json) -> str:
    return text(record.get("sessionId") or record.get("session_id"))


def _thread(record: Json, sidechains: dict[str, str]) -> str:
    """Which subagent wrote the record. Old logs tell only by each record's parent."""
    named = text(record.get("agentId") or record.get("parent_tool_use_id"))
    if named or not record.get("isSidechain"):
        return named
    uuid = text(record.get("uuid"))
    return sidechains.setdefault(uuid, sidechains.get(text(record.get("parentUuid")), uuid or "sidechain"))


def _written_before(record: Json, blocks: list[Json], seen: set[tuple[str, str, str]]) -> bool:
    """A resumed session can write its earlier records again."""
    ids = " ".join(text(block.get("id") or block.get("tool_use_id")) for block in blocks)
    key = text(record.get("uuid")), text(record.get("timestamp")), ids
    again = all(key) and key in seen
    seen.add(key)
    return again


def _take_reply(session: Session, message: Json, blocks: list[Json]) -> None:
    if blocks and not session.turn.steps:
        session.agent = text(message.get("model"))
    # Parallel calls are written as one record each, under one message id.
    session.turn.next_reply(message.get("id"))
    for block in blocks:
        take_block(session.turn, block)


def _take_results(session: Session, record: Json, blocks: list[Json]) -> None:
    for block in blocks:
        failed, output = block.get("is_error") is True, text_of(block.get("content"))
        refused = failed and bool(record.get("toolDenialKind") or output.startswith(DECLINED))
        session.turn.result(output, block.get("tool_use_id"), failed=failed, denied=refused)
