import json
import random
import re
import sqlite3
from contextlib import closing

import pytest

import tablua
from tablua import measure
from tablua.cli.terminal import jsonable
from tablua.errors import GateError, InputError
from tablua.learn.evaluation import evaluate
from tablua.measure import sampling
from tablua.record import views
from tablua.report import charts, contents, filters, page, runs
from tests.report.records import GATES, marked_up


def listed(path):
    """The names of the runs in a page."""
    data = re.search(r'id="run-data">(.*?)</script>', path.read_text(encoding="utf-8"))[1]
    return [run[0] for run, _ in json.loads(data)["index"]]


def text(path):
    return " ".join(re.sub(r"<[^>]*>", "", path.read_text(encoding="utf-8")).split())


def change(db, statement):
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute(statement)


def test_its_figures_are_those_of_the_commands(cli, played, tmp_path):
    found = json.loads(cli("report", "--db", played, "--json").stdout)
    assert not list(tmp_path.iterdir())
    assert found["failures"] == {}
    shown = {gate["name"]: gate for gate in found["rules"]["gates"]}
    with tablua.open(played, readonly=True) as record:
        for audit, replay in zip(measure.audit(record, GATES), measure.replay(record, GATES), strict=True):
            assert shown[audit.gate]["audits"] == [jsonable(audit)]
            assert shown[audit.gate]["replay"] == jsonable(replay)
        assert shown["stuck"]["experiments"] == [jsonable(measure.verdict(record, GATES, "stuck"))]
        assert found["learner"]["heads"] == jsonable(evaluate(record).heads[:2])
        assert jsonable(views.detail(record, "ticket-3")) in found["run_details"]


def test_the_command_writes_the_page_and_leaves_the_record_alone(cli, played, tmp_path):
    before = played.read_bytes()
    assert "report.html" in cli("report", "--db", played, "--gates", "builder").stderr
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert "stuck_fix" in text(tmp_path / "report.html")
    assert str(played.parent) not in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert played.read_bytes() == before


def test_a_missing_record_makes_no_file(cli, tmp_path):
    assert "agent.sqlite" in cli("report", ok=False).stderr
    assert not list(tmp_path.iterdir())


def test_bad_input_loses_nothing(db, tmp_path):
    earlier = tmp_path / "report.html"
    earlier.write_text("earlier")
    with tablua.open(db) as record:
        record.run("kept")
        for place, why in (
            (db, "overwritten"),
            (tmp_path / "no" / "a.html", "No such"),
            (tmp_path, "no page"),
            (f"{tmp_path}/new/", "name a file"),
            (tmp_path / "-", "name a file"),
        ):
            with pytest.raises(InputError, match=why):
                page.write_report(record, place)
        with pytest.raises(GateError, match=r"missing\.feature"):
            page.write_report(record, earlier, "missing.feature")
    assert earlier.read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agent.sqlite", "report.html"]


def test_the_learner_is_judged_in_words_only_on_enough_steps(played, write, monkeypatch):
    shown = text(write(played)[0])
    assert ("too soon to tell" in shown, "foretold" in shown) == (True, False)
    monkeypatch.setattr(contents, "FEW_JUDGED", 100)
    path, report = write(played)
    assert f"and the decider {report.learner.heads[0].versus.decider.auroc:.0%}." in text(path)


def test_a_private_page_stays_private_when_it_is_written_again(db, write):
    tablua.open(db).close()
    write(db)[0].chmod(0o600)
    assert write(db)[0].stat().st_mode & 0o777 == 0o600


def test_the_page_names_no_folder_of_the_gates(played, write, tmp_path):
    (tmp_path / "mine.feature").write_text(GATES.replace("More Passing", "Mor Passing"))
    path, _ = write(played, tmp_path / "mine.feature")
    assert "mine.feature:7: no step has the effect" in text(path)
    assert str(tmp_path) not in path.read_text(encoding="utf-8")


def test_control_characters_are_written_out(db, write):
    with tablua.Harness(marked_up(db), gates=None, mode="off") as harness, harness.start("a\u202e") as run:
        for _ in range(9):
            run.record("read", "cat \x1b[31m\u202e", "text")
    shown = text(write(db)[0])
    assert r"cat \x1b[31m\u202e" in shown
    assert not {"\x1b", "\u202e"} & set(shown)


def test_runs_of_unknown_success_are_not_taken_for_failures(db, write):
    with tablua.Harness(db, gates=None, mode="off") as harness:
        for works in (True, None, None, None):
            with harness.start("t", facts={"agent": "a"}) as run:
                run.record("read", "a", "b")
                run.end(works=works)
    shown = text(write(db)[0])
    assert "of runs worked (75% unknown)25%" in shown
    assert "25%75% unknown" in shown


@pytest.mark.parametrize(
    ("amount", "whole", "shown"),
    [(2e-6, None, "<0.0001"), (0.002, 50, "<0.01"), (0, 50, "0.00"), (0.002, None, "0.0020")],
)
def test_a_small_cost_is_not_shown_as_none(amount, whole, shown):
    assert filters.cost(amount, whole) == shown


