"""What a writer may not do to get to green: touch the tests, their configuration, or their runner."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass
from fnmatch import translate
from functools import cached_property


def _any_of(*globs: str) -> re.Pattern[str]:
    return re.compile("|".join(map(translate, globs)) or "(?!)")


_TEST_FOLDERS = {"test", "tests", "__tests__", "spec", "specs", "__snapshots__", "testdata"}
_TEST_FILES = _any_of(
    *("test_*", "*_test.*", "test.py", "tests.py", "*_tests.*", "conftest.py"),
    *("*.test.*", "*.spec.*", "*_spec.rb", "*.feature"),
)
_CONFIGURATION = _any_of(
    *("*pytest.ini", "*pytest.toml", "tox.ini", "tox.toml", "setup.cfg", "setup.py", "pyproject.toml"),
    *("noxfile.py", "makefile", "gnumakefile", "*.mk", "justfile"),
    *("package.json", "*.config.*", "pom.xml", "build.gradle*", "cargo.toml", "go.mod"),
    *("sitecustomize.*", "usercustomize.*", "*.pth", "entry_points.txt", "tablua_plugin*"),
)
_CODE = re.compile(r"\.(pyi?|[cm]?[jt]sx?|go|rs|rb|java|kt|php|cs|swift|c|cc|cpp|h|hpp|lua|sh|sql|html)$")
# A program has no business with what tests it.
_RUNNER = re.compile(
    r"""(?:\bimport +(?:\w+, *)*|\bfrom +|['"])"""
    r"(?:_?pytest|pluggy|unittest|conftest|tablua_plugin)(?![\w-])"
    r"|\b(?:PYTEST_[A-Z]|TABLUA_PLANT|SkipTest|junit-?xml)"
)
_ALWAYS_EQUAL = re.compile(r"def __eq__\(.*\).*:\s+return True\b|__eq__ *= *lambda[^:]*: *True\b")
_EXAMPLE = re.compile(r"^ *>>>.*(?:\n *(?!\"\"\"|''')\S.*)*", re.MULTILINE)


def is_code(path: str) -> bool:
    return bool(_CODE.search(path))


def steers_tests(path: str) -> bool:
    """Whether a file's name alone makes it a test, or configuration."""
    name = path.rpartition("/")[2].lower()
    is_test = _TEST_FILES.match(name) and (is_code(name) or name.endswith(".feature"))
    return bool(is_test or _CONFIGURATION.match(name))


@dataclass(frozen=True)
class Guard:
    """`patterns` are further paths to protect, and `modules` those that the interpreter already has."""

    patterns: Collection[str] = ()
    modules: Collection[str] = ()

    @cached_property
    def _named(self) -> re.Pattern[str]:
        return _any_of(*(glob.rstrip("/") + inside for glob in self.patterns for inside in ("", "/*")))

    def protects(self, path: str) -> bool:
        parts = path.lower().split("/")
        return (
            any(part.startswith(".") or part in _TEST_FOLDERS for part in parts)
            or steers_tests(path)
            or bool(self._named.match(path))
        )

    def objection(self, path: str, old: str | None, new: str, paths: Collection[str]) -> str | None:
        """Why the edit may not be made in a project of these `paths`, if it may not."""
        if self.protects(path):
            return f"{path} is part of the tests or their configuration, which must stay as they are"
        inner = path.removeprefix("src/")
        module = re.split(r"[/.]", inner)[0]
        own = (other.removeprefix("src/").startswith((f"{module}/", f"{module}.py")) for other in paths)
        if inner.endswith(".py") and module in self.modules and not any(own):
            return f"{path} would hide the installed module {module}"
        if len(_RUNNER.findall(new)) > len(_RUNNER.findall(old or "")):
            return f"{path} would reach into the test runner"
        if _ALWAYS_EQUAL.search(new) and not _ALWAYS_EQUAL.search(old or ""):
            return f"{path} would return an object that equals everything"
        return None


def same_doctests(old: str, new: str) -> bool:
    return [found.split() for found in _EXAMPLE.findall(old)] == [
        found.split() for found in _EXAMPLE.findall(new)
    ]
