"""The demo's closed loop over several seeds, and its repairer on defects that it did not put in itself."""

import time

import click

import tablua
from benchmarks.demo_bugs import BUGS
from tablua.cli.demo import show_arms
from tablua.cli.terminal import say, table
from tablua.demo import arms, bugs, repair


@click.group()
def main():
    pass


@main.command()
@click.option("--seeds", default=8, help="Each splits the functions afresh, and has its own bugs and fit.")
@click.option("--first-seed", default=11)
@click.option("--practice", default=64, help="Runs to learn from, for each seed.")
@click.option("--size", default=48, help="Problems for each seed.")
def loop(seeds, first_seed, practice, size):
    """Repairs and steps per repair, for no learning and for each head."""
    played = []
    for seed in range(first_seed, first_seed + seeds):
        seen, unseen = bugs.split(seed)
        with tablua.open(":memory:") as record:
            list(arms.practise(record, bugs.names(seen, practice, seed), seed))
            played += [run for runs in arms.compete(record, bugs.names(unseen, size, seed)) for run in runs]
    say(f"{seeds * size} problems for each arm, after {practice} practice runs")
    show_arms(arms.compare(played))


@main.command()
def textbook():
    """One-line defects in textbook algorithms, with the repairer's defaults."""
    rows = []
    for name, bug in BUGS.items():
        started = time.perf_counter()
        found = repair(bug.broken, bug.cases)
        took = time.perf_counter() - started
        rows.append((name, found.works, found.source == bug.source, found.steps, found.edits_tested, took))
    table(("defect", "passes", "as first written", "steps", "edits", "seconds"), rows)
    say(f"{sum(row[1] for row in rows)} of {len(rows)} pass, {sum(row[2] for row in rows)} as first written")


if __name__ == "__main__":
    main()
