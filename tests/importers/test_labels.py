import pytest

import tablua
from tablua.errors import InputError
from tablua.importers import import_logs
from tablua.importers.labels import Labels
from tests.importers import logs


@pytest.mark.parametrize(
    "content",
    [
        "a,true\nb,false\nc,",
        "\ufeffRun;Result\r\n\r\na;TRUE\r\nb;False\r\n;\r\n",
        "run\tresult\na\t1\nb\t0\nc\tunknown\n",
        "“a”, “yes”\n“b”, “no”\n",
        "sep=;\nResults, week 2\n\nnote;resolved;instance_id\nslow, but fine;pass;a\n;fail;b\n",
        "run,result\na,true\nrun,result\nb,false\na,true\n",
        "run,,result\na,,true\nb,,false\n",
        "ticket,outcome\na,true\nb,false\n",
    ],
)
def test_labels_as_people_save_them(tmp_path, content):
    (tmp_path / "labels.csv").write_bytes(content.encode())
    labels = Labels(tmp_path / "labels.csv")
    assert [labels.result([run]) for run in "abc"] == [True, False, None]
    assert labels.unused() == {}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"run,result\n", "holds no labels"),
        (b"a,true\nb,maybe", "line 2: the result 'maybe'"),
        (b"a,ture\nb,true", "line 1: the result 'ture'"),
        (b"a,true\nb", "line 2: 'b' has no result"),
        (b"a,true\n,true", "line 2: the result 'true' has no run"),
        (b"a,true\na,false", "line 2: line 1 gives 'a' the other result"),
        ("a,true".encode("utf-16"), "not UTF-8"),
        (b'"a,true\n' + b"x" * 200_000, "unclosed quote"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_labels_are_refused_before_anything_is_written(tmp_path, db, content, message):
    (tmp_path / "labels.csv").write_bytes(content)
    (tmp_path / "log.jsonl").write_text(logs.codex(logs.CALLS))
    with pytest.raises(InputError, match=message):
        import_logs(db, [tmp_path / "log.jsonl"], labels=tmp_path / "labels.csv")
    assert not db.exists()


def test_labels_may_come_later_and_name_a_run_a_session_or_a_file(tmp_path, db, cli):
    (tmp_path / "logs").mkdir()
    for name in "abcd":
        (tmp_path / "logs" / f"file-{name}.jsonl").write_text(logs.codex(logs.CALLS, name))
    (tmp_path / "labels.csv").write_text("a/1,true\nb,false\nfile-c.jsonl,true\nmisspelt,true\n")
    cli("import", "logs")
    assert "'misspelt' (line 4)" in cli("import", "logs", "--labels", "labels.csv").stderr
    with tablua.open(db) as record:
        assert record.db.rows("select works from tablua_run order by task") == [(1,), (0,), (1,), (None,)]


def test_a_runs_label_does_not_spread_to_others_from_files_of_that_name(tmp_path, db):
    for n in (1, 2):
        (tmp_path / str(n)).mkdir()
        (tmp_path / str(n) / "bug.json").write_text(logs.openai(logs.CALLS[n:]))
    (tmp_path / "labels.csv").write_text("bug,true\n")
    done = import_logs(db, [tmp_path / "1", tmp_path / "2"], labels=tmp_path / "labels.csv")
    assert (done.runs, done.labelled) == (2, 1)


def test_an_accent_matches_however_it_is_spelt(tmp_path):
    (tmp_path / "labels.csv").write_text("cafe\u0301,true\n", encoding="utf-8")
    assert Labels(tmp_path / "labels.csv").result(["caf\u00e9"]) is True
