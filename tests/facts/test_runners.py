"""pytest and unittest run here for real. The files in output/ were printed by Jest 30, Vitest 3, Go 1.26 and
Cargo 1.95, on suites with one passing, one failing and one skipped test."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tablua.facts import read_call, read_tests, step_facts

OUTPUT = Path(__file__).parent / "output"

PYTEST_SUITE = """
import pytest
def test_zero(): pass
def test_add():
    assert 1 - 2 == 3
class TestMore:
    @pytest.mark.parametrize("text", ["1", "a - b"])
    def test_parse(self, text):
        int(text)
@pytest.mark.skip
def test_later(): pass
"""
UNITTEST_SUITE = """
import unittest
class Calc(unittest.TestCase):
    def test_zero(self): pass
    def test_add(self):
        self.assertEqual(1 - 2, 3)
    def test_parse(self):
        for text in "aa":
            with self.subTest(text=text):
                int(text)
    @unittest.skip("later")
    def test_later(self): pass
"""


def run_suite(folder, source, command):
    (folder / "test_calc.py").write_text(source)
    line = f"{sys.executable} -m {command}"
    env = {**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(line, shell=True, cwd=folder, env=env, capture_output=True, text=True)
    return step_facts(read_call("bash", {"command": line}), done)


def counts(facts):
    return facts["passed"], facts["total"], facts["skipped"]


@pytest.mark.parametrize("options", ["-q", "-v --color=yes"])
def test_pytest(tmp_path, options):
    facts = run_suite(tmp_path, PYTEST_SUITE, f"pytest {options}")
    assert (facts["move"], facts["exit"], facts["outcome"], counts(facts)) == ("test", 1, "broken", (2, 4, 1))
    assert facts["failing"] == [
        (
            "test_calc.py::TestMore::test_parse[a - b]",
            "int(text)",
            "ValueError: invalid literal for int() with base 10: 'a - b'",
        ),
        ("test_calc.py::test_add", "assert 1 - 2 == 3", "assert (1 - 2) == 3"),
    ]


def test_a_pipe_hides_the_exit_code_but_not_the_failure(tmp_path):
    facts = run_suite(tmp_path, PYTEST_SUITE, "pytest -q 2>&1 | tail -1")
    assert (facts["exit"], facts["outcome"], counts(facts)) == (0, "broken", (2, 4, 1))


def test_failures_count_without_their_summary(tmp_path):
    facts = run_suite(tmp_path, PYTEST_SUITE, "pytest -q | grep FAILED")
    assert (facts["outcome"], len(facts["failing"]), "total" in facts) == ("broken", 2, False)


def test_a_suite_that_does_not_load_is_red(tmp_path):
    facts = run_suite(tmp_path, "import nowhere", "pytest -q | cat")
    assert counts(facts) == (0, 1, 0)
    assert facts["failing"] == [("test_calc.py", "", "ModuleNotFoundError: No module named 'nowhere'")]


def test_a_suite_that_ran_nothing_is_not_green(tmp_path):
    facts = run_suite(tmp_path, "", "pytest -q | cat")
    assert (facts["outcome"], counts(facts)) == ("no_effect", (0, 0, 0))


def test_unittest_counts_a_test_once_however_many_subtests_fail(tmp_path):
    facts = run_suite(tmp_path, UNITTEST_SUITE, "unittest")
    assert counts(facts) == (1, 3, 1)
    assert facts["failing"][0] == (
        "test_calc.Calc.test_add",
        "self.assertEqual(1 - 2, 3)",
        "AssertionError: -1 != 3",
    )


@pytest.mark.parametrize(
    ("name", "expected", "test", "reason"),
    [
        ("jest", (1, 2, 1), "calc › adds", "Expected: 3 Received: -1"),  # noqa: RUF001
        ("jest-broken", (0, 1, 0), "Test suite failed to run", "Cannot find module"),
        ("vitest", (1, 2, 1), "calc.test.js > calc > adds", "expected -1 to be 3"),
        ("vitest-broken", (0, 1, 0), "broken.test.js [ broken.test.js ]", "Cannot find module"),
        ("go", (1, 2, 0), "TestAdd/large", "got -1, want 3"),
        ("go-verbose", (3, 4, 1), "TestAdd/large", "got -1, want 3"),
        ("go-unbuilt", (0, 1, 0), "calc/util", "undefined: nowhere"),
        ("cargo", (1, 2, 1), "tests::adds", "left: -1 right: 3"),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_other_runners(name, expected, test, reason, newline):
    tests = read_tests((OUTPUT / f"{name}.txt").read_text(encoding="utf-8").replace("\n", newline))
    assert tests[:3] == expected
    [(found, _, why)] = tests.failing
    assert found == test
    assert reason in why


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("3 passed in 0.1s\n1 failed, 1 passed in 62.0s (0:01:02)", (4, 5, 0)),
        ("==== 2 passed, 1 deselected, 1 xfailed, 3 warnings in 0.12 seconds ====", (2, 2, 2)),
        ("Ran 4 tests in 0.002s\n\nOK (skipped=1, expected failures=1)", (2, 2, 2)),
        ("ok  \tcalc\t(cached)\n?   \tcalc/cmd\t[no test files]", (1, 1, 0)),
        ("Tests:       3 passed, 3 total", (3, 3, 0)),
        ("      Tests  3 passed (3)", (3, 3, 0)),
        ("Tests  1 failed | 2 passed (3)", (2, 3, 0)),
        ("ok      calc    0.002s", (1, 1, 0)),
    ],
)
def test_summaries(output, expected):
    assert read_tests(output)[:3] == expected


@pytest.mark.parametrize(
    "output", ["2 errors", "Found 2 errors in 1 file", "and 3 passed in review", "ERROR x"]
)
def test_other_text_is_no_test_result(output):
    assert read_tests(output) is None


@pytest.mark.parametrize(("tool", "arguments"), [("bash", "cat ci.log"), ("Read", {"path": "ci.log"})])
def test_a_result_that_was_only_read_does_not_count(tool, arguments):
    assert "total" not in step_facts(read_call(tool, arguments), "1 failed, 2 passed in 0.3s")


def test_a_compile_error_behind_a_pipe_is_red():
    call = read_call("bash", "cargo test 2>&1 | tail -1")
    assert step_facts(call, "error: could not compile `calc`", exit=0)["outcome"] == "broken"


def test_the_summary_of_a_huge_output_is_found():
    assert read_tests("noise\n" * 9_000_000 + "1 failed, 2 passed in 9.0s")[:2] == (2, 3)
