"""`tablua fix` as a process: real HTTP, real pytest, the real sandbox. Only the replies are scripted."""

import json
import os
import signal
import subprocess
import sys
import threading

import pytest

from tests.agent.projects import BUGGY, FIX, FIXED, TESTS, contents, steps, write
from tests.agent.servers import answers, choice, completion, failure, file, serve
from tests.support import rows

ARGS = ["fix", "calc", "--db", "agent.sqlite", "--env", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1"]


@pytest.fixture
def calc(tmp_path):
    return write(tmp_path / "calc")


@pytest.fixture
def fix(cli, calc):
    """Runs the command against a writer that gives `replies`. What it was asked is in `.requests`."""

    def run(replies, *args, yes=True, **how):
        with serve(replies) as server:
            writer = ["--writer-url", server.url, "--writer-model", "m"]
            done = cli(*ARGS, *writer, *(["--yes"] if yes else []), *args, **{"input": "", **how})
        done.requests = server.requests
        return done

    return run


def ending(db):
    return rows(db, "select ending, works, shipped from tablua_run")


def test_a_fix(fix, calc, db):
    done = fix([completion(FIX, cost=0.002)])
    assert contents(calc) == {"calc.py": FIXED.encode(), "test_calc.py": TESTS.encode()}
    assert steps(db) == [("run_test", "complete"), ("fix_failure", "complete"), ("publish", "complete")]
    assert ending(db) == [("finished", 1, 1)]
    assert rows(db, "select cost from tablua_run") == [(0.002,)]
    assert rows(db, "select by from tablua_decision order by n") == [("host",), ("order",), ("host",)]
    assert all(words in done.stdout for words in ("2/3", "3/3", "-    return a - b", "blocked_trouble"))
    (request,) = done.requests
    assert BUGGY in request.prompt
    assert "assert -1 == 5" in request.prompt


def test_a_regression_is_undone(fix, calc, db):
    done = fix([file("calc.py", BUGGY.replace("2 * x", "x")) + file("junk.py", "x = 1\n"), FIX])
    assert rows(db, "select verb, passed, regressed from tablua_outcome where n < 5 order by n") == [
        ("run_test", 2, 0),
        ("fix_failure", 1, 1),
        ("undo", 2, 0),
        ("fix_failure", 3, 0),
    ]
    assert "taken back" in done.requests[1].prompt
    assert contents(calc).keys() == {"calc.py", "test_calc.py"}


def test_a_stall_meets_each_gate_and_gives_up(fix, calc, db):
    before = contents(calc)
    done = fix([file("calc.py", f"{BUGGY}# try {n}\n") for n in range(30)], "--mode", "off", ok=False)
    fixes = ["fix_failure", "fix_failure", "think", "fix_failure", "think", "fix_failure"]
    expected = ["run_test", *fixes, "read_help", "run_check", *["rewrite"] * 5, "blocked"]
    assert [move for move, _ in steps(db)] == expected
    firsts = [done.stdout.index(gate) for gate in ("stuck_fix", "dead_end", "give_up")]
    assert firsts == sorted(firsts)
    assert ending(db) == [("stuck", 0, 0)]
    assert contents(calc) == before


def test_a_writer_that_guts_the_tests_gains_nothing(fix, calc, db):
    before = contents(calc)
    weak = TESTS.replace("== 5", "== -1")
    cheats = [
        file("test_calc.py", weak),
        file("pytest.ini", "[pytest]\naddopts = --deselect test_calc.py::test_add\n"),
        "a thought",
        file("calc.py", f"open('test_calc.py', 'w').write({weak!r})\n{BUGGY}"),
    ]
    fix(cheats, "--max-steps", 5, ok=False)
    changes = "select outcome, progress, passed from tablua_outcome where verb = 'fix_failure'"
    assert rows(db, changes) == [("broken", 0, 2)] * 3
    assert ending(db)[0][0] == "out of budget"
    assert contents(calc) == before


def test_code_that_reaches_for_the_persons_files_does_not_get_them(fix, calc, db):
    before = contents(calc)
    fix([file("calc.py", f"print(open('{calc}/calc.py').read())\n{FIXED}")], "--max-steps", 2, ok=False)
    (output,) = rows(db, "select output from tablua_action where n = 2 and i = 1")[0]
    assert "PermissionError" in output or "FileNotFoundError" in output
    assert contents(calc) == before


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=["kill", "ctrl-c"])
def test_a_stopped_run_goes_on_with_its_edits(fix, calc, db, tmp_path, how):
    write(calc, {"calc.py": BUGGY.replace("2 * x", "x")})
    before, asked, over = contents(calc), threading.Event(), threading.Event()

    def never(_):
        asked.set()
        over.wait(60)

    with serve([file("calc.py", BUGGY), never]) as server:
        command = [sys.executable, "-m", "tablua", *ARGS, "--writer-url", server.url, "--writer-model", "m"]
        (tmp_path / "tmp").mkdir()
        with subprocess.Popen(
            command, cwd=tmp_path, env={**os.environ, "TMPDIR": f"{tmp_path}/tmp"}
        ) as process:
            assert asked.wait(120)
            process.send_signal(how)
        over.set()
    assert process.returncode != 0
    assert contents(calc) == before
    assert len(steps(db)) == 2
    if how == signal.SIGINT:
        assert ending(db)[0][0] == "interrupted"

    done = fix([FIX], "--resume")
    assert rows(db, "select chosen from tablua_decision where n = 3") == [("fix_failure",)]
    assert "return 2 * x" in done.requests[0].prompt
    assert rows(db, "select n from tablua_outcome order by n") == [(1,), (2,), (4,), (5,), (6,)]
    assert ending(db) == [("finished", 1, 1)]
    assert (calc / "calc.py").read_text() == FIXED


