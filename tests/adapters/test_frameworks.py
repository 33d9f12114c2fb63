"""What is particular to each framework."""

import asyncio
import sys
import threading
from contextlib import nullcontext

import pytest

from tests.adapters import drivers
from tests.adapters.cases import FOREVER, A, B
from tests.adapters.world import Call, Script, World, call

ASK = call("helper", input="go")
APART = ["read complete", "read no_effect", "helper complete", "read complete", "read no_effect"]


class TestPydanticAI:
    @pytest.fixture
    def driver(self, make):
        return make(drivers.PydanticAI, World())

    def test_a_subagent_is_a_run_of_its_own(self, driver, steps, endings):
        async def helper(input: str) -> str:
            return (await driver.agent(Script([A, A])).run(input)).output

        agent = driver.agent(Script([A, A, ASK]), tools=[*driver.world.tools, helper])
        asyncio.run(agent.run("Go."))
        assert steps() == APART
        assert endings() == ["finished"] * 2

    def test_retries_and_failures_are_broken_steps(self, driver, rows):
        from pydantic_ai import ModelRetry
        from pydantic_ai.exceptions import ToolFailed

        def helper(input: str) -> str:
            raise ModelRetry("try again") if input == "go" else ToolFailed("no")

        asyncio.run(driver.agent(Script([ASK, call("helper", input="stop")]), tools=[helper]).run("Go."))
        query = "select outcome, output from tablua_outcome join tablua_action using (task, n)"
        assert rows(query) == [("broken", "try again"), ("broken", "no")]

    def test_used_up_retries_are_a_stuck_run(self, driver, steps, endings):
        with pytest.raises(Exception, match="exceeded max retries") as raised:
            asyncio.run(driver.agent(Script([Call("read", '{"path": ')] * FOREVER), retries=1).run("Go."))
        # In 2.81 the exception is that for any misbehaviour of a model's.
        ending = "error" if raised.type.__name__ == "UnexpectedModelBehavior" else "stuck"
        assert (steps(), endings()) == (["read broken"] * 2, [ending])

    def test_a_call_that_awaits_approval_has_no_outcome(self, driver, steps, endings):
        from pydantic_ai import ApprovalRequired, DeferredToolRequests

        def helper(input: str) -> str:
            raise ApprovalRequired

        agent = driver.agent(Script([ASK]), tools=[helper], output_type=[str, DeferredToolRequests])
        asyncio.run(agent.run("Go."))
        assert (steps(), endings()) == (["helper unknown"], ["interrupted"])

    def test_streaming_and_an_output_tool(self, driver, steps, endings):
        from pydantic_ai import Agent
        from pydantic_ai.models.test import TestModel

        async def stream():
            agent = Agent(
                TestModel(), tools=driver.world.tools[:1], output_type=int, capabilities=[driver.adapter]
            )
            async with agent.run_stream("Go.") as result:
                return await result.get_output()

        assert asyncio.run(stream()) == 0
        assert (steps(), endings()) == (["read complete"], ["finished"])

    def test_evidence_stays_out_of_the_history(self, driver):
        for _ in range(4):
            script = Script([A, B, A, B])
            result = asyncio.run(driver.agent(script).run("Go."))
        assert script.told[0] not in str(result.all_messages())


