"""How long `tablua report` takes, how large its page is, and how soon the page opens in Chromium.

python -m benchmarks.report [--data FOLDER] [--only NAME]
"""

from __future__ import annotations

import argparse
import shutil
import tempfile
import time
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import workload
from benchmarks.importing import measure
from benchmarks.measuring_speed import grow
from benchmarks.speed import READ_FLOOR
from tablua.cli.terminal import table


def opened(path: Path) -> tuple[float, float, int]:
    """The seconds until the list of runs shows, and from a click until a run does; and the runs listed."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        start = time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("#list a")
        listed = time.perf_counter()
        page.locator("#list a").first.click()
        page.wait_for_selector("dialog .step")
        shown = time.perf_counter()
        runs = page.evaluate("JSON.parse(document.getElementById('run-data').textContent).index.length")
    return listed - start, shown - listed, runs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument(
        "--only", metavar="NAME", action="append", help="One of the records. May be repeated."
    )
    options = parser.parse_args()
    public = {path.name.split(".")[0]: path for path in sorted((options.data / "runs").glob("*.jsonl.xz"))}
    if "intercode" not in public:
        parser.error(f"no runs in {options.data}; name the folder of public data with --data")
    makers = {name: partial(grow, path, steps=1) for name, path in public.items()}
    makers["invented"] = partial(workload.make, steps=56_000, seed=1)
    makers["million"] = partial(grow, public["intercode"], steps=1_000_000)
    rows = []
    for name in options.only or makers:
        with tempfile.TemporaryDirectory() as scratch:
            db, page = Path(scratch, "agent.sqlite"), Path(scratch, "report.html")
            makers[name](db)
            floor, cost = (
                measure("-c", READ_FLOOR, db),
                measure("-m", "tablua", "report", "--db", db, "--out", page),
            )
            *opening, runs = opened(page)
            figures = (cost.wall, cost.cpu, cost.cpu / floor.cpu, page.stat().st_size / 1e6, *opening)
            rows.append((name, *(f"{figure:.2f}" for figure in figures), runs, cost.megabytes))
    table(
        ("record", "seconds", "CPU s", "times the floor", "MB", "opens", "a run opens", "runs", "peak MB"),
        rows,
    )


if __name__ == "__main__":
    main()
