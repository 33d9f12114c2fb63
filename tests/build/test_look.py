"""Apps that pass their scenarios in a plain test client, and would fail the person who uses them."""

import sqlite3
from contextlib import closing

import pytest

from tablua.agent import Reply, WritingError
from tablua.agent.build.draft import Draft
from tablua.agent.build.scaffold import CODE, FEATURE, PAGE, TEST_SETTINGS, scaffold
from tablua.agent.code import Project
from tablua.agent.sandbox import Sandbox
from tablua.program.files import write_folder
from tests.build.samples import as_files, reply

APP = {
    FEATURE: """Feature: Guests
  Scenario: Add
    When I type "Ada" into "Name"
    And I press "Add"
    Then I see "Ada" and "Guests" in the guest list
""",
    CODE: """import sqlite3
from flask import Flask, redirect, render_template, request
app = Flask(__name__)
def sql(query, *values):
    with sqlite3.connect("app.db") as db:
        return db.execute(query, values).fetchall()
sql("create table if not exists guest (name text)")
@app.get("/")
def index():
    return render_template("index.html", rows=sql("select name from guest"))
@app.post("/add")
def add():
    sql("insert into guest values (?)", request.form["name"])
    return redirect("/")
@app.get("/remove")
def remove():
    sql("delete from guest")
    return redirect("/")
@app.get("/first/<int:n>")
def first(n):
    return render_template("index.html", rows=[sql("select name from guest")[n]])
""",
    PAGE: """<h1>Guests</h1>
<form method="post" action="/add"><label>Name <input name="name"></label><button>Add</button></form>
{% for row in rows %}<p>{{ row[0] }} <a href="/remove">Remove</a> <a href="/first/0">Show</a>{% endfor %}
""",
}
CONNECTING = 'def sql(query, *values):\n    with sqlite3.connect("app.db") as db:'


@pytest.fixture
def draft(tmp_path):
    def of(old="", new="", table=""):
        files = {path: text.replace(old, new) for path, text in APP.items()}
        write_folder(as_files({**scaffold(), **files}), tmp_path / "app")
        if table:
            with closing(sqlite3.connect(tmp_path / "app" / "app.db")) as db:
                db.executescript(f"create table {table}; insert into guest values ('Private')")
        return Draft(Project(Sandbox(tmp_path / "app", env=TEST_SETTINGS), tmp_path / "copy"))

    return of


def test_a_sound_app_passes_a_look_that_shows_none_of_the_persons_data(draft):
    found = draft(table="guest (name text)").test(look=True)
    assert found.green and "Ada" in str(found) and "Private" not in str(found)


@pytest.mark.parametrize(
    ("old", "new", "reason"),
    [
        ("{% for row in rows %}", "Ada {% for row in [] %}", "before it was typed"),
        ('"app.db"', '"data/app.db"', "there is no folder for data/app.db"),
        ("</h1>", '</h1><a href="/about">About</a>', "GET /about answers 404"),
        (
            "</h1>",
            '</h1><form method="post" action="/clear"><button>Clear</button></form>',
            "posts to /clear",
        ),
        (CONNECTING, 'db = sqlite3.connect("app.db")\ndef sql(query, *values):\n    with db:', "same thread"),
        (
            CONNECTING,
            'db = sqlite3.connect(":memory:", check_same_thread=False)\ndef sql(query, *values):\n    with db:',
            '"Ada" is lost when the app restarts',
        ),
    ],
    ids=["sample data", "no folder", "dead link", "dead button", "one connection", "in memory"],
)
def test_an_app_that_only_seems_to_work_is_not_green(draft, old, new, reason):
    found = draft(old, new).test(look=True)
    assert not found.green and reason in found.failures[0].reason


def test_a_change_must_work_with_the_tables_that_the_person_has(draft):
    app = draft(table="guest (title text)")
    assert app.test().green
    assert "no such column: name" in app.test(look=True).failures[0].reason


@pytest.mark.parametrize(("old", "new"), [("app.db", "guests.db"), (" guest", " person")])
def test_a_change_may_not_leave_the_persons_data_behind(draft, old, new):
    with pytest.raises(WritingError, match=f"data is in .*{old}"):
        draft(table="guest (name text)").apply(Reply(reply(APP, CODE, old=old, new=new)), CODE)
