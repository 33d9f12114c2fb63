import json
import os
import shlex

import pytest
from click.testing import CliRunner

import tablua
from tablua.cli.app import app
from tablua.demo.arms import ARMS, Played, compare
from tablua.demo.tour import claim_files
from tablua.errors import InputError


def test_the_demo_leaves_a_record_that_its_suggested_commands_open(cli, tmp_path):
    mine = tmp_path / "agent.sqlite"
    mine.write_text("my own record")
    done = cli("demo", "--size", 4, env={"TABLUA_DB": str(mine)})
    for heading in ("1. Every", "2. The rows", "3. Does", "4. Each", "5. Does", "publish", "no learning"):
        assert heading in done.stdout
    assert mine.read_text() == "my own record"
    assert sorted(path.name for path in tmp_path.glob("demo*")) == [
        "demo.feature",
        "demo.html",
        "demo.sqlite",
    ]
    assert "patience" in (tmp_path / "demo.html").read_text()
    assert "could not" not in done.stderr

    suggested = [shlex.split(line)[1:] for line in done.stderr.splitlines() if line.startswith("  tablua")]
    assert len(suggested) >= 4
    for words in suggested:
        last = cli(*words, *(("--max-pairs", 5) if "ab" in words else ()))
        assert last.stdout
    assert "after 5 pairs" in last.stdout


def test_the_figures_are_those_of_the_record_and_come_from_unseen_functions(cli, tmp_path):
    (tmp_path / "mine.sqlite").write_text("taken")
    said = json.loads(cli("demo", "--size", 5, "--seed", 3, "--db", "mine.sqlite", "--json").stdout)
    assert said["record"] == "mine-2.sqlite"
    with tablua.open(tmp_path / said["record"], readonly=True) as record:
        for arm in said["contest"]["arms"]:
            query = "select count(*), sum(works), sum(steps) from tablua_run where task like '%-' || ?"
            assert record.db.rows(query, (arm["head"] or "none",)) == [(5, arm["repairs"], arm["steps"])]
        tasks = [task.split("-") for (task,) in record.db.rows("select task from tablua_run")]
    practised, judged = ({task[0] for task in tasks if len(task) == parts} for parts in (2, 3))
    assert len(practised) == 10
    assert len(judged) == 5
    assert not practised & judged
    assert said["experiment"]["pairs"] == 5
    assert said["experiment"]["error"] == ""


@pytest.mark.parametrize("taken", ["demo.sqlite", "demo.feature", "demo.html", "demo.sqlite-wal"])
def test_no_file_is_overwritten(tmp_path, taken):
    (tmp_path / taken).write_text("mine")
    assert claim_files(str(tmp_path / "demo.sqlite")).record.name == "demo-2.sqlite"
    assert claim_files(str(tmp_path / "demo.sqlite")).record.name == "demo-3.sqlite"
    assert (tmp_path / taken).read_text() == "mine"


@pytest.mark.parametrize("name", ["", "missing/demo.sqlite", "demo.html", ":memory:"])
def test_a_place_that_cannot_hold_the_record_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="folder that exists"):
        claim_files(str(tmp_path / name))
    assert not list(tmp_path.iterdir())


def test_a_system_that_cannot_fork_is_told_so_and_gets_no_files(tmp_path, monkeypatch):
    monkeypatch.delattr(os, "fork")
    done = CliRunner().invoke(app, ["demo", "--db", str(tmp_path / "demo.sqlite")])
    assert (done.exit_code, list(tmp_path.iterdir())) == (1, [])
    assert "Linux, macOS or WSL" in done.stderr


def test_arms_are_compared_function_by_function_and_failed_runs_count():
    played = [
        Played(f"f{i}", arm, works, steps * i, 0)
        for i in range(1, 9)
        for arm, steps in zip(ARMS, (10, 10, 5), strict=True)
        for works in (True, False)
    ]
    none, progress, gain = compare(played)
    assert (none.repairs, none.problems, none.steps_per_repair.value) == (8, 16, 90)
    assert none.steps_per_repair.low < 70 < 110 < none.steps_per_repair.high
    assert progress.change == (0, 0, 0)
    assert gain.change == (-0.5, -0.5, -0.5)
