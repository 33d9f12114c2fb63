"""Nothing is lost: kills, crowds of writers, forks, full disks and long readers, with real processes."""

import multiprocessing
import os
import random
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest

import tablua
from tablua.errors import RecordError
from tablua.harness.transfer import import_run
from tablua.record import reading, schema, views
from tablua.record.sharing import share

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")


@pytest.fixture(scope="module")
def processes():
    """Forks from a small process that has Tablua loaded, so that a kill lands in the work and not in imports."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "tablua.harness", "tablua.learn"])
    return context


def read(path, query):
    with closing(sqlite3.connect(path)) as connection:
        return connection.execute(query).fetchall()


def logged(number):
    return {
        "task": f"run {number}",
        "steps": [{"move": "read", "cmd": f"{n}", "output": "x" * 300} for n in range(10)],
    }


def recording(folder, returned):
    with tablua.Harness(folder / "a.sqlite", gates=None, mode="off") as harness:
        run = harness.start("a", resume=True)
        while True:
            run.begin("read")
            returned.value = run.record("read", f"{run.n}", "x" * 300).n


def importing(folder, returned):
    with tablua.open(folder / "a.sqlite") as record:
        while True:
            import_run(record, logged(returned.value))
            returned.value += 1


def sharing(folder, returned):
    with tablua.open(folder / "source.sqlite") as source, tablua.open(folder / "a.sqlite") as shared:
        while True:
            import_run(source, logged(returned.value))
            share(source, shared, tasks=[f"run {returned.value}"])
            returned.value += 1


def migrating(folder, returned):
    while True:
        shutil.copyfile(folder / "old.sqlite", folder / f"{returned.value}.sqlite")
        returned.value += 1
        tablua.open(folder / f"{returned.value - 1}.sqlite").close()


def kills(processes, work, folder):
    """Kills `work` 50 times at seeded moments, and yields how much of it had returned each time."""
    chance, returned = random.Random(0), processes.RawValue("q", 0)
    for _ in range(50):
        before, process = returned.value, processes.Process(target=work, args=(folder, returned))
        process.start()
        while returned.value == before:
            assert process.is_alive()
            time.sleep(0.0005)
        time.sleep(chance.uniform(0, 0.008))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
        yield returned.value


def test_kills_while_recording(processes, tmp_path):
    path = tmp_path / "a.sqlite"
    for returned in kills(processes, recording, tmp_path):
        assert read(path, "pragma integrity_check") == [("ok",)]
        assert read(path, f"select outcome from tablua_outcome where n = {returned}") == [("complete",)]
        [(runs, steps, last)] = read(
            path, "select count(distinct task), count(*), max(n) from tablua_decision"
        )
        assert (runs, steps) == (1, last)
        assert read(path, "select count(*) from tablua_step join tablua_state using (task, n)") == [(steps,)]


@pytest.mark.parametrize("work", [importing, sharing])
def test_kills_while_copying_runs(processes, tmp_path, work):
    path = tmp_path / "a.sqlite"
    for returned in kills(processes, work, tmp_path):
        assert read(path, "pragma integrity_check") == [("ok",)]
        sizes = read(
            path, "select count(n) from tablua_task left join tablua_outcome using (task) group by task"
        )
        assert set(sizes) == {(10,)}
        assert len(sizes) - returned in (0, 1)


def test_kills_while_migrating(processes, tmp_path):
    with closing(sqlite3.connect(tmp_path / "old.sqlite")) as old:
        rows = "; insert into tablua_meta values ('version', '6'); insert into tablua_gate values ('g', 'p', 2, null)"
        old.executescript(schema.MIGRATIONS[6] + rows)
    for returned in kills(processes, migrating, tmp_path):
        with tablua.open(tmp_path / f"{returned - 1}.sqlite") as record:
            assert record.db.rows("pragma integrity_check") == [("ok",)]
            assert record.db.rows("select name, version, state from tablua_gate") == [("g", 2, "on")]


def write_steps(path, barrier, migrations):
    migrate_once = schema.migrate_once

    def counted(sql, name):
        migrations.value += schema.version_of(sql, name) == 6  # under the write lock
        return migrate_once(sql, name)

    schema.migrate_once = counted
    barrier.wait()
    with tablua.Harness(path, gates=None, mode="off") as harness, harness.start("same name") as run:
        for n in range(200):
            run.record("read", f"{n}", "text")


def test_sixteen_writers_and_a_reader_on_one_new_file(processes, db):
    barrier, migrations = processes.Barrier(16), processes.RawValue("i", 0)
    writers = [processes.Process(target=write_steps, args=(db, barrier, migrations)) for _ in range(16)]
    for writer in writers:
        writer.start()
    counts = []
    while any(writer.is_alive() for writer in writers):
        if db.exists():
            with tablua.open(db, readonly=True) as record:
                counts.append(sum(views.summary(*found).steps for found in reading.runs(record)))
        time.sleep(0.002)
    assert [writer.exitcode for writer in writers] == [0] * 16
    assert counts == sorted(counts)
    assert migrations.value == 1
    assert read(db, "select count(*), count(distinct task) from tablua_outcome") == [(3200, 16)]


def python(code, *args):
    done = subprocess.run([sys.executable, "-c", code, *map(str, args)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done


def test_a_fork_with_an_open_record(db):
    done = python(
        """
