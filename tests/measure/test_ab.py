import itertools
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

import tablua
from tablua.errors import GateError, InputError
from tablua.measure import verdict, verdicts
from tablua.measure.problems import read_problems
from tests.measure import agents
from tests.measure.records import record_of, steps
from tests.support import rows


def ab(record, play, **options):
    return tablua.ab_test(record, **{"gates": agents.GATES, "gate": "twice", "play": play} | options)


def interrupted(db, after, **options):
    played = []

    def play(run, problem):
        if len(played) == after:
            raise KeyboardInterrupt
        played.append(problem)
        agents.helps(run, problem)

    with pytest.raises(KeyboardInterrupt):
        ab(db, play, **options)


@pytest.mark.parametrize(
    ("play", "expected", "words"),
    [
        (agents.useless, "retire", "less than 10 points"),
        (agents.helps, "keep", "fewer runs work"),
        (agents.saves_steps, "keep", "more effort"),
    ],
)
def test_verdicts_and_their_runs_are_in_the_record(db, play, expected, words):
    result = ab(db, play, problems=range(50))
    assert result.verdict == expected
    assert words in result.why
    arms = "select state, count(*) from tablua_run join tablua_task using (task) join tablua_gate g using (gateset)"
    assert rows(db, f"{arms} where g.name = 'twice' group by 1") == [
        ("off", result.pairs),
        ("on", result.pairs),
    ]
    with tablua.open(db) as record:
        assert verdicts(record, agents.GATES) == [result]


def test_no_significant_difference_is_undecided(db):
    result = ab(db, agents.useless, max_pairs=30)
    assert (result.verdict, result.pairs, result.halted) == ("undecided", 30, False)


def test_problems_take_turns_and_the_order_is_random():
    seen = []

    def play(run, problem):
        seen.append((problem["name"], agents.gated(run)))
        run.end(works=True)

    ab(":memory:", play, problems=[{"name": name} for name in "abcdefghij"], max_pairs=20)
    firsts, seconds = seen[::2], seen[1::2]
    assert seconds == [(name, not on) for name, on in firsts]
    assert {on for _, on in firsts} == {True, False}
    names = [name for name, _ in firsts]
    assert sorted(names[:10]) == sorted(names[10:]) == list("abcdefghij") != names[:10]


def test_problems_sorted_by_kind_do_not_retire_a_gate_that_the_later_ones_need():
    def play(run, problem):
        run.end(works=agents.gated(run) or problem < 100)

    assert ab(":memory:", play, problems=range(200)).verdict == "keep"


def test_the_learner_knows_what_it_knew_before_and_nothing_of_the_experiment():
    record = record_of([steps("edit", 6, 5) + steps("read", 6, 1)] * 20)
    with tablua.Learner(record) as learner:
        assert learner.rank(["edit", "read"])
    rankings = []

    def play(run, problem):
        rankings.append(tuple(run.offer(["edit", "read"]).ranking))
        for n in range(30):
            run.record("edit", cmd=n, output="fine")
        agents.useless(run, problem)

    ab(record, play, max_pairs=4)
    [ranking] = set(rankings)
    assert [move for move, _ in ranking] == ["read", "edit"]


def test_a_watching_gate_is_enforced_in_its_on_arm_and_play_may_be_async():
    async def play(run, problem):
        agents.saves_steps(run, problem)

    watching = agents.GATES.replace("  Scenario: no think", "  @watch\n  Scenario: no think")
    assert ab(":memory:", play, gates=watching).verdict == "keep"


def test_an_interrupted_experiment_goes_on_to_the_same_end(db):
    interrupted(db, after=11, problems=range(50))
    assert rows(db, "select count(*) from tablua_run") == [(10,)]
    result = ab(db, agents.helps, problems=range(50))
    assert result == ab(":memory:", agents.helps, problems=range(50))
    assert ab(db, agents.helps, problems=range(50)) == result
    assert rows(db, "select count(*) from tablua_run") == [(2 * result.pairs,)]


