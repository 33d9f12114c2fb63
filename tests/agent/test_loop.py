"""The loop and its deciders in a small world, with the real SDKs against loopback servers."""

import json
import socket
import subprocess
import sys
import time

import httpx2
import pytest

import tablua
from tablua.agent import Choice, Ending, Prompt, Result, ServiceError, Situation, play
from tablua.agent.chat import ChatModel, mercury
from tablua.agent.deciders import ChatDecider
from tablua.agent.hindsight import label_steps
from tablua.agent.jev import Jev
from tablua.agent.services import Price
from tablua.errors import InputError
from tests.agent.projects import steps
from tests.agent.servers import Http, answers, choice, completion, failure, serve
from tests.support import rows

PROMPT = Prompt("Always this.", "Now that.")


class Riddle:
    """Solved when the writer says "open", or by `pick`. `knock` never helps."""

    def __init__(self, moves=("ask", "knock")):
        self.moves = moves

    def look(self, run):
        if run.history.state.passed:
            return Ending("finished", "It opened.", works=True)
        return Situation("shut", {move: f"Try to {move}." for move in self.moves}, brief="Open the door.")

    def perform(self, run, move, writer):
        opened = move == "pick" or (move == "ask" and writer.write(PROMPT).text == "open")
        return Result(f"{move} {run.n}", passed=int(opened), total=1)


@pytest.fixture
def riddle(db):
    def run(writer_says=("open",), decider=None, price=None, **limits):
        with (
            serve(writer_says) as server,
            tablua.Harness(db, gates=None, mode="off") as harness,
            harness.start("door") as run,
        ):
            return play(run, Riddle(), decider, ChatModel(server.url, "m", price=price), **limits)

    return run


def test_tokens_and_cost_are_recorded_and_the_limit_is_kept(riddle, db):
    end = riddle(["no"], price=Price(1000, 5000), max_cost=0.5)
    assert end.ending == "out of budget"
    assert rows(db, "select tokens_in, tokens_out, cost from tablua_step") == [(100, 20, 0.2)] * 3


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (completion("open", finish="length"), "cut off"),
        (completion(None, refusal="I will not."), "refused: I will not."),
        (completion("open", finish="content_filter"), "refused"),
        (completion([{"type": "refusal", "refusal": "I will not."}]), "refused: I will not."),
        (completion(None), "empty"),
        (completion([]), "empty"),
    ],
)
def test_a_reply_of_no_use_is_a_broken_step_that_is_still_paid_for(riddle, db, reply, why):
    assert riddle([reply, "open"]).works
    assert steps(db) == [("ask", "broken"), ("ask", "complete")]
    assert why in rows(db, "select output from tablua_action where n = 1")[0][0]
    assert rows(db, "select tokens_out from tablua_step") == [(20,), (20,)]


def test_a_passing_rate_limit_costs_no_step(riddle, db):
    assert riddle([failure(429), failure(503), "open"]).works
    assert steps(db) == [("ask", "complete")]


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        (failure(401), "Check the key"),
        (failure(402), "Add credit"),
        (failure(404), "Check the URL"),
        (failure(429), "rate limit"),
        (failure(500), "Try again later"),
        (Http(200, b"<html>"), "no usable answer"),
        (Http(200, {"choices": []}), "no usable answer"),
        (Http(200, {"error": {"message": "upstream"}}), "no usable answer"),
    ],
)
def test_an_outage_ends_the_run_and_blames_no_move(riddle, db, reply, why):
    end = riddle([reply])
    assert end.ending == "error"
    assert why in end.reason
    assert rows(db, "select ending, works from tablua_run") == [("error", None)]
    assert steps(db) == []


def test_a_slow_server_and_a_closed_port():
    with serve([lambda _: time.sleep(1)]) as server, pytest.raises(ServiceError, match="timed out"):
        ChatModel(server.url, "m", timeout=0.1, retries=0).write(PROMPT)
    with socket.socket() as closed, pytest.raises(ServiceError, match="that it is up"):
        closed.bind(("127.0.0.1", 0))
        ChatModel(f"http://127.0.0.1:{closed.getsockname()[1]}", "m", retries=0).write(PROMPT)


