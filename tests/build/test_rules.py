"""What a writer's reply may and may not do to the app."""

from dataclasses import replace

import pytest

from tablua.agent.build.draft import Draft
from tablua.agent.build.scaffold import FEATURE, STEPS, TEST_SETTINGS
from tablua.agent.code import Project
from tablua.agent.protocols import Reply, WritingError
from tablua.agent.sandbox import Sandbox
from tablua.program.files import write_folder
from tests.build.samples import as_files, reply, whole

INDEX, OTHER = "templates/index.html", "templates/other.html"
PLANTS = whole("plants")
SCENARIO = 'Scenario: B\n  Then I see "x"\n'


@pytest.fixture
def draft(tmp_path):
    write_folder(as_files(PLANTS), tmp_path / "app")
    return Draft(Project(Sandbox(tmp_path / "app", env=TEST_SETTINGS), tmp_path / "copy"))


def apply(draft, text, wanted):
    return draft.apply(Reply(text), wanted)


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
        (OTHER, "{{ name|safe }}\n", "switches escaping off"),
        (OTHER, "{% autoescape false %}{{ name }}{% endautoescape %}\n", "switches escaping off"),
        (OTHER, "{% for a in b %}\n", "Unexpected end of template.* The line is `{% for a in b %}`"),
        ("views.py", "@app.post('/')\ndef add():\n    return f'No {name}', 400\n", "without escaping"),
        ("views.py", "sql(f\"insert into a values ('{name}')\")\n", "puts text into SQL"),
        ("views.py", "sql('DROP TABLE IF EXISTS plant')\n", "loses its data"),
        ("views.py", "from numpy import mean\n", "imports numpy, which the app does not require"),
        ("app.py", "from app import app\napp.run()\n", "only a piece"),
        ("app.py", "LIMIT = 3\ndef add():\n    return LIMIT\n", "only a piece"),
        (INDEX, "<td>{{ plant.name }}</td>\n", "only a piece"),
        (INDEX, PLANTS[INDEX].replace("<h1>My plants</h1>", "<!-- ... as before ... -->"), "only a piece"),
        ("views.py", "def show(name):\n    return f'<li>{name}</li>'\n", "without escaping"),
        ("views.py", "def show(name):\n    return '<li>' + name + '</li>'\n", "without escaping"),
        ("app.py::add", "def add(:\n", "does not compile"),
        ("app.py", "", "has no file"),
        ("../app.py", "x = 1\n", "leads out"),
        ("tests/browser.py", "import os\n", "must stay as they are"),
        ("pytest.ini", "[pytest]\n", "must stay as they are"),
        ("browser.py", "x = 1\n", "would hide"),
    ],
)
def test_a_bad_file_is_refused_and_nothing_written(draft, path, text, reason):
    with pytest.raises(WritingError, match=reason):
        apply(draft, reply({path: text}, path), FEATURE if path == FEATURE else "app.py")
    assert draft.files == PLANTS


@pytest.mark.parametrize("theirs", [{"requirements.txt": "flask\nNumPy>=2\n"}, {"sums.py": "import numpy\n"}])
def test_a_library_that_the_person_has_added_may_be_used(draft, theirs):
    draft.workspace.set_edits(theirs)
    apply(draft, reply({"views.py": "import json, numpy, werkzeug\n"}, "views.py"), "app.py")
    assert "views.py" in draft.files


def test_the_agreed_feature_is_not_changed_along_with_code(draft):
    left_out = apply(draft, reply(PLANTS, FEATURE, INDEX, old="never", new="not yet"), INDEX)
    assert left_out == [f"{FEATURE} is agreed, and stays as it is"]
    assert list(draft.workspace.edits) == [INDEX]


@pytest.mark.parametrize(
    ("heading", "path"),
    [("", "app.py"), ("main.py", "app.py"), ("", INDEX), ("index.html", INDEX), ("test_plants.py", STEPS)],
)
def test_a_file_with_no_path_or_a_wrong_one_finds_its_place(draft, heading, path):
    text = f"{PLANTS[path]}\n#\n"
    apply(draft, f"{heading}\n```\n{text}```\nThen run:\n```sh\nflask run\n```", "app.py")
    assert draft.workspace.edits == {path: text}


