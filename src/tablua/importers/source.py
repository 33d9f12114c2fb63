"""Files as streams of JSON values: one a line, or whole documents, plain or compressed."""

from __future__ import annotations

import codecs
import gzip
import json
import lzma
import re
import zlib
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from tablua.errors import InputError

MAX_BYTES = 512 * 2**20  # of one line, or of one document that spans lines, once decompressed
LOG_SUFFIXES = (".json", ".jsonl", ".ndjson", ".traj")
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".xz": lzma.open}


class Entry(NamedTuple):
    """A value and the line where it starts; or, with a `fault`, a line that holds no value."""

    line: int
    value: Any = None
    fault: str = ""


def unpacked(path: Path) -> Path:
    """The path without its `.gz` or `.xz`."""
    return path.with_suffix("") if path.suffix.lower() in _OPENERS else path


def read_entries(path: Path) -> Iterator[Entry]:
    """Raises InputError where the file as a whole cannot be read, or not any further."""
    try:
        with _OPENERS.get(path.suffix.lower(), open)(path, "rb") as file:
            yield from _entries(cast("IO[bytes]", file))
    except EOFError as error:
        raise InputError("the compressed data stops early; copy or download the file again") from error
    except (gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise InputError(
            f"not sound {path.suffix} data ({error}); rename it if it is not compressed"
        ) from error
    except OSError as error:
        raise InputError(f"{error.strerror or error}; check the path and its permissions") from error


def _entries(file: IO[bytes]) -> Iterator[Entry]:
    lines = _lines(file)
    head = list(islice(lines, 2))
    if head and head[0][1].startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise InputError("the file is UTF-16; save it as UTF-8")
    if head and head[0][1].startswith(b"SQLite format 3"):
        raise InputError("this is a database, not a log; to copy a record's runs, use 'tablua export' on it")
    if len(head) == 2 and _opens_document(head[0][1], head[1][1]):
        (first, opening), (second, following) = head
        start = b"\n" * (first - 1) + opening + b"\n" * (second - first - 1) + following
        yield from _documents(start + file.read(MAX_BYTES + 1))
    else:
        for number, line in chain(head, lines):
            entry = _entry(number, line)
            # Several values on one line: files joined with `cat`, or lines that end in a bare CR.
            if entry.fault.startswith("not JSON (Extra data"):
                yield from (part._replace(line=number) for part in _documents(line))
            else:
                yield entry


def _lines(file: IO[bytes]) -> Iterator[tuple[int, bytes]]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_BYTES + 1), b""), 1):
        if len(line) > MAX_BYTES:
            raise InputError(f"line {number} is over the limit of {MAX_BYTES >> 20} MB; split the file")
        line = line.removeprefix(codecs.BOM_UTF8)
        if line and not line.isspace():
            yield number, line


def _opens_document(first: bytes, second: bytes) -> bool:
    """Whether the first line begins a value that goes on, and is not a damaged line among whole ones."""
    if not first.lstrip().startswith((b"{", b"[")) or not _entry(1, first).fault:
        return False
    return first.strip() in (b"{", b"[") or not second.startswith(b"{") or bool(_entry(2, second).fault)


def _entry(number: int, line: bytes) -> Entry:
    try:
        return Entry(number, json.loads(line.decode()))
    except (ValueError, RecursionError) as error:
        if not line.endswith(b"\n") and line.startswith((b"{", b"[")) and _ran_out(error):
            return Entry(number, fault="the last line is cut off; import again once the file is whole")
        return Entry(number, fault=_explain(error))


def _documents(data: bytes) -> Iterator[Entry]:
    """Values that span lines. There may be several, as OpenTelemetry's console exporter writes them."""
    if len(data) > MAX_BYTES:
        raise InputError(f"the document is over the limit of {MAX_BYTES >> 20} MB; split the file")
    decoder, start = json.JSONDecoder(), re.compile(r"\S")
    line, counted, end = 1, 0, 0
    try:
        text = data.decode()
        while found := start.search(text, end):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            value, end = decoder.raw_decode(text, found.start())
            yield Entry(line, value)
    except json.JSONDecodeError as error:
        cut = "the document is cut off; import again once the file is whole"
        yield Entry(error.lineno, fault=cut if _ran_out(error) else _explain(error))
    except UnicodeDecodeError as error:
        yield Entry(data.count(b"\n", 0, error.start) + 1, fault=_explain(error))
    except (ValueError, RecursionError) as error:
        yield Entry(line, fault=_explain(error))


def _ran_out(error: Exception) -> bool:
    if isinstance(error, json.JSONDecodeError):
        # The parser points at the start of a word or an escape that it could not finish.
        rest = error.doc[error.pos :].rstrip()
        return error.msg.startswith("Unterminated") or bool(re.fullmatch(r"[\w\\.+-]{0,11}", rest))
    return isinstance(error, UnicodeDecodeError) and error.end == len(error.object)


def _explain(error: Exception) -> str:
    if isinstance(error, json.JSONDecodeError):
        near = error.doc[max(0, error.pos - 20) : error.pos + 20].strip()
        curly = "“" in error.doc[error.pos : error.pos + 1]
        remedy = "use straight quotes, not curly ones" if curly else "mend the line or remove it"
        return f"not JSON ({error.msg.removesuffix(' at')} at column {error.colno}, near {near!r}); {remedy}"
    if isinstance(error, UnicodeDecodeError):
        return f"not UTF-8 (byte {error.object[error.start]:#x}); save the file as UTF-8"
    if isinstance(error, RecursionError):
        return "nested too deeply to read; flatten the value or remove the line"
    return "holds a number too long to read; quote the number or remove the line"