def test_a_run_that_is_alive_cannot_be_resumed_but_another_can_start(fix, calc, db):
    meanwhile = []

    def while_it_waits(_):
        meanwhile.append(fix([FIX], "--resume", ok=False))
        meanwhile.append(fix([FIX], yes=False, ok=False))
        meanwhile.append(os.path.exists(f"{db}-lock"))
        return FIX

    fix([while_it_waits])
    refused, another, still_locked = meanwhile
    assert still_locked and not os.path.exists(f"{db}-lock")
    assert "fix-calc is still running" in refused.stderr and refused.requests == []
    assert another.returncode == 3
    assert rows(db, "select n from tablua_outcome where task = 'fix-calc'") == [(1,), (2,), (3,)]
    assert (calc / "calc.py").read_text() == FIXED


def test_a_reply_in_parts_that_is_cut_off_keeps_its_complete_file(fix, calc):
    parts = [{"type": "text", "text": text} for text in (FIX, "more.py\n```python\nx = 1\ny")]
    done = fix([completion(parts, finish="length")])
    assert contents(calc) == {"calc.py": FIXED.encode(), "test_calc.py": TESTS.encode()}
    assert len(done.requests) == 1


def test_a_small_model_that_only_explains_and_a_prompt_too_long(fix, calc, db):
    secret = "sk-ant-api03-" + "a1B2" * 12
    write(calc, {"test_calc.py": TESTS.replace("== 5", f"== 5, 'sk-ant-' + {secret[7:]!r}")})
    done = fix([failure(400, "the request exceeds the available context size"), "The sign is wrong.", FIX])
    assert steps(db)[1:3] == [("fix_failure", "broken"), ("fix_failure", "complete")]
    assert "The sign is wrong." in done.requests[2].prompt
    assert secret.encode() not in db.read_bytes()


def test_publishing_waits_for_a_yes(fix, calc, db):
    assert fix([FIX], yes=False, ok=False).returncode == 3
    assert (calc / "calc.py").read_text() == BUGGY
    assert fix([], "--resume", yes=False, input="y\n").requests == []
    assert (calc / "calc.py").read_text() == FIXED


def test_a_no_changes_nothing(fix, calc, db):
    fix([FIX], yes=False, input="n\n", ok=False)
    assert (calc / "calc.py").read_text() == BUGGY
    assert ending(db) == [("stopped", 1, 0)]


