import os
import subprocess
import sys
from pathlib import Path

import pytest

# No library may phone home or look for updates while the tests run.
os.environ.update(
    PYDANTIC_AI_NO_VERSION_CHECK="1",
    OPENAI_AGENTS_DISABLE_TRACING="1",
    LANGSMITH_TRACING="false",
    LANGCHAIN_TRACING_V2="false",
    TABPFN_DISABLE_TELEMETRY="1",
    HF_HUB_DISABLE_TELEMETRY="1",
    DO_NOT_TRACK="1",
    PIP_DISABLE_PIP_VERSION_CHECK="1",
)
os.environ.pop("TABLUA_DB", None)

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def data():
    """The folder of real runs and logs, which is no part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs the public data in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def db(tmp_path):
    return tmp_path / "agent.sqlite"


@pytest.fixture
def cli(tmp_path):
    """Runs `tablua` as a real process in the test's folder. `ok=False` expects it to fail."""

    def run(*args, ok=True, input=None, env=None, timeout=300):
        done = subprocess.run(
            [sys.executable, "-m", "tablua", *map(str, args)],
            cwd=tmp_path,
            input=input,
            env={**os.environ, **(env or {})},
            capture_output=True,
            text=True,
            timeout=timeout,
        )
        assert (done.returncode == 0) == ok, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run
