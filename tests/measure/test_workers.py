"""A/B on other processes, some of which die."""

import json
import multiprocessing
import os
import signal
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest

from tablua.errors import InputError
from tablua.measure.limits import Processes
from tests.measure import agents
from tests.measure.test_ab import ab, rows


def test_the_verdict_does_not_depend_on_which_runs_finish_first():
    def play(run, problem):
        time.sleep(0.05 * (problem % 3 == 0))
        agents.helps(run, problem)

    with ThreadPoolExecutor(8) as executor:
        assert ab(":memory:", play, executor=executor) == ab(":memory:", agents.helps)


@pytest.mark.parametrize(
    ("play", "problem", "words"),
    [(lambda run, problem: None, 1, "play cannot be sent"), (agents.helps, lambda: 1, "a problem cannot be")],
)
def test_what_cannot_reach_a_process_is_refused_before_any_pair(db, play, problem, words):
    with ProcessPoolExecutor(1) as pool, pytest.raises(InputError, match=words):
        ab(db, play, problems=[problem], executor=pool)
    assert not os.path.exists(db)


def test_a_run_that_kills_its_process_is_counted(db, tmp_path):
    problems = [(number, str(tmp_path / "died")) for number in range(6)]
    with Processes(1, seconds=60) as processes:
        result = ab(db, agents.dies_once, problems=problems, max_pairs=6, executor=processes)
    assert (result.pairs, result.on.crashed, result.off.crashed) == (6, 0, 1)
    assert "worker process died" in result.error
    assert rows(db, "select ending, count(*) from tablua_run group by 1") == [("error", 1), ("finished", 11)]


def test_a_worker_that_hangs_is_killed():
    with Processes(1, seconds=0.5) as processes:
        pid = processes.submit(os.getpid).result()
        with pytest.raises(ChildProcessError, match="hung"):
            processes.submit(time.sleep, 60).result()
    with pytest.raises(ProcessLookupError):
        os.kill(pid, 0)


def test_a_pool_that_breaks_halts_it_and_loses_no_pair(db, tmp_path):
    options = {"problems": [(number, str(tmp_path / "died")) for number in range(6)], "max_pairs": 6}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        result = ab(db, agents.dies_once, executor=pool, **options)
    assert (result.verdict, result.halted) == ("undecided", True)
    assert "executor stopped working" in result.why
    result = ab(db, agents.dies_once, **options)
    assert (result.pairs, result.crashed, result.halted) == (6, 0, False)


def test_jobs_with_a_hosts_own_phrase(cli, gates, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import tablua\ntablua.phrase('it has begun')(lambda history: history.n)"
    )
    gates.write_text(agents.GATES.replace("the last move was think", "it has begun"))
    play = ("--play", "agents:chatty", "--phrases", "mine", "--jobs", 2)
    done = cli("gates", "ab", "twice", "--gates", gates, *play, "--json")
    assert json.loads(done.stdout)["verdict"] == "keep"


def test_a_dask_cluster_with_a_worker_killed_part_way(db, cli, gates):
    distributed = pytest.importorskip("distributed")
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    loopback["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster) as client,
    ):
        victims = [min(client.run(os.getpid).values())]

        def watch(pairs):
            if pairs >= 10 and victims:
                os.kill(victims.pop(), signal.SIGKILL)

        result = ab(db, agents.useless, executor=client.get_executor(), watch=watch)
        assert not victims
        assert result == ab(":memory:", agents.useless)
        assert rows(db, "select count(*) from tablua_outcome") == rows(db, "select count(*) from tablua_arm")

        root = {"PYTHONPATH": os.path.dirname(os.path.dirname(os.path.dirname(agents.__file__)))}
        play = ("--play", "tests.measure.agents:saves_steps", "--dask", cluster.scheduler_address)
        assert "twice: keep" in cli("gates", "ab", "twice", "--gates", gates, *play, env=root).stdout