def test_only_a_command_in_advice_is_set_as_code():
    shown = filters.advice("<b> 'tablua lore. Only 'tablua gates ab a.b' can.")
    assert shown == "&lt;b&gt; &#39;tablua lore. Only <code>tablua gates ab a.b</code> can."


def test_gates_are_those_last_run_under_and_an_arm_of_an_ab_retires_none(db, write):
    reworded = GATES.replace("after 2", "after 3")
    for gates, off in ((GATES, []), ([reworded, "builder"], []), (reworded, ["stuck"])):
        with tablua.Harness(db, gates=gates, mode="off") as harness, harness.start("t", off=off) as run:
            run.record("read", "a", "b")
    found = write(db)[1].rules
    gates = {gate.name: gate for gate in found.gates}
    assert found.source == "recorded"
    assert "after 3" in gates["stuck"].gherkin
    assert (gates["stuck"].state, gates["one_look"].state) == ("on", "watching")
    assert [name for name, gate in gates.items() if gate.fixed] == ["undo_regressed"]


def test_a_gate_reworded_before_a_run_was_resumed_is_shown_reworded(db, write):
    for gates, resume in ((GATES, False), (GATES.replace("after 2", "after 3"), True)):
        with tablua.Harness(db, gates=gates, mode="off") as harness:
            run = harness.start("t", resume=resume)
            run.record("read", "a", "b")
            run.pause()
    assert "after 3" in write(db)[1].rules.gates[1].gherkin


def test_a_recorded_gate_that_cannot_run_here_is_named(db, write):
    with tablua.Harness(db, gates=GATES, mode="off") as harness, harness.start("t") as run:
        run.record("read", "a", "b")
    change(db, "update tablua_gate set predicate = replace(predicate, 'the last move was read', 'it rains')")
    path, report = write(db)
    assert [gate.name for gate in report.rules.gates] == ["stuck"]
    assert [gate.name for gate in report.rules.unread] == ["one_look"]
    assert "--phrases" in text(path)


def test_a_file_of_the_original_gets_the_general_gates(data, write):
    path, report = write(data / "original" / "original-v6.sqlite")
    assert (report.failures, report.rules.source) == ({}, "general")
    assert len(listed(path)) == report.waste.total.runs > 0


@pytest.mark.parametrize(
    ("module", "name", "part"),
    [(contents, "evaluate", "learner"), (measure, "suggest", "suggestions"), (charts, "interval", "rules")],
)
def test_a_fault_in_one_part_costs_no_other(played, write, monkeypatch, module, name, part):
    monkeypatch.setattr(module, name, lambda *args, **options: 1 / 0)
    path, report = write(played)
    assert list(report.failures) == [part]
    assert text(path).count("This part could not be made. ZeroDivisionError") == 1
    assert "made no progress" in text(path)
    assert len(listed(path)) == 52


def test_a_large_record_keeps_its_examples_and_its_latest_runs_and_says_so(played, write, monkeypatch):
    monkeypatch.setattr(runs, "WHOLE", 400)
    monkeypatch.setattr(runs, "SHARE", 300)
    monkeypatch.setattr(sampling, "MOST_STEPS", 200)
    monkeypatch.setattr(sampling, "LEAST_RUNS", 1)
    path, report = write(played)
    names = listed(path)
    with tablua.open(played, readonly=True) as record:
        assert names[:5] == tablua.record.reading.tasks(record)[:-6:-1]
    assert {loop.longest.task for loop in report.waste.loops[: contents.MOST_LOOPS]} <= set(names)
    assert f"holds {len(names)} of the 52 runs" in text(path)
    assert f"leaves out the other {52 - len(names)}" in text(path)
    assert f"about one run in {report.rules.stride}." in text(path)
    assert 0 < report.rules.gates[0].replay.all_runs < 40


def test_text_that_does_not_compress_cannot_swell_the_page(db, write, monkeypatch):
    chance = random.Random(0)
    with tablua.Harness(db, gates=None, mode="off") as harness:
        for number in range(30):
            with harness.start(f"run-{number}") as run:
                for _ in range(5):
                    run.record("read", "cat", " ".join(str(chance.random()) for _ in range(200)))
    monkeypatch.setattr(page, "MOST_BYTES", 150_000)
    monkeypatch.setattr(runs, "_BUNDLE_LINES", 10)
    path, _ = write(db)
    assert 100_000 < path.stat().st_size < 180_000
    assert listed(path)[0] == "run-29"
    assert "leaves out the other" in text(path)


def test_a_gate_of_the_host_s_own_is_known_to_be_fixed(db, write):
    gates = "@fixed\nScenario: never delete\n  # gate: no_delete\n  Then delete is not offered\n"
    with tablua.Harness(db, gates=gates, mode="off") as harness, harness.start("t") as run:
        run.record("read", "a", "b")
    assert [(gate.name, gate.fixed) for gate in write(db)[1].rules.gates] == [("no_delete", True)]