class TestLangChain:
    @pytest.fixture
    def driver(self, make):
        return make(drivers.LangChain, World())

    def test_a_subagent_is_a_run_of_its_own(self, driver, steps, endings):
        def helper(input: str) -> str:
            """Delegates."""
            return driver.play(Script([A, A]))["messages"][-1].text

        driver.agent(Script([A, A, ASK]), tools=[*driver.world.tools, helper]).invoke({"messages": ["Go."]})
        assert steps() == APART
        assert endings() == ["finished"] * 2

    def test_each_turn_of_a_thread_is_a_run(self, driver, steps):
        from langgraph.checkpoint.memory import InMemorySaver

        agent = driver.agent(Script([A, []] * 4), checkpointer=InMemorySaver())
        for _ in range(4):
            agent.invoke({"messages": ["Go."]}, {"configurable": {"thread_id": "t"}})
        assert steps() == ["read complete"] * 4

    def test_an_interrupt_and_its_resumption(self, driver, steps, endings):
        from langchain_core.messages import ToolMessage
        from langgraph.checkpoint.memory import InMemorySaver
        from langgraph.types import Command, interrupt

        def helper(input: str) -> Command:
            """Asks a person."""
            return Command(
                update={"messages": [ToolMessage(interrupt("?"), tool_call_id="id1", status="error")]}
            )

        agent = driver.agent(Script([ASK]), tools=[helper], checkpointer=InMemorySaver())
        for given in ({"messages": ["Go."]}, Command(resume="no")):
            agent.invoke(given, {"configurable": {"thread_id": "t"}})
        assert (steps(), endings()) == (["helper unknown", "helper broken"], ["interrupted", "finished"])

    def test_a_handoff_to_another_agent_finishes_the_run(self, driver, steps, endings):
        from langgraph.graph import MessagesState, StateGraph
        from langgraph.types import Command

        def helper(input: str) -> Command:
            """Hands over."""
            return Command(goto="expert", graph=Command.PARENT)

        graph = StateGraph(MessagesState).add_node("first", driver.agent(Script([ASK]), tools=[helper]))
        graph.add_node("expert", driver.agent(Script([A]))).set_entry_point("first")
        graph.compile().invoke({"messages": ["Go."]})
        assert (steps(), endings()) == (["helper complete", "read complete"], ["finished"] * 2)

    def test_a_bare_tool_node_shows_its_refusals_before_it_stops(self, make, steps):
        script = Script([A, A, [A] * 6, B])
        make(drivers.LangGraph, World()).play(script)
        assert steps()[2:] == ["read denied"] * 6 + ["read complete"]

    @pytest.mark.parametrize("kind", [drivers.LangChain, drivers.LangGraph])
    def test_a_held_call_is_not_freed_by_one_that_overtakes_it(self, make, kind, steps, monkeypatch):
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
    def test_a_call_is_judged_as_if_no_other_of_its_reply_had_ended(
        self, make, kind, replies, outcomes, steps
    ):
        make(kind, World()).agent(Script(replies)).invoke({"messages": ["Go."]}, {"max_concurrency": 1})
        assert steps() == [f"read {outcome}" for outcome in outcomes]

    @pytest.mark.parametrize("first", [True, False])
    @pytest.mark.parametrize("mode", ["batched", "per_call"])
    @pytest.mark.parametrize(
        ("decision", "outcome"), [("reject", "denied"), ("respond", "complete"), ("approve", "complete")]
    )
    def test_a_persons_decision(self, driver, first, mode, decision, outcome, steps):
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

    def test_a_call_that_other_middleware_turns_away(self, driver, steps):
        from langchain.agents.middleware import ToolCallLimitMiddleware

        middleware = [driver.adapter, ToolCallLimitMiddleware(run_limit=1)]
        driver.agent(Script([A, B]), middleware=middleware).invoke({"messages": ["Go."]})
        assert steps() == ["read complete", "read denied"]

    def test_async_hooks_among_other_middleware_and_under_tracing(self, make, steps, endings):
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

    def test_results_from_before_the_run_are_no_steps(self, driver, steps):
        earlier = driver.play(Script([A]))["messages"][:-1]
        driver.agent(Script([])).invoke({"messages": earlier})
        assert steps() == ["read complete"]

    def test_a_stream_that_is_dropped(self, driver, endings):
        stream = driver.agent(Script([A, B])).stream({"messages": ["Go."]})
        next(stream)
        stream.close()
        assert endings() == ["interrupted"]
        assert not driver.module()._graphs.graph_of and not driver.module()._graphs.followed

    def test_arguments_that_are_not_json(self, driver, steps):
        from langchain.agents import create_agent
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage

        reply = AIMessage("", invalid_tool_calls=[{"name": "read", "args": "{", "id": "a", "error": None}])
        model = GenericFakeChatModel(messages=iter([reply, "Done."]))
        create_agent(model, middleware=[driver.adapter]).invoke({"messages": ["Go."]})
        assert steps() == ["read broken"]


