"""Message lists as sent to OpenAI (chat completions and responses) and to Anthropic."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from tablua.importers.log import Found, Json, Log, Transcript, amount, obj, objs, text

_LIST_KEYS = ("messages", "traj", "input", "conversation")
_ROLES = ("system", "developer", "user", "assistant", "tool", "function")
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")
# Items for tools that the provider runs. They hold their own result, so none follows.
_HOSTED = ("web_search", "file_search", "image_generation", "code_interpreter", "mcp")
_QUIET_ITEMS = ("message", "reasoning", "agent_message", "ghost_snapshot", "compaction", "mcp_list_tools")


def messages_of(value: object) -> list[Any] | None:
    """The messages of a conversation: a bare list, a request's body, or a benchmark's record of one."""
    if isinstance(value, list):
        return value if not value or any(map(_is_message, value[:20])) else None
    lists = (obj(value).get(key) for key in _LIST_KEYS)
    return next(
        (found for found in lists if isinstance(found, list) and messages_of(found) is not None), None
    )


def _is_message(value: object) -> bool:
    return obj(value).get("role") in _ROLES or obj(value).get("type") in (
        "function_call",
        "function_call_output",
    )


def recognises(value: object) -> bool:
    return _is_message(value) or messages_of(value) is not None


def read(log: Log) -> Iterator[Found]:
    """A conversation is one run. A file may hold several, or one with a message on each line."""
    loose, count = Transcript(log), 0
    before: list[Any] = []
    for value in log.values():
        several = isinstance(value, list) and messages_of(value) is None
        for conversation in value if several else [value]:
            messages = messages_of(conversation)
            if messages is None or _is_message(conversation):
                take_message(loose, obj(conversation))
                continue
            # A log of requests holds each conversation many times, a little longer each time.
            continues = 0 < len(before) < len(messages) and messages[: len(before)] == before
            count, before = count + (not continues), messages
            transcript, about = Transcript(log), obj(conversation)
            for message in [*messages, *_reply(about)]:
                take_message(transcript, obj(message))
            yield transcript.found(
                log.name if count == 1 else f"{log.name}/{count}",
                text(about.get("id")),
                problem=text(about.get("instance_id")) or _task_id(about),
                agent=text(about.get("model")),
                works=stated_success(about),
            )
    if loose.steps:
        yield loose.found(log.name)


def _task_id(about: Json) -> str:
    return f"task-{id}" if (id := text(about.get("task_id"))).isdigit() else id


def _reply(about: Json) -> list[Json]:
    """The model's last answer, where it is kept beside the request."""
    return [obj(choice.get("message")) for choice in objs(about.get("choices"))[:1]] + objs(
        about.get("output")
    )


def stated_success(about: Json) -> bool | None:
    for key in ("works", "resolved", "success"):
        if isinstance(about.get(key), bool):
            return bool(about[key])
    reward = amount(about.get("reward"))
    return None if reward is None else reward >= 1


def take_message(transcript: Transcript, message: Json) -> None:
    role = message.get("role")
    if role in ("tool", "function"):
        failed = (
            message.get("is_error") is True or message.get("status") == "error" or bool(message.get("error"))
        )
        output = message.get("content") or message.get("error")
        transcript.result(output, message.get("tool_call_id"), failed=failed or None)
    elif role is None:
        take_item(transcript, message)
    else:
        if role == "assistant":
            transcript.next_reply()
        for call in objs(message.get("tool_calls")) or objs([message.get("function_call")]):
            asked = obj(call.get("function") or call.get("custom")) or call
            transcript.call(asked.get("name"), _arguments(asked), call.get("id"))
        for block in objs(message.get("content")):
            take_block(transcript, block)


def _arguments(call: Json) -> object:
    return next(
        (call[key] for key in ("arguments", "input", "args", "action", "operation") if key in call), None
    )


def take_block(transcript: Transcript, block: Json) -> None:
    """One of Anthropic's content blocks."""
    kind, content = text(block.get("type")), block.get("content")
    if kind in _CALL_BLOCKS:
        transcript.call(block.get("name"), block.get("input"), block.get("id"))
    elif kind.endswith("tool_result"):
        flag = True if text(obj(content).get("type")).endswith("_error") else block.get("is_error")
        transcript.result(content, block.get("tool_use_id"), failed=flag if isinstance(flag, bool) else None)


def take_item(transcript: Transcript, item: Json) -> None:
    """One item of OpenAI's Responses API, which is also what Codex logs."""
    kind, id = text(item.get("type")), item.get("call_id") or item.get("id")
    tool = kind.removesuffix("_call")
    if tool in _HOSTED:
        failed = item.get("status") == "failed" or bool(item.get("error"))
        output = item.get("error") or item.get("output") or item.get("results")
        transcript.call(item.get("name") or tool, _arguments(item), id)
        transcript.result(output, id, failed=failed)
    elif kind.endswith("_call"):
        transcript.call(item.get("name") or tool, _arguments(item), id)
    elif kind.endswith("_output"):
        output = item.get("output", item.get("tools"))
        failed = item.get("status") == "failed" or obj(output).get("success") is False
        output = obj(output).get("content", output)
        refused = text(output).startswith(("exec command rejected by user", "patch rejected by user"))
        transcript.result(output, id, failed=failed or None, denied=refused)
    elif kind in _QUIET_ITEMS:
        transcript.next_reply()
    else:
        transcript.log.unknown(item.get("type"))
