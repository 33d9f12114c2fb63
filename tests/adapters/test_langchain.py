"""What is particular to LangChain and LangGraph."""

import asyncio
import threading

import pytest

from tests.adapters import drivers
from tests.adapters.cases import APART, ASK, A, B
from tests.adapters.world import Script, World, call


@pytest.fixture
def driver(make):
    return make(drivers.LangChain, World())


def test_a_subagent_is_a_run_of_its_own(driver, steps, endings):
    def helper(input: str) -> str:
        """Delegates."""
        return driver.play(Script([A, A]))["messages"][-1].text

    driver.agent(Script([A, A, ASK]), tools=[*driver.world.tools, helper]).invoke({"messages": ["Go."]})
    assert steps() == APART
    assert endings() == ["finished"] * 2


def test_each_turn_of_a_thread_is_a_run(driver, steps):
    from langgraph.checkpoint.memory import InMemorySaver

    agent = driver.agent(Script([A, []] * 4), checkpointer=InMemorySaver())
    for _ in range(4):
        agent.invoke({"messages": ["Go."]}, {"configurable": {"thread_id": "t"}})
    assert steps() == ["read complete"] * 4


def test_an_interrupt_and_its_resumption(driver, steps, endings):
    from langchain_core.messages import ToolMessage
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command, interrupt

    def helper(input: str) -> Command:
        """Asks a person."""
        return Command(update={"messages": [ToolMessage(interrupt("?"), tool_call_id="id1", status="error")]})

    agent = driver.agent(Script([ASK]), tools=[helper], checkpointer=InMemorySaver())
    for given in ({"messages": ["Go."]}, Command(resume="no")):
        agent.invoke(given, {"configurable": {"thread_id": "t"}})
    assert (steps(), endings()) == (["helper unknown", "helper broken"], ["interrupted", "finished"])


def test_a_handoff_to_another_agent_finishes_the_run(driver, steps, endings):
    from langgraph.graph import MessagesState, StateGraph
    from langgraph.types import Command

    def helper(input: str) -> Command:
        """Hands over."""
        return Command(goto="expert", graph=Command.PARENT)

    graph = StateGraph(MessagesState).add_node("first", driver.agent(Script([ASK]), tools=[helper]))
    graph.add_node("expert", driver.agent(Script([A]))).set_entry_point("first")
    graph.compile().invoke({"messages": ["Go."]})
    assert (steps(), endings()) == (["helper complete", "read complete"], ["finished"] * 2)


def test_a_bare_tool_node_shows_its_refusals_before_it_stops(make, steps):
    script = Script([A, A, [A] * 6, B])
    make(drivers.LangGraph, World()).play(script)
    assert steps()[2:] == ["read denied"] * 6 + ["read complete"]


@pytest.mark.parametrize("kind", [drivers.LangChain, drivers.LangGraph])
def test_a_held_call_is_not_freed_by_one_that_overtakes_it(make, kind, steps, monkeypatch):
    driver, overtaken = make(kind, World()), threading.Event()
    wrap = type(driver.adapter).wrap_tool_call

    def delayed(adapter, request, handler):
        if request.tool_call["id"] == "id3":
            assert overtaken.wait(30)
        result = wrap(adapter, request, handler)
        if request.tool_call["id"] == "id4":
            overtaken.set()
        return result

    monkeypatch.setattr(type(driver.adapter), "wrap_tool_call", delayed)
    driver.play(Script([A, A, [A, B]]))
    assert steps()[2:] == ["read complete", "read denied"]


@pytest.mark.parametrize("kind", [drivers.LangChain, drivers.LangGraph])
@pytest.mark.parametrize(
    ("replies", "outcomes"),
    [
        ([A, A, [B, A]], ["complete", "no_effect", "complete", "denied"]),
        ([A, [A, A]], ["complete", "no_effect", "no_effect"]),
    ],
)
def test_a_call_is_judged_as_if_no_other_of_its_reply_had_ended(make, kind, replies, outcomes, steps):
    make(kind, World()).agent(Script(replies)).invoke({"messages": ["Go."]}, {"max_concurrency": 1})
    assert steps() == [f"read {outcome}" for outcome in outcomes]


