"""A tool's result as text, an exit code and whether it failed, out of the wrappers that agents use."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from tablua.facts.calls import Call, decoded
from tablua.record.text import as_text

# How Claude Code begins the result of a call that the user, or their settings, did not allow.
DECLINED = ("The user doesn't want to", "Permission to use ", "Claude requested permissions to ")

_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code")
_TEXT_KEYS = ("output", "stdout", "stderr", "output_head", "output_tail", "exception_info")
_TEXT_BLOCKS = ("text", "input_text", "output_text")
_EDGE = 2000  # how much of an output's start or end is searched for a wrapper

# Claude Code's one line, and Codex's several, whose times and ids would make every result look new.
_HEADER_STARTS = ("Exit code", "Chunk ID: ", "Wall time: ", "Process exited ")
_HEADER = (
    r"(?:(?:Exit code:?|Process exited with code) (?P<exit>-?\d{1,10})(?:\n|$)"
    r"|(?:Chunk ID:|Wall time:|Process running with|Original token count:|Total output lines:) .*\n)+"
    r"(?:Output:\n?)?"
)
_MINI_SWE_AGENT = r"(?s)(<exception>.*?</exception>\s*)?<returncode>(-?\d{1,10})</returncode>\n?"
_OPENHANDS = r"\[(?:The c|C)ommand \w+ with exit code (-?\d{1,10})"
_ERROR_WORDS = ("error", "exception", "traceback", "fail")
_ERROR_START = (
    r"\s*(\w*(error|exception)(:|\n| (executing|calling|invoking|running|while) )|<tool_use_error>"
    r"|traceback \(most|an error occurred|failed (to |in sandbox)|apply_patch verification failed"
    r"|execution error:)"
)


class Result(NamedTuple):
    text: str
    exit: int | None
    failed: bool


def read_result(call: Call, output: object, exit: int | None, failed: bool | None) -> Result:
    """What the framework tells (`exit`, `failed`) is believed over what the output seems to say."""
    if isinstance(output, BaseException):
        output, failed = f"{type(output).__name__}: {output}", True
    elif hasattr(output, "returncode") and hasattr(output, "__dict__"):  # as subprocess.run returns
        output = vars(output)
    text = text_of(output)
    # Where the framework has said that all went well, text is the tool's own and no wrapper.
    wrapped = exit is None and failed is not False
    fields = decoded(text) if wrapped and isinstance(output, str | list) else output
    if processes := _processes(fields):
        text = "\n".join(text_of(part[key]) for part in processes for key in _TEXT_KEYS if part.get(key))
        codes = [code for part in processes if (code := _exit_code(part)) is not None]
        exit = max(codes, key=abs, default=None) if exit is None else exit
    elif wrapped:
        text, exit = _unwrapped(text)
    if failed is None and exit is None:
        failed = _shell_failed(call, text) if call.shell else _reports_error(fields, text)
    return Result(text, exit, bool(failed or exit))


def text_of(output: object) -> str:
    """Text as it is, content blocks as their text, and any other value as JSON."""
    if isinstance(output, bytes):
        return output.decode(errors="replace")
    blocks: list[Any] = output if isinstance(output, list) else [output]
    if any(map(_is_text_block, blocks)):
        return "\n".join(as_text(block["text"] if _is_text_block(block) else block) for block in blocks)
    return as_text(output)


def _is_text_block(block: object) -> bool:
    return isinstance(block, Mapping) and block.get("type") in _TEXT_BLOCKS and "text" in block


def _processes(value: object) -> list[Mapping[str, Any]]:
    """`value` as the results of one or more processes, if that is what it describes."""
    parts: list[Any] = value if isinstance(value, list) else [value]
    return parts if all(map(_is_process, parts)) else []


def _is_process(value: object) -> bool:
    if not isinstance(value, Mapping):
        return False
    return "stdout" in value or (any(key in value for key in _TEXT_KEYS) and _exit_code(value) is not None)


def _exit_code(process: Mapping[str, Any]) -> int | None:
    parts = (process, process.get("metadata"), process.get("outcome"))
    codes = (part.get(key) for part in parts if isinstance(part, Mapping) for key in _EXIT_KEYS)
    return next((code for code in codes if type(code) is int and abs(code) < 2**63), None)


def _unwrapped(text: str) -> tuple[str, int | None]:
    """The output and exit code of a result that spells them out in text."""
    start = text[:_EDGE]
    if start.startswith(_HEADER_STARTS) and (header := re.match(_HEADER, start)):
        return text[header.end() :], int(header["exit"]) if header["exit"] else None
    if "<returncode>" in start and (header := re.match(_MINI_SWE_AGENT, start)):
        body = text[header.end() :].removeprefix("<output>\n").removesuffix("</output>")
        return (header[1] or "") + body, int(header[2])
    if text.endswith("]") and "exit code" in text[-_EDGE:]:
        footer = re.search(_OPENHANDS, text[-_EDGE:])
        return text, int(footer[1]) if footer else None
    return text, None


def _shell_failed(call: Call, text: str) -> bool:
    """For a shell that gives no exit code."""
    if text[-_EDGE:].rstrip().endswith((": command not found", ": No such file or directory")):
        return True
    return call.runs_code and ("Traceback (most recent call last):" in text or _opens_with_error(text))


def _reports_error(fields: object, text: str) -> bool:
    """For logs and tools that have no error flag, such as OpenAI's message lists."""
    if not isinstance(fields, Mapping):
        return _opens_with_error(text)
    if fields.get("isError") is True or fields.get("is_error") is True:
        return True
    # In a large object, an "error" is more likely a field of the data that was asked for.
    told = fields.get("error") or fields.get("success") is False or fields.get("status") == "error"
    return bool(told) and len(fields) <= 4


def _opens_with_error(text: str) -> bool:
    start = text[:100].lower()
    return any(word in start for word in _ERROR_WORDS) and bool(re.match(_ERROR_START, start))