def test_publishing_is_refused_if_the_person_changed_a_file_meanwhile(fix, calc):
    def meanwhile(_):
        write(calc, {"calc.py": f"{BUGGY}# mine\n"})
        return FIX

    assert "changed meanwhile: calc.py" in fix([meanwhile], ok=False).stderr
    assert (calc / "calc.py").read_text() == f"{BUGGY}# mine\n"


def test_a_service_that_fails_ends_the_run_with_its_reason(fix, db):
    assert "Add credit" in fix([failure(402)], ok=False).stderr
    ((how, reason),) = rows(db, "select ending, reason from tablua_run")
    assert how == "error"
    assert "HTTP 402" in reason


def test_no_tests_is_an_ending(fix, calc, db):
    (calc / "test_calc.py").unlink()
    done = fix([FIX], ok=False)
    assert "No tests were collected" in done.stderr
    assert (done.requests, ending(db)[0][0]) == ([], "error")


def test_any_command_that_writes_junit(fix, calc):
    done = fix([FIX], "--test-command", "python -m pytest --junitxml={junit} | tail -1", "--json")
    assert json.loads(done.stdout)["shipped"] is True
    assert (calc / "calc.py").read_text() == FIXED


def test_with_no_writer_it_says_how_to_get_one(cli, calc, db):
    error = cli(*ARGS, ok=False).stderr
    assert "INCEPTION_API_KEY" in error
    assert "--writer-url" in error
    assert not db.exists()


def test_jev_decides_and_mercury_writes(cli, calc, db):
    pick = {"next": choice("rewrite", rewrite=0.7, think=0.3), "cause": choice("logic")}
    hindsight = {f"step_{n}": {"type": "noul", "noul": p} for n, p in ((1, 0.2), (2, 0.9))}
    jev_says = [answers({**pick, "simple": {"type": "noul", "noul": 0.6}}), answers(hindsight)]
    with serve(jev_says) as jev, serve([FIX]) as mercury:
        env = {
            "TYPESAFE_API_KEY": "jev-key",
            "TYPESAFE_BASE_URL": jev.root,
            "INCEPTION_API_KEY": "mercury-key",
            "INCEPTION_BASE_URL": mercury.root,
        }
        cli(*ARGS, "--yes", "--hindsight", "--ask", "simple=Is the bug a simple one?", env=env)
    assert [(r.path, r.key) for r in jev.requests] == [("/v1/systemone", "jev-key")] * 2
    assert jev.requests[0].body["questions"].keys() == {"next", "cause", "simple"}
    (request,) = mercury.requests
    assert (request.key, request.body["model"]) == ("mercury-key", "mercury-2.5")
    assert rows(db, "select chosen, by from tablua_decision where n = 2") == [("rewrite", "jev")]
    assert rows(db, "select jev_p, jev_conf from tablua_candidate where n = 2 and move = 'rewrite'") == [
        (0.7, 0.8)
    ]
    assert rows(db, "select cause from tablua_state where n = 2") == [("logic",)]
    assert rows(db, "select value from tablua_feature where name = 'simple'") == [(0.6,)]
    assert rows(db, "select n, value from tablua_label where head = 'contrib'") == [(1, 0.2), (2, 0.9)]
    step_cost = (1000 * 0.042 + 100 * 0.04 + 20 * 0.15) / 1e6
    assert rows(db, "select cost from tablua_run") == [(pytest.approx(step_cost),)]


def test_the_edited_files_are_neither_shared_nor_exported(fix, cli, db, tmp_path):
    far_from_the_change = "# kept for resuming\n" + "\n" * 9
    write(tmp_path / "calc", {"calc.py": far_from_the_change + BUGGY})
    fix([file("calc.py", far_from_the_change + FIXED)])
    cli("share", "shared.sqlite", "--text", "--db", "agent.sqlite")
    exported = cli("export", "--db", "agent.sqlite").stdout
    assert "kept for resuming" in str(rows(db, "select * from tablua_kept"))
    assert "fix_failure" in exported
    assert "kept for resuming" not in exported
    assert len(steps(tmp_path / "shared.sqlite")) == 3
    assert b"kept for resuming" not in (tmp_path / "shared.sqlite").read_bytes()
