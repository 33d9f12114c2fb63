"""`tablua rank`."""

from __future__ import annotations

import json
from typing import Any

import click

import tablua
from tablua.cli.options import attach_option, db_option, json_option
from tablua.cli.sources import attach_all
from tablua.cli.terminal import command, note, one_line, print_json, table

_COMMONEST = 20


def _facts(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any]:
    facts = {}
    for name, equals, value in (pair.partition("=") for pair in given):
        if not equals:
            raise click.BadParameter(f"{name!r} has no value; write NAME=VALUE.")
        try:
            facts[name] = json.loads(value)
        except ValueError:
            facts[name] = value
    return facts


@click.command(epilog="Example: tablua rank edit test --task ticket-1 --head gain")
@click.argument("moves", nargs=-1)
@click.option("--task", metavar="TASK", help="Rank the next step of this run.  [default: a new run's first]")
@click.option("--n", "-n", type=click.IntRange(0), metavar="N", help="Rank step N instead.")
@click.option("--head", default="progress", help="progress, gain, ship, contrib or effect:KEYWORD.")
@click.option("--stage", help="Suppose this stage.")
@click.option("--passed", type=int, help="Suppose that this many tests pass,")
@click.option("--total", type=int, help="of this many.")
@click.option("--stalls", type=int, help="Suppose this many stalls.")
@click.option("--last-move", "last_verb", help="Suppose this last move,")
@click.option("--last-outcome", help="with this outcome.")
@click.option("--fact", "facts", metavar="NAME=VALUE", multiple=True, callback=_facts, help="Suppose a fact.")
@click.option("--model", default="local", help="local, tabpfn (sends rows to its service) or tabpfn-local.")
@click.option("--save", is_flag=True, help="Keep the fit in the record, so that the next ranking is instant.")
@attach_option
@db_option
@json_option
def rank(
    moves: tuple[str, ...],
    task: str | None,
    n: int | None,
    head: str,
    model: str,
    save: bool,
    attach: tuple[str, ...],
    db: str,
    as_json: bool,
    **state: Any,
) -> None:
    """Rank MOVES, best first, by what the record says of them. By default, its commonest moves."""
    from tablua.learn import Learner, logged
    from tablua.record import reading

    # What the hosted model costs is always written down, or the day's budget would mean nothing.
    readonly = not (save or model == "tabpfn")
    with tablua.open(db, readonly=readonly, create=False) as record, Learner(record, model) as learner:
        attach_all(record, attach)
        if task is not None:
            reading.require(record, task)
        made = logged.moves(record)
        ranking = learner.rank(
            moves or list(made)[:_COMMONEST], task=task, n=n, head=head, log=False, **state
        )
    if as_json:
        print_json(
            [{"move": move, "p": p, "head": ranking.head, "tried": made.get(move, 0)} for move, p in ranking]
        )
    elif ranking:
        table(("move", ranking.head, "tried"), ((move, p, made.get(move, 0)) for move, p in ranking))
    if not ranking:
        note(f"No ranking: {one_line(ranking.why if made else f'{db} has no steps yet')}.")
    elif not as_json:
        step = f"step {n}" if n is not None else "the next step" if task else "the first step"
        note(f"\nFor {step} of {one_line(task or 'a new run')}, {ranking.why}.")
        if ranking.head == "progress":
            note("A harmless move scores high on progress; --head gain asks which advances the work.")
        note(f"Next, how far to trust it: {command('eval', db=db)}")
