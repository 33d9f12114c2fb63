"""`tablua hook claude-code`: one event in, one answer out.

It runs for every tool call, so it does without Click. It never exits with 2, which would deny the call:
a fault is one line on standard error and exit code 1, which Claude Code shows and then passes over.
"""

from __future__ import annotations

import gc
import json
import os
import sys
from typing import Any

from tablua.cli.phrases import import_phrases
from tablua.errors import InputError, brief

_SINGLE = ("--db", "--gates", "--mode", "--trial", "--wait-budget")
_REPEATED = ("--changes", "--waits", "--phrases")


def main(argv: list[str]) -> None:
    if argv[:1] != ["claude-code"] or {"-h", "--help"}.intersection(argv):
        from tablua.cli.app import app

        app(["hook", *argv], prog_name="tablua")
    else:
        respond(argv[1:])


def respond(argv: list[str]) -> None:
    gc.disable()  # the process is too short-lived to need it
    sys.dont_write_bytecode = False  # or each event would compile Tablua anew
    faults: list[Exception] = []
    try:
        if answer := _answer(_options(argv), faults):
            print(json.dumps(answer), flush=True)
    except Exception as error:
        faults.append(error)
    if faults:
        from tablua.cli.terminal import one_line

        cause = one_line(str(faults[0]) or repr(faults[0]))
        sys.exit(f"Tablua's hook failed, and the agent goes on without its gates: {cause}")
    os._exit(0)  # the record is closed, and taking the interpreter apart would add a tenth


def _answer(options: dict[str, Any], faults: list[Exception]) -> dict[str, Any]:
    from tablua.adapters.claude_code import events
    from tablua.adapters.faults import impatient_record, lenient_harness

    event = events.Event(_read_event())
    event.check()
    if event.kind not in events.CALL_EVENTS + events.END_EVENTS:
        return {}
    # A hook runs wherever the agent last went, so relative paths are taken from the project's folder.
    if os.path.isdir(project := os.environ.get("CLAUDE_PROJECT_DIR", "")):
        os.chdir(project)
    for module in options.pop("phrases", ()):
        try:
            import_phrases(module)
        except InputError as error:  # the call is still recorded
            faults.append(error)
    gates, ask = options.pop("gates", "general"), options.pop("ask", False)
    with impatient_record(options.pop("db", None)) as record:
        options["changes"] = record.moves.changes.union(options.get("changes", ()))
        # Frozen, since when and where to fit is for the end of a turn to say.
        with lenient_harness(
            record, gates, faults.append, short_lived=True, frozen=True, **options
        ) as harness:
            return events.answer(event, harness, ask, faults.append)


def _read_event() -> object:
    if sys.stdin.isatty():
        raise InputError("it reads an event on standard input; to set it up, run 'tablua hook install'")
    try:
        return json.loads(sys.stdin.buffer.read())
    except ValueError as error:
        raise InputError(f"standard input is not JSON ({error}); give one hook event") from None


def _options(argv: list[str]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    words = iter(argv)
    for word in words:
        flag, equals, value = word.partition("=")
        name = flag[2:].replace("-", "_")
        if word == "--ask":
            options[name] = True
        elif flag not in _SINGLE + _REPEATED:
            raise InputError(f"{brief(word)} is not an option; see 'tablua hook claude-code --help'")
        elif not (value := value if equals else next(words, "")) or value.startswith("--"):
            raise InputError(f"{flag} has no value; see 'tablua hook claude-code --help'")
        elif flag in _REPEATED:
            options.setdefault(name, []).append(value)
        else:
            options[name] = int(value) if flag == "--wait-budget" and value.isdecimal() else value
    return options
