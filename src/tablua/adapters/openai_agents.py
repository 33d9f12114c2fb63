"""The OpenAI Agents SDK: `Tablua().run(agent, prompt)` in place of `Runner.run(agent, prompt)`."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import partial
from typing import Any

from tablua.adapters.adapter import Adapter
from tablua.adapters.follower import Follower, Paused, Ticket
from tablua.errors import MissingExtraError

try:
    import agents
    from agents import Agent, FunctionTool, RunConfig, RunHooks, Runner, ToolGuardrailFunctionOutput
    from agents.run_config import CallModelData, ModelInputData, ToolErrorFormatterArgs
except ImportError as error:
    raise MissingExtraError("the OpenAI Agents adapter", "openai-agents") from error


class Tablua(Adapter):
    """Stands in for `Runner`, and records and gates the tool calls. It takes the options of `Adapter`."""

    async def run(self, starting_agent: Agent[Any], input: Any, **options: Any) -> agents.RunResult:
        with self._running(starting_agent, options) as scope:
            result = await Runner.run(starting_agent, input, **options)
        scope.end(result=result)
        return result

    def run_sync(self, starting_agent: Agent[Any], input: Any, **options: Any) -> agents.RunResult:
        with self._running(starting_agent, options) as scope:
            result = Runner.run_sync(starting_agent, input, **options)
        scope.end(result=result)
        return result

    def run_streamed(
        self, starting_agent: Agent[Any], input: Any, **options: Any
    ) -> agents.RunResultStreaming:
        with self._running(starting_agent, options) as scope:
            result = Runner.run_streamed(starting_agent, input, **options)

        def ended(loop: asyncio.Task[Any]) -> None:
            error = asyncio.CancelledError() if loop.cancelled() else loop.exception()
            # The loop does not raise at its limit: whoever reads the stream does.
            if not error and result.max_turns and result.current_turn > result.max_turns:
                error = agents.MaxTurnsExceeded(f"Max turns ({result.max_turns}) exceeded")
            scope.end(error, result)

        assert result.run_loop_task
        result.run_loop_task.add_done_callback(ended)
        return result

    @contextmanager
    def _running(self, agent: Agent[Any], options: dict[str, Any]) -> Iterator[_Scope]:
        """Adds to `options` what the run needs, keeping the user's own hooks, filter and formatter."""
        given = options.get("run_config") or {}
        config = RunConfig(**given) if isinstance(given, dict) else copy(given)
        config.call_model_input_filter = partial(_before_reply, config.call_model_input_filter)
        config.tool_error_formatter = partial(_on_tool_error, config.tool_error_formatter)
        options.update(run_config=config, hooks=_Hooks(options.get("hooks") or RunHooks()))
        scope = _Scope(self, agent, options.get("context"))
        token = _scope.set(scope)
        try:
            yield scope
        except BaseException as error:
            scope.end(error)
            raise
        finally:
            _scope.reset(token)


class _Scope:
    """One run of `Runner`, with the calls of the model's latest reply that are not yet steps."""

    def __init__(self, adapter: Tablua, agent: Agent[Any], context: object) -> None:
        model = getattr(agent.model, "model", agent.model)
        self.adapter = adapter
        self.follower: Follower = adapter._follow(
            agent.name, context, model if isinstance(model, str) else None
        )
        self.asked: dict[str, tuple[str, object]] = {}  # by id: the tool, and its arguments
        self.running: dict[str, tuple[Ticket | None, _Scope | None]] = {}  # with the subagent that it started
        self.meet(agent)

    def meet(self, agent: Agent[Any]) -> None:
        tools = [tool for tool in agent.tools if isinstance(tool, FunctionTool)]
        for holder in (*tools, *agent.mcp_servers):
            _guard(holder)
        self.follower.know(tool.name for tool in tools if tool.is_enabled)

    def settle(self, call_id: str, output: object) -> None:
        ticket, subagent = self.running.pop(call_id, (None, None))
        if subagent:
            subagent.end(output if isinstance(output, Exception) else None)
        self.follower.settle(ticket, output)

    def catch_up(self, items: list[Any]) -> None:
        """Records the calls that passed no guardrail of ours, such as handoffs and the SDK's own tools."""
        for item in reversed(items) if self.asked else ():
            if isinstance(item, dict) and "output" in item and item.get("call_id") in self.asked:
                self.follower.witness(*self.asked.pop(item["call_id"]), item["call_id"], item["output"])
        self.asked.clear()

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        error = error or (Paused() if result and result.interruptions else None)
        for call_id, (tool, arguments) in self.asked.items():
            if isinstance(error, agents.ModelBehaviorError) and tool in error.message:
                self.follower.reject(tool, arguments, call_id, error)
        for _, subagent in self.running.values():
            if subagent:
                subagent.end(error)
        if result and not error:
            self.catch_up([item.raw_item for item in result.new_items])
            self.adapter._finish(self.follower, result.final_output)
        self.follower.end(error)


