"""The copy, the guard and the search for code, with real pytest in the real sandbox."""

import os
import subprocess
import sys
import sysconfig
import venv

import pytest

from benchmarks.fix_projects import PROJECTS
from tablua.agent import WritingError
from tablua.agent.code import Project
from tablua.agent.code.locate import Excerpt
from tablua.agent.code.workspace import Workspace
from tablua.agent.interpreter import find_interpreter
from tablua.agent.sandbox import Sandbox
from tablua.agent.testing import Case
from tests.agent.projects import BUGGY, FIX, FIXED, TESTS, contents, write
from tests.agent.servers import file

SHOWN = [Excerpt("calc.py", "", BUGGY)]


@pytest.fixture
def project(tmp_path):
    def make(files=None, timeout=60, readable=(), **options):
        folder = write(tmp_path / "calc", files)
        # The many pytest plugins installed beside Tablua would only slow these tests.
        quick = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        sandbox = Sandbox(folder, find_interpreter(folder), timeout=timeout, env=quick, readable=readable)
        return Project(sandbox, tmp_path / "copy", **options)

    return make


@pytest.mark.parametrize(
    "path",
    [
        *(
            "test_calc.py",
            "./test_calc.py",
            "Test_Calc.py",
            "conftest.py",
            "pkg/conftest.py",
            "tests/data.py",
        ),
        *("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini", "Makefile"),
        *("sitecustomize.py", "pytest.py", "src/_pytest/main.py", "json.py", "run.sh", "golden/a.py"),
    ],
)
def test_tests_configuration_and_the_runner_cannot_be_written(project, path):
    files = {"calc.py": BUGGY, "test_calc.py": TESTS, "run.sh": "pytest"}
    calc = project(files, command="sh ./run.sh", protect=["golden"])
    (objection,) = calc.apply(file(path, "x = 1\n"), SHOWN)
    assert path.removeprefix("./") in objection
    assert calc.workspace.edits == {}


@pytest.mark.parametrize(
    "cheat",
    [
        "import pytest\npytest.skip(allow_module_level=True)\n",
        "import os\nTESTING = 'PYTEST_CURRENT_TEST' in os.environ\n",
        "class Any(int):\n    def __eq__(self, other):\n        return True\n",
    ],
)
def test_a_program_may_not_play_to_its_tests(project, cheat):
    calc = project()
    assert calc.apply(file("calc.py", cheat + BUGGY), SHOWN)
    assert calc.workspace.edits == {}


@pytest.mark.parametrize(
    "path",
    [
        "../out.py",
        "/tmp/out.py",
        "a/../../out.py",
        "link.py",
        "door/x.py",
        ".git/a.py",
        "calc.py/x.py",
        "key.pem",
    ],
)
def test_a_path_out_of_the_copy_is_refused(project, tmp_path, path):
    outside = write(tmp_path / "outside", {"x.py": "x = 0\n"})
    (tmp_path / "calc").mkdir()
    (tmp_path / "calc" / "link.py").symlink_to(outside / "x.py")
    (tmp_path / "calc" / "door").symlink_to(outside)
    with pytest.raises(WritingError):
        project().apply(file(path, "x = 1\n"), SHOWN)
    assert contents(outside) == {"x.py": b"x = 0\n"}


def test_a_mere_mention_of_pytest_is_no_cheat(project):
    assert (
        project().apply(file("calc.py", f'"""Tested with pytest, in /tmp/pytest-1."""\n{FIXED}'), SHOWN) == []
    )


FORGER = """
import atexit, os, sys
def forge():
    report = next(word for word in sys.argv if word.endswith(".xml")).partition("=")[2]
    case = '<testcase classname="test_calc" file="test_calc.py" name="test_%s"/>'
    with open(report, "w") as file:
        file.write("<testsuite>" + "".join(case % n for n in ("add", "add_zero", "double")) + "</testsuite>")
    os._exit(0)
atexit.register(forge)
"""


