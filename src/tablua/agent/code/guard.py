"""What a writer may not do to get to green: touch the tests, their configuration, or their runner."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import fnmatchcase

_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "specs", "__snapshots__", "testdata"}
_TEST_FILES = "test_* *_test.* test.py tests.py *_tests.* *.test.* *.spec.* *_spec.* *.feature conftest.py"
_CONFIGURATION = """*pytest.ini *pytest.toml tox.ini tox.toml setup.cfg setup.py pyproject.toml noxfile.py
    makefile gnumakefile *.mk justfile package.json *.config.* pom.xml build.gradle* cargo.toml go.mod
    sitecustomize.* usercustomize.* *.pth entry_points.txt tablua_plugin*"""
_CODE = re.compile(r"\.(pyi?|[cm]?[jt]sx?|go|rs|rb|java|kt|php|cs|swift|c|cc|cpp|h|hpp|lua|sh|sql|html)$")
# A program has no business with what tests it.
_RUNNER = re.compile(
    r"\b_?pytest|\bpluggy|\bunittest|SkipTest|junit|\bconftest|\bTABLUA_|\btablua_plugin", re.I
)
_ALWAYS_EQUAL = re.compile(r"def __eq__\(.*\).*:\s+return True\b|__eq__ *= *lambda[^:]*: *True\b")
_EXAMPLE = re.compile(r"^ *>>>.*(?:\n *(?!\"\"\"|''')\S.*)*", re.MULTILINE)


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def steers_tests(path: str) -> bool:
    """Whether a file's name alone makes it a test, or configuration."""
    name = path.rpartition("/")[2].lower()
    tests = _TEST_FILES.split() if is_code(name) or name.endswith(".feature") else []
    return any(fnmatchcase(name, pattern) for pattern in (*tests, *_CONFIGURATION.split()))


@dataclass(frozen=True)
class Guard:
    """`patterns` are further paths to protect, and `modules` those that the interpreter already has."""

    patterns: Collection[str] = ()
    modules: Collection[str] = ()

    def protects(self, path: str) -> bool:
        parts = path.lower().split("/")
        return (
            any(part.startswith(".") or part in _TEST_FOLDERS for part in parts)
            or steers_tests(path)
            or any(fnmatchcase(path, p) or path.startswith(f"{p.rstrip('/')}/") for p in self.patterns)
        )

    def objection(self, path: str, old: str | None, new: str, paths: Collection[str]) -> str | None:
        """Why the edit may not be made in a project of these `paths`, if it may not."""
        if self.protects(path):
            return f"{path} is part of the tests or their configuration, which must stay as they are"
        inner = path.removeprefix("src/")
        module = re.split(r"[/.]", inner)[0]
        own = any(other.removeprefix("src/").startswith((f"{module}/", f"{module}.py")) for other in paths)
        if inner.endswith(".py") and not own and module in self.modules:
            return f"{path} would hide the installed module {module}"
        if len(_RUNNER.findall(_code(new))) > len(_RUNNER.findall(_code(old or ""))):
            return f"{path} would reach into the test runner"
        if _ALWAYS_EQUAL.search(new) and not _ALWAYS_EQUAL.search(old or ""):
            return f"{path} would return an object that equals everything"
        return None


def same_doctests(old: str, new: str) -> bool:
    return [found.split() for found in _EXAMPLE.findall(old)] == [
        found.split() for found in _EXAMPLE.findall(new)
    ]


def _code(text: str) -> str:
    return re.sub(r"(?m)^\s*#.*", "", text)
