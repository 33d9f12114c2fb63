"""Split a shell line into its simple commands, well enough to tell what they do. Nothing is run."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

# `shlex` knows no here-documents, which is how agents write files, and it stops at an unclosed quote.
_TOKEN = (
    r"(?P<comment>#.*)|\\\n"
    r"|(?P<redirect>[\d&]?(?:<<<|<<-?|[<>]&|>>|>\|?|<))"
    r"|(?P<separator>\|\||[|;&\n()`])"
    r"""|(?P<word>(?:[^\s|;&()<>`'"\\]++|\\.|'[^']*+'?|"(?:[^"\\]++|\\[\s\S])*+"?)++)"""
)
MAX_TOKENS = 4000


class Simple:
    """One program with its arguments."""

    __slots__ = ("heredoc", "piped", "words", "writes")

    def __init__(self, piped: bool = False) -> None:
        self.words: list[str] = []
        self.piped = piped  # it reads what the command before it prints
        self.writes = False  # its output goes to a file
        self.heredoc = ""


def simple_commands(line: str) -> list[Simple]:
    commands, redirect = [Simple()], ""
    heredocs: list[tuple[Simple, str]] = []
    for kind, text in islice(_tokens(line, heredocs), MAX_TOKENS):
        command = commands[-1]
        if kind == "separator":
            commands.append(Simple(piped=text == "|"))
        elif kind == "word" and redirect in ("<<", "<<-"):
            heredocs.append((command, _unquoted(text)))
        elif kind == "word" and redirect:
            command.writes |= redirect in (">", ">>", ">|", "1>", "1>>", "&>") and not text.startswith(
                "/dev/"
            )
        elif kind == "word":
            command.words.append(_unquoted(text))
        redirect = text if kind == "redirect" else ""
    return [command for command in commands if command.words or command.writes]


def _tokens(line: str, heredocs: list[tuple[Simple, str]]) -> Iterator[tuple[str | None, str]]:
    """Each token's kind and text. At the end of a line, the here-documents begun on it get their bodies."""
    token, at = re.compile(_TOKEN), 0
    while found := token.search(line, at):
        yield found.lastgroup, found[0]
        at = found.end()
        while found[0] == "\n" and heredocs:
            command, mark = heredocs.pop(0)
            end = re.compile(rf"\n\t*+{re.escape(mark[:100])}\r?(?=\n|$)").search(line, at - 1)
            command.heredoc = line[at : end.start()] if end else line[at:]
            at = end.end() if end else len(line)


def _unquoted(word: str) -> str:
    quoted = len(word) > 1 and word[0] == word[-1] and word[0] in "'\""
    return word[1:-1] if quoted else word.removeprefix("\\")