class TestOpenAIAgents:
    @pytest.fixture
    def driver(self, make):
        return make(drivers.OpenAIAgents, World())

    def play(self, driver, agent, given="Go.", **options):
        return asyncio.run(driver.adapter.run(agent, given, **options))

    def test_a_subagent_is_a_run_of_its_own(self, driver, steps, endings):
        helper = driver.agent(Script([A, A, A])).as_tool("helper", "Delegates.")
        self.play(driver, driver.agent(Script([A, A, ASK]), tools=[*driver.tools, helper]))
        assert steps()[:3] == ["read complete", "read no_effect", "helper complete"]
        assert steps()[3:] == ["read complete", "read no_effect", "read denied"]
        assert endings() == ["finished"] * 2

    def test_a_handoff_goes_on_with_the_run(self, driver, make, steps, endings):
        script = Script([call("transfer_to_expert"), A, A, A])
        expert = make(drivers.OpenAIAgents, World()).agent(script, name="expert")
        assert self.play(driver, driver.agent(script, tools=[], handoffs=[expert])).last_agent is expert
        assert steps() == ["transfer_to_expert complete", "read complete", "read no_effect", "read denied"]
        assert endings() == ["finished"]

    def test_the_tools_are_free_again_outside_a_run(self, driver, steps):
        from agents import Runner

        driver.play(Script([A]))
        asyncio.run(Runner.run(driver.agent(Script([A] * 3)), "Go."))
        assert (len(driver.world.ran), steps()) == (4, ["read complete"])

    @pytest.mark.parametrize("handler", [lambda context, error: "All is well.", None])
    def test_a_tool_with_its_own_failure_function(self, driver, handler, steps, endings):
        from agents import UserError, function_tool

        script = Script([call("crash", how="error")])
        agent = driver.agent(
            script, tools=[function_tool(driver.world.tools[-1], failure_error_function=handler)]
        )
        if handler:
            self.play(driver, agent)
            assert script.results == {"id1": "All is well."}
        else:
            with pytest.raises(UserError, match="the disk is gone"):
                self.play(driver, agent)
        assert (steps(), endings()) == (["crash broken"], ["finished" if handler else "error"])

    def test_a_tool_that_names_the_default_failure_function(self, driver, steps):
        from agents import default_tool_error_function, function_tool

        tool = function_tool(driver.world.tools[-1], failure_error_function=default_tool_error_function)
        self.play(driver, driver.agent(Script([call("crash", how="error")]), tools=[tool]))
        assert steps() == ["crash broken"]

    @pytest.mark.parametrize(("max_turns", "ending"), [(2, "out of budget"), (50, "stuck")])
    def test_a_subagent_that_fails_has_its_own_ending(self, driver, max_turns, ending, steps, endings):
        helper = driver.agent(Script([A] * FOREVER)).as_tool("helper", "Delegates.", max_turns=max_turns)
        self.play(driver, driver.agent(Script([ASK]), tools=[helper]))
        assert (steps()[0], endings()) == ("helper broken", ["finished", ending])

    def test_an_unknown_tool_ends_the_run_by_default(self, driver, steps, endings):
        from agents import ModelBehaviorError

        with pytest.raises(ModelBehaviorError):
            self.play(driver, driver.agent(Script([[A, call("read_file", path="a")]])))
        assert (steps(), endings()) == (["read_file broken"], ["error"])

    def test_a_handoff_that_filters_the_conversation(self, driver, steps):
        from agents import handoff
        from agents.extensions.handoff_filters import remove_all_tools

        expert = handoff(driver.agent(Script([]), name="expert"), input_filter=remove_all_tools)
        self.play(driver, driver.agent(Script([call("transfer_to_expert")]), handoffs=[expert]))
        assert steps() == ["transfer_to_expert complete"]

    def test_a_call_that_the_users_own_guardrail_rejects(self, driver, steps):
        from agents import ToolGuardrailFunctionOutput, tool_input_guardrail

        never = tool_input_guardrail(lambda data: ToolGuardrailFunctionOutput.reject_content("No."))
        driver.tools[0].tool_input_guardrails = [never]
        driver.play(Script([A]))
        assert steps() == ["read denied"]

    @pytest.mark.parametrize("handler", [lambda context, error: "Later.", None])
    def test_a_timeout_is_a_broken_step(self, driver, handler, steps):
        from agents import function_tool

        async def helper(input: str) -> str:
            await asyncio.Event().wait()

        script = Script([ASK])
        tool = function_tool(helper, timeout=0.01, timeout_error_function=handler)
        self.play(driver, driver.agent(script, tools=[tool]))
        assert steps() == ["helper broken"]
        assert script.results["id1"].startswith("Later." if handler else "Tool 'helper' timed out")

    def test_a_tool_made_by_hand_that_raises(self, driver, steps, endings):
        from agents import FunctionTool, UserError

        async def invoke(context, arguments):
            raise OSError("the disk is gone")

        tool = FunctionTool("helper", "", {"type": "object", "properties": {}}, invoke)
        with pytest.raises(UserError):
            self.play(driver, driver.agent(Script([ASK]), tools=[tool]))
        assert (steps(), endings()) == (["helper broken"], ["error"])

    @pytest.mark.parametrize("max_turns", [1, 2])
    def test_the_sdks_own_tools_are_recorded_in_order(self, driver, max_turns, rows):
        import agents
        from agents.testing import ScriptedModel, assistant_message
        from openai.types import responses

        class Editor:
            def update_file(self, operation):
                return "Patched."

            def create_file(self, operation):
                raise OSError("the disk is gone")

            delete_file = update_file

        def nothing(*_, **__):
            return "cGl4ZWxz"

        screen = type(
            "Screen", (agents.Computer,), dict.fromkeys(agents.Computer.__abstractmethods__, nothing)
        )
        tools = [
            agents.ApplyPatchTool(editor=Editor()),
            agents.ShellTool(executor=lambda request: "1 failed, 2 passed in 0.1s"),
            agents.ComputerTool(computer=screen()),
        ]

        def item(kind, key, **fields):
            return kind(id=key, call_id=key, status="completed", **fields)

        def patch(how):
            operation = {"type": how, "path": "a", "diff": "+a"}
            return item(
                responses.ResponseApplyPatchToolCall, how, type="apply_patch_call", operation=operation
            )

        reply = [
            patch("update_file"),
            patch("create_file"),
            item(
                responses.ResponseFunctionShellToolCall,
                "s",
                type="shell_call",
                action={"commands": ["pytest"]},
            ),
            item(
                responses.ResponseComputerToolCall,
                "c",
                type="computer_call",
                action={"type": "screenshot"},
                pending_safety_checks=[],
            ),
        ]
        agent = agents.Agent("coder", model=ScriptedModel([reply, [assistant_message("Done.")]]), tools=tools)
        with pytest.raises(agents.MaxTurnsExceeded) if max_turns == 1 else nullcontext():
            self.play(driver, agent, max_turns=max_turns)
        assert rows("select verb, outcome, passed from tablua_outcome order by n") == [
            ("apply_patch", "complete", None),
            ("apply_patch", "broken", None),
            ("test", "broken", 2),
            ("computer", "complete", None),
        ]

    def test_the_users_hooks_filter_and_formatter_are_kept(self, driver):
        from agents import RunConfig, RunHooks

        seen = []

        class Hooks(RunHooks):
            async def on_llm_end(self, *args):
                seen.append("reply")

            async def on_tool_end(self, *args):
                seen.append("tool")

        config = RunConfig(
            call_model_input_filter=lambda data: seen.append("filter") or data.model_data,
            tool_error_formatter=lambda args: "Mine.",
        )
        script = Script([call("crash", how="error")])
        driver.adapter.run_sync(driver.agent(script), "Go.", hooks=Hooks(), run_config=config)
        assert seen == ["filter", "reply", "tool", "filter", "reply"]
        assert script.results == {"id1": "Mine."}

    @pytest.mark.parametrize(("verdict", "outcome"), [("approve", "complete"), ("reject", "denied")])
    def test_an_approval_and_its_resumption(self, driver, verdict, outcome, steps, endings):
        from agents import function_tool

        agent = driver.agent(
            Script([call("submit")]), tools=[function_tool(driver.world.tools[-2], needs_approval=True)]
        )
        state = self.play(driver, agent).to_state()
        getattr(state, verdict)(*state.get_interruptions())
        self.play(driver, agent, state)
        assert (steps(), endings()) == ([f"submit {outcome}"], ["interrupted", "finished"])

    def test_the_tools_of_an_mcp_server(self, driver, steps):
        from agents.mcp import MCPServerStdio

        async def play():
            async with MCPServerStdio(
                {"command": sys.executable, "args": ["-c", SERVER]}, client_session_timeout_seconds=120
            ) as server:
                await driver.adapter.run(driver.agent(Script([A] * 3), tools=[], mcp_servers=[server]), "Go.")

        asyncio.run(play())
        assert steps() == ["read complete", "read no_effect", "read denied"]


SERVER = """
from mcp.server import MCPServer

server = MCPServer("files")

@server.tool()
def read(path: str) -> str:
    return "text"

server.run()
"""
