"""What `tablua gates ab --play` needs: the host's code and problems, workers, and a count to watch."""

from __future__ import annotations

import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

from tablua.cli.terminal import note
from tablua.errors import InputError, MissingExtraError, brief
from tablua.plurals import counted

if TYPE_CHECKING:
    from concurrent.futures import Executor


def imported(name: str) -> Any:
    module, colon, attribute = name.rpartition(":")
    if not colon:
        raise InputError(
            f"{brief(name)} does not name a function; write it as module:name, such as my_agent:play"
        )
    folder, module = os.path.split(module.removesuffix(".py"))
    sys.path.insert(0, os.path.abspath(folder))
    try:
        return pkgutil.resolve_name(f"{module}:{attribute}")
    except Exception as error:
        raise InputError(
            f"importing {name} raised {error!r}; check the name, and run from its folder"
        ) from error


def problems_from(source: str | None, play: str) -> Any:
    if source is None:
        module = imported(play.rpartition(":")[0] + ":")
        found = getattr(module, "problems", getattr(module, "PROBLEMS", None))
    elif ":" in source and not os.path.exists(source):
        found = imported(source)
    else:
        from tablua.measure.problems import read_problems

        found = read_problems(source)
    return found() if callable(found) else found


@contextmanager
def executor_for(jobs: int | None, dask: str | None, timeout: float) -> Iterator[tuple[Executor | None, int]]:
    """The executor, and how many runs it can play at once."""
    if jobs:
        from tablua.measure.limits import Processes

        with Processes(jobs, timeout + 30) as processes:
            yield processes, jobs
    elif dask:
        import logging

        try:
            from distributed import Client
            from distributed.comm.addressing import get_address_host_port
        except ImportError as error:
            raise MissingExtraError("--dask", "dask") from error
        try:
            get_address_host_port(dask)  # a Client that is given nonsense hangs as it closes
            client: Any = Client(dask, timeout=15, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise InputError(f"no Dask scheduler answers at {dask} ({error}); check the address") from error
        # Dask logs harmless tracebacks if a run finishes as it is called off, or is called off as we close.
        logging.getLogger("tornado.application").setLevel(logging.CRITICAL)
        logging.getLogger("distributed.batched").setLevel(logging.WARNING)
        with client:
            yield client.get_executor(pure=False), max(8, sum(client.nthreads().values()))
    else:
        yield None, 1


@contextmanager
def printing_aside() -> Iterator[None]:
    """Sends what the agent and its processes print to standard error, so that it stays out of the JSON."""
    stdout = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(stdout, 1)
        os.close(stdout)


@contextmanager
def counting_pairs() -> Iterator[Callable[[int], object]]:
    """Shows on a terminal how many pairs have finished. No bar, since it may end at any pair."""
    from rich.console import Console

    seen: list[int] = []

    def watch(pairs: int) -> None:
        if pairs and not seen:
            note(f"Going on from the {counted(pairs, 'pair')} in the record; --restart would begin afresh.")
        seen.append(pairs)
        status.update(f"Playing: {counted(pairs, 'pair')} finished")

    with Console(stderr=True).status("Playing") as status:
        yield watch
