"""The moves that each stage allows, the most promising first, and the file that each would write."""

from __future__ import annotations

import re
from collections.abc import Mapping

from tablua.agent.build.draft import UNCHANGED
from tablua.agent.build.findings import NOT_SENT
from tablua.agent.build.memory import Memory
from tablua.agent.build.scaffold import CODE, FEATURE, PAGE, STEPS, is_scaffold
from tablua.program.syntax import language
from tablua.record import History

MOVES = {
    "write_feature": "Write the scenarios that say what the app must do. The person has to agree to them.",
    "write_code": "Write the app's routes and storage.",
    "write_page": "Write a page's template.",
    "write_steps": "Define the scenario lines that no ready-made step takes.",
    "fix_failure": "Make the smallest change that mends the first failure.",
    "think": "Work out what is wrong, and note it for the next change.",
    "rewrite": "Write the failing file afresh.",
    "undo": "Take back the last change.",
    "read_help": "Read how the ready-made steps find fields and buttons.",
    "run_check": "List the breaks between the pages, the routes and the scenarios.",
    "run_test": "Run the scenarios again.",
    "look_at_app": "Use the app: play its scenarios, follow its links, and read its pages.",
    "publish": "Show the person the app, and write it to their folder if they say yes.",
    "blocked": "Give up, and tell the person what still fails.",
}

_FEATURE_TRIES = 4
_ROUNDS_BEFORE_HELP = 4
_ROUNDS_BEFORE_A_NEW_FEATURE = 8
_TRIES_BEFORE_GIVING_UP = 10
_MENDING = (
    "fix_failure",
    "think",
    "rewrite",
    "write_code",
    "write_page",
    "read_help",
    "run_check",
    "run_test",
)
# What a failure's reason says of where the fault is.
_PAGE_ALONE = re.compile(r"the page has no|submits no form|cannot take|was not sent")
_PAGE_OR_ROUTE = re.compile(r"is not there(?!.*was not sent)|no row shows|before it was typed|no route takes")
_ERROR_IN_CODE = re.compile(r"\w+Error: ")


def in_order(stage: str, history: History, memory: Memory, app: Mapping[str, str]) -> list[str]:
    """The gates then hold some: `publish` comes first when ready, and waits there for a look."""
    if stage == "awaiting_yes":
        return ["publish"]
    if stage == "ready":
        # An app that passes is changed only for something that a look has shown.
        polish = ["write_page", "write_code"] * ("look_at_app" in history.since_change)
        return ["publish", "look_at_app", *polish, "blocked"]
    if stage != "building":
        given_up = ["blocked"] * (memory.tries >= _FEATURE_TRIES)
        return list(dict.fromkeys([*given_up, "write_feature", "think", "read_help", "blocked"]))
    kinds = set(memory.break_kinds)
    written = history.moves.get("write_feature")
    feature_was_doubted = written is not None and written.last.stage == "building"
    fresh = memory.tries == 0
    first = {
        "undo": memory.before is not None and "Regressed" in history.change_effects,
        "blocked": memory.tries >= _TRIES_BEFORE_GIVING_UP,
        "write_feature": history.rounds >= _ROUNDS_BEFORE_A_NEW_FEATURE and not feature_was_doubted,
        "write_code": CODE not in app,
        "write_page": bool(_missing_page(memory)) or (fresh and bool(kinds & {"press", "field"})),
        "write_steps": "line" in kinds,
        # A model that gave the file back as it was will do so again. `rewrite` does not show it.
        "rewrite": history.state.last_verb == "fix_failure" and UNCHANGED in memory.notes.get("refused", ""),
        **{
            move: history.rounds == _ROUNDS_BEFORE_HELP and move not in history.since_change
            for move in ("read_help", "run_check")
        },
    }
    last = {
        "write_steps": not is_scaffold(STEPS, app.get(STEPS, "")),
        # A new feature costs the person another agreement, so it is for when the old one seems out of reach.
        "write_feature": history.rounds >= _ROUNDS_BEFORE_HELP,
        "undo": memory.before is not None,
        "blocked": True,
    }
    return list(dict.fromkeys([*filter(first.get, first), *_MENDING, *filter(last.get, last)]))


def file_for(move: str, memory: Memory, app: Mapping[str, str]) -> str:
    """The file that the writer is asked for. It may give others too."""
    missing = _missing_page(memory)
    page = missing or (PAGE if PAGE in app else _own(app, "html") or PAGE)
    if move == "write_feature" or memory.findings is None:
        return _own(memory.edits, "feature") or _own(app, "feature") or FEATURE
    if move in ("write_code", "write_page", "write_steps"):
        return {"write_code": CODE, "write_page": page, "write_steps": STEPS}[move]
    return missing or _at_fault(memory, page, app)


def _missing_page(memory: Memory) -> str | None:
    """The template that the first failure lacks. One that nothing has asked for yet can wait."""
    _, lacks, name = memory.failure.reason.partition("TemplateNotFound: ")
    return f"templates/{name}" if lacks else None


def _at_fault(memory: Memory, page: str, app: Mapping[str, str]) -> str:
    """A small model changes the file that it is asked for, wherever the fault is."""
    place, reason = memory.failure.place.partition(":")[0], memory.failure.reason
    if CODE not in app:
        return CODE
    if reason.startswith(NOT_SENT):  # raised in the route, though the form is as likely to be wrong
        return place if memory.tries % 2 and place in app else page
    if place in app and place != STEPS:
        return place
    if "step is defined" in reason or (place == STEPS and _ERROR_IN_CODE.match(reason)):
        return STEPS
    if _PAGE_OR_ROUTE.search(reason):
        return CODE if memory.tries % 2 else page
    return page if _PAGE_ALONE.search(reason) else CODE


def _own(app: Mapping[str, str], lang: str) -> str | None:
    return next((path for path in app if language(path) == lang and not is_scaffold(path, app[path])), None)
