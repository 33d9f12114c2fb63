import pytest

import tablua
from benchmarks.demo_bugs import BUGS
from tablua.demo import bugs, repair
from tablua.demo.cases import checked
from tablua.demo.code import meaning
from tablua.demo.edits import KINDS, edits
from tablua.demo.repairing import GATES, solve
from tablua.demo.tester import Tester as Runner
from tablua.demo.tester import passed
from tablua.demo.world import CHANGES, ENDS
from tablua.errors import InputError

AREA = "def area(w, h):\n    return w + h\n"
AREAS = [([2, 3], 6), ([1, 5], 5)]


def moves(db):
    with tablua.open(db, readonly=True) as record:
        return [move for (move,) in record.db.rows("select chosen from tablua_decision order by n")]


@pytest.mark.parametrize(
    "name",
    ["count_ones", "towers", "dijkstra", "subsequence", "knapsack", "sieve", "monotone", "mean", "floyd"],
)
def test_a_textbook_defect_is_mended_to_the_letter(name):
    bug = BUGS[name]
    assert repair(bug.broken, bug.cases, timeout=0.1).source == bug.source


def test_comments_layout_and_line_ends_survive():
    source = 'def größe(a: int, b: int) -> int:\r\n\t"""Größe."""\r\n'
    source += '\tnäme = "é"; c = 2 * (a - b)  # why\r\n\treturn c\r\n'
    found = repair("\ufeff" + source, [([1, 2], 6), ([3, 4], 14)])
    assert found.source == source.replace("a - b", "a + b")


def test_two_bugs_are_mended_one_after_the_other():
    source = "def f(x):\n    if x > 0:\n        return x + x\n    return x - 2\n"
    found = repair(source, [([3], 9), ([5], 25), ([0], -3), ([-4], -7)])
    assert found.source == source.replace("x + x", "x * x").replace("2", "3")


def test_a_missing_statement_is_added():
    source = (
        "def words(text):\n    found = []\n    while ' ' in text:\n        word, text = text.split(' ', 1)\n"
    )
    source += "        found.append(word)\n    return found\n"
    found = repair(source, [(["a b c"], ["a", "b", "c"]), (["ab"], ["ab"])])
    assert found.source == source.replace("    return", "    found.append(text)\n    return")


def test_a_case_may_be_a_test_on_objects_that_do_not_pickle():
    class Node:
        def __init__(self, after=None):
            self.after, self.before = after, None

    def two_nodes(length):
        assert length(Node(Node())) == 2

    source = "def length(node):\n    return 1 + length(node.before) if node and (node.after or 1) else 0\n"
    found = repair(
        source,
        [
            two_nodes,
            lambda length: length(None) == 0,
            lambda length: length(Node()) == 1,
            lambda length: length(Node(Node(Node()))) == 3,
        ],
    )
    assert "length(node.after)" in found.source


def test_a_function_that_changes_its_arguments_gets_fresh_ones():
    cases = [([[1, 2, 3]], 1), ([[5, 4]], 5)]
    assert repair("def f(items):\n    return items.pop(1)\n", cases).works
    assert cases == [([[1, 2, 3]], 1), ([[5, 4]], 5)]


def test_working_code_is_left_alone(db):
    found = repair(AREA, [([2, 2], 4)], db=db)
    assert (found.works, found.source, found.diff, moves(db)) == (True, AREA, "", ["test", "publish"])


def test_what_cannot_be_mended_comes_back_unchanged_after_every_trail_is_tried(db):
    found = repair(AREA, [*AREAS, ([2, 3], "no")], db=db)
    assert (found.works, found.source, found.passed) == (False, AREA, 0)
    assert "keep" in moves(db)
    assert moves(db)[-1] == "give_up"


def test_the_gates_make_the_demo_agent_finish_a_round_before_it_keeps_and_then_undo(db):
    problem = checked(
        "def area(w, h):\n    a, b = w + 0, h * 1\n    return a + b\n", [*AREAS, ([2, 3], "no")], None, 0.1
    )
    with tablua.Harness(db, GATES, changes=CHANGES, ends=ENDS, mode="off") as harness:
        solve(harness.start("area"), problem, 40, thorough=False)
        held = {gate for (gate,) in harness.record.db.rows("select gate from tablua_hold")}
    made = moves(db)
    assert {"patience", "false_trail"} <= held
    assert len([move for move in made[: made.index("keep")] if move in KINDS]) == 9
    assert len([move for move in made[made.index("keep") : made.index("undo")] if move in KINDS]) == 9


def test_a_run_out_of_steps_is_recorded_as_failed(db):
    assert repair(AREA, AREAS, db=db, max_steps=2).reason == "It reached the limit of 2 steps."
    with tablua.open(db, readonly=True) as record:
        assert record.db.rows("select works from tablua_run") == [(0,)]


@pytest.mark.parametrize(
    ("source", "cases", "options", "message"),
    [
        (len, AREAS, {}, "give the text"),
        ("def f(:", AREAS, {}, "line 1"),
        ("import nowhere_at_all\n" + AREA, AREAS, {}, "line 1 .* 'nowhere_at_all'"),
        ("x = 1", AREAS, {}, "no function"),
        (AREA + "def g(): pass", AREAS, {}, "area, g; say which"),
        (AREA, AREAS, {"function": "aera"}, "nearest is 'area'"),
        (AREA, [], {}, "pairs"),
        (AREA, [AREAS[0], (2, 3, 6)], {}, "case 2"),
        (AREA, AREAS, {"timeout": 0}, "timeout is 0"),
        (AREA, AREAS, {"max_steps": 0}, "max_steps"),
        (AREA, AREAS, {"max_steps": None}, "max_steps"),
        (AREA, AREAS, {"function": len}, "nearest is 'area'"),
        (AREA, [([(n for n in (1, 2))], 3)], {}, "case 1's arguments cannot be copied"),
    ],
)
def test_bad_input_is_named_and_leaves_no_file(db, source, cases, options, message):
    with pytest.raises(InputError, match=message):
        repair(source, cases, db=db, **options)
    assert not db.exists()


def test_every_edit_of_the_demo_functions_parses_and_tidying_keeps_its_meaning():
    for function in bugs.working().values():
        for kind, found in edits(function.source).items():
            for edit in found[::5]:
                edited = meaning(edit.apply(function.source))
                assert edited, (function.name, kind, edit)
                assert meaning(edit.apply_neatly(function.source)) == edited


def test_every_function_works_until_it_is_broken_and_the_name_fixes_the_bug():
    for name, function in bugs.working().items():
        problem = bugs.broken(f"{name}-1")
        with Runner(function) as runner:
            assert passed(runner.test(function.source)) == len(function.cases)
            assert passed(runner.test(problem.source)) < len(function.cases)
        assert bugs.broken.__wrapped__(f"{name}-1") == problem
