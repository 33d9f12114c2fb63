"""OpenTelemetry spans in one shape, whichever exporter wrote them."""

from __future__ import annotations

import re
from base64 import b64decode
from collections.abc import Iterator
from typing import Any, NamedTuple

from tablua.importers.log import Json, obj, objs, text

# OTLP, Tempo's older names for it, Jaeger's export, and plain lists.
_CONTAINERS = (
    *("resourceSpans", "resource_spans", "scopeSpans", "scope_spans", "spans"),
    *("batches", "instrumentationLibrarySpans", "trace", "data"),
)
_STARTS = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime")
_ENDS = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
_BASE64 = r"[A-Za-z0-9+/]{22}==|[A-Za-z0-9+/]{11}="  # an id in protobuf's own JSON


class Span(NamedTuple):
    trace: str
    id: str
    parent: str
    name: str
    start: str  # sorts in the order of time
    end: str
    attributes: Json
    events: dict[str, Json]  # the attributes of each event, by its name
    error: str | None  # the status message, if the status is an error


def find_spans(value: object) -> Iterator[Span]:
    for item in objs(value) if isinstance(value, list) else [obj(value)]:
        context = obj(item.get("context")) or item
        named = "name" in item or "operationName" in item
        if named and (trace := _id(context, "traceId", "trace_id", "traceID")):
            yield _span(item, context, trace)
        else:
            for key in filter(item.get, _CONTAINERS):
                yield from find_spans(item[key])


def _span(span: Json, context: Json, trace: str) -> Span:
    attributes = _attributes(span.get("attributes") or span.get("tags"))
    above = obj(span.get("parent")) or next(iter(objs(span.get("references"))), {})
    start = _time(span, _STARTS)
    status = obj(span.get("status"))
    code = text(status.get("code") or status.get("status_code") or attributes.get("otel.status_code"))
    failed = code == "2" or code.upper().endswith("ERROR") or "error.type" in attributes
    return Span(
        trace,
        _id(context, "spanId", "span_id", "spanID"),
        _id(span, "parentSpanId", "parent_span_id", "parent_id") or _id(above, "span_id", "spanID"),
        text(span.get("name") or span.get("operationName")),
        start,
        max(start, _time(span, _ENDS)),
        attributes,
        {text(event.get("name")): _attributes(event.get("attributes")) for event in objs(span.get("events"))},
        text(status.get("message") or status.get("description") or attributes.get("error.type"))
        if failed
        else None,
    )


def _time(span: Json, keys: tuple[str, ...]) -> str:
    return text(_given(span, keys)).zfill(30)


def _id(fields: Json, *keys: str) -> str:
    id = _given(fields, keys)
    if type(id) is int:
        return f"{id:032x}" if "trace_id" in keys else f"{id:016x}"
    id = text(id)
    return b64decode(id).hex() if id.endswith("=") and re.fullmatch(_BASE64, id) else id.removeprefix("0x")


def _given(fields: Json, keys: tuple[str, ...]) -> object:
    """The first of these fields that is not empty."""
    return next(filter(None, map(fields.get, keys)), None)


def _attributes(attributes: object) -> Json:
    if isinstance(attributes, dict):
        return attributes
    return {text(pair.get("key")): _value(pair.get("value")) for pair in objs(attributes)}


def _value(value: Any) -> Any:
    """OTLP wraps each value in an object whose one key names its type."""
    if not isinstance(value, dict):
        return value
    if "arrayValue" in value:
        return [_value(item) for item in objs(obj(value["arrayValue"]).get("values"))]
    if "kvlistValue" in value:
        return _attributes(obj(value["kvlistValue"]).get("values"))
    return next(iter(value.values()), None)
