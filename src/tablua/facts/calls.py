"""What a tool call is, before it has a result: its move, its identity, and whether it changes or waits."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from tablua.record.text import as_text

_SHELL_WORDS = {"bash", "sh", "zsh", "shell", "powershell", "terminal"}
_RUNNING_WORDS = {"run", "exec", "execute", "cmd", "command", "commands", "container", "system"}
_COMMAND_KEYS = ("command", "cmd", "commands", "keystrokes", "script")
# Arguments of a shell tool that explain or pace a call. Rewording them does not make it another call.
_ASIDES = {"description", "justification", "explanation", "thought", "summary", "security_risk", "type"}
_ASIDES |= {"duration", "yield_time_ms"}

# A tool is known by the first word of its name that is in one of these.
_VERBS = {
    "read": "read view open cat show get list ls glob grep find search fetch lookup describe inspect scroll "
    "goto think todo todos plan task agent skill ask submit finish",
    "change": "edit editor multiedit write create update delete remove patch replace insert append move "
    "rename undo revert rewrite fix save set add cancel mkdir install",
    "wait": "wait sleep poll monitor",
    "test": "test tests pytest unittest jest vitest",
}
_MEANING = {word: meaning for meaning, words in _VERBS.items() for word in words.split()}
_EXCEPTIONS = {
    "bash_output": "wait",
    "task_output": "wait",
    "write_stdin": "type",
    "update_plan": "read",
    "write_todos": "read",
}


class Call(NamedTuple):
    move: str  # the tool's name, or for a shell command its kind
    cmd: str  # the same for the same call, however its arguments were ordered or encoded
    changing: bool = False
    waiting: bool = False
    shell: bool = False
    testing: bool = False  # it is meant to run tests
    runs_code: bool = False  # test results in its output are its own, not text that it read somewhere


def read_call(tool: str, arguments: object = None) -> Call:
    """The call of `tool` with `arguments`: a mapping, the same as JSON text, or free text."""
    arguments = decoded(arguments)
    named = _meaning(tool)
    if named == "shell" and (shell := _shell_call(arguments)):
        return shell
    if isinstance(arguments, Mapping):
        if named == "change" and arguments.get("command") == "view":
            named = "read"
        elif named == "type" and not arguments.get("chars"):
            named = "wait"
    return Call(
        tool,
        as_text(arguments),
        changing=named == "change",
        waiting=named == "wait",
        testing=named == "test",
        runs_code=named not in ("read", "change"),
    )


@lru_cache(maxsize=1024)
def _meaning(tool: str) -> str | None:
    """What the tool's name says that it does."""
    # An MCP tool is named mcp__server__tool, and the server's name says nothing of the call.
    name = tool.rpartition("__")[2][:200]
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)]
    named = _EXCEPTIONS.get("_".join(words)) or next(filter(None, map(_MEANING.get, words)), None)
    runs_commands = _SHELL_WORDS.intersection(words) or (words and _RUNNING_WORDS.issuperset(words))
    return named or ("shell" if runs_commands else None)


def _shell_call(arguments: object) -> Call | None:
    from tablua.facts.shell import KINDS, read_command

    given: Mapping[str, Any] = arguments if isinstance(arguments, Mapping) else {"command": arguments}
    key = next((key for key in _COMMAND_KEYS if isinstance(given.get(key), str | list)), None)
    if key is None:
        return None
    line = _command_line(given[key], several=key == "commands").strip()
    # Sending a terminal nothing is how an agent looks again at a command that is still running.
    kinds, changing = read_command(line) if line else ({"wait"}, False)
    move = min(kinds, key=KINDS.index)
    rest = {name: value for name, value in given.items() if name != key and name not in _ASIDES and value}
    return Call(
        move,
        f"{line}  # {as_text(rest)}" if rest else line,
        changing=changing,
        waiting=move == "wait",
        shell=True,
        testing="test" in kinds,
        runs_code=not kinds.isdisjoint(("test", "run", "wait", "shell")),
    )


def _command_line(command: str | list[Any], several: bool) -> str:
    if isinstance(command, str):
        return command
    words = [str(word) for word in command]
    if several:
        return "\n".join(words)
    if (
        len(words) == 3
        and words[1] in ("-c", "-lc", "-Command")
        and words[0].removesuffix(".exe").endswith(("sh", "shell"))
    ):
        return words[2]
    from shlex import join

    return join(words)


def decoded(value: object) -> object:
    """The object or list that `value` spells in JSON; anything else as it is."""
    if isinstance(value, str) and value[:20].lstrip().startswith(("{", "[")):
        try:
            return json.loads(value)
        except (ValueError, RecursionError):
            pass
    return value
