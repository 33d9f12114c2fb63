"""Damages sound logs at random and imports them: `python -m tests.importers.fuzz SECONDS [FILE...]`.

Whatever the damage, an import must not raise, and a second import of the same file must add nothing.
"""

import json
import random
import sys
import tempfile
import time
from itertools import count
from pathlib import Path

import tablua
from tablua.harness.exported import export_runs
from tablua.harness.transfer import import_run
from tablua.importers import import_logs
from tablua.importers.source import read_entries
from tests.importers import logs

ODD = [
    None,
    True,
    -1,
    1.5,
    10**30,
    float("nan"),
    "",
    " ",
    "\ud800",
    "\0",
    "x" * 2000,
    "{",
    [],
    [[]],
    [None],
    {},
]
OWN = {
    "task": "t",
    "works": True,
    "steps": [{"move": "a", "exit": 1, "passed": 1, "total": 2, "failing": ["x"]}],
}


def exported(run):
    with tablua.open(":memory:") as record:
        import_run(record, run)
        return logs.lines(export_runs(record, [run["task"]]))


SEEDS = [write(logs.CALLS) for write in logs.WRITERS] + [logs.lines([OWN]), exported(OWN)]


def places(value):
    for key in (
        list(value) if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    ):
        yield value, key
        yield from places(value[key])


def damaged(content, chance):
    values = json.loads(content)
    everywhere = list(places(values))
    for holder, key in chance.choices(everywhere, k=chance.choice([1, 2, 8])):
        other, other_key = chance.choice(everywhere)
        holder[key] = json.loads(json.dumps(chance.choice([*ODD, *[other[other_key]] * 8])))
    data = bytearray(logs.lines(values).encode())
    if chance.random() < 0.2:
        at = chance.randrange(len(data))
        data[at : at + chance.choice([1, 50, len(data)])] = chance.randbytes(chance.randrange(3))
    return data


def fuzz(folder, seeds, files=()):
    path, sound = folder / "log.json", []
    for content in [*(seed.encode() for seed in SEEDS), *(Path(file).read_bytes() for file in files)]:
        path.write_bytes(content)
        sound.append(json.dumps([entry.value for entry in read_entries(path)]))
    for seed in seeds:
        path.write_bytes(damaged(sound[seed % len(sound)], random.Random(seed)))
        with tablua.open(":memory:") as record:
            first = import_logs(record, [path])
            assert record.db.value("select count(*) from tablua_decision") == first.steps, seed
            assert import_logs(record, [path]).steps == 0, seed


if __name__ == "__main__":
    end = time.monotonic() + float(sys.argv[1])
    numbers = count(start := random.randrange(10**9))
    scratch = Path(tempfile.mkdtemp())
    print(f"The latest input is kept in {scratch}")
    fuzz(scratch, iter(lambda: next(numbers) if time.monotonic() < end else None, None), sys.argv[2:])
    print(f"{next(numbers) - start} inputs, no fault")
