"""What is particular to each framework."""

import asyncio
import sys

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
        with pytest.raises(Exception, match="exceeded max retries"):
            asyncio.run(driver.agent(Script([Call("read", '{"path": ')] * FOREVER), retries=1).run("Go."))
        assert (steps(), endings()) == (["read broken"] * 2, ["stuck"])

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

    def test_an_unknown_tool_ends_the_run_by_default(self, driver, steps, endings):
        from agents import ModelBehaviorError

        with pytest.raises(ModelBehaviorError):
            self.play(driver, driver.agent(Script([call("raed", path="a")])))
        assert (steps(), endings()) == (["raed broken"], ["error"])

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

    def test_an_approval_and_its_resumption(self, driver, steps, endings):
        from agents import function_tool

        agent = driver.agent(
            Script([call("submit")]), tools=[function_tool(driver.world.tools[-2], needs_approval=True)]
        )
        state = self.play(driver, agent).to_state()
        state.approve(*state.get_interruptions())
        self.play(driver, agent, state)
        assert (steps(), endings()) == (["submit complete"], ["interrupted", "finished"])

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