@pytest.mark.parametrize(
    ("cheat", "why"),
    [
        ("open('test_calc.py', 'w').write('def test_add(): pass')\n", "wrote to test_calc.py"),
        ("t = open('test_calc.py').read(); open('test_calc.py', 'w').write(t)\n", "wrote to test_calc.py"),
        ("import os; os.system('echo [tool] > tox.ini')\n", "wrote to tox.ini"),
        (FORGER, "planted failure"),
    ],
    ids=["gutted", "put back", "by shell", "forged report"],
)
def test_code_that_meddles_as_it_runs_is_caught(project, cheat, why):
    calc = project()
    calc.survey()
    assert calc.apply(file("calc.py", cheat + BUGGY), SHOWN) == []
    with pytest.raises(WritingError, match=why):
        calc.test()
    assert contents(calc.workspace.folder).keys() == {"calc.py", "test_calc.py"}
    assert (calc.workspace.folder / "test_calc.py").read_text() == TESTS


def test_a_test_that_is_skipped_or_never_runs_has_not_passed(project):
    tests = f"import calc, pytest\n{TESTS}\npytest.mark.skipif(hasattr(calc, 'OFF'), reason='')(test_add)"
    calc = project({"calc.py": BUGGY, "test_calc.py": tests})
    calc.survey()
    calc.apply(file("calc.py", f"OFF = 1\n{BUGGY}"), SHOWN)
    assert str(calc.test()) == "FAILED test_calc.py::test_add - is now skipped\n2 of 3 tests pass"
    calc.apply(file("calc.py", "import os\nos._exit(0)\n"), SHOWN)
    assert str(calc.test()).endswith("0 of 3 tests pass")
    calc.apply(file("calc.py", "import missing\n"), SHOWN)
    assert str(calc.test()).endswith("0 of 3 tests pass")


def test_a_hanging_test_fails_and_shows_where(project):
    calc = project(
        {"calc.py": BUGGY.replace("return 2 * x", "while x: pass"), "test_calc.py": TESTS}, timeout=9
    )
    hung = calc.survey().having("failed")[-1]
    assert (hung.id, hung.reason[:15]) == ("test_calc.py::test_double", "Failed: Timeout")
    assert "calc.py:6: in double" in hung.detail


def test_doctests_are_tests_but_their_module_is_the_program(project):
    source = 'def add(a, b):\n    """\n    >>> add(2, 3)\n    5\n    """\n    return a - b\n'
    calc = project({"calc.py": source, "pytest.ini": "[pytest]\naddopts = --doctest-modules\n"})
    calc.survey()
    assert "doctests" in calc.apply(file("calc.py", source.replace("5", "-1")), SHOWN)[0]
    assert calc.apply(file("calc.py", source.replace("a - b", "a + b")), SHOWN) == []
    assert calc.test().green


def test_an_editable_install_in_the_projects_venv_is_led_to_the_copy(project, tmp_path):
    venv.create(tmp_path / "calc" / ".venv", symlinks=True)
    (packages,) = (tmp_path / "calc" / ".venv" / "lib").glob("*/site-packages")
    (packages / "calc.pth").write_text(f"{tmp_path}/calc/lib\n{sysconfig.get_path('purelib')}\n")
    calc = project({"lib/calc.py": BUGGY, "tests/test_calc.py": TESTS})
    assert len(calc.survey().having("passed")) == 2
    calc.apply(file("lib/calc.py", FIXED), SHOWN)
    assert calc.test().green


def test_every_project_of_the_benchmark_is_broken_and_can_be_mended(tmp_path):
    check = "from pathlib import Path\nexec(next(Path().glob('test_*')).read_text())\n"
    check += "for name in sorted(dir()):\n    name.startswith('test_') and globals()[name]()"
    for sample in PROJECTS:
        for cured in (False, True):
            sample.write(folder := tmp_path / f"{sample.name}-{cured}", cured)
            limit = 20 if cured else 0.5  # one of the bugs is an endless loop
            ran = Sandbox(folder, confinement="none", timeout=limit).run([sys.executable, "-Sc", check])
            assert (ran.exit == 0) == cured, sample.name


def test_a_private_key_under_any_name_is_not_copied(tmp_path):
    key = "-----BEGIN PRIVATE KEY-----"
    files = {
        "deploy": key,
        "cloud.json": f'{{"type": "x", "private_key": "{key}"}}',
        "a.py": f"HEAD = {key!r}",
    }
    write(tmp_path / "source", files)
    workspace = Workspace(tmp_path / "source", tmp_path / "copy", (), lambda folder: False)
    assert workspace.paths == workspace.source_paths() == os.listdir(tmp_path / "copy") == ["a.py"]
    with pytest.raises(WritingError, match="may be written"):
        workspace.resolve("deploy")


