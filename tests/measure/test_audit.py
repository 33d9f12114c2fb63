import json
import random
import shutil

import pytest

import tablua
from tablua.gates import load
from tablua.gates.conditions import PHRASES
from tablua.measure import audit
from tablua.record import reading
from tests.measure.records import claiming, record_of, steps

BREAKS = "edit | any | Step Broken | more"


def one(record, because, tag=""):
    [row] = audit(record, claiming(because, tag))
    return row


def test_44_against_38_percent_does_not_hold():
    row = one(record_of([steps("edit", 25, 11) + steps("read", 75, 27)] * 50), BREAKS)
    assert (row.verdict, row.steps, row.runs, row.hits, row.base_steps) == (
        "does_not_hold",
        1250,
        50,
        550,
        5000,
    )
    assert (row.rate, row.base_rate, row.other_rate) == (0.44, 0.38, 0.36)
    assert 0.38 < row.low < 0.44 < row.high < 0.48
    assert "tablua gates ab rule" in row.advice


def test_a_real_difference_holds_in_its_own_direction_only():
    record = record_of([steps("Edit", 5, 4) + steps("read", 15, 2)] * 20)
    assert one(record, BREAKS).verdict == "holds"
    assert one(record, "edit | any | step broken | less").verdict == "does_not_hold"
    assert "remove @watch" in one(record, BREAKS, "@watch").advice


def test_it_says_when_other_moves_fare_the_same():
    stuck = [{"move": move, "stage": "stuck", "exit": 1} for move in ("edit", "read") * 2]
    row = one(record_of([steps("read", 12) + stuck] * 20), "edit | stage stuck | Step Broken | more")
    assert (row.verdict, row.other_steps, row.other_rate) == ("holds", 40, 1.0)
    assert "the situation may be the cause" in row.advice


def wandering(seed):
    chance = random.Random(seed)
    for _ in range(30):
        move = chance.choice(["edit", "edit", "read", "test", "undo"])
        step = {"move": move, "cmd": chance.choice("ab"), "output": chance.choice("xxy")}
        step |= {
            "stage": chance.choice(["building"] * 5 + ["review"]),
            "facts": {"size": chance.randrange(3)},
        }
        if move == "test":
            step |= {"passed": chance.choice([1, 1, 1, 3]), "total": 3}
        yield step | (
            {"outcome": "denied"} if chance.random() < 0.1 else {"exit": int(chance.random() < 0.2)}
        )


@pytest.mark.parametrize(
    "because",
    [
        "edit | 2+ stalls, stage building | Step Broken | more",
        "any | last move read, last step broken | Step No Effect | more",
        "any | the same call has given the same result 1 time | Step Complete | less",
        "test | Same Failure after 1 change running | More Passing | less",
        "edit | nothing is failing | Undone Next | more",
        "edit | the fact size exceeds 1 | Undone Next | more",
        "edit | the fact agent is model-1 | Step Broken | more",
        "any | read was made since the last change | Stage Became | more",
    ],
)
def test_the_counts_are_those_of_a_replay(because):
    runs = [{"steps": list(wandering(seed)), "agent": f"model-{seed % 3}"} for seed in range(12)]
    for step in (step for run in runs[:6] for step in run["steps"]):
        del step["facts"]
    record = record_of(runs, changes={"edit"})
    [claim] = load(claiming(because))[0].claims
    stored = set(record.db.rows("select task, n from tablua_effect where keyword = ?", (claim.effect,)))
    had = [
        (run.task, step.n) in stored
        for _, run in reading.runs(record)
        for history, step in reading.replay(record, run)
        if step.outcome != "denied"
        and claim.move in (None, step.move)
        and all(condition.test(history, step.call) for condition in claim.situation)
    ]
    row = one(record, because)
    assert (row.steps, row.hits) == (len(had), sum(had))
    assert row.hits
    assert row.base_steps == record.db.value("select count(*) from tablua_outcome where outcome != 'denied'")


def test_steps_written_by_the_row_calls_count_too():
    record = record_of([steps("read", 4)])
    for task in "abcdef":
        for n, (move, passed) in enumerate([("think", 0), ("edit", 1), ("edit", 1)], 1):
            record.state(task, n, passed=int(n == 3), total=2, stalls=n)
            record.outcome(task, n, move, "complete" if n < 3 else "broken", passed=passed, total=2)
    counts = {
        "edit | 3+ stalls | Step Broken | more": (6, 6),
        "edit | last move think | More Passing | more": (6, 6),
        "edit | something is failing | Step Broken | more": (12, 6),
    }
    for because, expected in counts.items():
        row = one(record, because)
        assert (row.steps, row.hits, row.base_steps) == (*expected, 22)


