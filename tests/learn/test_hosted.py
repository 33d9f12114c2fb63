"""The real tabpfn-client against a stand-in server. Nothing here has met the real service."""

import socket
import threading
from importlib.util import find_spec

import pytest

import tablua
from tablua.learn.hosted import TabPFN
from tests.learn.agents import MOVES, stored, write_rows

pytestmark = pytest.mark.skipif(not find_spec("tabpfn_client"), reason="needs the tabpfn extra")


@pytest.fixture(scope="module")
def server():
    from tests.learn.tabpfn_server import Service

    with Service() as service, pytest.MonkeyPatch.context() as patch:
        threading.Thread(target=service.serve_forever, daemon=True).start()
        patch.setenv("TABPFN_CLIENT_API_URL", service.url)
        patch.setenv("no_proxy", "127.0.0.1")
        from tabpfn_client.client import ServiceClient

        assert ServiceClient.base_url == service.url, "the client was imported before its URL was set"
        yield service
        service.released.set()
        service.shutdown()


@pytest.fixture
def service(server, record, monkeypatch):
    from tabpfn_client.client import ServiceClient

    ServiceClient.reset_authorization()
    monkeypatch.delenv("TABPFN_TOKEN", raising=False)
    monkeypatch.setenv("PRIORLABS_API_KEY", "test-key")
    server.reset()
    write_rows(record, 30)
    return server


def hosted(record, **settings):
    return tablua.Learner(record, TabPFN(**{"timeout": 60} | settings))


def test_it_ranks_pricing_first_and_sends_only_numbers(service, record):
    record.state("u", 1, stage="secret stage", cause="a private note", facts={"customer": "private name"})
    record.outcome("u", 1, "good", "complete")
    assert tablua.Learner(record, "tabpfn").rank(MOVES, task="t", n=30)[0].move == "good"
    assert [call for call in service.calls if "upload" not in call] == [
        *("estimate_cost", "fit", "estimate_cost", "predict")
    ]
    assert service.keys == {"Bearer test-key"}
    assert len(service.uploads) == 3
    for table in service.uploads.values():
        assert {dtype.kind for dtype in table.dtypes} <= set("if")
        assert all(str(column).isdecimal() for column in table.columns)


def test_the_default_model_sends_nothing(service, learner):
    assert learner.rank(MOVES)
    assert service.calls == []


def test_a_seen_state_is_not_paid_for_and_a_fit_is_reused_by_id(service, record):
    learner = hosted(record)
    assert learner.rank(MOVES) == learner.rank(MOVES) == hosted(record).rank(MOVES)
    assert (service.calls.count("fit"), service.calls.count("predict")) == (1, 2)
    assert [stored(record)[0]] == list(service.fits)


def test_a_lapsed_fit_is_made_again_once(service, record):
    assert hosted(record).rank(MOVES)
    service.fits.clear()
    assert hosted(record).rank(MOVES)
    assert service.calls.count("fit") == 2
    service.forgetful, learner = True, hosted(record)
    for _ in range(3):
        assert "no longer has the fit" in learner.rank(MOVES).why
    assert service.calls.count("fit") == 3


def test_budgets_hold_across_learners(service, record):
    def rank(task):
        return hosted(record, per_run=25_000, per_day=35_000).rank(MOVES, task=task)

    assert rank("a")
    assert rank("a")
    assert "this run" in rank("a").why
    assert rank("b")
    assert "today" in rank("c").why
    assert service.calls.count("predict") == 3


def test_no_rows_leave_for_a_fit_that_the_budget_could_not_use(service, record):
    assert "budget" in hosted(record, per_day=5000).rank(MOVES).why
    assert service.uploads == {}


@pytest.mark.parametrize("call", ["estimate_cost", "fit", "predict"])
@pytest.mark.parametrize("status", [401, 429, 500, 503])
def test_a_refusal_is_a_reason_and_the_service_is_then_left_alone(service, record, call, status):
    service.faults[call] = status
    with tablua.Harness(record, model=TabPFN(timeout=60)) as harness, harness.start("a") as run:
        why, made = run.offer(MOVES).ranking.why, len(service.calls)
        assert str(status) in why
        assert "test-key" not in why
        run.record("good")
        assert not run.offer(MOVES).ranking
        assert len(service.calls) == made


def test_a_service_that_hangs_is_given_up_on_and_tried_again_later(service, record):
    assert hosted(record).rank(MOVES)
    service.faults["predict"], learner = "hang", hosted(record, timeout=1, pause=0)
    assert "did not answer in 1 s" in learner.rank(MOVES).why
    service.faults.clear()
    assert any(learner.rank(MOVES) for _ in range(10))


def test_with_no_key_it_says_which_to_set(service, record, monkeypatch):
    monkeypatch.delenv("PRIORLABS_API_KEY")
    assert "TABPFN_TOKEN or PRIORLABS_API_KEY" in hosted(record).rank(MOVES).why
    assert service.calls == []


def test_an_unreachable_service_is_a_reason(service, cli):
    with socket.socket() as deaf:  # bound, so that the port is ours, and never listening
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        assert "ConnectError" in cli("rank", "--model", "tabpfn", env={"TABPFN_CLIENT_API_URL": url}).stderr