def test_an_endless_generator_of_problems_goes_on_when_max_pairs_is_raised(db):
    played = []

    def play(run, problem):
        played.append(problem)
        run.end(works=True)

    for pairs in (3, 5):
        assert ab(db, play, problems=itertools.count(), max_pairs=pairs).pairs == pairs
    assert (len(played), len(set(played))) == (10, 5)


def test_a_verdict_is_not_taken_for_that_of_another_agent_or_other_problems(db):
    assert ab(db, agents.saves_steps, problems=[0.1, 0.2]).verdict == "keep"
    assert ab(db, agents.saves_steps, problems=[0.3, 0.4], max_pairs=2).pairs == 2
    assert ab(db, agents.useless, problems=[0.1, 0.2], max_pairs=3).pairs == 3


def test_a_gate_whose_text_changed(db):
    interrupted(db, after=6)
    retitled = agents.GATES.replace("no thinking twice", "one think is enough")
    assert ab(db, agents.helps, gates=retitled, max_pairs=4).pairs == 4
    changed = agents.GATES.replace("Then think is", "Then think and read are")
    with pytest.raises(GateError, match=r"changed during its A/B.*4 pairs.*restart"):
        ab(db, agents.helps, gates=changed)
    with tablua.open(db) as record, pytest.raises(GateError, match="changed during"):
        verdict(record, changed, "twice")
    assert ab(db, agents.helps, gates=changed, restart=True, max_pairs=2).pairs == 2
    assert rows(db, "select count(*) from tablua_run") == [(12,)]


def test_a_gate_edited_while_it_is_played_gets_no_verdict(db, gates):
    def play(run, problem):
        gates.write_text(agents.GATES.replace("was think", "was read"))
        agents.saves_steps(run, problem)

    with pytest.raises(GateError, match="changed during"):
        ab(db, play, gates=gates)
    assert ab(db, play, gates=agents.GATES).verdict == "keep"


def test_a_gate_that_never_fires_gets_no_verdict():
    result = ab(":memory:", lambda run, problem: run.end(works=True))
    assert (result.verdict, result.fired) == ("undecided", 0)
    assert "never fired" in result.why


@pytest.mark.parametrize(
    ("play", "words"),
    [
        (agents.raises, "RuntimeError: no API key"),
        (lambda run, problem: agents.gated(run), "run.end(works="),
        (lambda run, problem: exit(3), "SystemExit: 3"),
    ],
)
def test_a_play_that_always_crashes_halts_it(db, play, words):
    result = ab(db, play)
    assert (result.verdict, result.pairs, result.crashed, result.halted) == ("undecided", 5, 10, True)
    assert words in result.why
    assert rows(db, "select count(*) from tablua_run where works is null") == [(10,)]
    assert ab(db, agents.saves_steps).crashed == 10


def test_crashes_with_the_gate_on_do_not_retire_it():
    def play(run, problem):
        assert not agents.gated(run)
        run.end(works=True)

    result = ab(":memory:", play, max_pairs=100)
    assert (result.verdict, result.on.crashed, result.on.works) == ("undecided", 100, 0)


@pytest.mark.parametrize("threads", [0, 4])
def test_a_run_that_hangs_counts_as_a_failure(threads):
    release = threading.Event()

    def play(run, problem):
        if not agents.gated(run):
            release.wait(60)
        run.end(works=True)

    with ThreadPoolExecutor(threads or 1) as executor:
        result = ab(":memory:", play, timeout=0.5, max_pairs=2, executor=executor if threads else None)
    release.set()
    assert (result.off.crashed, result.off.works, result.on.works) == (2, 0, 1)
    assert "did not return in 0.5 s" in result.error


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"gate": "twise"}, "the nearest is 'twice'"),
        ({"gate": "no_delete"}, "@fixed"),
        ({"margin": 10}, "0.1 for 10 points"),
        ({"margin": float("nan")}, "margin"),
        ({"max_pairs": 0}, "max_pairs"),
        ({"timeout": 0}, "timeout"),
        ({"problems": []}, "no problems"),
        ({"problems": "problems.txt"}, "give a list"),
        ({"executor": 4}, "Executor"),
    ],
)
def test_bad_input_makes_no_file(db, options, words):
    with pytest.raises(InputError, match=words):
        ab(db, agents.useless, **options)
    assert not db.exists()


