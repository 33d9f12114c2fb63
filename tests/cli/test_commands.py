import json
import sqlite3
import subprocess
import sys

import pytest

import tablua
from tablua.cli.app import app

HOSTILE = "\x1b]0;title\x07\x1b[31m[bold]red[/bold]\u202e\r"


@pytest.fixture
def filled(db):
    with tablua.Harness(db, changes={"edit"}, mode="off") as harness:
        with harness.start("ticket-1", facts={"agent": "gpt-4"}) as run:
            run.offer(["test", "edit"], stage="building")
            run.record(
                "test",
                "pytest",
                "1 failed",
                passed=1,
                total=2,
                failing=["test_add"],
                cost=0.5,
                candidates={"test": 0.7},
            )
            run.record("read", "app.py", "text"), run.record("read", "app.py", "text")
            run.refuse(run.check("read", "app.py"))
            run.end(works=False)
        with harness.start(HOSTILE, facts={"agent": HOSTILE}) as run:
            run.record(HOSTILE, HOSTILE, HOSTILE, stage=HOSTILE, failing=[HOSTILE], effects=[HOSTILE])
    return db


def test_runs(cli, filled):
    first = json.loads(cli("runs", "--json").stdout)[0]
    assert first == {
        "task": "ticket-1",
        "problem": "ticket-1",
        "agent": "gpt-4",
        "steps": 4,
        "cost": 0.5,
        "ending": "finished",
        "reason": "",
        "works": False,
    }
    assert cli("runs").stdout.splitlines()[1].split() == ["ticket-1", "gpt-4", "4", "0.500", "no", "finished"]


def test_show(cli, filled):
    shown = cli("show", "ticket-1").stdout
    for line in (
        "stage building",
        "1  test complete, 1/2 passing",
        "test_add",
        "test 0.70",
        "same_call refused read",
    ):
        assert line in shown
    steps = json.loads(cli("show", "ticket-1", "--json").stdout)["steps"]
    assert [step["outcome"] for step in steps] == ["complete", "complete", "no_effect", "denied"]
    assert "the nearest is 'ticket-1'" in cli("show", "tiket-1", ok=False).stderr


@pytest.mark.parametrize(
    "args",
    [("runs",), ("show", HOSTILE), ("show", HOSTILE, "--full"), ("sql", "select * from tablua_action")],
)
def test_recorded_text_stays_text(cli, filled, args):
    done = cli(*args)
    assert "\\x1b[31m[bold]red[/bold]" in done.stdout
    assert not set(done.stdout + done.stderr) & set("\x1b\x07\u202e")


def test_sql_reads(cli, filled):
    query = "select n, n, verb from tablua_outcome where task = 'ticket-1' limit 1"
    assert json.loads(cli("sql", query, "--json").stdout) == [{"n": 1, "n:1": 1, "verb": "test"}]


@pytest.mark.parametrize(
    "query",
    [
        "delete from tablua_run",
        "vacuum into 'copy'",
        "attach 'other' as o",
        "pragma query_only = off",
        "select 1; drop table tablua_run",
        "selec",
    ],
)
def test_sql_never_writes(cli, filled, tmp_path, query):
    before = filled.read_bytes()
    assert len(cli("sql", query, ok=False).stderr.splitlines()) == 1
    assert (filled.read_bytes(), list(tmp_path.iterdir())) == (before, [filled])


@pytest.mark.parametrize(
    "args",
    [
        ("runs",),
        ("show", "a"),
        ("sql", "select 1"),
        ("export",),
        ("share", "to"),
        ("gates", "audit"),
        ("rank", "a"),
        ("eval",),
    ],
)
def test_a_command_that_reads_creates_no_file(cli, tmp_path, args):
    [line] = cli(*args, ok=False, env={"TABLUA_DB": "missing.sqlite"}).stderr.splitlines()
    assert "no record at missing.sqlite" in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["runs.jsonl", "runs.jsonl.gz", "runs.jsonl.xz"])
def test_an_export_imports(cli, filled, name):
    cli("export", name)
    cli("import", name, "--db", "other.sqlite")
    assert cli("export", "--db", "other.sqlite").stdout == cli("export").stdout != ""


def test_export_does_not_overwrite_a_record(cli, filled):
    assert "did you mean --db" in cli("export", filled, ok=False).stderr


def test_gates_list_and_check(cli, filled, tmp_path):
    listed = json.loads(cli("gates", "list", "--json").stdout)
    assert [(g["gate"], g["state"], g["holds"]) for g in listed] == [
        ("same_call", "on", 1),
        ("same_failure", "watching", 0),
    ]

    mine = tmp_path / "mine.feature"
    mine.write_text(cli("gates", "list", "--gates", "builder", "--text").stdout)
    assert "8 sound gates" in cli("gates", "check", mine).stdout

    mine.write_text("Scenario: s\n# gate: g\nGiven it is late\nThen think is not offered")
    assert "mine.feature:3: 'it is late'" in cli("gates", "check", "--gates", mine, ok=False).stderr
    (tmp_path / "words.py").write_text("import tablua\ntablua.phrase('it is late')(lambda history: True)")
    cli("gates", "check", mine, "--phrases", "words")


def test_prune_says_what_would_go_and_waits_for_a_yes(cli, filled):
    outputs = "select count(*) from tablua_action where output != ''"
    assert "outputs of 1 run (4 steps" in cli("prune", "--keep-last", "1", input="").stdout
    assert sqlite3.connect(filled).execute(outputs).fetchone() == (5,)
    cli("prune", "--keep-last", "1", "--yes")
    assert sqlite3.connect(filled).execute(outputs).fetchone() == (1,)


def test_a_closed_pipe_is_quiet(filled):
    many = "with recursive c(n) as (select 1 union all select n + 1 from c limit 50000) select n from c"
    command = [sys.executable, "-m", "tablua", "sql", many, "--db", filled]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_a_usage_error_is_one_line_and_never_exit_code_2(cli):
    for args in (["hok", "claude-code"], ["runs", "--dbb"], ["--db", "x", "hook"]):
        done = cli(*args, ok=False)
        assert (done.returncode, len(done.stderr.splitlines())) == (1, 1)


def test_the_shell_completes_commands(cli):
    words = {"_TABLUA_COMPLETE": "bash_complete", "COMP_WORDS": "tablua gates a", "COMP_CWORD": "2"}
    assert cli(env=words).stdout.split() == ["plain,audit", "plain,ab"]


def commands(group=app, path=()):
    for name in group.list_commands(None):
        command = group.get_command(None, name)
        if hasattr(command, "list_commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def test_every_command_has_help_with_an_example():
    assert [
        name for name, command in commands() if f"tablua {name}" not in f"{command.help} {command.epilog}"
    ] == []


@pytest.mark.parametrize("words", [("fix", "."), ("build", "a page")])
def test_the_agents_import_phrases(cli, tmp_path, words):
    (tmp_path / "mine.py").write_text("print('phrases imported')")
    assert "phrases imported" in cli(*words, "--phrases", "mine", "--max-steps", "0", ok=False).stderr
