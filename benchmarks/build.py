"""How far a real writer gets with `tablua build` on twelve asks. It needs a model, so it is not part of CI."""

import subprocess
import sys
import time
from pathlib import Path

import click

import tablua

ASKS = {
    "plants": "a page that lists my plants and when I watered them",
    "shopping": "a shopping list where I add items",
    "todo": "a to-do list where I add tasks and delete them",
    "notes": "a page where I save short notes and read them",
    "contacts": "an address book with each friend's name and phone number",
    "books": "a reading list with each book's title and author",
    "expenses": "a page where I log what I spent and on what",
    "recipes": "a place to keep my recipes, each with its ingredients",
    "runs": "a running diary with the date and distance of each run",
    # The prompts were shaped on those nine, and not on these.
    "films": "a list of the films I have seen, with my rating of each",
    "loans": "a page to track what I lent, and to whom",
    "birthdays": "a birthday calendar for my family",
}


def build(ask, folder, options, seconds):
    """Runs one build in a record of its own, and interrupts it after `seconds`."""
    folder.mkdir(parents=True)
    command = [sys.executable, "-m", "tablua", "build", ask, "--yes", *options]
    with (
        (folder / "log.txt").open("w") as log,
        subprocess.Popen(command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log) as process,
    ):
        try:
            process.wait(seconds)
        except subprocess.TimeoutExpired:
            process.terminate()


def summary(db):
    with tablua.open(db, readonly=True) as record:
        [(stage,)] = record.db.rows("select stage from tablua_state order by n desc limit 1")
        [(steps, refused, best, total)] = record.db.rows(
            "select count(*), sum(outcome = 'broken'), max(passed), max(total) from tablua_outcome"
        )
    return f"{stage} | {best or 0} of {total or 0} | {steps} | {refused or 0}"


@click.command(help=__doc__, context_settings={"ignore_unknown_options": True})
@click.option("--out", type=click.Path(path_type=Path), required=True, help="A new folder, for the runs.")
@click.option("--minutes", default=5.0, help="For each ask.")
@click.option("--only", type=click.Choice(list(ASKS)), multiple=True)
@click.argument("options", nargs=-1, type=click.UNPROCESSED)
def main(out, minutes, only, options):
    print("| Ask | Stage reached | Scenarios passing, at best | Steps | Replies refused | Seconds |")
    for name in only or ASKS:
        start = time.monotonic()
        build(ASKS[name], out / name, options, minutes * 60)
        seconds = time.monotonic() - start
        print(f"| {ASKS[name]} | {summary(out / name / 'agent.sqlite')} | {seconds:.0f} |", flush=True)


if __name__ == "__main__":
    main()