_scope: ContextVar[_Scope | None] = ContextVar("tablua run", default=None)
# Inside a tool, `_scope` is that of its subagent, if any, and this is the scope that made the call.
_caller: ContextVar[_Scope | None] = ContextVar("tablua caller", default=None)


class _Hooks(RunHooks[Any]):
    def __init__(self, theirs: RunHooks[Any]) -> None:
        self._theirs = theirs
        for name in vars(agents.lifecycle.RunHooksBase).keys() - vars(_Hooks).keys():
            if name.startswith("on_"):
                setattr(self, name, getattr(theirs, name))

    async def on_llm_end(self, context: Any, agent: Agent[Any], response: agents.ModelResponse) -> None:
        scope = _scope.get()
        for item in response.output:
            if scope and item.type.endswith("_call") and (call_id := getattr(item, "call_id", None)):
                fields = item.model_dump(include={"arguments", "action", "operation", "input"})
                tool = getattr(item, "name", None) or item.type.removesuffix("_call")
                scope.asked[call_id] = tool, next(iter(fields.values()), None)
        await self._theirs.on_llm_end(context, agent, response)


async def _before_reply(theirs: Any, data: CallModelData[Any]) -> ModelInputData:
    evidence = None
    if scope := _scope.get():
        scope.catch_up(data.model_data.input)
        scope.meet(data.agent)
        evidence = scope.follower.before_reply(data.model_data.input)
    request: ModelInputData = await _call(theirs, data) if theirs else data.model_data
    if not evidence:
        return request
    return ModelInputData([*request.input, {"role": "user", "content": evidence}], request.instructions)


@agents.tool_input_guardrail(name="tablua")
def _admit(data: agents.ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
    scope = _scope.get()
    _caller.set(scope)  # each call has a task of its own, so this holds for this call alone
    if not scope:
        return ToolGuardrailFunctionOutput.allow()
    call = data.context
    scope.asked.pop(call.tool_call_id, None)
    ticket = scope.follower.admit(call.tool_name, call.tool_arguments, call.tool_call_id)
    if ticket and ticket.refusal:
        return ToolGuardrailFunctionOutput.reject_content(ticket.refusal)
    tool = next((tool for tool in data.agent.tools if tool.name == call.tool_name), None)
    agent = getattr(tool, "_agent_instance", None)
    subagent = _Scope(scope.adapter, agent, call.context) if agent else None
    scope.running[call.tool_call_id] = ticket, subagent
    _scope.set(subagent)
    return ToolGuardrailFunctionOutput.allow()


@agents.tool_output_guardrail(name="tablua")
def _observe(data: agents.ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    _settle(data.context, data.output)
    return ToolGuardrailFunctionOutput.allow()


async def _on_tool_error(theirs: Any, args: ToolErrorFormatterArgs[Any]) -> str | None:
    """The model gets one fixed sentence for every exception, so the exception itself is taken from here."""
    scope, refusal = _scope.get(), None
    if args.kind == "tool_exception":
        _settle(args.run_context, args.error)
    elif args.kind == "tool_not_found" and scope:
        tool, arguments = scope.asked.pop(args.call_id, (args.tool_name, None))
        refusal = scope.follower.reject(tool, arguments, args.call_id, args.default_message)
    return refusal or (await _call(theirs, args) if theirs else None)


async def _on_failure(theirs: Any, context: Any, error: Exception) -> Any:
    """For a tool with a `failure_error_function` of its own, or with None, which no formatter hears of."""
    _settle(context, error)
    return await _call(theirs, context, error) if theirs else None


def _settle(context: Any, output: object) -> None:
    if scope := _caller.get():
        scope.settle(getattr(context, "tool_call_id", ""), output)


def _guard(holder: Any) -> None:
    """Gives a tool or an MCP server our guardrails, once. Outside a run of ours they allow everything."""
    before, after = (getattr(holder, f"tool_{side}_guardrails", None) or () for side in ("input", "output"))
    if any(guardrail is _admit for guardrail in before):
        return
    # Innermost, so that what we admit does run, and what ran is seen.
    holder.tool_input_guardrails, holder.tool_output_guardrails = [*before, _admit], [_observe, *after]
    if not getattr(holder, "_use_default_failure_error_function", True):
        holder._failure_error_function = partial(_on_failure, holder._failure_error_function)


async def _call(function: Any, *args: Any) -> Any:
    result = function(*args)
    return await result if inspect.isawaitable(result) else result