import os, sys, tablua
t = tablua.open(sys.argv[1])
t.outcome("parent", 1, "x", "complete")
if os.fork() == 0:
    try:
        t.outcome("inherited", 1, "x", "complete")
    except tablua.TabluaError as error:
        print(error)
    tablua.open(sys.argv[1]).outcome("child", 1, "x", "complete")
    sys.exit()
os.wait()
t.outcome("parent", 2, "x", "complete")
""",
        db,
    )
    assert "opened before this process forked; open it again in the child" in done.stdout
    assert read(db, "select task from tablua_outcome order by rowid") == [
        ("parent",),
        ("child",),
        ("parent",),
    ]


def test_a_full_disk_loses_nothing_and_the_run_goes_on(db):
    done = python(
        """
import resource, sys, tablua
with tablua.Harness(sys.argv[1], gates=None, mode="off") as harness, harness.start("a") as run:
    resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, resource.RLIM_INFINITY))
    try:
        while True:
            last = run.record("read", str(run.n), "x" * 3000).n
    except tablua.TabluaError as error:
        print(error)
    resource.setrlimit(resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    print(last, run.record("read").n)
""",
        db,
    )
    message, numbers = done.stdout.splitlines()
    last, following = map(int, numbers.split())
    assert "full" in message
    assert read(db, "select count(*) from tablua_outcome") == [(following,)] == [(last + 1,)]
    assert read(db, "pragma integrity_check") == [("ok",)]


@pytest.mark.parametrize("locked", ["file", "folder"])
def test_a_read_only_record_can_be_read_and_says_why_it_cannot_be_written(locked):
    done = python(
        """
import os, shutil, sys, tempfile, importlib, tablua.record
if os.geteuid() == 0:
    os.setuid(65534)  # root may write anything
folder = tempfile.mkdtemp()
path = os.path.join(folder, "a.sqlite")
with tablua.open(path) as t:
    t.outcome("a", 1, "x", "complete")
os.chmod({"file": path, "folder": folder}[sys.argv[1]], 0o555)
try:
    tablua.open(path).outcome("a", 2, "x", "complete")
except tablua.TabluaError as error:
    print(error)
with tablua.open(path, readonly=True) as t:
    print(t.db.value("select count(*) from tablua_outcome"), *os.listdir(folder))
os.chmod(folder, 0o755)
shutil.rmtree(folder)
""",
        locked,
    )
    message, after = done.stdout.splitlines()
    assert "read-only" in message
    assert after == "1 a.sqlite"


def test_a_damaged_page_is_an_error_and_not_a_wrong_answer(db):
    with tablua.open(db) as record:
        for number in range(20):
            import_run(record, logged(number))
        page = record.db.value("select rootpage from sqlite_master where name = 'tablua_state'")
    with open(db, "r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    with tablua.open(db) as record, pytest.raises(RecordError, match="damaged"):
        views.detail(record, "run 3")


def test_the_log_stays_small_while_a_slow_reader_goes_through_the_record(db):
    with tablua.open(db) as record, tablua.open(db, readonly=True) as reader:
        import_run(record, logged(0)), import_run(record, logged(1))
        runs = reading.runs(reader)
        steps = reading.replay(*next(runs))
        next(steps)  # and there it rests
        for n in range(5000):
            record.outcome("a", n, "x", "complete", note="x" * 200)
        assert os.path.getsize(f"{db}-wal") < 6_000_000
        assert len(list(steps)) == 9


def test_the_log_shrinks_once_someone_elses_reader_lets_go(db):
    with tablua.open(db) as record, closing(sqlite3.connect(db)) as other:
        other.execute("begin").execute("select * from tablua_meta").fetchall()
        for n in range(5000):
            if n == 3000:
                assert os.path.getsize(f"{db}-wal") > 20_000_000
                other.rollback()
            record.outcome("a", n, "x", "complete", note="x" * 200)
        assert os.path.getsize(f"{db}-wal") < 9_000_000


def test_a_writer_waits_for_another(db):
    with tablua.open(db) as record, closing(sqlite3.connect(db, check_same_thread=False)) as other:
        other.execute("begin immediate").execute(
            "insert into tablua_state (task, n, passed, total) values ('a', 1, 2, 3)"
        )
        threading.Timer(0.2, other.commit).start()
        assert record.outcome("a", 1, "write_code", "complete", passed=1, total=3) == 0