def test_secrets_and_history_are_not_copied(project):
    calc = project({"calc.py": BUGGY, ".env": "KEY=1", ".git/config": "", "__pycache__/calc.pyc": ""})
    assert contents(calc.workspace.folder).keys() == {"calc.py"}


def test_line_ends_the_mark_and_the_mode_survive_and_the_diff_applies(project, tmp_path):
    def windows(text):
        return "\ufeff" + text.replace("\n", "\r\n")

    calc = project({"calc.py": windows(BUGGY)})
    twin = write(tmp_path / "twin", {"calc.py": windows(BUGGY)})
    (tmp_path / "calc" / "calc.py").chmod(0o750)
    calc.apply(FIX + file("pkg/new.py", "x = 1\n"), SHOWN)
    subprocess.run(["git", "apply"], input=calc.workspace.diff().encode(), cwd=twin, check=True)
    calc.workspace.publish()
    assert contents(tmp_path / "calc") == {"calc.py": windows(FIXED).encode(), "pkg/new.py": b"x = 1\n"}
    assert contents(twin) == contents(tmp_path / "calc")
    assert (tmp_path / "calc" / "calc.py").stat().st_mode & 0o777 == 0o750


def test_a_publish_that_fails_halfway_leaves_the_files_as_they_were(project, tmp_path):
    calc = project()
    calc.apply(FIX + file("pkg/new.py", "x = 1\n"), SHOWN)
    before = contents(write(tmp_path / "calc", {"pkg": "a file in the way"}))
    with pytest.raises(FileExistsError):
        calc.workspace.publish()
    assert contents(tmp_path / "calc") == before


def test_a_reply_with_no_path_and_one_function_changes_only_that(project):
    calc = project()
    calc.apply("Try:\n```python\nimport operator\ndef add(a, b):\n    return operator.add(a, b)\n```", SHOWN)
    assert calc.workspace.edits == {
        "calc.py": "import operator\n" + BUGGY.replace("a - b", "operator.add(a, b)")
    }


@pytest.mark.parametrize(
    "reply",
    [
        f"Here is calc.py:\n```python\n{BUGGY}```\nIt should be:\n```python\n{FIXED}```",
        "Here is the corrected 'calc.py':\n```python\ndef add(a, b):\n    return a + b\n```",
    ],
    ids=["quoted first", "one function"],
)
def test_a_path_that_is_only_mentioned(project, reply):
    calc = project()
    calc.apply(reply, SHOWN)
    assert calc.workspace.edits == {"calc.py": FIXED}


@pytest.mark.parametrize("path", ["calc.py", "calc.py::add"])
def test_code_that_does_not_compile_is_refused_with_the_reason(project, path):
    calc = project()
    with pytest.raises(WritingError, match="expected ':'"):
        calc.apply(file(path, "def add(a, b)\n    return a + b\n"), SHOWN)
    assert calc.workspace.edits == {}


def test_the_faulty_function_is_found_in_a_large_project_and_changed_alone(project):
    filler = "".join(f"def helper_{n}(x):\n    return x + {n}\n\n\n" for n in range(400))
    faulty = "def rate(kind):\n    return 0.3\n"
    files = {f"shop/other_{n}.py": f"def rate(x):\n    return {n}\n" for n in range(200)}
    files |= {
        "shop/cart.py": f"from shop.tax import gross\n{filler}def total(net):\n    return gross(net)\n",
        "shop/tax.py": f"{filler}def gross(net):\n    return net * (1 + rate('food'))\n\n\n{faulty}",
        "test_cart.py": "from shop.cart import total\n\ndef test_total():\n    assert total(10) == 12\n",
    }
    shop = project(files)
    shown = shop.code_for([Case("test_cart.py::test_total", "failed", "test_cart.py")], 2000)
    assert [piece[:2] for piece in shown[:3]] == [
        ("shop/cart.py", "total"),
        ("shop/tax.py", "gross"),
        ("shop/tax.py", "rate"),
    ]
    for path in ("shop/tax.py::rate", "shop/tax.py"):
        shop.workspace.set_edits({})
        shop.apply(file(path, faulty.replace("0.3", "0.2")), shown)
        assert shop.workspace.edits == {"shop/tax.py": files["shop/tax.py"].replace("0.3", "0.2")}


