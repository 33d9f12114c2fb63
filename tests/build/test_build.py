"""`tablua build` as a process: real HTTP, real pytest-bdd, the real sandbox. Only replies are scripted."""

import json
import runpy
import shutil
import subprocess
import sys
import threading
from datetime import date

import pytest
from werkzeug.serving import make_server

from tablua.agent.build.scaffold import TEST_SETTINGS
from tablua.program.files import read_folder, texts, write_folder
from tests.agent.projects import contents, steps
from tests.agent.servers import completion, failure
from tests.build.samples import as_files, reply, whole, written
from tests.support import rows

FEATURE, INDEX, STEPS = "features/app.feature", "templates/index.html", "tests/steps.py"
ASK = "a page that lists my plants and when I watered them"
PLANTS, BOOKS, EXPENSES = map(written, ("plants", "books", "expenses"))


def moves(db):
    return [move for move, _ in steps(db)]


def effects(db):
    return {keyword for (keyword,) in rows(db, "select keyword from tablua_effect")}


def stages(db):
    return list(
        dict.fromkeys(stage for (stage,) in rows(db, "select stage from tablua_state order by task, n"))
    )


def files_in(folder):
    return texts(read_folder(folder).files)


def test_plants_is_built_through_a_failure_and_works_in_a_browser(build, cli, db, tmp_path, monkeypatch):
    done = build(
        [
            reply(PLANTS, FEATURE),
            reply(PLANTS, "app.py", old='form["name"]', new='form["plant"]'),
            reply(PLANTS, INDEX),
            reply(PLANTS, STEPS),
            'app.py::add\n```python\n@app.post("/add")'
            + PLANTS["app.py"].split('@app.post("/add")')[1].split("\n\n")[0]
            + "\n```",
        ],
        ASK,
        "--yes",
    )
    assert moves(db) == [
        *("write_feature", "agree", "write_code", "write_page", "write_steps", "fix_failure"),
        *("look_at_app", "publish"),
    ]
    assert stages(db) == ["no_feature", "awaiting_agreement", "building", "ready", "shipped"]
    assert rows(db, "select by from tablua_decision where chosen = 'agree'") == [("person",)]
    assert rows(db, "select ending, works, shipped from tablua_run") == [("finished", 1, 1)]
    assert {"Undefined Steps", "Page Fixed", "Line Fixed", "All Green", "Published"} <= effects(db)
    assert all(gate in done.stdout for gate in ("publish_looked", "blocked_trouble", "undo_regressed"))
    assert (
        '"Add a plant" fails at `And I press "Add"` in app.py:25: the form has no input' in done.prompts[-1]
    )
    assert 'add reads the field "plant", which no form sends' in done.prompts[-1]
    assert rows(db, "select value from tablua_fact where name = 'breaks_reads' and value = 1")

    assert files_in(tmp_path / "app") == whole("plants")
    cli("program", "write", "copy")
    assert contents(tmp_path / "copy") == contents(tmp_path / "app")
    drive_plants(tmp_path / "app", monkeypatch)


def drive_plants(folder, monkeypatch):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("the app was built, but driving it needs Chromium on PATH")
    monkeypatch.chdir(folder)
    app = runpy.run_path("app.py", run_name="plants")["app"]
    server = make_server("127.0.0.1", 0, app)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        with playwright.sync_playwright() as driver:
            page = driver.chromium.launch(executable_path=chromium).new_page()
            page.goto(f"http://127.0.0.1:{server.port}/")
            for name in ("Fern", "Cactus", "<b>Ivy</b>"):
                page.get_by_label("Name").fill(name)
                page.get_by_role("button", name="Add").click()
            page.get_by_role("row", name="Cactus").get_by_role("button", name="Water").click()
            page.get_by_role("row", name="Fern").get_by_role("button", name="Remove").click()
            cells = page.locator("td:not(:last-child)")
            playwright.expect(cells).to_have_text(["<b>Ivy</b>", "never", "Cactus", date.today().isoformat()])
    finally:
        server.shutdown()


def test_books_waits_for_the_person_twice_and_undoes_a_regression(build, db, tmp_path):
    first = build([reply(BOOKS, FEATURE, "app.py")], "a reading list", "--json", ok=False)
    assert (first.returncode, json.loads(first.stdout)["ending"]) == (3, "waiting")
    assert "Scenario: Finish a book" in first.stderr
    assert rows(db, "select file from tablua_section") == [(FEATURE,)]
    assert build([], "--resume", input="n\n", ok=False).prompts == []

    pages = (INDEX, "templates/new.html")
    second = build(
        [
            reply(BOOKS, "app.py", *pages, old="not done", new="0"),
            reply(BOOKS, "app.py", old="from book where", new="from books where"),
            reply(BOOKS, "app.py"),
        ],
        "--resume",
        input="y\n",
        ok=False,
    )
    assert second.returncode == 3 and not (tmp_path / "app").exists()
    assert moves(db)[2:6] == ["write_code", "fix_failure", "undo", "fix_failure"]
    assert {"Regressed", "Scenario Turned Red", "Page Broke", "Undone Next"} <= effects(db)

    build([], "--resume", "--yes")
    assert stages(db)[-2:] == ["awaiting_yes", "shipped"]
    assert files_in(tmp_path / "app") == whole("books")