@pytest.mark.parametrize("first", [True, False])
@pytest.mark.parametrize("mode", ["batched", "per_call"])
@pytest.mark.parametrize(
    ("decision", "outcome"), [("reject", "denied"), ("respond", "complete"), ("approve", "complete")]
)
def test_a_persons_decision(driver, first, mode, decision, outcome, steps):
    from langchain.agents.middleware import HumanInTheLoopMiddleware
    from langgraph.checkpoint.memory import InMemorySaver
    from langgraph.types import Command

    person = HumanInTheLoopMiddleware({"submit": {"allowed_decisions": [decision]}}, interrupt_mode=mode)
    middleware = [driver.adapter, person] if first else [person, driver.adapter]
    agent = driver.agent(Script([call("submit"), A]), middleware=middleware, checkpointer=InMemorySaver())
    said = {"type": decision} | ({} if decision == "approve" else {"message": "Not yet."})
    resume = Command(resume=said if mode == "per_call" else {"decisions": [said]})
    for given in ({"messages": ["Go."]}, resume, {"messages": ["Thanks."]}):
        agent.invoke(given, {"configurable": {"thread_id": "t"}})
    cut_off = ["submit unknown"] * (first and mode == "per_call")
    assert steps() == [*cut_off, f"submit {outcome}", "read complete"]


def test_a_call_that_other_middleware_turns_away(driver, steps):
    from langchain.agents.middleware import ToolCallLimitMiddleware

    middleware = [driver.adapter, ToolCallLimitMiddleware(run_limit=1)]
    driver.agent(Script([A, B]), middleware=middleware).invoke({"messages": ["Go."]})
    assert steps() == ["read complete", "read denied"]


def test_async_hooks_among_other_middleware_and_under_tracing(make, steps, endings):
    from unittest.mock import MagicMock

    from langchain.agents.middleware import ModelRetryMiddleware, ToolRetryMiddleware
    from langsmith import Client, tracing_context

    driver, client = make(drivers.LangChainAsync, World()), MagicMock(Client, otel_exporter=None)
    middleware = [ToolRetryMiddleware(), driver.adapter, ModelRetryMiddleware()]
    agent = driver.agent(Script([A, A, A]), middleware=middleware)
    with tracing_context(enabled=True, client=client):
        asyncio.run(agent.ainvoke({"messages": ["Go."]}))
    assert (steps(), endings()) == (["read complete", "read no_effect", "read denied"], ["finished"])
    spans = {made.kwargs["name"]: made.kwargs["inputs"] for made in client.create_run.call_args_list}
    assert "read" in spans and not spans["Tablua.awrap_model_call"]


def test_results_from_before_the_run_are_no_steps(driver, steps):
    earlier = driver.play(Script([A]))["messages"][:-1]
    driver.agent(Script([])).invoke({"messages": earlier})
    assert steps() == ["read complete"]


def test_a_stream_that_is_dropped(driver, endings):
    stream = driver.agent(Script([A, B])).stream({"messages": ["Go."]})
    next(stream)
    stream.close()
    assert endings() == ["interrupted"]
    assert not driver.module()._graphs.graph_of and not driver.module()._graphs.followed


def test_arguments_that_are_not_json(driver, steps):
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
    from langchain_core.messages import AIMessage

    reply = AIMessage("", invalid_tool_calls=[{"name": "read", "args": "{", "id": "a", "error": None}])
    model = GenericFakeChatModel(messages=iter([reply, "Done."]))
    create_agent(model, middleware=[driver.adapter]).invoke({"messages": ["Go."]})
    assert steps() == ["read broken"]