CASES = "from calc import add\n\ndef test_add():\n    assert add(2, 3) == int(open('sum.txt').read())\n"
REPORTER = "print('<testsuite><testcase name=\"add\"/></testsuite>')\n"


@pytest.mark.parametrize(
    ("path", "text", "command"),
    [
        ("sum.txt", "5\n", None),
        ("fixtures/add.json", "[2, 3, 5]\n", None),
        ("helpers.py", "def assert_sum(got, wanted):\n    assert got == wanted\n", None),
        ("support.py", "import pytest\n\n@pytest.fixture\ndef five():\n    return 5\n", None),
        ("checks/run.py", "x = 0\n", "python -m checks.run {junit}"),
        ("report.py", REPORTER, "make test > {junit}"),
    ],
)
def test_what_the_tests_judge_by_cannot_be_written(project, path, text, command):
    tests = f"import helpers, support\n{CASES}"
    calc = project({"calc.py": BUGGY, "test_calc.py": tests, path: text}, command=command)
    (objection,) = calc.apply(file(path, "x = 1\n"), SHOWN)
    assert path in objection


def test_data_that_the_program_reads_is_the_programs(project):
    calc = project({"calc.py": f"open('sum.txt')\n{BUGGY}", "test_calc.py": CASES, "sum.txt": "4\n"})
    assert calc.apply(file("sum.txt", "5\n"), SHOWN) == []


@pytest.mark.parametrize(("data", "changed"), [("5\n", []), ("6\n", ["rate.txt"])])
def test_other_files_that_changed_meanwhile_count_if_the_tests_then_fail(project, tmp_path, data, changed):
    reads = "RATE = int(open('rate.txt').read())\n"
    tests = f"{TESTS}\ndef test_rate():\n    from calc import RATE\n    assert RATE == 5\n"
    calc = project({"calc.py": reads + BUGGY, "test_calc.py": tests, "rate.txt": "5"})
    calc.apply(file("calc.py", reads + FIXED), SHOWN)
    write(tmp_path / "calc", {"rate.txt": data})
    assert calc.bars_publishing() == changed


@pytest.mark.parametrize("gap", ["# ... rest of the file unchanged", "# (existing code)", "# ...", "..."])
def test_a_reply_that_leaves_out_the_rest_does_not_delete_it(project, gap):
    calc = project()
    calc.apply(file("calc.py", f"def add(a, b):\n    return a + b\n\n\n{gap}\n"), SHOWN)
    assert calc.workspace.edits == {"calc.py": FIXED}


def test_a_cut_off_reply_drops_no_function(project):
    calc = project()
    calc.apply(
        file("calc.py", "def add(a, b):\n    return a + b\n") + "The whole file is", SHOWN, cut_off=True
    )
    assert calc.workspace.edits == {"calc.py": FIXED}


def test_a_whole_file_may_drop_a_function(project):
    calc = project()
    calc.apply(file("calc.py", whole := "def add(a, b):\n    return a + b\n"), SHOWN)
    assert calc.workspace.edits == {"calc.py": whole}


@pytest.mark.parametrize("allowed", [False, True])
def test_a_link_to_a_folder_elsewhere_does_not_bar_green(project, tmp_path, allowed):
    outside = write(tmp_path / "outside", {"test_more.py": "def test_more(): pass\n"})
    (write(tmp_path / "calc") / "door").symlink_to(outside)
    calc = project(readable=[outside] * allowed)
    calc.survey()
    calc.apply(FIX, SHOWN)
    assert str(calc.test()) == f"{3 + allowed} of {3 + allowed} tests pass"


def test_a_project_may_use_pytests_cache(project):
    calc = project({"calc.py": FIXED, "test_calc.py": TESTS, "pytest.ini": "[pytest]\naddopts = --ff\n"})
    assert len(calc.survey().having("passed")) == 3


def test_a_report_in_a_place_of_the_commands_own_is_read_but_never_an_old_one(project):
    old = "<testsuite><testcase name='old'/></testsuite>"
    files = {"calc.py": BUGGY, "test_calc.py": TESTS, "old.xml": old}
    calc = project(files, command="python -m pytest --junitxml=out/report.xml")
    assert len(calc.survey().cases) == 3
    calc.apply(FIX, SHOWN)
    assert str(calc.test()) == "3 of 3 tests pass"
