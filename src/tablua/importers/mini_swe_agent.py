"""mini-swe-agent's trajectories: commands in fenced blocks (format 1), or listed as actions (format 1.1)."""

from __future__ import annotations

import re
from collections.abc import Iterator

from tablua.facts.results import text_of
from tablua.importers.log import Found, Json, Log, Transcript, obj, objs, text
from tablua.importers.messages import stated_success

_FENCED = r"(?s)```(?:bash|mswea_bash_command)[ \t\r]*\n(.*?)(?:\n```|\Z)"
_TIMED_OUT = "timed out and has been killed"


def recognises(value: object) -> bool:
    if text(obj(value).get("trajectory_format")).startswith("mini-swe-agent"):
        return True
    messages = objs(obj(value).get("messages", value))[:20]
    said = (text_of(message.get("content")) for message in messages if message.get("role") == "user")
    return any(content.startswith("<returncode>") for content in said)


def read(log: Log) -> Iterator[Found]:
    for value in _trajectories(log):
        document, transcript = obj(value), Transcript(log)
        messages, info = objs(document.get("messages", value)), obj(document.get("info"))
        if not messages:
            log.pass_over("a value with no messages")
        listed = any("actions" in obj(message.get("extra")) for message in messages)
        (_take_listed if listed else _take_fenced)(transcript, messages)
        model = text(obj(obj(info.get("config")).get("model")).get("model_name"))
        problem = text(document.get("instance_id"))
        # An exit status of "Submitted" says that the agent stopped, not that its patch works.
        yield transcript.found(problem or log.name, problem=problem, agent=model, works=stated_success(info))


def _trajectories(log: Log) -> Iterator[object]:
    """A list is either several trajectories, or the messages of one."""
    for value in log.values():
        several = isinstance(value, list) and any(map(recognises, value[:1]))
        yield from value if several else [value]


def _take_fenced(transcript: Transcript, messages: list[Json]) -> None:
    for asked, told in zip(messages, [*messages[1:], {}], strict=False):
        if asked.get("role") != "assistant":
            continue
        commands = re.findall(_FENCED, text_of(asked.get("content")))
        response = obj(obj(asked.get("extra")).get("response"))
        cost = obj(response.get("usage")).get("cost")
        output = text_of(told.get("content"))
        ran = output.startswith("<returncode>")
        sound = len(commands) == 1 or (ran and bool(commands))
        transcript.next_reply()
        transcript.call(
            "bash" if sound else "malformed", commands[0] if sound else None, response.get("id"), cost
        )
        if told.get("role") == "user":
            failed = not sound or _TIMED_OUT in output or output.startswith("Please always provide EXACTLY")
            submitted = transcript.steps[-1]["move"] == "submit"
            transcript.result(output, failed=None if ran else failed or (False if submitted else None))


def _take_listed(transcript: Transcript, messages: list[Json]) -> None:
    for message in messages:
        extra = obj(message.get("extra"))
        if "actions" in extra:
            transcript.next_reply()
            for i, action in enumerate(objs(extra["actions"])):
                cost = None if i else extra.get("cost")
                transcript.call("bash", action.get("command"), action.get("tool_call_id"), cost)
        elif "returncode" in extra:
            output = "\n".join(
                filter(None, (text(extra.get("raw_output")), text(extra.get("exception_info"))))
            )
            transcript.result(
                output, message.get("tool_call_id") or message.get("call_id"), exit=extra["returncode"]
            )
        elif extra.get("interrupt_type") == "FormatError":
            transcript.next_reply()
            transcript.call("malformed", None, cost=extra.get("cost"))
            transcript.result(message.get("content"), failed=True)
        elif extra.get("exit_status") == "Submitted" and transcript.steps:
            transcript.result(extra.get("submission"), transcript.steps[-1].get("call_id"), failed=False)
