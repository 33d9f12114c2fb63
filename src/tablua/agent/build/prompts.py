"""What the writer is told. Each prompt is short, since a small model reads slowly and copies what it sees."""

from __future__ import annotations

import re
from collections.abc import Mapping

from tablua.agent.build.findings import NOT_SENT
from tablua.agent.build.memory import Memory
from tablua.agent.build.rules import lines_of_app
from tablua.agent.build.scaffold import CODE, FEATURE, PAGE, STEPS, is_scaffold
from tablua.agent.protocols import Prompt
from tablua.agent.replies import fenced
from tablua.program.steps import control_named
from tablua.program.syntax import language

PHRASES = """\
I open "/"
I type "text" into "Label"
I choose "option" from "Label"
I tick "Label"
I press "Button"
I press "Button" in the row "text"
I see "text"
I see "text" in the row "text"
I do not see "text\""""

_FIXED = """You write one file of a small Flask app at a time.
Give its path on one line, then its whole text in a fenced block. Then stop."""

_FEATURE = """Feature: Guests
  Scenario: Add a guest
    Given I open "/"
    When I type "Ada" into "Name"
    And I type "12" into "Room"
    And I press "Add"
    Then I see "Ada"
    And I see "12"
"""
_CODE = """import sqlite3
from flask import Flask, redirect, render_template, request

app = Flask(__name__)

def sql(query, *values):
    with sqlite3.connect("app.db") as db:
        db.row_factory = sqlite3.Row
        return db.execute(query, values).fetchall()

sql("create table if not exists guest (id integer primary key, name text, room text)")

@app.get("/")
def index():
    return render_template("index.html", rows=sql("select * from guest"))

@app.post("/add")
def add():
    sql("insert into guest (name, room) values (?, ?)", request.form["name"], request.form["room"])
    return redirect("/")
"""
_PAGE = """{% extends "base.html" %}
{% block content %}
<h1>Guests</h1>
<form method="post" action="/add">
  <label>Name <input name="name"></label>
  <label>Room <input name="room"></label>
  <button>Add</button>
</form>
<ul>{% for row in rows %}<li>{{ row.name }}, {{ row.room }}</li>{% endfor %}</ul>
{% endblock %}
"""
_STEPS = """from pytest_bdd import given, parsers, then, when

@given(parsers.parse('a guest called "{name}"'))
def a_guest(browser, name):
    browser.type("Name", name)
    browser.press("Add")

@then(parsers.parse('"{name}" is listed'))
def listed(browser, name):
    assert name in browser.text
"""
_EXAMPLES = {
    "feature": f"Each scenario starts with no data. These steps are ready-made:\n{PHRASES}\n\n"
    f"An example, from a guest list:\n\n{fenced(FEATURE, _FEATURE)}",
    "python": f"An example, from a guest list:\n\n{fenced(CODE, _CODE)}",
    "html": f"An example, from a guest list:\n\n{fenced(PAGE, _PAGE)}",
    STEPS: "browser has open(path), type(label, text), press(name, row), sees(text, row) and text.\n\n"
    f"An example, from a guest list:\n\n{fenced(STEPS, _STEPS)}",
}
_ASKS = {
    "write_feature": "Write only {path} for this app, with one to three scenarios like the example: "
    "type a realistic value into each field, press a button, and end with an I see step for each value.",
    "change_feature": "Write only {path}, whole: keep each scenario that still applies, "
    "and add one or two for what is asked.",
    "write_code": "Write only {path} for this app. Like the example, keep to one page if you can, with an "
    "@app.post route for each button. The templates come later: give no HTML and no explanation.",
    "write_page": "Write only {path} for this app, with a heading of its own, one form for each POST route, "
    "and a loop that shows each column of the rows. Give no Python and no explanation.",
    "write_steps": "Write {path}: the steps that it has, and one for each line with no step, and no others. "
    "Then steps assert.",
    "fix_failure": "Give the whole corrected {path}, or another file if the fault is there. No explanation.",
    "rewrite": "Small fixes have failed. Write only {path} afresh, as simply as you can.",
    "think": "Write no code yet. In three sentences at most: what is wrong, and what must change?",
}
# A small model seldom gets from a failure to its remedy. The first that matches the reason is given.
_REMEDIES = {
    r"POST \S+ answers 40[45]|no route takes": "app.py needs an @app.post route for that address, which "
    'makes the change in the database and returns redirect("/"). Or, if no scenario uses that form, '
    "take it out of the template.",
    r"no such (table|column)|has no column": "Create each table, with every column, as app.py is imported. "
    "A table that exists stays as it is: add its missing columns with alter table.",
    NOT_SENT: "An input's name= must be the very name that its route reads from request.form.",
    r"has no attribute 'app'": "app.py must make the app: app = Flask(__name__).",
    r"No module named": "Use only Flask and the standard library.",
    r"created in a thread|closed database": "Open a new connection for each query.",
    r"BuildError": "Write the address itself in place of url_for, or add that route.",
    r"cannot take": 'The scenarios are agreed, so give that input type="text".',
    r"was not sent": "A field that the scenario leaves empty must not be required.",
    r"is not there|no row shows": "The route must pass the stored rows to render_template, and the template "
    "must loop over them under the same name. A text that is never typed belongs in the template.",
}
HELP = f"""The ready-made steps are:
{PHRASES}
A field is found by its <label>, and a button by its text. A row is a <tr> or an <li>.
Each scenario imports app.py anew with an empty database, so create the tables as app.py is imported.
A form's method and action must match a route, and its inputs' names what the route reads."""