def test_a_bad_file_that_was_not_asked_for_does_not_cost_the_good_one(draft):
    files = {"app.py": PLANTS["app.py"] + "# new\n", OTHER: "{% if %}\n"}
    [why] = apply(draft, reply(files, *files), "app.py")
    assert why.startswith(f"{OTHER}, line 1") and list(draft.workspace.edits) == ["app.py"]


def test_a_lone_function_changes_that_function_alone(draft):
    apply(draft, 'app.py\n```\n@app.get("/")\ndef index():\n    return "Hi"\n```', "app.py")
    assert 'return "Hi"' in draft.files["app.py"] and "def water(" in draft.files["app.py"]


APP = PLANTS["app.py"].replace("order by name", "order by id")
PAGE = PLANTS[INDEX].replace("My plants", "Plants")
INDEX_ROUTE = "@app.get" + APP.split("@app.get")[1].split("\n\n")[0] + "\n"
WATER_ROUTE = '@app.post("/water' + APP.split('@app.post("/water')[1].split("\n\n")[0] + "\n"
HEAD = APP[: APP.index("@app.get")]


@pytest.mark.parametrize(
    "said",
    [
        f"app.py\n```\n{APP}```\nSave it as app.py and run:\n```\nflask run\n```",
        f"app.py\n```\n{APP}```\nIn app.py, this line counts:\n```python\nimport sqlite3, os\n```",
        f"app.py\n```\n{APP}```\n.env\n```\nKEY=1\n```",
        f"app.py\n```\n{APP}```\nIt was:\n\napp.py\n```\n{PLANTS['app.py']}```",
        f"app.py\n```\n{APP}```\napp.py\n```\n{APP[:-9]}\n```",
        f"It has:\n```python\n{WATER_ROUTE}```\nCorrected:\n```python\n{APP}```",
        f"app.py\n```\n{HEAD}{INDEX_ROUTE}\n# ... the other routes are unchanged\n```",
        f"app.py\n{APP}",
    ],
    ids=["a command", "a line again", "a secret", "the old", "a bad repeat", "a quote", "a gap", "no fence"],
)
def test_the_code_is_found_in_a_messy_reply(draft, said):
    apply(draft, said, "app.py")
    assert draft.workspace.edits == {"app.py": APP}


@pytest.mark.parametrize(
    ("said", "path"),
    [
        (f"Here is the page:\n{PAGE}\nThat is all.", INDEX),
        (f"The page that app.py renders:\n```html\n{PAGE}```", INDEX),
        (f"This extends base.html:\n```html\n{PAGE}```", INDEX),
        (f"And then other.html, like this:\n```html\n{PAGE}```", OTHER),
        (f"```html\n<!-- {OTHER} -->\n{PAGE}```", OTHER),
    ],
    ids=["no fence", "another file mentioned", "its base mentioned", "mentioned", "in a comment"],
)
def test_a_page_is_found_in_a_messy_reply(draft, said, path):
    apply(draft, said, INDEX)
    assert list(draft.workspace.edits) == [path] and draft.files[path].endswith(PAGE)


def test_only_new_scenarios_are_added_to_the_shipped_ones_and_a_second_draft_replaces_them(draft):
    added = "features/change_1.feature"
    apply(draft, f"Sure!\nFeature: A\n{SCENARIO}\nThis checks x.", FEATURE)
    assert draft.workspace.edits == {added: f"Feature: A\n{SCENARIO}"}
    apply(draft, f"b.feature\n```\nFeature: B\n{SCENARIO}```", added)
    assert draft.workspace.edits == {added: f"Feature: B\n{SCENARIO}"}


@pytest.mark.parametrize(
    ("start", "timeout", "reason"),
    [("import os; os._exit(0)", 60, "stopped the test run"), ("import time; time.sleep(99)", 2, "hangs")],
)
def test_an_app_that_dies_or_hangs_on_import_is_a_failure(draft, start, timeout, reason):
    draft.project.sandbox = replace(draft.project.sandbox, timeout=timeout)
    apply(draft, reply(PLANTS, "app.py", old="import sqlite3", new=start), "app.py")
    found = draft.test()
    assert (found.passed, found.total) == (0, 3) and reason in found.failures[0].reason


def test_a_syntax_error_of_the_persons_is_told_with_its_cause(draft):
    draft.workspace.set_edits({"app.py": "def (\n"})
    assert "line 1: SyntaxError" in draft.test().failures[0].reason
