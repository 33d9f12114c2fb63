import os
import signal
import time

import numpy as np
import pytest

from tablua.demo import tester
from tablua.demo.cases import checked
from tablua.demo.locate import suspicion

SANE = "def f(x):\n    return x\n"


def symptoms(source, cases=(([1], 1),), timeout=0.05):
    with tester.Tester(checked(source, cases, "f", timeout)) as runner:
        return [tried.symptom for tried in runner.test(source)]


@pytest.mark.parametrize(
    ("body", "possible"),
    [
        ("while True: pass", {"hang"}),
        ("while True: yield x", {"hang"}),
        ("return f(x)", {"RecursionError"}),
        ("return [0] * 10**11", {"MemoryError", "crash"}),
        ("x = [x]\n    while True: x = x + x", {"MemoryError", "crash", "hang"}),
        ("return 7 ** 7 ** 77", {"MemoryError", "crash", "hang"}),
        ("return sum(range(10**15))", {"crash"}),
        ("import time; time.sleep(600)", {"crash"}),
        (
            "while True:\n        try:\n            while True: pass\n        except BaseException: pass",
            {"crash", "hang"},
        ),
        ("try:\n        while True: pass\n    finally:\n        return x", {"hang"}),
        (
            "import sys; sys.setrecursionlimit(10**8); return list(map(f, [x]))",
            {"crash", "hang", "MemoryError", "RecursionError"},
        ),
        ("raise SystemExit", {"SystemExit"}),
        ("import os; os._exit(0)", {"crash"}),
        ("return input()", {"EOFError"}),
    ],
)
def test_a_runaway_fails_its_case_and_the_next_version_is_still_tested(body, possible):
    with tester.Tester(checked(SANE, [([1], 1)], None, 0.02)) as runner:
        [tried] = runner.test(f"def f(x):\n    {body}\n")
        assert tried.symptom in possible
        assert tester.passed(runner.test(SANE)) == 1


def test_a_crash_in_one_case_leaves_the_others_their_results():
    source = "import os\ndef f(x):\n    return x or os._exit(1)\n"
    assert symptoms(source, [([1], 1), ([0], 0), ([2], 3)]) == ["", "crash", "wrong"]


def test_a_long_case_is_no_hang():
    source = "def f(n):\n    return sum(1 for _ in range(n))\n"
    assert symptoms(source, [([50_000], 50_000)], timeout=2) == [""]


def test_code_under_repair_prints_nothing_and_changes_no_file(tmp_path, capfd):
    kept = tmp_path / "kept.txt"
    kept.write_text("mine")
    source = "import os\ndef f(how, path):\n    print('noise')\n    return eval(how)\n"
    acts = ["open(path, 'w')", "os.remove(path)", "os.system('true')", "open(path).read()"]
    found = symptoms(source, [([act, str(kept)], "mine") for act in acts])
    assert found == ["PermissionError"] * 3 + [""]
    assert kept.read_text() == "mine"
    assert capfd.readouterr() == ("", "")


def test_the_child_is_gone_once_the_tester_is_closed():
    source = "import os\ndef f():\n    return os.getpid()\n"
    with tester.Tester(checked(source, [([], 0)], None, 1)) as runner:
        pid = int(runner.test(source)[0].reason.split()[1].rstrip(","))
        os.kill(pid, signal.SIGKILL)
        time.sleep(0.05)
        pid = int(runner.test(source)[0].reason.split()[1].rstrip(","))
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


@pytest.mark.parametrize(
    ("value", "expected", "symptom"),
    [
        ("(1, (2, 3))", [1, [2, 3]], ""),
        ("[1]", (1,), "wrong"),
        ("iter([1, 2])", [1, 2], ""),
        ("[1, 2]", [1], "wrong"),
        ("0.1 + 0.2", 0.3, ""),
        ("{1: 0.1 + 0.2}", {1: 0.3}, ""),
        ("{1: 1, 2: 2}", {1: 1}, "wrong"),
        ("__import__('array').array('i', [1, 2])", [1, 2], ""),
        ("float('nan')", float("nan"), ""),
        ("0.0", float("nan"), "wrong"),
        ("0.301", 0.3, "wrong"),
        ("1 / 0", ZeroDivisionError, ""),
        ("1 / 0", KeyError, "ZeroDivisionError"),
        ("1", KeyError, "wrong"),
    ],
)
def test_what_counts_as_the_expected_value(value, expected, symptom):
    assert symptoms(f"def f():\n    return {value}\n", [([], expected)]) == [symptom]


def test_a_test_fails_by_numpys_false_too():
    cases = [lambda f: np.float64(f()) == 2, lambda f: np.float64(f()) == 1]
    assert symptoms("def f():\n    return 1\n", cases) == ["wrong", ""]


def test_the_line_that_only_failing_cases_run_is_the_most_suspect():
    source = "def f(x):\n    if x < 0:\n        return x\n    return x\n"
    with tester.Tester(checked(source, [([-1], 1), ([2], 2)], None, 1)) as runner:
        scores = suspicion(runner.test(source))
    assert max(scores, key=scores.get) == 3
    assert 4 not in scores