def test_expenses_survives_bad_replies_and_runs_without_tablua(build, db, tmp_path):
    code = ("app.py", "ledger.py", INDEX)
    done = build(
        [
            f"{FEATURE}\n```gherkin\nFeature: Expenses\n```",
            reply(EXPENSES, FEATURE),
            reply(EXPENSES, *code, old="import secrets", new="import no_such_module"),
            reply(EXPENSES, "app.py") + "\ntests/conftest.py\n```\nimport os\n```",
        ],
        *("my expenses", "--yes", "--dir", "money"),
    )
    assert steps(db)[0] == ("write_feature", "broken")
    assert "the feature has no scenario" in done.prompts[1]
    assert "in app.py:1: ModuleNotFoundError: No module named 'no_such_module'" in done.prompts[3]
    assert files_in(tmp_path / "money") == whole("expenses")

    without = "import sys, pytest; sys.modules['tablua'] = None; sys.exit(pytest.main(['-q']))"
    ran = subprocess.run(
        [sys.executable, "-c", without],
        cwd=tmp_path / "money",
        env=TEST_SETTINGS,
        capture_output=True,
        text=True,
    )
    assert "5 passed" in ran.stdout


def test_a_shipped_app_is_changed_and_its_data_kept(build, db, tmp_path):
    write_folder(as_files({**whole("plants"), ".env": "KEY=sesame\n"}), tmp_path / "app")
    subprocess.run([sys.executable, "-B", "app.py"], cwd=tmp_path / "app", check=True)
    before = contents(tmp_path / "app")
    assert "--dir app to change it" in build([], "count them", "--yes", ok=False).stderr

    counted = {
        FEATURE: PLANTS[FEATURE] + '\n  Scenario: Count\n    Then I see "0 plants"\n',
        INDEX: PLANTS[INDEX].replace("</h1>", "</h1>{{ plants|length }} plants"),
    }
    done = build([reply(counted, FEATURE), reply(counted, INDEX)], "count them", "--dir", "app", "--yes")
    assert stages(db)[0] == "changing"
    assert "+  Scenario: Count" in done.stdout
    assert contents(tmp_path / "app") == before | {path: text.encode() for path, text in counted.items()}
    assert not rows(db, "select 1 from tablua_section where file in ('.env', 'plants.db')")


def test_yes_does_not_cover_a_second_feature(build, db, tmp_path):
    wrong = reply(BOOKS, FEATURE, old="Emma by Austen", new="Emma, by Austen")
    code = reply(BOOKS, "app.py", INDEX, "templates/new.html")

    def writer(request):
        if f"Write only {FEATURE}" in request.prompt:
            return reply(BOOKS, FEATURE) if "Emma, by" in request.prompt else wrong
        return code

    done = build([writer], "a reading list", "--yes", ok=False)
    assert done.returncode == 3
    assert moves(db).count("agree") == 1 and moves(db)[-1] == "write_feature"
    held = {gate for (gate,) in rows(db, "select gate from tablua_hold")}
    assert {"stuck_fix", "dead_end", "give_up", "think_twice", "help_twice"} <= held
    assert {"Same Failure", "Same Line Failing", "Check Passed", "Step Broken"} <= effects(db)
    assert not (tmp_path / "app").exists()


def test_a_file_that_comes_back_unchanged_is_written_afresh(build, db):
    code = ("app.py", INDEX, "templates/new.html")
    wrong = reply(BOOKS, *code, old=" by ", new=" from ")
    done = build([reply(BOOKS, FEATURE), wrong, wrong, reply(BOOKS, *code)], "a reading list", "--yes")
    assert moves(db)[2:5] == ["write_code", "fix_failure", "rewrite"]
    assert "afresh" in done.prompts[3]


def test_a_remark_has_the_feature_written_again(build, db):
    build([reply(BOOKS, FEATURE)], "a reading list", ok=False)
    done = build(
        [reply(BOOKS, FEATURE, old="Emma", new="Persuasion")], "another book", "--resume", "--yes", ok=False
    )
    assert "a reading list\nanother book" in done.prompts[0]
    assert (done.returncode, moves(db)) == (3, ["write_feature", "write_feature"])


