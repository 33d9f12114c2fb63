"""The benchmarks are not run here, but they must not rot."""

import importlib
from pathlib import Path

import pytest

SCRIPTS = sorted(path.stem for path in (Path(__file__).parents[1] / "benchmarks").glob("*.py"))


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_benchmark_can_be_imported(name):
    try:
        assert importlib.import_module(f"benchmarks.{name}").__doc__
    except ModuleNotFoundError as error:
        if error.name.startswith(("tablua", "benchmarks", "tests")):
            raise
        pytest.skip(f"needs {error.name}, from a bench extra")
