"""SWE-agent's `.traj` files. They hold no exit codes, so a failure is known by what the tool said."""

from __future__ import annotations

from collections.abc import Iterator

from tablua.facts.calls import decoded
from tablua.importers.log import Found, Json, Log, Transcript, obj, objs, text
from tablua.importers.messages import stated_success

# The agent's own commands. It types them into the same shell as any other.
_TOOLS = {"open", "goto", "scroll_up", "scroll_down", "create", "edit", "insert", "append", "submit"}
_TOOLS |= {"search_dir", "search_file", "find_file", "filemap", "str_replace_editor", "set_cursors"}
_COMPLAINTS = (
    *("Your proposed edit has introduced new syntax error", "Your edit was not applied", "No file open"),
    *("No replacement was performed", "Usage: ", "Error: ", "Invalid `", "File already exists", "The path "),
)
_NOT_RUN = (
    "EXECUTION TIMED OUT",
    "was cancelled because it took more than",
    "contained syntax errors and was NOT",
)


def recognises(value: object) -> bool:
    steps = obj(value).get("trajectory")
    return isinstance(steps, list) and (
        not steps or "history" in obj(value) or any("action" in step for step in objs(steps[:5]))
    )


def read(log: Log) -> Iterator[Found]:
    for document in log.records():
        transcript, config = Transcript(log), obj(decoded(document.get("replay_config")))
        if not recognises(document):
            log.pass_over("a value with no trajectory")
        for step in objs(document.get("trajectory")):
            _take_step(transcript, step)
        model = text(obj(obj(config.get("agent")).get("model")).get("name"))
        # SWE-agent names each file after its problem.
        yield transcript.found(
            log.name, problem=log.name, agent=model, works=stated_success(obj(document.get("info")))
        )


def _take_step(transcript: Transcript, step: Json) -> None:
    action, output = text(step.get("action")).strip(), step.get("observation")
    if not action or action.startswith("exit_"):
        transcript.log.pass_over("a step with no command")
        return
    word, *rest = action.split(maxsplit=1)
    said = text(output)[:2000].lstrip()
    transcript.next_reply()
    if word in _TOOLS:
        typed = "".join(rest)
        viewing = word == "str_replace_editor" and typed.startswith("view ")
        transcript.call(word, {"command": "view", "path": typed[5:]} if viewing else typed)
        missing = said.startswith(("File ", "Directory ")) and said.partition("\n")[0].rstrip().endswith(
            "not found"
        )
        failed: bool | None = missing or said.startswith(_COMPLAINTS)
    else:
        transcript.call("bash", action)
        failed = any(sign in said for sign in _NOT_RUN) or None
    if output is not None:
        transcript.result(output, failed=failed)