def test_a_writer_that_gives_no_feature_ends_in_blocked(build, db):
    assert "The reply has no file" in build(["Happy to help!"], ASK, "--yes", ok=False).stderr
    assert moves(db) == [*["write_feature"] * 4, "blocked"]


def test_a_folder_that_is_not_empty_is_refused(build, db, tmp_path):
    write_folder(as_files({"app.py": "mine"}), tmp_path / "app")
    done = build([], ASK, "--yes", ok=False)
    assert "is not empty" in done.stderr and done.prompts == []
    assert contents(tmp_path / "app") == {"app.py": b"mine"} and not db.exists()


def test_a_file_that_appears_meanwhile_is_not_overwritten(build, tmp_path):
    def writer(_):
        (tmp_path / "app" / "app.py").write_text("mine")
        return reply(BOOKS, "app.py", INDEX, "templates/new.html")

    said = build([reply(BOOKS, FEATURE), writer], "books", "--yes", ok=False).stderr
    assert "changed meanwhile" in said and "tablua program write draft" in said
    assert contents(tmp_path / "app") == {"app.py": b"mine"}


@pytest.mark.parametrize(
    ("text", "cause"),
    [("\ufeff" + PLANTS[FEATURE], "byte order mark"), (PLANTS[FEATURE] + "oops\n", "'oops'")],
)
def test_a_shipped_feature_that_cannot_run_is_named_before_any_model_is_called(build, tmp_path, text, cause):
    write_folder(as_files({**whole("plants"), FEATURE: text}), tmp_path / "app")
    done = build([], "count them", "--dir", "app", "--yes", ok=False)
    assert FEATURE in done.stderr and cause in done.stderr and done.prompts == []


def test_a_build_that_is_alive_cannot_be_resumed(build, db):
    refused = []

    def while_it_waits(_):
        refused.append(build([], "--resume", ok=False))
        return reply(BOOKS, FEATURE)

    assert build([while_it_waits], "books", ok=False).returncode == 3
    assert "build-app is still running" in refused[0].stderr
    assert steps(db) == [("write_feature", "complete")]


NOTES = """Feature: Notes
  Scenario: Add a note
    Given I open "/"
    When I type "Sample note" into "Note"
    And I press "Add"
    Then I see "Sample note"
"""
NO_POST = """import sqlite3
from flask import Flask, redirect, render_template, request

app = Flask(__name__)

def sql(query, *values):
    with sqlite3.connect("app.db") as db:
        return db.execute(query, values).fetchall()

sql("create table if not exists notes (content text)")

@app.route("/")
def index():
    return render_template("index.html", rows=sql("select * from notes"))
"""
POST = """@app.post("/add")
def add():
    sql("insert into notes values (?)", request.form["note"])
    return redirect("/")
"""
FORM = (
    '<form method="post" action="/add"><label>Note <input name="note"></label><button>Add</button></form>\n'
)


def test_a_small_models_usual_slips_each_get_a_prompt_that_says_what_to_do(build, db, tmp_path):
    done = build(
        [
            f"Here is the feature.\n\n{NOTES}\nIt adds a note.",
            completion(f"app.py\n```python\n{NO_POST}```\n\nindex.html\n```html\n<ht", finish="length"),
            f"```html\n{FORM}```",
            failure(400, "the request exceeds the available context size"),
            f"Add this to app.py:\n```python\n{POST}```\nThen run app.py:\n```bash\npython app.py\n```",
            f"{INDEX}\n```\n{FORM}{{% for row in rows %}}<p>{{{{ row[0] }}}}{{% endfor %}}\n```",
        ],
        *("short notes", "--yes"),
    )
    assert {outcome for _, outcome in steps(db)} == {"complete"}
    assert "Left out: the end of the reply" in done.stdout
    _, code, _, too_long, route, loop = done.prompts
    assert 'a field labelled "Note", a button "Add"' in code
    assert "app.py needs an @app.post route" in route and len(route) < len(too_long) < 2000
    assert f"corrected {INDEX}" in loop and "must loop over them" in loop
    assert POST in (tmp_path / "app" / "app.py").read_text()


def test_a_form_that_misnames_a_field_is_asked_for_again_with_the_name(build, tmp_path):
    rows = "{% for row in rows %}<p>{{ row[0] }}{% endfor %}\n"
    pages = [f"```html\n{form}{rows}```" for form in (FORM.replace('"note"', '"text"'), FORM)]
    done = build([NOTES, f"app.py\n```python\n{NO_POST}\n{POST}```", *pages], "short notes", "--yes")
    first, again = done.prompts[2:]
    assert 'The routes need <input name="note">.' in first
    assert 'the form has no input with the name "note"' in again and f"corrected {INDEX}" in again
    assert FORM in (tmp_path / "app" / INDEX).read_text()
