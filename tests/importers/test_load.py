import gzip
import json
import lzma
import os
import pty
import subprocess
import sys

import pytest

import tablua
from tablua.importers import import_logs, source
from tests.importers import logs
from tests.importers.logs import CALLS, WRITERS, answers, asks, lines

RUN = {
    "task": "t1",
    "steps": [{"move": "patch", "passed": 1, "total": 3}, {"move": "patch", "passed": 1, "total": 3}],
}


def rows(db, query):
    with tablua.open(db, readonly=True) as record:
        return record.db.rows(query)


def outcomes(db):
    query = "select outcome from tablua_decision left join tablua_outcome using (task, n) order by task, n"
    return [outcome for (outcome,) in rows(db, query)]


@pytest.fixture
def save(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize("write", WRITERS)
def test_a_grown_log_adds_only_its_new_steps(db, save, write):
    added = [import_logs(db, [save("log.json", write(calls))]).steps for calls in (CALLS[:2], CALLS, CALLS)]
    assert added == [2, 1, 0]
    assert outcomes(db) == ["complete", "broken", "broken"]
    assert rows(db, "select works, steps from tablua_run") == [(None, 3)]


def test_a_result_that_comes_later_completes_its_step(db, save):
    messages = [asks(("a", "cat a"), ("b", "cat b")), answers("b", "B")]
    import_logs(db, [save("chat.json", json.dumps(messages))])
    assert outcomes(db) == [None, "complete"]
    messages += [answers("a", "cat: a: No such file or directory"), asks(("c", "ls")), answers("c", "b")]
    assert import_logs(db, [save("chat.json", json.dumps(messages))]).steps == 1
    assert outcomes(db) == ["broken", "complete", "complete"]


def test_two_logs_with_one_name_are_two_runs_in_any_order(db, save):
    paths = [save(f"{i}/chat.json", logs.openai([CALLS[0], ("ls", str(i), 0)])) for i in range(3)]
    assert import_logs(db, paths).runs == 3
    assert import_logs(db, paths[::-1])[:3] == (0, 0, 3)


def test_two_trials_with_the_same_calls_are_told_apart_by_their_ids(db, save):
    paths = [save(f"{id}/chat.json", json.dumps([asks((id, "ls")), answers(id, "a.py")])) for id in "ab"]
    assert import_logs(db, paths).runs == 2


def test_a_turn_that_was_recorded_live_is_not_imported_again(db, save):
    with tablua.Harness(db, mode="off") as harness, harness.start("live") as run:
        run.record("read", cmd="cat calc.py", call_id="c0")
    assert import_logs(db, [save("log.jsonl", logs.claude_code(CALLS))])[:3] == (0, 0, 1)


def test_fewer_tests_or_more_skipped_is_never_progress(db, save):
    results = ["1 failed, 2 passed", "2 passed", "1 failed, 2 passed", "2 passed, 1 skipped", "no tests ran"]
    import_logs(
        db, [save("log.jsonl", logs.claude_code([("pytest | tail", f"{r} in 1s", 0) for r in results]))]
    )
    assert rows(db, "select sum(progress) from tablua_outcome") == [(0,)]


@pytest.mark.parametrize(
    ("suffix", "saved"),
    [
        (".gz", gzip.compress),
        (".xz", lzma.compress),
        ("", lambda data: b"\xef\xbb\xbf" + data),
        ("", lambda data: b"\r\n" + data.replace(b"\n", b"\r\n\r\n \t\r\n")),
        ("", lambda data: data.replace(b"\n", b"\r")),
        ("", bytes.rstrip),
    ],
)
@pytest.mark.parametrize("content", [lines([RUN, RUN | {"task": "t2"}]), logs.atif(CALLS + CALLS[:1])])
def test_files_as_people_save_them(db, save, suffix, saved, content):
    done = import_logs(db, [save(f"runs.jsonl{suffix}", saved(content.encode()))])
    assert (done.steps, done.files[0].passed_over) == (4, [])


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jsonl", lines([RUN]).encode("utf-16"), "UTF-16"),
        ("a.jsonl", b'{"task": "caf\xe9", "steps": []}\n', "not UTF-8"),
        ("a.jsonl", '{“task”: "t"}\n', "straight quotes"),
        ("a.jsonl.gz", lines([RUN]), "not sound .gz"),
        ("a.jsonl.xz", lzma.compress(lines([RUN]).encode())[:40], "stops early"),
        ("a.json", logs.atif(CALLS)[:300], "cut off"),
        ("a.json", '[\n{"role": "user"},\noops]', "line 3: not JSON"),
        ("a.sqlite", b"SQLite format 3\0\xf6", "tablua export"),
        ("a.json", "[" * 100_000, "nested too deeply"),
        ("a.json", f'{{"n": {"9" * 5000}}}\n', "number too long"),
        ("a.json", '{"name": "a package"}', "not a log"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "bytes",
)
def test_a_file_that_cannot_be_read_says_why_and_leaves_no_record(db, save, name, content, cause):
    done = import_logs(db, [save(name, content)])
    assert done.failed
    assert cause in done.files[0].passed_over[0].reason
    assert not db.exists()


def test_a_line_past_the_limit_is_refused_without_being_read(db, save, monkeypatch):
    monkeypatch.setattr(source, "MAX_BYTES", 2**20)
    done = import_logs(db, [save("a.jsonl.gz", gzip.compress(lines([RUN] * 2).encode() + b"x" * 2**21))])
    assert (done.failed, done.steps) == (True, 2)
    assert "line 3 is over the limit of 1 MB" in done.files[0].passed_over[0].reason


def test_deep_nesting_short_of_the_limit_is_read(cli, save):
    log = logs.claude_code(CALLS).replace('"cat calc.py"', "[" * 900 + "]" * 900)
    assert "3 steps" in cli("import", save("log.jsonl", log)).stdout


def test_a_huge_output_is_read_for_its_tests_and_stored_cut(db, save):
    output = "a line of noise\n" * 3_200_000 + "1 failed, 2 passed in 9s"
    import_logs(db, [save("log.jsonl", logs.claude_code([("pytest", output, 0)]))])
    assert rows(db, "select passed, total from tablua_outcome") == [(2, 3)]
    assert db.stat().st_size < 1_000_000


def test_a_folder_imports_what_is_sound_and_says_what_was_not(cli, save):
    save("logs/a/cut.jsonl", logs.claude_code(CALLS)[:-30])
    save("logs/b/damaged.jsonl", logs.codex(CALLS, "s2").replace("\n", "\n{oops\n", 1))
    save("logs/quiet.json", json.dumps([{"role": "user", "content": "Hello"}]))
    save("logs/notes.txt", "to do")
    save("logs/package.json", "{}")
    done = cli("import", "logs")
    assert "6 steps in 2 runs" in done.stdout
    for said in (
        "cut.jsonl, line 7: the last line is cut off",
        "damaged.jsonl, line 2: not JSON",
        "notes.txt",
        "package.json",
    ):
        assert said in done.stderr


def test_a_named_file_that_is_missing_fails_and_stops_no_other(cli, save):
    save("log.jsonl", logs.codex(CALLS))
    done = cli("import", "nowhere.jsonl", "log.jsonl", "--json", ok=False)
    assert json.loads(done.stdout)["steps"] == 3
    assert done.stderr.startswith("Error: nowhere.jsonl: No such file")


def test_a_log_with_no_calls_is_no_error_but_a_folder_with_no_logs_is(cli, save):
    assert "no tool calls" in cli("import", save("log.jsonl", logs.claude_code([]))).stdout
    assert "found no logs" in cli("import", save("empty/notes.txt", "").parent, ok=False).stderr


def test_a_wrong_format_is_named(cli, save):
    path = save("log.jsonl", logs.codex(CALLS))
    assert "not in the format atif" in cli("import", path, "--format", "atif", ok=False).stderr
    assert "did you mean 'codex'" in cli("import", path, "--format", "codx", ok=False).stderr


def test_a_broken_run_is_left_out_whole_with_its_place_and_value(cli, save, db):
    broken = {"task": "t2", "steps": [{"move": "a"}, {"move": "b", "outcome": "exploded"}]}
    other = RUN | {"steps": [{"move": "other"}]}
    save("runs.jsonl", lines([RUN, broken, other]) + "{oops\n" + lines([RUN | {"task": "t3"}]))
    first, second, third = cli("import", "runs.jsonl", ok=False).stderr.splitlines()[:3]
    assert all(part in first for part in ("runs.jsonl, line 2", "step 2", "'exploded'", "complete"))
    assert "line 3" in second
    assert "line 4: not JSON" in third
    assert rows(db, "select distinct task from tablua_decision order by 1") == [("t1",), ("t3",)]


def test_a_run_that_fails_midway_takes_none_of_its_neighbours_with_it(db, save):
    broken = {"task": "t2", "steps": [{"move": "a"}, {"move": "b", "stage": 5}]}
    done = import_logs(db, [save("runs.jsonl", lines([RUN, broken, RUN | {"task": "t3"}]))])
    assert (done.failed, done.runs) == (True, 2)
    assert rows(db, "select task, count(*) from tablua_state group by 1") == [("t1", 2), ("t3", 2)]


def test_changes_are_added_to_those_that_the_record_remembers(cli, save, db):
    tablua.open(db, changes={"edit"}).close()
    cli("import", save("runs.jsonl", lines([RUN])), "--changes", "patch")
    assert rows(db, "select progress from tablua_outcome where n = 2") == [(0,)]
    with tablua.open(db) as record:
        assert record.moves.changes == {"edit", "patch"}


def test_a_terminal_gets_a_progress_bar(save, db):
    reader, terminal = pty.openpty()
    command = [sys.executable, "-m", "tablua", "import", save("runs.jsonl", lines([RUN])), "--db", db]
    subprocess.run(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}, check=True, timeout=60)
    assert b"Importing runs" in os.read(reader, 65536)
    os.close(terminal)
    os.close(reader)


# Steps and broken steps, counted in each sample's own records.
SAMPLES = {
    "anthropic-messages": (7, 0),
    "atif": (5, 0),
    "claude-code": (7, 1),
    "codex": (13, 2),
    "mini-swe-agent": (40, 2),
    "openai-chat": (15, 4),
    "otel-genai": (3, 0),
    "swe-agent": (23, 5),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_recorded_logs(data, db, name):
    done = import_logs(db, [data / "formats" / name], format=name)
    assert (done.steps, outcomes(db).count("broken")) == SAMPLES[name]
    assert rows(db, "select count(works) from tablua_run") == [(0,)]
    assert import_logs(db, [data / "formats" / name]).steps == 0


def test_a_folder_of_strays_is_reported_in_one_line(cli, tmp_path):
    (folder := tmp_path / "logs").mkdir()
    (folder / "session.jsonl").write_text(logs.claude_code(logs.CALLS))
    for number in range(9):
        (folder / f"{number}.meta.json").write_text(json.dumps({"number": number}))
    assert cli("import", str(folder)).stderr.count("not a log in a known format") == 1
