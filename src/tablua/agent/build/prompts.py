"""What the writer is told. Each prompt is short, since a small model reads slowly and copies what it sees."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from tablua.agent.build.rules import lines_of_app
from tablua.agent.build.scaffold import FEATURE, STEPS, is_scaffold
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
    And I press "Add"
    Then I see "Ada"
"""
_CODE = """import sqlite3
from flask import Flask, redirect, render_template, request

app = Flask(__name__)

def sql(query, *values):
    with sqlite3.connect("app.db") as db:
        db.row_factory = sqlite3.Row
        return db.execute(query, values).fetchall()

sql("create table if not exists guest (id integer primary key, name text)")

@app.get("/")
def index():
    return render_template("index.html", rows=sql("select * from guest"))

@app.post("/add")
def add():
    sql("insert into guest (name) values (?)", request.form["name"])
    return redirect("/")
"""
_PAGE = """{% extends "base.html" %}
{% block content %}
<h1>Guests</h1>
<form method="post" action="/add">
  <label>Name <input name="name"></label>
  <button>Add</button>
</form>
<ul>{% for row in rows %}<li>{{ row.name }}</li>{% endfor %}</ul>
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
    "write_feature": (FEATURE, _FEATURE),
    "write_code": ("app.py", _CODE),
    "write_page": ("templates/index.html", _PAGE),
    "write_steps": (STEPS, _STEPS),
}
_GUIDES = {
    "write_feature": f"Each scenario starts with no data. These steps are ready-made:\n{PHRASES}",
    "write_steps": "browser has open(path), type(label, text), press(name, row), sees(text, row) and text.",
}
_ASKS = {
    "write_feature": "Write only {path} for this app, with one to three scenarios like the example: "
    'type sample data into each field, press a button, and end with Then I see "the sample data".',
    "write_code": "Write only {path} for this app, with a route for each button. "
    "The templates come later: give no HTML and no explanation.",
    "write_page": "Write only {path} for this app. Give no Python and no explanation.",
    "write_steps": "Write {path}: the steps that it has, and one for each line with no step. Then steps assert.",
    "fix_failure": "Give the corrected {path}, or another file if the fault is there.",
    "rewrite": "Small fixes have failed. Write {path} afresh, as simply as you can.",
    "think": "Write no code yet. In three sentences at most: what is wrong, and what must change?",
}
HELP = f"""The ready-made steps are:
{PHRASES}
A field is found by its <label>, and a button by its text. A row is a <tr> or an <li>.
Each scenario imports app.py anew with an empty database, so create the tables as app.py is imported.
A form's method and action must match a route, and its inputs' names what the route reads."""


def prompt_for(
    move: str, path: str, ask: str, app: Mapping[str, str], notes: Sequence[str], tries: int
) -> Prompt:
    """The prompt for writing `path`. `notes` are the failures, breaks and thoughts, most telling first."""
    fixed = [_FIXED, _GUIDES.get(move, "")]
    if move in _EXAMPLES:
        fixed.append(f"An example, from a guest list:\n\n{fenced(*_EXAMPLES[move])}")
    shown = [name for name in app if _bears_on(name, move, path) and not is_scaffold(name, app[name])]
    changing = [
        f"The app to build: {ask}",
        *(
            fenced(name, app[name])
            for name in sorted(shown, key=lambda name: (name == path, name != FEATURE))
        ),
        _controls(app) if language(path) == "html" else "",
        "\n".join(note[:600] for note in notes),
        _ASKS[move].format(path=path),
    ]
    return Prompt("\n\n".join(filter(None, fixed)), "\n\n".join(filter(None, changing)), tries)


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
