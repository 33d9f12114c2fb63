"""What is particular to the OpenAI Agents SDK."""

import asyncio
import sys
from contextlib import nullcontext

import pytest

from tests.adapters import drivers
from tests.adapters.cases import ASK, FOREVER, A
from tests.adapters.world import Script, World, call


@pytest.fixture
def driver(make):
    return make(drivers.OpenAIAgents, World())


def play(driver, agent, given="Go.", **options):
    return asyncio.run(driver.adapter.run(agent, given, **options))


def test_a_subagent_is_a_run_of_its_own(driver, steps, endings):
    helper = driver.agent(Script([A, A, A])).as_tool("helper", "Delegates.")
    play(driver, driver.agent(Script([A, A, ASK]), tools=[*driver.tools, helper]))
    assert steps()[:3] == ["read complete", "read no_effect", "helper complete"]
    assert steps()[3:] == ["read complete", "read no_effect", "read denied"]
    assert endings() == ["finished"] * 2


def test_a_handoff_goes_on_with_the_run(driver, make, steps, endings):
    script = Script([call("transfer_to_expert"), A, A, A])
    expert = make(drivers.OpenAIAgents, World()).agent(script, name="expert")
    assert play(driver, driver.agent(script, tools=[], handoffs=[expert])).last_agent is expert
    assert steps() == ["transfer_to_expert complete", "read complete", "read no_effect", "read denied"]
    assert endings() == ["finished"]


def test_the_tools_are_free_again_outside_a_run(driver, steps):
    from agents import Runner

    driver.play(Script([A]))
    asyncio.run(Runner.run(driver.agent(Script([A] * 3)), "Go."))
    assert (len(driver.world.ran), steps()) == (4, ["read complete"])


@pytest.mark.parametrize("handler", [lambda context, error: "All is well.", None])
def test_a_tool_with_its_own_failure_function(driver, handler, steps, endings):
    from agents import UserError, function_tool

    script = Script([call("crash", how="error")])
    agent = driver.agent(
        script, tools=[function_tool(driver.world.tools[-1], failure_error_function=handler)]
    )
    if handler:
        play(driver, agent)
        assert script.results == {"id1": "All is well."}
    else:
        with pytest.raises(UserError, match="the disk is gone"):
            play(driver, agent)
    assert (steps(), endings()) == (["crash broken"], ["finished" if handler else "error"])


def test_a_tool_that_names_the_default_failure_function(driver, steps):
    from agents import default_tool_error_function, function_tool

    tool = function_tool(driver.world.tools[-1], failure_error_function=default_tool_error_function)
    play(driver, driver.agent(Script([call("crash", how="error")]), tools=[tool]))
    assert steps() == ["crash broken"]


@pytest.mark.parametrize(("max_turns", "ending"), [(2, "out of budget"), (50, "stuck")])
def test_a_subagent_that_fails_has_its_own_ending(driver, max_turns, ending, steps, endings):
    helper = driver.agent(Script([A] * FOREVER)).as_tool("helper", "Delegates.", max_turns=max_turns)
    play(driver, driver.agent(Script([ASK]), tools=[helper]))
    assert (steps()[0], endings()) == ("helper broken", ["finished", ending])


def test_an_unknown_tool_ends_the_run_by_default(driver, steps, endings):
    from agents import ModelBehaviorError

    with pytest.raises(ModelBehaviorError):
        play(driver, driver.agent(Script([[A, call("read_file", path="a")]])))
    assert (steps(), endings()) == (["read_file broken"], ["error"])


def test_a_handoff_that_filters_the_conversation(driver, steps):
    from agents import handoff
    from agents.extensions.handoff_filters import remove_all_tools

    expert = handoff(driver.agent(Script([]), name="expert"), input_filter=remove_all_tools)
    play(driver, driver.agent(Script([call("transfer_to_expert")]), handoffs=[expert]))
    assert steps() == ["transfer_to_expert complete"]


def test_a_call_that_the_users_own_guardrail_rejects(driver, steps):
    from agents import ToolGuardrailFunctionOutput, tool_input_guardrail

    never = tool_input_guardrail(lambda data: ToolGuardrailFunctionOutput.reject_content("No."))
    driver.tools[0].tool_input_guardrails = [never]
    driver.play(Script([A]))
    assert steps() == ["read denied"]


@pytest.mark.parametrize("handler", [lambda context, error: "Later.", None])
def test_a_timeout_is_a_broken_step(driver, handler, steps):
    from agents import function_tool

    async def helper(input: str) -> str:
        await asyncio.Event().wait()

    script = Script([ASK])
    tool = function_tool(helper, timeout=0.01, timeout_error_function=handler)
    play(driver, driver.agent(script, tools=[tool]))
    assert steps() == ["helper broken"]
    assert script.results["id1"].startswith("Later." if handler else "Tool 'helper' timed out")


def test_a_tool_made_by_hand_that_raises(driver, steps, endings):
    from agents import FunctionTool, UserError

    async def invoke(context, arguments):
        raise OSError("the disk is gone")

    tool = FunctionTool("helper", "", {"type": "object", "properties": {}}, invoke)
    with pytest.raises(UserError):
        play(driver, driver.agent(Script([ASK]), tools=[tool]))
    assert (steps(), endings()) == (["helper broken"], ["error"])


@pytest.mark.parametrize("max_turns", [1, 2])
def test_the_sdks_own_tools_are_recorded_in_order(driver, max_turns, rows):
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

    screen = type("Screen", (agents.Computer,), dict.fromkeys(agents.Computer.__abstractmethods__, nothing))
    tools = [
        agents.ApplyPatchTool(editor=Editor()),
        agents.ShellTool(executor=lambda request: "1 failed, 2 passed in 0.1s"),
        agents.ComputerTool(computer=screen()),
    ]

    def item(kind, key, **fields):
        return kind(id=key, call_id=key, status="completed", **fields)

    def patch(how):
        operation = {"type": how, "path": "a", "diff": "+a"}
        return item(responses.ResponseApplyPatchToolCall, how, type="apply_patch_call", operation=operation)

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
        play(driver, agent, max_turns=max_turns)
    assert rows("select verb, outcome, passed from tablua_outcome order by n") == [
        ("apply_patch", "complete", None),
        ("apply_patch", "broken", None),
        ("test", "broken", 2),
        ("computer", "complete", None),
    ]


def test_the_users_hooks_filter_and_formatter_are_kept(driver):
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
def test_an_approval_and_its_resumption(driver, verdict, outcome, steps, endings):
    from agents import function_tool

    agent = driver.agent(
        Script([call("submit")]), tools=[function_tool(driver.world.tools[-2], needs_approval=True)]
    )
    state = play(driver, agent).to_state()
    getattr(state, verdict)(*state.get_interruptions())
    play(driver, agent, state)
    assert (steps(), endings()) == ([f"submit {outcome}"], ["interrupted", "finished"])


def test_the_tools_of_an_mcp_server(driver, steps):
    from agents.mcp import MCPServerStdio

    async def serve():
        async with MCPServerStdio(
            {"command": sys.executable, "args": ["-c", SERVER]}, client_session_timeout_seconds=120
        ) as server:
            await driver.adapter.run(driver.agent(Script([A] * 3), tools=[], mcp_servers=[server]), "Go.")

    asyncio.run(serve())
    assert steps() == ["read complete", "read no_effect", "read denied"]


SERVER = """
from mcp.server import MCPServer

server = MCPServer("files")

@server.tool()
def read(path: str) -> str:
    return "text"

server.run()
"""
