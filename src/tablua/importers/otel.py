"""OpenTelemetry GenAI traces: a run for each agent invoked, a step for each `execute_tool` span."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tablua.facts.calls import decoded
from tablua.importers.log import Found, Json, Log, Transcript, obj, objs, text
from tablua.importers.spans import Span, find_spans

# The convention's name, then those of any-agent, pydantic-ai, Google's ADK, OpenInference, OpenLLMetry.
_ARGUMENTS = (
    *("gen_ai.tool.call.arguments", "gen_ai.tool.args", "tool_arguments"),
    *("gcp.vertex.agent.tool_call_args", "input.value", "traceloop.entity.input"),
)
_RESULTS = (
    *("gen_ai.tool.call.result", "gen_ai.output", "tool_response"),
    *("gcp.vertex.agent.tool_response", "output.value", "traceloop.entity.output"),
)
_FLAT_CALL = r"(gen_ai\.(?:prompt|completion)\.\d+\.tool_calls\.\d+\.)id"


@dataclass
class _Trace:
    """What is kept of a trace while the rest of the file is read, since spans come in any order."""

    line: int
    model: str = ""
    parents: dict[str, str] = field(default_factory=dict)
    agents: dict[str, str] = field(default_factory=dict)  # by span, the name of the agent invoked
    tools: list[Span] = field(default_factory=list)
    # What the model's own spans say of each call id: when it was first seen, its tool and arguments.
    asked: dict[str, tuple[str, object, object]] = field(default_factory=dict)
    answered: dict[str, object] = field(default_factory=dict)


def recognises(value: object) -> bool:
    return not obj(value).keys().isdisjoint(("resourceSpans", "batches", "spans")) or any(find_spans(value))


def read(log: Log) -> Iterator[Found]:
    traces: dict[str, _Trace] = {}
    for value in log.values():
        if not recognises(value):
            log.pass_over("a value with no spans")
        for span in find_spans(value):
            _take_span(log, traces.get(span.trace) or traces.setdefault(span.trace, _Trace(log.line)), span)
    for id, trace in traces.items():
        log.line = trace.line
        for number, (agent, transcript) in enumerate(_transcripts(log, trace).items(), 1):
            name = id if number == 1 else f"{id}/{number}"
            yield transcript.found(name, id, agent=trace.model or trace.agents.get(agent))


def _take_span(log: Log, trace: _Trace, span: Span) -> None:
    attributes = span.attributes
    operation = attributes.get("gen_ai.operation.name") or span.name.partition(" ")[0]
    if span.id and span.id in trace.parents:  # exporters send a batch again when unsure that it arrived
        log.pass_over("a second copy of a span")
        return
    trace.parents[span.id] = span.parent
    trace.model = trace.model or text(attributes.get("gen_ai.request.model"))
    kind = text(attributes.get("openinference.span.kind") or attributes.get("traceloop.span.kind")).lower()
    if operation == "invoke_agent" or kind == "agent":
        trace.agents[span.id] = text(attributes.get("gen_ai.agent.name"))
    elif (
        operation == "execute_tool"
        or kind == "tool"
        or ("gen_ai.tool.name" in attributes and "gen_ai.operation.name" not in attributes)
    ):
        if not _tool(span).startswith("(merged"):  # ADK adds one span that sums up parallel calls
            trace.tools.append(span)
    else:
        _take_messages(trace, span)


def _take_messages(trace: _Trace, span: Span) -> None:
    attributes = span.attributes
    for key in ("gen_ai.input.messages", "gen_ai.output.messages"):
        for part in (p for message in objs(decoded(attributes.get(key))) for p in objs(message.get("parts"))):
            if part.get("type") == "tool_call":
                trace.asked.setdefault(
                    text(part.get("id")), (span.start, part.get("name"), part.get("arguments"))
                )
            elif part.get("type") == "tool_call_response":
                trace.answered[text(part.get("id"))] = part.get("response", part.get("result"))
    for key, id in attributes.items():
        if key.endswith(".id") and (call := re.fullmatch(_FLAT_CALL, key)):
            tool, arguments = attributes.get(f"{call[1]}name"), attributes.get(f"{call[1]}arguments")
            trace.asked.setdefault(text(id), (span.start, tool, arguments))
        elif key.endswith(".tool_call_id"):
            trace.answered[text(id)] = attributes.get(key.replace(".tool_call_id", ".content"))


def _transcripts(log: Log, trace: _Trace) -> dict[str, Transcript]:
    by_agent: dict[str, Transcript] = defaultdict(lambda: Transcript(log))
    owners = {agent: agent for agent in trace.agents}
    calls: dict[str, list[Span]] = defaultdict(list)
    for span in sorted(trace.tools, key=lambda span: span.start):
        calls[_owner(span.parent, trace.parents, owners)].append(span)
    for agent, spans in calls.items():
        # A span is written when it ends. In any other order, a file that grows would change its earlier steps.
        for span in sorted(spans, key=lambda span: span.end):
            _take_tool(by_agent[agent], trace, span)
    if not trace.tools:  # only the model's client was instrumented
        for id, (_, tool, arguments) in sorted(trace.asked.items(), key=lambda asked: asked[1][0]):
            by_agent[""].call(tool, arguments, id)
            if id in trace.answered:
                by_agent[""].result(trace.answered[id], id)
    return by_agent


def _owner(id: str, parents: dict[str, str], owners: dict[str, str]) -> str:
    """The nearest agent's span at or above `id`. `owners` remembers, so that no path is walked twice."""
    path = []
    while id not in owners:
        owners[id] = ""  # which also ends a cycle
        path.append(id)
        id = parents.get(id, "")
    owners.update(dict.fromkeys(path, owners[id]))
    return owners[id]


def _tool(span: Span) -> str:
    named = _first(span.attributes, ("gen_ai.tool.name", "tool.name", "traceloop.entity.name"))
    return text(named) or span.name.removeprefix("execute_tool ")


def _take_tool(transcript: Transcript, trace: _Trace, span: Span) -> None:
    id = text(span.attributes.get("gen_ai.tool.call.id"))
    arguments, output = _first(span.attributes, _ARGUMENTS), _first(span.attributes, _RESULTS)
    # Recording content is optional, and is often left to events or to the model's spans.
    if arguments is None:
        arguments = span.events.get("gen_ai.tool.message", {}).get("content")
    if arguments is None and id and id in trace.asked:
        arguments = trace.asked[id][2]
    if output is None:
        output = span.events.get("gen_ai.choice", {}).get("message") or (
            trace.answered.get(id) if id else None
        )
    if output is None and span.error is not None:
        output = span.events.get("exception", {}).get("exception.message") or span.error
    transcript.next_reply()
    transcript.call(_tool(span), arguments, id)
    transcript.result(output, id, failed=span.error is not None or None)


def _first(attributes: Json, keys: tuple[str, ...]) -> object:
    return next((attributes[key] for key in keys if key in attributes), None)
