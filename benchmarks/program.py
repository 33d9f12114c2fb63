"""The program as rows: the speed of a round trip of the standard library, and how many breaks are found."""

import sys
import sysconfig
import tempfile
import time
from pathlib import Path
from statistics import median
from subprocess import run

import click

import tablua
from tablua.program import store
from tablua.program.files import File, read_folder, write_folder
from tablua.program.syntax import attempt, parse_python
from tests.build.samples import NAMES, as_files, whole
from tests.program.seeds import SEEDS


def round_trip(files, folder):
    """Seconds for `program read` and `program write` as processes, from a folder to a folder."""
    write_folder(files, folder / "in")
    start = time.perf_counter()
    for words in (["read", "in"], ["write", "out"]):
        run([sys.executable, "-m", "tablua", "program", *words], cwd=folder, check=True, capture_output=True)
    seconds = time.perf_counter() - start
    assert read_folder(folder / "out").files == files
    return seconds


def parsing(files):
    start = time.perf_counter()
    for file in files:
        attempt(parse_python, file.path, file.text or "")
    return time.perf_counter() - start


def breaks(files):
    with tablua.open(":memory:") as record:
        store.save(record, files)
        return store.breaks(record)


@click.command(help=__doc__)
@click.option("--rounds", default=3)
@click.option("--app", "apps", multiple=True, help="A working Flask app of your own. May be repeated.")
def main(rounds, apps):
    files = [File(p.name, p.read_bytes()) for p in sorted(Path(sysconfig.get_path("stdlib")).glob("*.py"))]
    lines = sum(file.data.count(b"\n") for file in files)
    times = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            times.append((round_trip(files, Path(folder)), parsing(files)))
    ours, floor = map(median, zip(*times, strict=True))
    print(f"{len(files)} files, {lines:,} lines, byte for byte: {lines / ours:,.0f} lines a second")
    print(f"{ours:.2f} s, or {ours / floor:.1f} times what ast.parse alone takes")

    found = sum(
        any((one.kind, one.target) == seed[:2] for one in breaks(as_files(seed.files()))) for seed in SEEDS
    )
    print(f"{found} of {len(SEEDS)} seeded breaks found")
    working = {name: as_files(whole(name)) for name in NAMES} | {app: read_folder(app).files for app in apps}
    for name, app in working.items():
        reported = breaks(app)
        print(f"{len(reported)} reported on {name}", *reported, sep="\n  ")


if __name__ == "__main__":
    main()
