"""What is particular to pydantic-ai."""

import asyncio

import pytest

from tests.adapters import drivers
from tests.adapters.cases import APART, ASK, FOREVER, A, B
from tests.adapters.world import Call, Script, World, call


@pytest.fixture
def driver(make):
    return make(drivers.PydanticAI, World())


def test_a_subagent_is_a_run_of_its_own(driver, steps, endings):
    async def helper(input: str) -> str:
        return (await driver.agent(Script([A, A])).run(input)).output

    agent = driver.agent(Script([A, A, ASK]), tools=[*driver.world.tools, helper])
    asyncio.run(agent.run("Go."))
    assert steps() == APART
    assert endings() == ["finished"] * 2


def test_retries_and_failures_are_broken_steps(driver, rows):
    from pydantic_ai import ModelRetry
    from pydantic_ai.exceptions import ToolFailed

    def helper(input: str) -> str:
        raise ModelRetry("try again") if input == "go" else ToolFailed("no")

    asyncio.run(driver.agent(Script([ASK, call("helper", input="stop")]), tools=[helper]).run("Go."))
    query = "select outcome, output from tablua_outcome join tablua_action using (task, n)"
    assert rows(query) == [("broken", "try again"), ("broken", "no")]


def test_used_up_retries_are_a_stuck_run(driver, steps, endings):
    with pytest.raises(Exception, match="exceeded max retries") as raised:
        asyncio.run(driver.agent(Script([Call("read", '{"path": ')] * FOREVER), retries=1).run("Go."))
    # In 2.81 the exception is that for any misbehaviour of a model's.
    ending = "error" if raised.type.__name__ == "UnexpectedModelBehavior" else "stuck"
    assert (steps(), endings()) == (["read broken"] * 2, [ending])


def test_a_call_that_awaits_approval_has_no_outcome(driver, steps, endings):
    from pydantic_ai import ApprovalRequired, DeferredToolRequests

    def helper(input: str) -> str:
        raise ApprovalRequired

    agent = driver.agent(Script([ASK]), tools=[helper], output_type=[str, DeferredToolRequests])
    asyncio.run(agent.run("Go."))
    assert (steps(), endings()) == (["helper unknown"], ["interrupted"])


@pytest.mark.parametrize(("approved", "outcome"), [(True, "complete"), (False, "denied")])
@pytest.mark.parametrize("prompt", [None, "And go on."])
def test_a_persons_decision(driver, approved, outcome, prompt, steps):
    from pydantic_ai import DeferredToolRequests, DeferredToolResults, Tool

    tools = [driver.world.tools[0], Tool(driver.world.tools[-2], requires_approval=True)]
    agent = driver.agent(Script([call("submit"), A]), tools=tools, output_type=[str, DeferredToolRequests])
    so_far = asyncio.run(agent.run("Go.")).all_messages()
    said = DeferredToolResults(approvals={"id1": approved})
    so_far = asyncio.run(agent.run(prompt, message_history=so_far, deferred_tool_results=said)).all_messages()
    asyncio.run(agent.run("Thanks.", message_history=so_far))
    assert steps() == [f"submit {outcome}", "read complete"]


def test_streaming_and_an_output_tool(driver, steps, endings):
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


def test_evidence_stays_out_of_the_history(driver):
    for _ in range(4):
        script = Script([A, B, A, B])
        result = asyncio.run(driver.agent(script).run("Go."))
    assert script.told[0] not in str(result.all_messages())
