"""What a writer's reply may and may not do to the app."""

from dataclasses import replace

import pytest

from tablua.agent.build.draft import Draft
from tablua.agent.build.scaffold import FEATURE, STEPS, TEST_SETTINGS
from tablua.agent.code import Project
from tablua.agent.protocols import WritingError
from tablua.agent.sandbox import Sandbox
from tablua.program.files import write_folder
from tests.build.samples import as_files, reply, whole

INDEX = "templates/index.html"
PLANTS = whole("plants")
SCENARIO = 'Scenario: B\n  Then I see "x"\n'


@pytest.fixture
def draft(tmp_path):
    write_folder(as_files(PLANTS), tmp_path / "app")
    return Draft(Project(Sandbox(tmp_path / "app", env=TEST_SETTINGS), tmp_path / "copy"))


def step(body, decorator="then(parsers.re('the row .*'))"):
    return f"from pytest_bdd import *\n@{decorator}\ndef check(browser):\n    {body}\n"


@pytest.mark.parametrize(
    ("path", "text", "reason"),
    [
        (FEATURE, "Feature: A\nScenario: B\n  Given a\n  Oops\n", "line 4: 'Oops' does not belong"),
        (FEATURE, "Feature: A\nScenario: B\n  Given a\n", "checks nothing"),
        (FEATURE, f"Feature: A\n{SCENARIO}{SCENARIO}", "a name of its own"),
        (FEATURE, f"Feature: A\n@skip\n{SCENARIO}", "would not count"),
        (STEPS, step("pass"), "asserts nothing"),
        (STEPS, step("browser.sees('x')"), "asserts nothing"),
        (STEPS, step("assert True"), "asserts nothing"),
        (STEPS, step("assert 'x' in browser.text or True"), "asserts nothing"),
        (STEPS, step("print(1)", "step(parsers.re('the row .*'))"), "asserts nothing"),
        (STEPS, step("assert browser.text", "then('I see \"Cactus\"')"), "would replace the ready-made"),
        (INDEX, "{{ name|safe }}\n", "switches escaping off"),
        (INDEX, "{% autoescape false %}{{ name }}{% endautoescape %}\n", "switches escaping off"),
        (INDEX, "{% for a in b %}\n", "Unexpected end of template"),
        ("views.py", "def show(name):\n    return f'<li>{name}</li>'\n", "without escaping"),
        ("views.py", "def show(name):\n    return '<li>' + name + '</li>'\n", "without escaping"),
        ("app.py::add", "def add(:\n", "does not compile"),
        ("../app.py", "x = 1\n", "leads out"),
        ("tests/browser.py", "x = 1\n", "must stay as they are"),
        ("pytest.ini", "[pytest]\n", "must stay as they are"),
        ("browser.py", "x = 1\n", "would hide"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_written(draft, path, text, reason):
    with pytest.raises(WritingError, match=reason):
        draft.apply(reply({path: text}, path), FEATURE if path == FEATURE else "app.py")
    assert draft.files == PLANTS


def test_the_agreed_feature_is_not_changed_along_with_code(draft):
    left_out = draft.apply(reply(PLANTS, FEATURE, INDEX, old="never", new="not yet"), INDEX)
    assert left_out == [f"{FEATURE} is agreed, and stays as it is"]
    assert list(draft.workspace.edits) == [INDEX]


@pytest.mark.parametrize(
    ("heading", "path"),
    [("", "app.py"), ("main.py", "app.py"), ("", INDEX), ("index.html", INDEX), ("test_plants.py", STEPS)],
)
def test_a_file_with_no_path_or_a_wrong_one_finds_its_place(draft, heading, path):
    text = f"{PLANTS[path]}\n#\n"
    draft.apply(f"{heading}\n```\n{text}```\nThen run:\n```sh\nflask run\n```", "app.py")
    assert draft.workspace.edits == {path: text}


def test_a_bad_file_that_was_not_asked_for_does_not_cost_the_good_one(draft):
    files = {"app.py": PLANTS["app.py"] + "# new\n", INDEX: "{% if %}\n"}
    [why] = draft.apply(reply(files, *files), "app.py")
    assert why.startswith(f"{INDEX}, line 1") and list(draft.workspace.edits) == ["app.py"]


def test_a_lone_function_changes_that_function_alone(draft):
    draft.apply('app.py\n```\n@app.get("/")\ndef index():\n    return "Hi"\n```', "app.py")
    assert 'return "Hi"' in draft.files["app.py"] and "def water(" in draft.files["app.py"]


def test_a_look_finds_a_dead_link_that_no_scenario_follows(draft):
    draft.apply(reply(PLANTS, INDEX, old="</h1>", new='</h1><a href="/about">About</a>'), INDEX)
    assert draft.test().green
    assert draft.test(look=True).failures[0].reason == "GET /about answers 404 NOT FOUND"


@pytest.mark.parametrize(
    ("start", "timeout", "reason"),
    [("import os; os._exit(0)", 60, "stopped the test run"), ("import time; time.sleep(99)", 2, "hangs")],
)
def test_an_app_that_dies_or_hangs_on_import_is_a_failure(draft, start, timeout, reason):
    draft.project.sandbox = replace(draft.project.sandbox, timeout=timeout)
    draft.apply(reply(PLANTS, "app.py", old="import sqlite3", new=start), "app.py")
    found = draft.test()
    assert (found.passed, found.total) == (0, 3) and reason in found.failures[0].reason