def test_a_hosts_phrase_gets_the_real_history(monkeypatch):
    monkeypatch.setattr("tablua.gates.conditions.PHRASES", dict(PHRASES))
    tablua.phrase("it is late")(lambda history: getattr(history, "n", 0) >= 3)
    assert one(record_of([steps("edit", 5, 4)] * 6), "edit | it is late | Step Broken | more").steps == 12


def test_attached_files_count_and_a_run_in_two_counts_once(tmp_path):
    record_of([steps("edit", 2, 1)] * 3, tmp_path / "mine").close()
    record_of([steps("edit", 5, 5)[::-1]] * 4, tmp_path / "theirs").close()
    shutil.copy(tmp_path / "mine", tmp_path / "copy")
    with tablua.open(tmp_path / "mine") as record:
        record.attach("theirs", tmp_path / "theirs")
        record.attach("copy", tmp_path / "copy")
        row = one(record, BREAKS)
    assert (row.runs, row.steps, row.hits) == (7, 26, 23)


@pytest.mark.parametrize(
    ("because", "verdict", "words"),
    [
        ("unmeasured: a matter of taste", "not_measurable", "a matter of taste"),
        ("edit | any | More Passing | less", "not_measurable", "test counts"),
        ("edit | any | Same Line Failing | more", "not_measurable", "names of failing tests"),
        ("edit | any | Step Brokn | less", "not_measurable", "the nearest is 'Step Broken'"),
        ("edit | any | Customer Wrote Back | less", "not_measurable", "have the host record it"),
        ("edit | any | Step No Effect | less", "too_few", "never happened"),
        ("edti | any | Step Broken | more", "too_few", "the nearest is 'edit'"),
        ("edit | 9+ stalls | Step Broken | more", "too_few", "never fired"),
    ],
)
def test_no_verdict_without_grounds(because, verdict, words):
    row = one(record_of([steps("edit", 4, 1) + steps("read", 4)] * 30), because)
    assert row.verdict == verdict
    assert words in row.advice
    assert row.misspelt == ("Brokn" in because)


@pytest.mark.parametrize(("tag", "verdict"), [("", "too_few"), ("@watch", "holds")])
def test_a_gate_that_hides_its_evidence_says_so_and_watching_shows_it(tag, verdict):
    with tablua.Harness(":memory:", claiming(BREAKS, tag), mode="off") as harness:
        for _ in range(20):
            with harness.start("task") as run:
                for n in range(4):
                    move = run.offer(["edit", "read"] if n == 3 else ["read"]).moves[0]
                    run.record(move, cmd=n, output="x", exit=int(move == "edit"))
        row = one(harness.record, BREAKS, tag)
    assert row.verdict == verdict
    assert ("hides the evidence" in row.advice) == (row.held == 20) == (not tag)


def test_an_empty_record():
    rows = audit(tablua.open(":memory:"), "general")
    assert {(row.verdict, row.rate) for row in rows} == {("too_few", None)}
    assert "no steps" in rows[0].advice


def test_the_originals_file(data):
    with tablua.open(data / "original" / "original-v6.sqlite", readonly=True) as record:
        row = one(record, "any | any | Step Broken | more")
        broken = record.db.value("select count(*) from tablua_outcome where outcome = 'broken'")
    assert row.hits == broken > 0


def test_the_command(cli, db, gates):
    record_of([steps("edit", 5, 4) + steps("read", 15, 2)] * 20, db).close()
    gates.write_text(claiming(BREAKS))
    [row] = json.loads(cli("gates", "audit", "--gates", gates, "--json").stdout)
    assert [row[key] for key in ("gate", "verdict", "steps", "rate", "base_rate")] == [
        "rule",
        "holds",
        100,
        0.8,
        0.3,
    ]
    assert "the nearest is 'rule'" in cli("gates", "audit", "rul", "--gates", gates, ok=False).stderr
    gates.write_text(claiming(BREAKS) + "# because: edit | any | Step Brokn | more\n")
    done = cli("gates", "audit", "--gates", gates, ok=False)
    assert "other moves   13.3% of 300" in done.stdout
    assert "gates.feature:6: no step has the effect 'Step Brokn'; the nearest is 'Step Broken'" in done.stderr
