"""Seeded properties over runs that nobody wrote by hand."""

import copy
import json

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import tablua
from tablua.errors import ConflictError, InputError
from tablua.harness.exported import export_runs
from tablua.harness.transfer import import_run
from tablua.record import copying, reading

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60, phases=[Phase.generate])

MOVES = ["edit", "read", "test", "status", "undo", "think"]
OPTIONS = {"gates": ["builder", "general"], "changes": {"edit", "undo"}, "waits": {"status"}, "mode": "off"}
texts = st.sampled_from(
    ["", "a", "b", '{"b": 1, "a": 2}', "KeyError in 0.1s", "é\0\ud800", "sk-" + "k9" * 20, "x\n" * 2500]
)
facts = st.dictionaries(st.sampled_from("pq"), st.sampled_from(["v", 2, 0.5, True, 1]), max_size=2)
counts = st.fixed_dictionaries(
    {"passed": st.integers(0, 2), "total": st.integers(2, 3)},
    optional={
        "skipped": st.integers(0, 1),
        "failing": st.sampled_from([["t"], {"t": "why"}, [("u", "x = 1", "")]]),
    },
)
steps = st.fixed_dictionaries(
    {"move": st.sampled_from(MOVES), "cmd": texts, "output": texts, "counts": counts | st.just({})},
    optional={
        "exit": st.sampled_from([0, 1]),
        "cost": st.just(0.25),
        "outcome": st.sampled_from(["broken", "complete", "denied"]),
        "facts": facts,
        "effects": st.just(["Mine"]),
        "pages_ok": st.booleans(),
        "files": st.just({"app.py": 3}),
        "offer": st.fixed_dictionaries(
            {}, optional={"stage": st.sampled_from(["", "s", "t"]), "facts": facts}
        ),
    },
)
runs = st.lists(steps, max_size=12)


def take_step(run, step):
    """Returns the history before the step, and the step."""
    step = dict(step)
    if (state := step.pop("offer", None)) is not None:
        run.offer(MOVES, **state)
    before, counts = snapshot(run.history), step.pop("counts")
    hold = run.check(step["move"], step["cmd"], moves=MOVES)
    return before, plain(run.refuse(hold) if hold else run.record(**step, **counts))


def plain(value):
    """A replayed result also carries the outcome, progress and effects that were stored for it."""
    if isinstance(value, tablua.record.Result):
        return value._replace(outcome=None, progress=None, effects=())
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return [plain(item) for item in value] if isinstance(value, tuple) else copy.copy(value)


def snapshot(history):
    return plain(vars(history))


@seeded
@given(runs, st.integers(0, 12))
def test_live_resumed_and_replayed_histories_agree(script, pause_at):
    with tablua.Harness(":memory:", **OPTIONS) as harness:
        run = harness.start("live", facts={"agent": "x"})
        live = [take_step(run, step) for step in script]

        run, resumed = harness.start("resumed", facts={"agent": "x"}), []
        for index, step in enumerate(script):
            if index >= pause_at:
                run.pause()
                run = harness.start("resumed", resume=True)
            resumed.append(take_step(run, step))

        # The replay has the whole run in the file, so this also shows that no later row reaches a history.
        record = harness.record
        replayed = [
            (snapshot(h), plain(step)) for h, step in reading.replay(record, reading.run_row(record, "live"))
        ]
    for (history, step), *others in zip(live, resumed, replayed, strict=True):
        assert [other[0] for other in others] == [history] * 2
        assert [other[1] for other in others] == [step] * 2


@seeded
@given(runs, st.sampled_from([None, "finished", "error"]), st.booleans())
def test_export_then_import_gives_the_same_rows(script, ending, last_offer):
    with tablua.Harness(":memory:", **OPTIONS) as harness, tablua.open(":memory:") as other:
        run = harness.start("a", problem="p", facts={"agent": "x", "paid": True})
        for step in script:
            take_step(run, step)
        if last_offer:
            run.offer(MOVES, stage="last")
        if ending:
            run.begin("edit", "cut off")
            run.end(ending=ending, works=False, shipped=False)

        [line] = map(json.dumps, export_runs(harness.record, ["a"]))
        import_run(other, json.loads(line))
        assert copying.take(other, "a") == copying.take(harness.record, "a")
        assert import_run(other, json.loads(line)) == import_run(harness.record, json.loads(line)) == 0
        assert copying.take(other, "a") == copying.take(harness.record, "a")


def logged(*outputs):
    return {
        "task": "a",
        "steps": [
            {"move": "read", "cmd": "x", "output": o} if o else {"move": "read", "cmd": "x", "outcome": None}
            for o in outputs
        ],
    }


def test_a_run_that_has_grown_gets_its_new_steps_and_missing_results():
    with tablua.open(":memory:") as t:
        assert [
            import_run(t, logged(*outputs))
            for outputs in (["1"], ["1", None, "2"], ["1", "2", "2", "3"], ["1"])
        ] == [1, 2, 1, 0]
        assert t.db.rows("select outcome from tablua_outcome order by n") == [
            ("complete",),
            ("complete",),
            ("no_effect",),
            ("complete",),
        ]
        with pytest.raises(ConflictError, match="another step 2"):
            import_run(t, logged("1", "other"))


def test_an_import_never_contradicts_the_record():
    with tablua.open(":memory:") as t:
        import_run(t, {"task": "a", "works": True, "steps": [{"move": "x"}]})
        with pytest.raises(ConflictError, match="another verdict"):
            import_run(t, {"task": "a", "works": False, "steps": [{"move": "x"}]})
        with pytest.raises(ConflictError, match="another step 1"):
            import_run(t, {"task": "a", "steps": [{"move": "x", "outcome": "broken"}]})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"steps": [{"move": "a"}, {"move": "b", "outcome": "fine"}]}, "step 2: outcome is 'fine'"),
        ({"steps": [{"move": "a", "ouptut": "x"}]}, "step 1: the key 'ouptut' is not known; write 'output'"),
        ({"steps": "read"}, "steps is 'read'"),
        ({"works": "yes"}, "works is 'yes'"),
        ({"rows": {"meta": {}}}, "a table is 'meta'"),
        ({"rows": {"candidate": {"n": 1, "move": "a", "jev_p": 7}}}, "jev_p is 7"),
        ({"rows": {"candidate": {"n": [1, 2], "move": ["a"]}}}, "move of candidate"),
        ({"rows": {"state": {"n": 1, "passed": "many"}}}, "passed is 'many'"),
    ],
)
def test_a_run_imports_whole_or_not_at_all(change, message):
    with tablua.open(":memory:") as t:
        with pytest.raises(InputError, match=message):
            import_run(t, {**logged("1"), **change})
        assert reading.tasks(t) == []
