"""`tablua gates ab`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click

from tablua.cli.ab_playing import counting_pairs, executor_for, imported, printing_aside, problems_from
from tablua.cli.options import db_option, gates_option, json_option
from tablua.cli.terminal import command, note, one_line, print_json, say, table
from tablua.errors import InputError
from tablua.plurals import counted

if TYPE_CHECKING:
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
        with printing_aside():
            function, listed = imported(play), problems_from(problems, play)
            with executor_for(jobs, dask, timeout) as (executor, workers), counting_pairs() as watch:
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
        note(f"Next: '{command('gates', 'retire', gate, gates=gates, db=db)}'.")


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
        say(
            f"{counted(result.crashed, 'run')} crashed; a crash counts as a failure. The last: {one_line(result.error)}"
        )
    if not result.halted:
        say(one_line(result.why))


def _range(change: Estimate, unit: str) -> str:
    if change.mean is None:
        return "unknown"
    return f"{100 * change.mean:+z.1f}{unit} (from {100 * change.low:+z.1f} to {100 * change.high:+z.1f})"
