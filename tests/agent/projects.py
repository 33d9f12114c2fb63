"""A small project with one failing test of three, and replies that a writer might give for it."""

from tests.agent.servers import file
from tests.support import rows

BUGGY = "def add(a, b):\n    return a - b\n\n\ndef double(x):\n    return 2 * x\n"
FIXED = BUGGY.replace("a - b", "a + b")
TESTS = """from calc import add, double


def test_add():
    assert add(2, 3) == 5


def test_add_zero():
    assert add(2, 0) == 2


def test_double():
    assert double(4) == 8
"""
FIX = file("calc.py", FIXED)


def write(folder, files=None):
    for path, text in (files or {"calc.py": BUGGY, "test_calc.py": TESTS}).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(text.encode())
    return folder


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def steps(db):
    return rows(db, "select verb, outcome from tablua_outcome order by task, n")