def test_a_live_trial(db, cli, gates):
    with tablua.Harness(db, gates, trial="twice", mode="off") as harness:
        for number in range(120):
            with harness.start(f"ticket-{number}") as run:
                run.record("think", output="hm")
                if "think" in run.offer(["think", "answer"]).moves:
                    run.record("think", output="hm")
                    run.record("think", output="hm")
                run.end(works=True)
    result = json.loads(cli("gates", "ab", "twice", "--gates", gates, "--json").stdout)
    assert (result["verdict"], result["live"], result["on"]["steps"], result["off"]["steps"]) == (
        "keep",
        True,
        1,
        3,
    )
    with tablua.open(db) as record, pytest.raises(GateError, match="changed during"):
        verdict(record, agents.GATES.replace("was think", "was read"), "twice")
    with tablua.Harness(db, agents.GATES.replace("was think", "was read"), trial="twice") as harness:
        harness.start("later").end(works=True)
        assert "120 runs under another are left out" in verdict(harness.record, harness.gates, "twice").why


def test_a_live_trial_waits_for_a_run_that_is_still_going_and_then_counts_it_as_crashed():
    with tablua.Harness(":memory:", agents.GATES, trial="twice", mode="off") as harness:
        harness.start("slow").pause()
        for _ in range(60):
            harness.start("quick").end(works=True)
        assert verdict(harness.record, agents.GATES, "twice").pairs == 0
        with harness.record.db.write() as sql:
            sql.execute("update tablua_task set at = '2020-01-01T00:00:00Z' where task = 'slow'")
        result = verdict(harness.record, agents.GATES, "twice")
        arms = Counter(arm for (arm,) in harness.record.db.rows("select arm from tablua_task"))
    assert (result.pairs, result.crashed, result.error) == (min(arms.values()), 1, "it never ended")


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("p.txt", "\ufeffone\r\n\r\n two \r\n", ["one", "two"]),
        ("p.jsonl", '\ufeff{"id": 1}\r\n\r\n"b"', [{"id": 1}, "b"]),
        ("p.json", "[1,\n 2]", [1, 2]),
    ],
)
def test_files_of_problems(tmp_path, name, text, expected):
    (tmp_path / name).write_bytes(text.encode())
    assert read_problems(tmp_path / name) == expected


def test_the_command(cli, db, gates, tmp_path):
    base = ("gates", "ab", "twice", "--gates", gates)
    assert "importing agents:nope" in cli(*base, "--play", "agents:nope", ok=False).stderr
    (tmp_path / "problems.txt").write_text("red\ngreen\n")
    result = json.loads(cli(*base, "--play", "agents:chatty", "--problems", "problems.txt", "--json").stdout)
    assert result["verdict"] == "keep"
    assert rows(db, "select distinct problem from tablua_task order by 1") == [("green",), ("red",)]
    done = cli(*base, "--play", "agents.py:raises", ok=False)
    assert "10 runs crashed" in done.stdout
    assert "no API key" in done.stderr


def test_a_missing_file_of_problems_is_named(tmp_path):
    with pytest.raises(InputError, match=r"the problems in .*none\.txt cannot be read .*check the path"):
        read_problems(str(tmp_path / "none.txt"))


def test_a_play_of_the_same_name_in_another_module_does_not_get_the_old_verdict(db):
    def other(run, problem):
        agents.useless(run, problem)

    other.__qualname__ = agents.saves_steps.__qualname__
    assert ab(db, agents.saves_steps).verdict == "keep"
    assert ab(db, other, max_pairs=3).verdict == "undecided"


def test_an_experiment_that_ended_with_no_hold_says_how_to_play_again(db):
    assert "--restart" in ab(db, lambda run, problem: run.end(works=True)).why


def test_more_pairs_are_not_advised_when_no_run_says_whether_it_works():
    with tablua.Harness(":memory:", agents.GATES, trial="twice", mode="off") as harness:
        for _ in range(40):
            with harness.start("task") as run:
                agents.gated(run)
        result = verdict(harness.record, agents.GATES, "twice")
    assert result.verdict == "undecided"
    assert "run.end(works=...)" in result.why
