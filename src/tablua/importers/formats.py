"""The table of formats, and telling which one a file is in."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

from tablua.errors import InputError, brief, nearest
from tablua.importers import atif, claude_code, codex, messages, mini_swe_agent, otel, swe_agent
from tablua.importers.log import Found, Log, obj
from tablua.importers.source import read_entries, unpacked

LOOK_AHEAD = 500  # entries searched for one that shows the format
# Names that say nothing of the run, so that its folder's name is used instead.
_COMMON_NAMES = ("trajectory", "messages", "conversation", "transcript", "history", "log", "trace", "traj")


class Format(NamedTuple):
    name: str
    recognises: Callable[[object], bool]
    read: Callable[[Log], Iterator[Found]]


def _is_run(value: object) -> bool:
    record = obj(value)
    steps = record.get("steps")
    first = obj(steps[0]) if isinstance(steps, list) and steps else {}
    # A benchmark's record of a conversation may also name its task and count its steps.
    return "move" in first or ("task" in record and "steps" in record and not messages.messages_of(record))


def _read_runs(log: Log) -> Iterator[Found]:
    return (Found(log.line, run) for run in log.records())


OWN = Format("tablua", _is_run, _read_runs)
# The particular before the general: several of these hold a list of messages.
FORMATS = (
    Format("atif", atif.recognises, atif.read),
    OWN,
    Format("claude-code", claude_code.recognises, claude_code.read),
    Format("codex", codex.recognises, codex.read),
    Format("mini-swe-agent", mini_swe_agent.recognises, mini_swe_agent.read),
    Format("swe-agent", swe_agent.recognises, swe_agent.read),
    Format("messages", messages.recognises, messages.read),
    Format("otel-genai", otel.recognises, otel.read),
)
_ALIASES = {
    **dict.fromkeys(("openai", "openai-chat", "anthropic", "anthropic-messages"), "messages"),
    "otel": "otel-genai",
    "jsonl": "tablua",
}


def named_format(name: str) -> Format:
    by_name = {format.name: format for format in FORMATS}
    by_name |= {alias: by_name[meant] for alias, meant in _ALIASES.items()}
    if name.lower() not in by_name:
        raise InputError(
            f"unknown format {brief(name)}; did you mean {nearest(name, by_name)!r}? "
            f"The formats are {', '.join(format.name for format in FORMATS)}."
        )
    return by_name[name.lower()]


def open_log(path: Path, format: Format | None = None, named: bool = True) -> tuple[Format, Log]:
    """The file's format and entries. Raises InputError if it is in no format, or not in the one given.

    The error quotes only a file that the user `named`, so that a folder's strays share one reason.
    """
    entries, head = read_entries(path), []
    for entry in islice(entries, LOOK_AHEAD):
        head.append(entry)
        first = entry.value[:1] if isinstance(entry.value, list) else []  # a list may hold several logs
        for candidate in [format] if format else FORMATS:
            if any(map(candidate.recognises, [entry.value, *first])):
                return candidate, Log(log_name(path), chain(head, entries))
    if not head:
        return format or OWN, Log(log_name(path), [])
    if head[0].fault:
        raise InputError(f"line {head[0].line}: {head[0].fault}")
    found = f": line {head[0].line} holds {brief(head[0].value)}" if named else ""
    if format:
        raise InputError(f"not in the format {format.name}{found}; leave out --format to have it recognised")
    raise InputError(f"not a log in a known format{found}; a run of your own needs 'task' and 'steps'")


def log_name(path: Path) -> str:
    stem = unpacked(path).stem.removesuffix(".traj").removesuffix(".trajectory")
    if stem not in _COMMON_NAMES:
        return stem
    folder = next(up.name for up in path.absolute().parents if up.name not in ("agent", "logs", ".."))
    return f"{folder}/{stem}" if folder else stem
