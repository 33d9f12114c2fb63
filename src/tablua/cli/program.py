"""`tablua program`: a program's files into the record and out again, and the breaks between its parts."""

from __future__ import annotations

from pathlib import Path

import click

import tablua
from tablua.cli.options import db_option, json_option
from tablua.cli.terminal import command, note, one_line, print_json, say
from tablua.plurals import counted


@click.group()
def program() -> None:
    """Keep a program in the record, as rows.

    \b
    Example:
      tablua program read my-app && tablua program breaks
    """


@program.command(short_help="Read a folder, or one .org file, into the record.")
@click.argument("source", metavar="DIR", type=click.Path(exists=True, path_type=Path))
@db_option
@json_option
def read(source: Path, db: str, as_json: bool) -> None:
    """Read a folder, or one .org file, into the record, in place of the program that it holds.

    \b
    Example:
      tablua program read my-app --db agent.sqlite
    """
    from tablua.program import store
    from tablua.program.transfer import read_program

    found = read_program(source, record_path=Path(db))
    with tablua.open(db) as record:
        rows = store.save(record, found.files)
        breaks = store.breaks(record)
    if as_json:
        print_json(
            {"files": len(found.files), "rows": rows, "breaks": len(breaks), "left_out": found.left_out}
        )
        return
    files = counted(len(found.files), "file")
    say(f"Read {files} as {counted(rows['unit'], 'unit')}, with {counted(rows['link'], 'link')}.")
    for path, why in found.left_out.items():
        note(one_line(f"Left out {path}: {why}."))
    next_step = ("breaks",) if breaks else ("write", "DIR")
    note(f"Next: {command('program', *next_step, db=db)}")


@program.command(short_help="Write the program to a new folder, or one .org file.")
@click.argument("target", metavar="DIR", type=click.Path(path_type=Path))
@db_option
@json_option
def write(target: Path, db: str, as_json: bool) -> None:
    """Write the record's program to a new or empty folder, or to a new .org file.

    \b
    Examples:
      tablua program write my-app
      tablua program write my-app.org
    """
    from tablua.program import store
    from tablua.program.transfer import write_program

    with tablua.open(db, readonly=True) as record:
        store.require(record)
        files = store.load(record)
    write_program(files, target)
    if as_json:
        print_json({"files": len(files), "target": str(target)})
    else:
        say(one_line(f"Wrote {counted(len(files), 'file')} to {target}."))


@program.command(short_help="List what leads nowhere, without running it.")
@click.option("--check", is_flag=True, help="Exit with 1 if there is a break, for CI.")
@db_option
@json_option
def breaks(check: bool, db: str, as_json: bool) -> None:
    """List what leads nowhere in the record's program, without running it.

    \b
    Example:
      tablua program read my-app && tablua program breaks
    """
    from tablua.program import store

    with tablua.open(db, readonly=True) as record:
        store.require(record)
        found = store.breaks(record)
    if as_json:
        print_json(found)
    else:
        for one in found:
            say(one_line(str(one)))
        note(f"After mending them: {command('program', 'read', 'DIR', db=db)}" if found else "No breaks.")
    if check and found:
        raise SystemExit(1)
