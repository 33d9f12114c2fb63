"""Finds the files in a writer's reply: a path on one line, then the text in a fenced block."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from tablua.agent.protocols import CUT_OFF, WritingError
from tablua.program.syntax import BOM, ParseError, parse_python

NO_FILE = "The reply has no file. Give its path on one line, then its text in a fenced block."
_FENCE = re.compile(r"( *)(`{3,}|~{3,})([^`]*)")
_DRESSING = re.compile(
    r"^[\s#>*`'\"-]*(?:\d+\. )?(?:(?:file ?name|file|path)\W*: *)?[*`'\" ]*|[\s*`'\":]*$", re.I
)
_PATH = re.compile(r"[\w./\\~@+-]*(?:\.[A-Za-z]\w*|/[\w.-]+|Makefile|Dockerfile)(?:::[\w.]+)?")
_SHELLS = ("sh", "bash", "shell", "console", "zsh", "cmd", "powershell")


class Block(NamedTuple):
    """A fenced block. `path` is empty where the reply names none; `unit` is the name in `path::name`."""

    path: str
    unit: str
    text: str
    headed: bool = True  # the path had a line of its own, and was not just mentioned


def fenced(path: str, text: str) -> str:
    """A file as a prompt shows it, which is also how a writer gives it back."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{path}\n{fence}{'python' if '.py' in path else ''}\n{text.rstrip()}\n{fence}"


def read_blocks(reply: str, known: Collection[str] = (), cut_off: bool = False) -> list[Block]:
    """Every fenced block. A path among the `known` is also found in a sentence or a first comment.

    A reply that stops inside a block is refused. If it was `cut_off`, the blocks before that one are kept,
    but for any that it was about to correct.
    """
    blocks = list(_blocks(without_thinking(reply).split("\n"), known))
    whole = [block for block, closed in blocks if closed]
    last = next((block for block, closed in blocks if not closed), None)
    if cut_off:
        whole = [block for block in whole if not (last and _corrects(last, block))]
        if not whole:
            raise WritingError(CUT_OFF)
    elif last and (last.text.strip() or not whole):
        raise WritingError("The reply stops inside a fenced block, so the file may be incomplete.")
    return whole


def left_out(reasons: Sequence[str], cut_off: bool) -> str:
    """What a step's output says of the parts of a reply that were not used."""
    end = ["the end of the reply, which was cut off at the model's limit"] if cut_off else []
    return "".join(f"Left out: {why}.\n" for why in (*reasons, *end))


def without_thinking(reply: str) -> str:
    """The answer of a model that reasons aloud first: nothing, if it never came to one."""
    reply = reply.removeprefix(BOM).replace("\r\n", "\n")
    return reply.partition("</think>")[2] if reply.lstrip().startswith("<think>") else reply


def _corrects(unfinished: Block, earlier: Block) -> bool:
    """A model that is going round in circles only repeats a file. One that changes it has thought again."""
    return unfinished.path == earlier.path and not earlier.text.startswith(unfinished.text.rstrip())


def _blocks(lines: list[str], known: Collection[str]) -> Iterator[tuple[Block, bool]]:
    """Each block, and whether it was closed."""
    above, at = "", 0
    while at < len(lines):
        line, at = lines[at], at + 1
        if not (opening := _FENCE.fullmatch(line)):
            above = line if line.strip() else above
            continue
        indent, fence, info = opening.groups()
        rest = [line.removeprefix(indent) for line in lines[at:]]
        name = _name(above, info, rest[0] if rest else "", known)
        path, _, unit = name.partition("::")
        length = _length(rest, fence, path)
        body = rest[1:length] if name and rest and rest[0].strip() == name else rest[:length]
        headed = name in (above.strip(), _DRESSING.sub("", above)) or name not in above
        above, at = "", at + length + 1
        if length == 1 and not body:  # the path in a block of its own
            above = name
        elif info.strip() in ("markdown", "md") and ".md" not in path and any(map(_FENCE.fullmatch, body)):
            yield from _blocks(rest[:length], known)  # the whole reply, in one more fence
        else:
            yield Block(path, unit, "".join(f"{line}\n" for line in body), headed), length < len(rest)


def _name(above: str, info: str, first: str, known: Collection[str]) -> str:
    bare = _DRESSING.sub("", above)
    if bare in known or _PATH.fullmatch(bare):
        return bare
    if above.strip() in known:
        return above.strip()
    if in_info := _PATH.search(info):
        return in_info[0]
    if (comment := _DRESSING.sub("", first.strip("<!->{#}/* "))) in known:
        return comment
    if info.strip() in _SHELLS:  # a command that runs the file which the sentence mentions
        return ""
    mentioned = {name for name in _PATH.findall(above) if name.partition("::")[0] in known}
    return mentioned.pop() if len(mentioned) == 1 else ""


def _length(lines: list[str], fence: str, path: str) -> int:
    """How many lines the block has. A docstring may hold fences too, so Python ends where it parses."""
    ends = list(_closings(lines, fence)) or [len(lines)]
    if path.endswith(".py") and len(ends) > 1:
        return next((end for end in ends if is_python("\n".join(lines[:end]))), ends[0])
    return ends[0]


def _closings(lines: list[str], fence: str) -> Iterator[int]:
    depth = 0
    for number, line in enumerate(lines):
        found = _FENCE.fullmatch(line)
        if not found or len(found[1]) > 3 or not found[2].startswith(fence):
            continue
        if found[3].strip():
            depth += 1
        elif depth:
            depth -= 1
        else:
            yield number


def is_python(text: str) -> bool:
    try:
        parse_python("", text)
    except ParseError:
        return False
    return True
