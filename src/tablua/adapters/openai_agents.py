"""The OpenAI Agents SDK: `Tablua().run(agent, prompt)` in place of `Runner.run(agent, prompt)`."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from copy import copy
from functools import partial
from typing import Any, NamedTuple

from tablua.adapters.adapter import Adapter
from tablua.adapters.follower import Follower, Paused, Ticket
from tablua.errors import MissingExtraError

try:
    import agents
    from agents import Agent, FunctionTool, Handoff, RunConfig, RunHooks, Runner, ToolGuardrailFunctionOutput
    from agents.run_config import CallModelData, ModelInputData, ToolErrorFormatterArgs
    from agents.tool import (
        default_tool_error_function,
        resolve_function_tool_failure_error_function,
        set_function_tool_failure_error_function,
    )
except ImportError as error:
    raise MissingExtraError("the OpenAI Agents adapter", "openai-agents") from error

_ARGUMENTS = {"action", "actions", "operation", "input"}  # each of the SDK's own tools has one of these
_FAILED = default_tool_error_function(agents.RunContextWrapper(None), Exception())  # whatever the exception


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


class _Running(NamedTuple):
    tool: str
    ticket: Ticket | None
    subagent: _Scope | None  # if the tool is an agent


class _Scope:
    """One run of `Runner`, with the calls of the model's latest reply that are not yet steps."""

    def __init__(self, adapter: Tablua, agent: Agent[Any], context: object) -> None:
        model = getattr(agent.model, "model", agent.model)
        self.adapter = adapter
        self.follower: Follower = adapter._follow(
            agent.name, context, model if isinstance(model, str) else None
        )
        self.asked: dict[str, tuple[str, object]] = {}  # by id: the tool, and its arguments
        self.running: dict[str, _Running] = {}
        self.guarded: set[str] = set()
        self._holders: list[object] = []  # the tools and MCP servers that were last given our guardrails
        self.meet(agent)

    def meet(self, agent: Agent[Any]) -> None:
        tools = [tool for tool in agent.tools if isinstance(tool, FunctionTool)]
        if (holders := [*tools, *agent.mcp_servers]) != self._holders:
            for holder in holders:
                _guard(holder)
            self._holders, self.guarded = holders, {tool.name for tool in tools}
        self.follower.know(tool.name for tool in tools if tool.is_enabled)

    def settle(self, call_id: str, output: object) -> None:
        tool, ticket, subagent = self.running.pop(call_id, (None, None, None))
        if subagent:
            subagent.end(output if isinstance(output, Exception) else None)
        failed = isinstance(output, str) and output.startswith((_FAILED, f"Tool '{tool}' timed out after "))
        self.follower.settle(ticket, output, failed=failed or None)

    def hand_off(self, source: Agent[Any], target: Agent[Any]) -> None:
        """Recorded at once, since a handoff's filter may take it out of the conversation."""
        names = {
            h.tool_name if isinstance(h, Handoff) else Handoff.default_tool_name(h) for h in source.handoffs
        }
        if call_id := next((key for key, (tool, _) in self.asked.items() if tool in names), None):
            self.follower.witness(*self.asked.pop(call_id), call_id, target.name)

    def catch_up(self, items: Iterable[Any]) -> None:
        """Records the calls that passed no guardrail of ours, from their results among `items`."""
        results = {
            item.get("call_id"): item
            for item in (items if self.asked else ())
            if isinstance(item, dict) and str(item.get("type")).endswith("_output")
        }
        for call_id, (tool, arguments) in self.asked.items():
            if result := results.get(call_id):
                # A tool that has our guardrails and did not reach them was turned away by the user's own.
                said = {"outcome": "denied"} if tool in self.guarded else {}
                failed = result.get("status") == "failed" or None
                self.follower.witness(tool, arguments, call_id, result.get("output"), failed=failed, **said)
        self.asked.clear()

    def blame(self, error: agents.AgentsException) -> None:
        """Records the call that ended the run. The SDK names its tool only in the message."""
        for call_id, (tool, arguments) in self.asked.items():
            if str(error).startswith(f"Tool {tool} not found"):
                self.follower.reject(tool, arguments, call_id, error)
        raised = [
            key
            for key, call in self.running.items()
            if str(error).startswith(f"Error running tool {call.tool}:")
        ]
        if len(raised) == 1:  # of several, the others were only cut off
            self.settle(raised[0], error.__cause__ or error)

    def end(self, error: BaseException | None = None, result: Any = None) -> None:
        if isinstance(error, agents.AgentsException):
            self.blame(error)
        if so_far := result or getattr(error, "run_data", None):
            self.catch_up(item.raw_item for item in so_far.new_items)
        error = error or (Paused() if result and result.interruptions else None)
        for call in self.running.values():
            if call.subagent:
                call.subagent.end(error)
        if result and not error:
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
                tool = getattr(item, "name", None) or item.type.removesuffix("_call")
                scope.asked[call_id] = tool, _arguments(item)
        await self._theirs.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, from_agent: Agent[Any], to_agent: Agent[Any]) -> None:
        if scope := _scope.get():
            scope.hand_off(from_agent, to_agent)
        await self._theirs.on_handoff(context, from_agent, to_agent)


def _arguments(call: Any) -> object:
    if hasattr(call, "arguments"):
        return call.arguments
    return next(iter(call.model_dump(include=_ARGUMENTS, exclude_none=True).values()), None)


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
    agent = _agent_of(tool)
    subagent = _Scope(scope.adapter, agent, call.context) if agent else None
    scope.running[call.tool_call_id] = _Running(call.tool_name, ticket, subagent)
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
    elif args.kind == "approval_rejected" and scope:
        tool, arguments = scope.asked.pop(args.call_id, (args.tool_name, None))
        scope.follower.witness(tool, arguments, args.call_id, args.default_message, outcome="denied")
    return refusal or (await _call(theirs, args) if theirs else None)


async def _on_failure(theirs: Any, context: Any, error: Exception) -> Any:
    """For a tool with its own function for failures or timeouts, or with None, which no formatter hears of."""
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
    if not isinstance(holder, FunctionTool):
        return
    theirs = resolve_function_tool_failure_error_function(holder)
    if theirs is not default_tool_error_function or _agent_of(holder):  # its error is its run's ending
        set_function_tool_failure_error_function(holder, partial(_on_failure, theirs))
    if holder.timeout_error_function:
        holder.timeout_error_function = partial(_on_failure, holder.timeout_error_function)


def _agent_of(tool: object) -> Agent[Any] | None:
    """The agent behind `as_tool`. In public the SDK gives only its name, and we have to guard its tools."""
    return getattr(tool, "_agent_instance", None)


async def _call(function: Any, *args: Any) -> Any:
    result = function(*args)
    return await result if inspect.isawaitable(result) else result
