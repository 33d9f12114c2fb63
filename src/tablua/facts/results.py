"""A tool's result as text, an exit code and whether it failed, out of the wrappers that agents use."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from tablua.facts.calls import Call, canonical, decoded

_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code")
_TEXT_KEYS = ("output", "stdout", "stderr", "output_head", "output_tail", "exception_info")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
# Claude Code's one line, and Codex's several. Wall times and chunk ids would make every result look new.
_HEADER_STARTS = ("Exit code", "Chunk ID: ", "Wall time: ", "Process exited ")
_HEADER = (
    r"(?:(?:Exit code:?|Process exited with code) (?P<exit>-?\d{1,10})(?:\n|$)"
    r"|(?:Chunk ID:|Wall time:|Process running with|Original token count:|Total output lines:) .*\n)+"
    r"(?:Output:\n?)?"
)
_ERROR_START = (
    r"\s*(\w*(error|exception)(:|\n| (executing|calling|invoking|running|while|in) )|<tool_use_error>"
    r"|traceback \(most|an error occurred|failed to |apply_patch verification failed)"
)
_EDGE = 2000  # how much of each end of an output is searched for a sign of failure


class Result(NamedTuple):
    text: str
    exit: int | None
    failed: bool


def read_result(call: Call, output: object, exit: int | None, failed: bool | None) -> Result:
    """What the framework tells (`exit`, `failed`) is believed over what the output seems to say."""
    if isinstance(output, BaseException):
        output, failed = f"{type(output).__name__}: {output}", True
    if hasattr(output, "returncode") and hasattr(output, "__dict__"):  # subprocess.CompletedProcess
        output = vars(output)
    text = text_of(output)
    fields = output if isinstance(output, Mapping) else _fields(text)
    if exit is None:
        if process := _process(fields):
            text, exit = process
        elif failed is not False:
            text, exit = _unwrapped(text)
    if failed is None and exit is None:
        failed = _reports_error(fields) or _looks_failed(call, text)
    return Result(text, exit, bool(failed or exit))


def text_of(output: object) -> str:
    """Text as it is, content blocks as their text, and any other value as JSON."""
    if isinstance(output, bytes):
        return output.decode(errors="replace")
    blocks = output if isinstance(output, list) else [output]
    if any(
        isinstance(block, Mapping) and block.get("type") in _TEXT_BLOCKS and "text" in block
        for block in blocks
    ):
        return "\n".join(map(_block_text, blocks))
    return canonical(output)


def _block_text(block: object) -> str:
    is_text = isinstance(block, Mapping) and block.get("type") in _TEXT_BLOCKS
    return canonical(block.get("text") if is_text and isinstance(block, Mapping) else block)


def _fields(text: str) -> Mapping[str, Any]:
    fields = decoded(text) if text.startswith("{") else None
    return fields if isinstance(fields, Mapping) else {}


def _process(fields: Mapping[str, Any]) -> tuple[str, int | None] | None:
    """The output and exit code of a result that describes a process."""
    metadata = fields.get("metadata")
    codes = (part.get(key) for part in (fields, metadata) if isinstance(part, Mapping) for key in _EXIT_KEYS)
    exit = next((code for code in codes if type(code) is int), None)
    if exit is None and "stdout" not in fields:
        return None
    if not any(key in fields for key in _TEXT_KEYS):
        return canonical(fields), exit
    return "\n".join(text_of(fields[key]) for key in _TEXT_KEYS if fields.get(key)), exit


def _unwrapped(text: str) -> tuple[str, int | None]:
    """The output and exit code of a result that spells them out in text."""
    if text.startswith(_HEADER_STARTS) and (header := re.match(_HEADER, text[:_EDGE])):
        return text[header.end() :], int(header["exit"]) if header["exit"] else None
    if "<returncode>" in text[:_EDGE] and (
        header := re.match(
            r"(?s)(<exception>.*?</exception>\s*)?<returncode>(-?\d{1,10})</returncode>\n?", text[:_EDGE]
        )
    ):
        body = text[header.end() :].removeprefix("<output>\n").removesuffix("</output>")
        return (header[1] or "") + body, int(header[2])
    if text.endswith("]") and (
        footer := re.search(r"\[(?:The c|C)ommand \w+ with exit code (-?\d{1,10})", text[-_EDGE:])
    ):
        return text, int(footer[1])
    return text, None


def _reports_error(fields: Mapping[str, Any]) -> bool:
    flagged = (
        fields.get("isError") is True or fields.get("is_error") is True or fields.get("success") is False
    )
    return flagged or bool(fields.get("error")) or fields.get("status") == "error"


def _looks_failed(call: Call, text: str) -> bool:
    """For logs and tools that have no error flag, such as OpenAI's message lists."""
    if not call.shell:
        start = text[:100].lower()
        return any(word in start for word in ("error", "exception", "traceback", "failed")) and bool(
            re.match(_ERROR_START, start)
        )
    if text.rstrip().endswith((": command not found", ": No such file or directory")):
        return True
    return call.runs_code and "Traceback (most recent call last):" in text
