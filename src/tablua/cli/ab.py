"""`tablua gates ab`."""

from __future__ import annotations

import os
import pkgutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TYPE_CHECKING, Any

import click

from tablua.cli.options import db_option, gates_option, json_option
from tablua.cli.terminal import command, note, one_line, print_json, say, table
from tablua.errors import InputError, MissingExtraError, brief
from tablua.plurals import counted

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from tablua.measure import Experiment
    from tablua.measure.pairs import Estimate

_POSITIVE = click.IntRange(min=1)


@click.command()
@click.argument("gate")
@click.option("--play", metavar="MODULE:FUNCTION", help="play(run, problem) plays one run and ends it.")
@click.option(
    "--problems",
    metavar="FILE|MODULE:NAME",
    help="A file with a problem on each line, or a list, or a function that gives one. "
    "By default, the module's own 'problems' or 'PROBLEMS', or else the numbers from 0.",
)
@click.option("--margin", type=float, help="The fall in success that matters.  [default: 0.1]")
@click.option("--max-pairs", type=_POSITIVE, default=1000, help="Stop undecided after this many pairs.")
@click.option("--jobs", type=_POSITIVE, help="Play in this many local processes.")
@click.option("--dask", metavar="ADDRESS", help="Play on the Dask cluster with this scheduler.")
@click.option("--timeout", type=float, default=3600, help="Seconds after which a run counts as crashed.")
@click.option(
    "--changes", metavar="MOVE", multiple=True, help="A move that changes the work. May be repeated."
)
@click.option(
    "--restart", is_flag=True, help="Begin a new experiment. The old pairs are kept, and not counted."
)
@gates_option
@db_option
@json_option
def ab(
    gate: str,
    play: str | None,
    problems: str | None,
    margin: float | None,
    max_pairs: int,
    jobs: int | None,
    dask: str | None,
    timeout: float,
    changes: tuple[str, ...],
    restart: bool,
    gates: str | None,
    db: str,
    as_json: bool,
) -> None:
    """Test whether a gate can go, by playing the same problems with it and without it.

    Each pair is recorded as it finishes, so the same command goes on after an interruption. With no --play,
    it reads the verdict so far, also that of a live trial: Harness(trial=GATE).

    \b
      tablua gates ab stuck_fix --gates gates.feature --play my_agent:play --jobs 4
      tablua gates ab stuck_fix --gates gates.feature
    """
    from tablua import measure
    from tablua.measure.pairs import MARGIN
    from tablua.record import open as open_record

    if jobs and dask:
        raise click.UsageError("Give --jobs or --dask, not both.")
    if not play and (problems or jobs or dask or restart or changes):
        raise click.UsageError("Playing needs --play MODULE:FUNCTION.")
    if play:
        with _printing_aside():
            function, listed = _imported(play), _problems(problems, play)
            with _executor(jobs, dask, timeout) as (executor, workers), _counter() as watch:
                result = measure.ab_test(
                    db,
                    gates or "general",
                    gate=gate,
                    play=function,
                    problems=listed,
                    margin=MARGIN if margin is None else margin,
                    max_pairs=max_pairs,
                    executor=executor,
                    in_flight=2 * workers,
                    timeout=timeout,
                    restart=restart,
                    changes=changes or None,
                    watch=watch,
                )
    else:
        with open_record(db, readonly=True) as record:
            result = measure.verdict(record, gates or "general", gate, margin, timeout)
    if as_json:
        print_json(result)
    else:
        show(result)
    if result.halted:
        raise InputError(result.why)
    if result.verdict == "retire" and not as_json:
        note(f"Next: '{command('gates', 'retire', gate, *(('--gates', gates) if gates else ()), db=db)}'.")


def show(result: Experiment) -> None:
    kind = "pairs of live runs" if result.live else "pairs"
    say(f"{result.gate}: {result.verdict}, after {result.pairs:,} {kind}", "bold")
    if result.pairs:
        arms = {"with the gate": result.on, "without it": result.off}
        table(
            ("", "works", "steps", "cost", "crashed"),
            [(name, f"{a.works:.1%}", f"{a.steps:.1f}", a.cost, a.crashed) for name, a in arms.items()],
        )
        say(f"Success without it: {_range(result.success_change, ' points')}")
        say(f"Effort without it:  {_range(result.effort_change, '%')}")
        say(f"The gate fired in {result.fired:,} of its {counted(result.pairs, 'run')}.")
    if result.crashed:
        say(f"{result.crashed:,} runs crashed and count as failures. The last: {one_line(result.error)}")
    if not result.halted:
        say(one_line(result.why))


def _range(change: Estimate, unit: str) -> str:
    if change.mean is None:
        return "unknown"
    return f"{100 * change.mean:+z.1f}{unit} (from {100 * change.low:+z.1f} to {100 * change.high:+z.1f})"


def _imported(name: str) -> Any:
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


def _problems(source: str | None, play: str) -> Any:
    if source is None:
        module = _imported(play.rpartition(":")[0] + ":")
        found = getattr(module, "problems", getattr(module, "PROBLEMS", None))
    elif ":" in source and not os.path.exists(source):
        found = _imported(source)
    else:
        from tablua.measure.problems import read_problems

        found = read_problems(source)
    return found() if callable(found) else found


@contextmanager
def _executor(jobs: int | None, dask: str | None, timeout: float) -> Iterator[tuple[Executor | None, int]]:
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
        # Dask logs a harmless traceback here if a run finishes just as it is called off.
        logging.getLogger("tornado.application").setLevel(logging.CRITICAL)
        with client:
            yield client.get_executor(pure=False), max(8, sum(client.nthreads().values()))
    else:
        yield None, 1


@contextmanager
def _printing_aside() -> Iterator[None]:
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
def _counter() -> Iterator[Callable[[int], object]]:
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
