"""Plays a script through each framework. A driver is made once, and may then play many runs."""

import asyncio
import inspect
import json
import logging
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tablua.adapters import StuckError


def arguments_of(call):
    return json.loads(call.arguments) if isinstance(call.arguments, str) else call.arguments


class Driver:
    def __init__(self, db, world, **options):
        self.world, self.adapter = world, self.module().Tablua(db, **options)

    def play_together(self, scripts):
        with ThreadPoolExecutor(len(scripts)) as pool:
            list(pool.map(self.play, scripts))

    def close(self):
        self.adapter.close()


class PydanticAI(Driver):
    def module(self):
        from tablua.adapters import pydantic_ai

        return pydantic_ai

    def agent(self, script, **options):
        from pydantic_ai import Agent, messages
        from pydantic_ai.models.function import FunctionModel

        kinds = {
            "tool-call": "call",
            "tool-return": "result",
            "retry-prompt": "result",
            "user-prompt": "user",
        }

        def reply(history, info):
            parts = [part for message in history for part in message.parts]
            script.hear(
                [
                    (kinds.get(p.part_kind), getattr(p, "tool_call_id", ""), str(getattr(p, "content", "")))
                    for p in parts
                ]
            )
            prose, calls = script.next()
            asked = [messages.ToolCallPart(*call, tool_call_id=key) for key, call in calls.items()]
            return messages.ModelResponse([messages.TextPart(prose), *asked])

        options = {"tools": self.world.tools, "capabilities": [self.adapter], "retries": 100} | options
        return Agent(FunctionModel(reply, model_name="scripted"), **options)

    def play(self, script, limit=1000):
        from pydantic_ai import UsageLimits

        limits = UsageLimits(request_limit=limit)
        return asyncio.run(self.agent(script).run("Go.", usage_limits=limits)).output


class LangChain(Driver):
    def module(self):
        from tablua.adapters import langchain

        return langchain

    def model(self, script):
        from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
        from langchain_core.messages import AIMessage

        class Scripted(GenericFakeChatModel):
            def bind_tools(self, tools, **options):
                return self

            def _generate(self, messages, *args, **options):
                entries = []
                for message in messages:
                    kind = {"human": "user", "tool": "result"}.get(message.type)
                    entries.append((kind, getattr(message, "tool_call_id", ""), message.text))
                    entries += [("call", call["id"], "") for call in getattr(message, "tool_calls", ())]
                script.hear(entries)
                prose, calls = script.next()
                asked = [{"id": key, "name": c.tool, "args": arguments_of(c)} for key, c in calls.items()]
                self.messages = iter([AIMessage(prose, tool_calls=asked)])
                return super()._generate(messages, *args, **options)

        return Scripted(messages=iter([]))

    def agent(self, script, **options):
        from langchain.agents import create_agent

        return create_agent(
            self.model(script), **{"tools": self.world.tools, "middleware": [self.adapter]} | options
        )

    def play(self, script, limit=1000):
        return self.agent(script).invoke({"messages": ["Go."]}, {"recursion_limit": 2 * limit})


class LangChainAsync(LangChain):
    def play(self, script, limit=1000):
        return asyncio.run(self.agent(script).ainvoke({"messages": ["Go."]}, {"recursion_limit": 2 * limit}))


class LangGraph(LangChain):
    def agent(self, script):
        from langgraph.graph import MessagesState, StateGraph
        from langgraph.prebuilt import ToolNode, tools_condition

        model, graph = self.model(script), StateGraph(MessagesState)
        graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
        graph.add_node("tools", ToolNode(self.world.tools, wrap_tool_call=self.adapter.wrap_tool_call))
        graph.add_conditional_edges("model", tools_condition).add_edge("tools", "model")
        return graph.set_entry_point("model").compile()


class OpenAIAgents(Driver):
    def module(self):
        from tablua.adapters import openai_agents

        return openai_agents

    def __init__(self, db, world, **options):
        from agents import function_tool

        super().__init__(db, world, **options)
        self.tools = [function_tool(tool, strict_mode=False) for tool in world.tools]

    def agent(self, script, **options):
        from agents import Agent
        from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

        kinds = {"function_call": "call", "function_call_output": "result"}

        def reply(request):
            script.hear(
                [
                    (
                        kinds.get(i.get("type"), i.get("role")),
                        i.get("call_id"),
                        i.get("output", i.get("content")),
                    )
                    for i in request.input
                ]
            )
            model.enqueue(ModelStep.respond(reply))
            prose, calls = script.next()
            return [
                assistant_message(prose),
                *(function_call(*call, call_id=key) for key, call in calls.items()),
            ]

        model = ScriptedModel([ModelStep.respond(reply)])
        return Agent(**{"name": "coder", "model": model, "tools": self.tools} | options)

    def options(self, limit):
        return {"max_turns": limit, "run_config": {"tool_not_found_behavior": "return_error_to_model"}}

    def play(self, script, limit=1000):
        return asyncio.run(self.adapter.run(self.agent(script), "Go.", **self.options(limit)))


