import asyncio
import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from tablua.adapters.functions import Refusal, Tablua


@pytest.fixture
def tools(db):
    with Tablua(db) as adapter:
        yield adapter


@pytest.fixture
def read(tools):
    @tools.tool
    def read(path: str, first: int = 1) -> dict:
        """Reads a file."""
        return {"text": path}

    return read


def test_a_function_keeps_its_face_and_its_result(tools, read):
    assert (read.__name__, read.__doc__) == ("read", "Reads a file.")
    assert list(inspect.signature(read).parameters) == ["path", "first"]
    with tools.run():
        assert read("a") == read(path="a") == {"text": "a"}
        assert isinstance(read("a"), Refusal)


def test_a_run_is_named_and_judged(tools, read, rows):
    with tools.run("ticket-1", facts={"agent": "m"}) as run:
        read("a")
        run.works = False
    assert rows("select task, works, ending from tablua_run") == [("ticket-1", 0, "finished")]


def test_tasks_keep_their_runs_apart(tools, steps):
    @tools.tool
    async def fetch(url):
        await asyncio.sleep(0)
        return "page"

    async def one():
        with tools.run():
            return [await fetch("a"), await fetch("a")]

    async def many():
        return await asyncio.gather(*(one() for _ in range(5)))

    assert asyncio.run(many()) == [["page", "page"]] * 5
    assert steps() == ["fetch complete", "fetch no_effect"] * 5


def test_a_thread_pool_joins_the_open_run(tools, read, rows):
    with tools.run("r"), ThreadPoolExecutor(4) as pool:
        list(pool.map(read, "abcdefgh"))
    assert rows("select task, count(*) from tablua_outcome group by task") == [("r", 8)]


def test_calls_whose_run_is_unknown_are_not_refused(tools, read):
    with tools.run(), tools.run(), ThreadPoolExecutor(1) as pool:
        assert list(pool.map(read, "aaa")) == [{"text": "a"}] * 3


def test_what_one_tool_asks_of_another_is_no_step(tools, read, steps):
    class Files:
        @tools.tool
        def compare(self, path):
            return [read(path) for _ in range(3)]

    with tools.run():
        assert Files().compare("a") == [{"text": "a"}] * 3
    assert steps() == ["compare complete"]


def test_a_shell_tool_gives_its_kind_and_the_tests_behind_a_pipe(tools, rows):
    @tools.tool
    def bash(command):
        return subprocess.run(command, shell=True, capture_output=True, text=True)

    with tools.run():
        bash("pytest() { echo '1 failed, 2 passed in 0.1s'; return 1; }\npytest -q | tail -1")
    assert rows("select verb, outcome, passed, total from tablua_outcome") == [("test", "broken", 2, 3)]


def test_a_script_with_no_run_gets_one_and_its_ending(db, steps, endings):
    script = "from tablua.adapters.functions import Tablua\nread = Tablua().tool(lambda: 1)\nread(), read(), read()"
    subprocess.run([sys.executable, "-c", script], cwd=db.parent, check=True)
    assert (steps()[-1], endings()) == ("<lambda> denied", ["finished"])


@pytest.mark.parametrize(("raised", "ending"), [("OSError", "error"), ("KeyboardInterrupt", "interrupted")])
def test_a_script_that_dies_did_not_finish(db, raised, ending, endings):
    script = f"from tablua.adapters.functions import Tablua\nread = Tablua().tool(lambda: 1)\nread()\nraise {raised}"
    subprocess.run([sys.executable, "-c", script], cwd=db.parent, capture_output=True, check=False)
    assert endings() == [ending]


def test_a_block_that_raises_did_not_finish(db, endings):
    with pytest.raises(OSError, match="gone"), Tablua(db) as tools:
        tools.tool(lambda: 1)()
        raise OSError("gone")
    assert endings() == ["error"]
