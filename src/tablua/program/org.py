"""A program as one Org file: a heading for each file, and under it a heading and a block for each unit."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from tablua.errors import InputError
from tablua.program.files import File, check_files
from tablua.program.syntax import BOM, language, plain
from tablua.program.units import split

# Org's own rule: inside a block, a line that looks like a heading or a keyword takes a comma.
_TO_ESCAPE = re.compile(r"^([ \t]*)(,*(?:\*|#\+))", re.MULTILINE)
_ESCAPED = re.compile(r"^([ \t]*),(,*(?:\*|#\+))", re.MULTILINE)


def to_org(files: Iterable[File]) -> str:
    """The Org text. What an editor could lose, such as CRLF, is said in each block's header instead."""
    parts = ["#+title: A program\n#+property: header-args :eval no\n"]
    for file in files:
        if file.path != file.path.strip() or not file.path.isprintable():
            raise InputError(f"the path {file.path!r} cannot be an Org heading; rename the file")
        parts.append(f"\n* {file.path}\n")
        if file.executable:
            parts.append(":PROPERTIES:\n:EXECUTABLE: t\n:END:\n")
        if (text := file.text) is None:
            parts.append(_encoded(file.data))
            continue
        for unit in split(file.path, text):
            parts += [f"** {unit.kind} {unit.name}".rstrip() + "\n", _block(unit.source, language(file.path))]
    return "".join(parts)


def from_org(text: str, name: str = "the Org file") -> list[File]:
    """The files of an Org text. Each is its blocks, joined; prose around them is passed over."""
    files: list[File] = []
    filled = set()  # A heading with no block under it is a note, not a file.
    lines = enumerate(plain(text).split("\n"), 1)
    for number, line in lines:
        words = line.lower().split()
        if line.startswith("* "):
            files.append(File(line[2:].strip(), b""))
        elif words == [":executable:", "t"] and files:
            files[-1] = files[-1]._replace(executable=True)
        elif words[:1] == ["#+begin_src"]:
            place = f"{name}, line {number}"
            if not files:
                raise InputError(f"{place}: this block belongs to no file; put a '* path' heading above it")
            files[-1] = files[-1]._replace(data=files[-1].data + _read_block(words, lines, place))
            filled.add(len(files) - 1)
    files = [file for index, file in enumerate(files) if index in filled]
    if not files:
        raise InputError(f"{name} holds no program; it needs a '* path' heading with a source block under it")
    check_files(files)
    return files


def _block(source: str, lang: str) -> str:
    body = plain(source)
    options = {":bom yes": source.startswith(BOM), ":eol crlf": "\r\n" in source}
    options[":newline no"] = not body.endswith("\n")
    header = " ".join([lang or "text", "-i", *(option for option, on in options.items() if on)])
    body += "\n" * options[":newline no"]
    if _restored(body, header.split()) != source:  # Mixed line ends.
        return _encoded(source.encode())
    return f"#+begin_src {header}\n" + _TO_ESCAPE.sub(r"\1,\2", body) + "#+end_src\n"


def _encoded(data: bytes) -> str:
    return f"#+begin_src base64\n{base64.encodebytes(data).decode()}#+end_src\n"


def _read_block(header: list[str], lines: Iterator[tuple[int, str]], place: str) -> bytes:
    body: list[str] = []
    for _, line in lines:
        if line.strip(" \t").lower() == "#+end_src":
            text = _ESCAPED.sub(r"\1\2", "".join(body))
            if header[1:2] != ["base64"]:
                return _restored(text, header).encode()
            try:
                return base64.b64decode("".join(text.split()), validate=True)
            except ValueError as error:
                raise InputError(f"{place}: this block is not base64 ({error}); restore it") from error
        if re.match(r"\*+ |[ \t]*#\+begin_src", line, re.IGNORECASE):
            break
        body.append(line + "\n")
    raise InputError(f"{place}: this block has no #+end_src before the next heading or block; close it")


def _restored(body: str, header: list[str]) -> str:
    options = set(pairwise(header))
    if (":newline", "no") in options:
        body = body.removesuffix("\n")
    if (":eol", "crlf") in options:
        body = body.replace("\n", "\r\n")
    return BOM + body if (":bom", "yes") in options else body