class OpenAIAgentsStreamed(OpenAIAgents):
    def play(self, script, limit=1000):
        async def stream():
            result = self.adapter.run_streamed(self.agent(script), "Go.", **self.options(limit))
            async for _ in result.stream_events():
                pass
            return result

        return asyncio.run(stream())


class Functions(Driver):
    def module(self):
        from tablua.adapters import functions

        return functions

    def __init__(self, db, world, **options):
        super().__init__(db, world, **options)
        self.tools = {tool.__name__: self.adapter.tool(tool) for tool in world.tools}

    def play(self, script):
        with self.adapter.run() as run:
            while calls := script.next()[1]:
                for key, call in calls.items():
                    if call.tool not in self.tools:
                        script.results[key] = run.invalid(*call, "There is no such tool.")
                        continue
                    try:
                        script.results[key] = self.tools[call.tool](**arguments_of(call))
                    except TypeError as error:
                        script.results[key] = str(error)
                script.told += filter(None, [run.evidence])


class ClaudeCode(Driver):
    """Sends the hook, as a real process, the events that Claude Code sends."""

    def __init__(self, db, world, gates=None, waits=(), wait_budget=None, mode=None, override=None):
        self.tools = {tool.__name__: tool for tool in world.tools}
        self.flags = [
            "--db",
            str(db),
            *(f"--waits={move}" for move in waits),
            *(["--ask"] if override else []),
        ]
        self.flags += [
            f"--{k}={v}" for k, v in {"gates": gates, "wait-budget": wait_budget, "mode": mode}.items() if v
        ]

    def send(self, kind, **fields):
        event = {"session_id": "s1", "transcript_path": "t.jsonl", "cwd": ".", "hook_event_name": kind}
        done = subprocess.run(
            [sys.executable, "-m", "tablua", "hook", "claude-code", *self.flags],
            input=json.dumps(event | fields),
            capture_output=True,
            text=True,
        )
        assert done.returncode != 2 and "Traceback" not in done.stderr, done.stderr
        if done.returncode or done.stderr:
            logging.getLogger("tablua").error(done.stderr)  # where the other adapters' faults are looked for
        answer = json.loads(done.stdout or "{}")
        if answer.get("continue") is False:
            raise StuckError(answer["stopReason"])
        return answer.get("hookSpecificOutput", {})

    def play(self, script, **who):
        while calls := script.next()[1]:
            batch = [self.call(script, key, call, who) for key, call in calls.items()]
            if any(not entry.pop("ran") for entry in batch) or len(batch) > 1:
                script.told += filter(
                    None, [self.send("PostToolBatch", tool_calls=batch, **who).get("additionalContext")]
                )
        self.send("SubagentStop" if who else "Stop", stop_hook_active=False, **who)

    def call(self, script, key, call, who):
        about = {"tool_name": call.tool, "tool_input": arguments_of(call), "tool_use_id": key}
        try:
            inspect.signature(self.tools[call.tool]).bind(**about["tool_input"])
        except (KeyError, TypeError) as error:
            result, ran = f"<tool_use_error>{error}</tool_use_error>", False
        else:
            answer = self.send("PreToolUse", **about, **who)
            if ran := answer.get("permissionDecision") != "deny":
                result = self.tools[call.tool](**about["tool_input"])
                answer = self.send("PostToolUse", **about, **who, tool_response=result)
                script.told += filter(None, [answer.get("additionalContext")])
            else:
                result = answer["permissionDecisionReason"]
        script.results[key] = result
        return about | {"tool_response": result, "ran": ran}

    def play_together(self, scripts):
        with ThreadPoolExecutor(len(scripts)) as pool:
            list(pool.map(lambda n: self.play(scripts[n], agent_id=f"a{n}"), range(len(scripts))))

    def close(self):
        pass


FRAMEWORKS = [PydanticAI, LangChain, LangChainAsync, LangGraph, OpenAIAgents, OpenAIAgentsStreamed]
IN_PROCESS = [*FRAMEWORKS, Functions]
ALL = [*IN_PROCESS, ClaudeCode]