def test_a_key_goes_only_to_its_own_service_and_into_no_message(monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENROUTER_API_KEY", "INCEPTION_API_KEY"):
        monkeypatch.setenv(name, "made-up-key")
    with serve(["hello", failure(401, "bad key given-key-1")]) as server:
        ChatModel(server.root, "m").write(PROMPT)
        with pytest.raises(ServiceError) as raised:
            (model := ChatModel(server.url, "m", "given-key-1")).write(PROMPT)
    assert [request[:2] for request in server.requests] == [
        ("/v1/chat/completions", key) for key in ("none", "given-key-1")
    ]
    assert "given-key-1" not in f"{raised.value} {model!r}"
    assert server.requests[0].prompt == "Always this.\nNow that."


def test_a_model_that_takes_no_temperature_is_asked_without():
    with serve([failure(400, "Unsupported value: 'temperature'"), "hello"]) as server:
        assert ChatModel(server.url, "m").write(PROMPT).text == "hello"
    assert ["temperature" in request.body for request in server.requests] == [True, False]


def test_openrouter_through_a_hosts_own_client(monkeypatch, db):
    monkeypatch.setenv("OPENROUTER_API_KEY", "router-key")
    seen = []

    def answer(request):
        seen.append(
            (str(request.url), request.headers["Authorization"], json.loads(request.content)["model"])
        )
        jev = request.url.path.endswith("systemone")
        reply = answers({"next": choice("ask")}, cost=0.25) if jev else completion("open", cost=0.5)
        return httpx2.Response(200, json=reply.body)

    client = httpx2.Client(transport=httpx2.MockTransport(answer))
    with tablua.Harness(db, mode="off") as harness, harness.start("door") as run:
        play(run, Riddle(), Jev(http_client=client), mercury(http_client=client))
    assert seen == [
        ("https://openrouter.ai/api/v1/systemone", "Bearer router-key", "jev-latest"),
        ("https://openrouter.ai/api/v1/chat/completions", "Bearer router-key", "inception/mercury-2.5"),
    ]
    assert rows(db, "select cost from tablua_run") == [(0.75,)]


@pytest.mark.parametrize(
    ("said", "fault"),
    [
        (choice("dance"), "jev chose 'dance', which was not offered"),
        ({"type": "refusal"}, "jev made no choice"),
        ({"type": "choice", "choice": "knock"}, "jev made no choice"),
    ],
)
def test_when_jev_gives_no_open_move_the_default_takes_the_step(riddle, db, said, fault):
    with serve([answers({"next": said})]) as jev:
        assert riddle(decider=Jev(key="key", url=jev.root)).works
    assert rows(db, "select chosen, by from tablua_decision") == [("ask", "order")]
    assert rows(db, "select name, form from tablua_feature") == [("decider_fault", fault)]


@pytest.mark.parametrize("status", [401, 402, 429, 529])
def test_an_outage_of_jev_ends_the_run(riddle, status):
    with serve([failure(status)]) as jev:
        end = riddle(decider=Jev(key="key", url=jev.root))
    assert end.ending == "error"
    assert f"Jev answered HTTP {status}" in end.reason


def test_jev_without_a_key():
    with pytest.raises(InputError, match="TYPESAFE_API_KEY"):
        Jev()


@pytest.mark.parametrize(
    ("said", "decision"),
    [
        ('```json\n{"probabilities": {"knock": 0.8, "ask": 0.2}, "cause": "logic"}\n```', ("knock", "chat")),
        ('{"move": "knock"}', ("knock", "chat")),
        ("knock.", ("knock", "chat")),
        ("I would `knock` first.", ("knock", "chat")),
        ('{"probabilities": {"knock": "much"}}', ("ask", "order")),
        ("Let me see {", ("ask", "order")),
    ],
)
def test_a_chat_model_decides(riddle, db, said, decision):
    with serve([said]) as server:
        riddle(decider=ChatDecider(ChatModel(server.url, "m")), max_steps=1)
    assert rows(db, "select chosen, by from tablua_decision") == [decision]
    assert "Try to knock." in server.requests[0].prompt


@pytest.mark.parametrize("url", ["localhost:11434", "http://127.0.0.1:port/v1", "http://[::1/v1"])
def test_a_mistyped_url_is_named(url):
    for make in (lambda: ChatModel(url, "m"), lambda: Jev(key="k", url=url)):
        with pytest.raises(InputError, match="is not a URL"):
            make()


def test_a_reply_in_parts_is_its_text_without_the_reasoning():
    parts = [
        {"type": "thinking", "thinking": [{"text": "Hm."}]},
        *({"type": "text", "text": t} for t in "ab"),
    ]
    with serve([completion(parts)]) as server:
        assert ChatModel(server.url, "m").write(PROMPT).text == "ab"


def test_half_a_character_in_a_reply_is_replaced():
    with serve(["a\ud83db"]) as server:
        assert ChatModel(server.url, "m").write(PROMPT).text == "a?b"


def test_a_chat_model_labels_in_hindsight(db):
    with serve(['{"1": 0.9, "7": 1}']) as server, tablua.Harness(db, mode="off") as harness:
        play(run := harness.start("door"), Riddle(["pick"]))
        label_steps(run, ChatDecider(ChatModel(server.url, "m")))
    assert rows(db, "select n, head, value, source from tablua_label") == [(1, "contrib", 0.9, "chat")]


def test_the_default_decider_leaves_the_order_once_the_record_knows_better(db):
    class InTurn:
        def decide(self, run, situation, offer):
            return Choice({"pick" if run.n > len(run.task) % 3 * 4 else "knock": 1}, "teacher")

    world = Riddle(["knock", "pick"])
    with tablua.Harness(db, gates=None) as harness:
        assert play(harness.start("first"), world, max_steps=3).ending == "out of budget"
        for n in range(40):
            play(harness.start("x" * (n + 1)), world, InTurn())
    with tablua.Harness(db, gates=None) as harness:
        assert play(harness.start("last"), world, max_steps=3).works
    assert rows(db, "select chosen, by from tablua_decision where task = 'last'") == [("pick", "learner")]


def test_when_every_move_is_held_the_run_is_stuck(db):
    with tablua.Harness(db, gates="builder", mode="off") as harness:
        end = play(harness.start("door"), Riddle(["undo"]))
    assert end.ending == "stuck"
    assert "undo_regressed" in end.reason


def test_the_loop_loads_no_sdk():
    check = "import sys, tablua.agent; assert not {'openai', 'typesafe_sdk', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)
