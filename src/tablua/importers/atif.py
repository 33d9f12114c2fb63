"""The Agent Trajectory Interchange Format, as Harbor and Terminal-Bench write it."""

from __future__ import annotations

from collections.abc import Iterator

from tablua.importers.log import Found, Json, Log, Transcript, obj, objs, text
from tablua.importers.messages import stated_success


def recognises(value: object) -> bool:
    return text(obj(value).get("schema_version")).upper().startswith("ATIF")


def read(log: Log) -> Iterator[Found]:
    for document in log.records():
        if "steps" not in document:
            log.pass_over("a value with no steps")
        yield from _runs(log, document, text(document.get("session_id")) or log.name)


def _runs(log: Log, document: Json, name: str) -> Iterator[Found]:
    transcript, agent = Transcript(log), obj(document.get("agent"))
    for step in objs(document.get("steps")):
        # After a summary, a trajectory begins with a copy of steps that an earlier file holds.
        if not step.get("is_copied_context"):
            _take_step(transcript, step)
    model = text(agent.get("model_name") or agent.get("name"))
    yield transcript.found(name, agent=model, works=stated_success(obj(document.get("extra"))))
    for number, subagent in enumerate(objs(document.get("subagent_trajectories")), 1):
        yield from _runs(log, subagent, f"{name}/{text(subagent.get('trajectory_id')) or number}")


def _take_step(transcript: Transcript, step: Json) -> None:
    calls, results = objs(step.get("tool_calls")), objs(obj(step.get("observation")).get("results"))
    if not calls and not any(result.get("source_call_id") for result in results):
        if results and step.get("source") == "agent":
            transcript.log.pass_over("a reply that made no tool call")
        return
    transcript.next_reply()
    for i, call in enumerate(calls):
        cost = None if i else obj(step.get("metrics")).get("cost_usd")
        transcript.call(call.get("function_name"), call.get("arguments"), call.get("tool_call_id"), cost)
    if len(results) == 1 and not results[0].get("source_call_id"):
        results *= len(calls)  # a terminal agent sees one screen for all the commands that it sent
    for result in results:
        failed = obj(result.get("extra")).get("is_error") is True
        transcript.result(result.get("content"), result.get("source_call_id"), failed=failed or None)