def prompt_for(move: str, path: str, memory: Memory, app: Mapping[str, str], is_change: bool) -> Prompt:
    """The prompt for writing `path`, with as much of `app` as bears on it."""
    afresh = move not in ("fix_failure", "think")
    example = _EXAMPLES.get(path) or _EXAMPLES.get(language(path)) if afresh else ""
    shown = [name for name in app if _bears_on(name, move, path) and not is_scaffold(name, app[name])]
    if move == "rewrite" and not is_change:  # shown its old text, a model gives that again
        shown = [name for name in shown if name != path]
    shown.sort(key=lambda name: (name == path, language(name) != "feature"))
    # Before there is any code, all that fails is that there is none.
    trouble = [*memory.trouble(2), _remedy(memory.failure.reason)] if CODE in app else []
    changing = [
        f"The {'change to make' if is_change else 'app to build'}: {memory.ask}",
        *(fenced(name, app[name]) for name in shown),
        _controls(app) if language(path) == "html" or (afresh and path == CODE) else "",
        _inputs(memory) if language(path) == "html" else "",
        "\n".join(note[:600] for note in (*trouble, *memory.notes.values()) if note),
        _ASKS["change_feature" if move == "write_feature" and is_change else move].format(path=path),
    ]
    return Prompt(_paragraphs(_FIXED, example), _paragraphs(*changing), memory.tries, takes_cut_off=True)


def _paragraphs(*texts: str | None) -> str:
    return "\n\n".join(filter(None, texts))


def _remedy(reason: str) -> str:
    return next((remedy for sign, remedy in _REMEDIES.items() if re.search(sign, reason)), "")


def _bears_on(name: str, move: str, path: str) -> bool:
    if move == "write_feature":
        return language(name) == "feature"
    if name.startswith("tests/"):
        return name == path
    return language(name) in ("python", "feature", "html")


def _controls(app: Mapping[str, str]) -> str:
    named = dict.fromkeys(filter(None, map(control_named, lines_of_app(app))))
    wanted = [f'a {"button" if kind == "press" else "field labelled"} "{name}"' for kind, name in named]
    return f"The scenarios need {', '.join(wanted)}." if wanted else ""


def _inputs(memory: Memory) -> str:
    unsent = dict.fromkeys(f'<input name="{one.target}">' for one in memory.breaks if one.kind == "reads")
    return f"The routes need {', '.join(unsent)}." if unsent else ""
