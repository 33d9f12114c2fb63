import json
import random

import pytest

import tablua
from benchmarks import gates as benchmark
from tablua.gates import load
from tablua.measure import audit, replay, sampling, suggest
from tests.measure.records import claiming, record_of, steps


def calls(outputs):
    return [{"move": "get", "cmd": "same", "output": output, "cost": 0.5} for output in outputs]


def test_what_a_gate_would_have_held():
    runs = [
        {"steps": calls("aaaa"), "works": False},
        {"steps": calls("aab"), "works": True},
        {"steps": calls("aaa"), "works": True},
        {"steps": [*calls("aa"), calls("a")[0] | {"outcome": "denied"}]},
    ]
    row, idle, together = replay(record_of(runs), "general", together=True)
    assert (row.gate, row.steps, row.wasted, row.progressed, row.repeats, row.cost) == (
        "same_call",
        4,
        3,
        1,
        3,
        2.0,
    )
    assert (row.runs, row.successes, row.harmed, row.refused) == (3, 2, 1, 1)
    assert (row.all_steps, row.all_repeats, row.all_runs, row.all_successes) == (12, 7, 4, 2)
    assert [example[:2] for example in row.harms] == [("run-1", 3)]
    assert [example[:2] for example in row.examples] == [("run-0", 3), ("run-2", 3)]
    assert (idle.steps, together.steps) == (0, 4)


def test_it_holds_what_the_live_gates_held():
    moves, chance = ["fix_failure", "think", "undo", "publish", "blocked"], random.Random(0)
    held = dict.fromkeys((gate.name for gate in load("builder")), 0)
    for gate in load("builder"):
        with tablua.Harness(":memory:", gate, mode="off") as harness, harness.start("task") as run:
            for _ in range(100):
                move = chance.choice(moves)
                held[gate.name] += run.check(move) is not None
                run.record(move, output="failed", passed=int(chance.random() < 0.05), total=1)
            assert replay(harness.record, gate)[0].steps == held[gate.name]
    assert sum(map(bool, held.values())) >= 6


@pytest.mark.parametrize(("exit", "harmed"), [(1, 0), (0, 1)])
def test_a_step_with_no_call_is_a_loss_only_if_it_made_progress(exit, harmed):
    record = record_of([{"steps": [{"move": "edit", "exit": exit}], "works": True}])
    [row] = replay(record, claiming("unmeasured: a test"))
    assert (row.steps, row.repeats, row.harmed) == (1, 0, harmed)


def looping(number, recovers=0.0):
    """A run that may repeat one call. If it recovers, the last of those gives something new, and it works."""
    chance = random.Random(number)
    loops, recovered = chance.random() < 0.5, chance.random() < recovers
    ending = calls("aaaaaaaa" + "b" * recovered) if loops else []
    return {"steps": steps("read", 5, chance.randrange(2)) + ending, "works": recovered or not loops}


def test_a_suggestion_is_one_short_watching_gate_whose_reason_holds():
    record = record_of(map(looping, range(200)))
    found = suggest(record)
    [gate] = load(found.gherkin)
    assert (gate.state, len(gate.scenarios[0].conditions)) == ("watching", 1)
    assert found.gates[0].p_value < 0.001
    [row] = replay(record, gate)
    assert (row.repeats, row.harmed) == (row.all_repeats, 0)
    assert audit(record, gate)[0].verdict == "holds"
    assert not suggest(record, gate).gates


def test_a_move_that_is_wasted_in_one_situation():
    def run(number):
        first = "deploy" if number % 2 else "read"
        retry = {"move": "retry", "exit": int(first == "deploy")}
        return {
            "steps": [{"move": "read"}, {"move": first}, retry, {"move": "read"}],
            "works": number % 3 > 0,
        }

    [gate] = suggest(record_of(map(run, range(200)))).gates
    assert "Given the last move was deploy\n    Then retry is not offered" in gate.gherkin
    assert "# because: retry | the last move was deploy | Step Broken | more" in gate.gherkin


@pytest.mark.parametrize(
    ("name", "writable"),
    [
        *((name, True) for name in ("look up", "any", "was", "it's #1 <or> @2", "not é漢\\.")),
        *((name, True) for name in ("a, b", "a|b", "a; b", 'say "hi", then', "'a'", " a")),
        *((name, False) for name in ("\"'`", "a\nb", "a  b")),
    ],
)
def test_a_suggestion_reads_back_whatever_the_names(name, writable):
    def run(number):
        odd = [{"move": name, "exit": number % 2, "stage": name if number % 2 else "plain"}]
        return {"steps": [{"move": "read", "stage": name}] * 3 + odd, "works": True}

    record = record_of(map(run, range(130)))
    gates = load(suggest(record).gherkin)
    assert [(row.steps, row.wasted) for row in replay(record, gates)] == [(65, 65)] * writable
    assert [(row.steps, row.verdict) for row in audit(record, gates)] == [(65, "holds")] * writable


@pytest.mark.parametrize(
    ("runs", "words"),
    [
        ([], "no steps"),
        ([looping(number) | {"problem": "one"} for number in range(200)], "only 1 problem,"),
        ([looping(number) for number in range(40)], "safe by this many runs"),
        ([looping(number, recovers=0.3) for number in range(200)], "No rule"),
    ],
)
def test_nothing_is_suggested_where_nothing_is_shown_to_be_safe(runs, words):
    found = suggest(record_of(runs))
    assert not found.gates
    assert words in found.why
    assert load(found.gherkin) == ()


def test_a_large_record_is_sampled_and_says_so(monkeypatch):
    record = record_of(map(looping, range(600)))
    [whole] = suggest(record).gates
    monkeypatch.setattr(sampling, "MOST_STEPS", 100)
    assert suggest(record).gates == (whole,)  # too few runs that worked to spare any
    monkeypatch.setattr(sampling, "LEAST_RUNS", 120)
    found = suggest(record)
    assert "about one run in 2" in found.why
    assert [gate.gate for gate in found.gates] == [whole.gate]
    assert 0.3 < found.gates[0].steps / whole.steps < 0.7


def test_nothing_is_suggested_from_noise():
    chance = random.Random(0)
    for _ in range(3):
        # Bare failed steps harm nothing, so here only the confirmation stands in the way.
        runs = [
            [{"move": chance.choice("abcdef"), "exit": int(chance.random() < 0.75)} for _ in range(8)]
            for _ in range(150)
        ]
        assert not suggest(record_of({"steps": run, "works": i < 25} for i, run in enumerate(runs))).gates


def test_the_commands(cli, db, tmp_path):
    record_of(map(looping, range(200)), db).close()
    (tmp_path / "suggested.feature").write_text(cli("gates", "suggest").stdout)
    [row] = json.loads(cli("gates", "replay", "--gates", "suggested.feature", "--json").stdout)
    assert row["steps"] == row["all_repeats"] > 0
    shown = cli("gates", "replay").stdout
    assert f"at step 8: tablua show {row['examples'][0]['task']}" in shown
    assert "same_failure never fired" in shown


def test_on_intercode(data):
    runs = benchmark.read(data / "runs" / "intercode.jsonl.xz")[:2000]
    [default] = replay(benchmark.recorded(runs), benchmark.enforced())
    assert default.repeats >= 0.65 * default.all_repeats
    assert default.harmed <= 0.01 * default.all_successes
    _, suggested = benchmark.suggested_elsewhere(runs, seed=0)
    assert suggested.repeats >= 0.85 * suggested.all_repeats
    assert suggested.harmed <= 0.02 * suggested.all_successes
