"""pydantic-ai: `Agent(model, capabilities=[Tablua()])`."""

from __future__ import annotations

from copy import copy
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from tablua.adapters.adapter import Adapter
from tablua.adapters.follower import UNFOLLOWED, Follower, Paused
from tablua.errors import MissingExtraError

try:
    from pydantic import ValidationError
    from pydantic_ai import DeferredToolRequests, RunContext, ToolDefinition, exceptions
    from pydantic_ai.capabilities import AbstractCapability
    from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart, ToolReturn, UserPromptPart
except ImportError as error:
    raise MissingExtraError("the pydantic-ai adapter", "pydantic-ai") from error

if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable, Iterator, Sequence

    from pydantic_ai.messages import ModelMessage
    from pydantic_ai.models import ModelRequestContext


class Tablua(Adapter, AbstractCapability[Any]):
    """A capability that records and gates an agent's tool calls. It takes the options of `Adapter`."""

    _follower: Follower = UNFOLLOWED

    async def for_run(self, ctx: RunContext[Any]) -> Tablua:
        return copy(self)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Callable[[], Awaitable[Any]]) -> Any:
        model = getattr(ctx.model, "model_name", None)
        follower = self._follower = self._follow(ctx.agent.name if ctx.agent else None, ctx, model)
        try:
            result = await handler()
        except BaseException as error:
            follower.end(error)
            raise
        if isinstance(result.output, DeferredToolRequests):
            follower.end(Paused())
        self._finish(follower, result.output)
        return result

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        self._follower.know(tool.name for tool in request_context.model_request_parameters.function_tools)
        for call, answer in _declined(ctx.messages):
            self._follower.witness(call.tool_name, call.args, call.tool_call_id, answer, outcome="denied")
        if evidence := self._follower.before_reply(ctx.messages):
            note = ModelRequest([UserPromptPart(evidence)])
            return replace(request_context, messages=[*request_context.messages, note])
        return request_context

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        # A call to a tool that does not exist reaches none of the tool hooks.
        known = ctx.tool_manager.tools if ctx.tool_manager else None
        for call in response.tool_calls:
            if known is not None and call.tool_name not in known:
                self._follower.reject(call.tool_name, call.args, call.tool_call_id, "Unknown tool name")
        return response

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: Any,
        handler: Callable[[Any], Awaitable[dict[str, Any]]],
    ) -> dict[str, Any]:
        try:
            return await handler(args)
        except (ValidationError, exceptions.ModelRetry, exceptions.ToolFailed) as error:
            if refusal := self._follower.reject(call.tool_name, call.args, call.tool_call_id, error):
                raise exceptions.ToolFailed(refusal) from error
            raise

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        follower = self._follower
        ticket = follower.admit(call.tool_name, call.args, call.tool_call_id)
        if ticket and ticket.refusal:
            raise exceptions.ToolFailed(ticket.refusal)  # the one way to refuse that uses up no retry
        try:
            result = await handler(args)
        except (exceptions.ApprovalRequired, exceptions.CallDeferred):
            raise
        except exceptions.SkipToolExecution as skipped:
            follower.settle(ticket, skipped.result)
            raise
        except (exceptions.ToolRetryError, exceptions.ToolFailedError) as error:
            follower.settle(ticket, str(error), failed=True)
            raise
        except Exception as error:
            follower.settle(ticket, error)
            raise
        follower.settle(ticket, result.return_value if isinstance(result, ToolReturn) else result)
        return result


def _declined(messages: Sequence[ModelMessage]) -> Iterator[tuple[ToolCallPart, object]]:
    """The calls that a person has just declined, which reach no tool hook, with what the model is told."""
    for part in messages[-1].parts if messages else ():
        if part.part_kind == "tool-return" and part.outcome == "denied":
            calls = (
                call for m in reversed(messages) if isinstance(m, ModelResponse) for call in m.tool_calls
            )
            if call := next((call for call in calls if call.tool_call_id == part.tool_call_id), None):
                yield call, part.content
