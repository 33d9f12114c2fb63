"""LangChain and LangGraph: `create_agent(model, tools, middleware=[Tablua()])`."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from tablua.adapters.adapter import Adapter
from tablua.adapters.follower import Follower, Paused, Ticket
from tablua.errors import MissingExtraError

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import HumanMessage, ToolMessage
    from langchain_core.runnables.config import var_child_runnable_config
    from langchain_core.tracers.context import register_configure_hook
    from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
    from langgraph.types import Command
except ImportError as error:
    raise MissingExtraError("the LangChain adapter", "langchain") from error

Result = ToolMessage | Command[Any]


class _Graphs(BaseCallbackHandler):
    """Tells which run of which graph a node is part of, and when that run ends. Middleware sees neither."""

    run_inline = True
    ignore_llm = ignore_chat_model = ignore_agent = ignore_retriever = ignore_custom_event = True

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.graph_of: dict[UUID | None, UUID] = {}
        self.followed: dict[UUID, dict[Tablua, Follower]] = {}
        self._paused: set[UUID] = set()

    def on_chain_start(
        self,
        *_: Any,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        tags: list[str] | None = None,
        **__: Any,
    ) -> None:
        is_node = any(tag.startswith("graph:step:") for tag in tags or ())
        if graph := parent_run_id if is_node else self.graph_of.get(parent_run_id):
            self.graph_of[run_id] = graph

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        if run_id in self._paused:
            self._end(run_id, Paused())
        self.graph_of.pop(run_id, None)
        for adapter, follower in self.followed.pop(run_id, {}).items():
            adapter._finish(follower, outputs)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        paused = isinstance(error, GraphInterrupt)
        if paused and (graph := self.graph_of.get(run_id)) in self.followed:
            self._paused.add(graph)  # the graph itself then ends as if all were well
        handed_off = isinstance(error, ParentCommand)
        self._end(run_id, Paused() if paused else None if handed_off else error)

    def _end(self, run_id: UUID, error: BaseException | None) -> None:
        self.graph_of.pop(run_id, None)
        self._paused.discard(run_id)
        for follower in self.followed.pop(run_id, {}).values():
            follower.end(error)


_graphs = _Graphs()
_listener: ContextVar[_Graphs | None] = ContextVar("tablua", default=_graphs)
register_configure_hook(_listener, inheritable=True)


class Tablua(Adapter, AgentMiddleware[Any, Any]):
    """Middleware that records and gates an agent's tool calls. It takes the options of `Adapter`.

    In a graph of your own, give `wrap_tool_call` and `awrap_tool_call` to the `ToolNode`.
    """

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        follower = self._follower(request.model)
        return _noted(follower, handler(_advised(follower, request)))

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        follower = self._follower(request.model)
        return _noted(follower, await handler(_advised(follower, request)))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        with self._calling(request) as (refusal, settled):
            return refusal or settled(handler(request))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Result:
        with self._calling(request) as (refusal, settled):
            return refusal or settled(await handler(request))

    @contextmanager
    def _calling(
        self, request: ToolCallRequest
    ) -> Iterator[tuple[ToolMessage | None, Callable[[Result], Result]]]:
        follower, call = self._follower(config=request.runtime.config), request.tool_call
        if alone := not follower.sees_model:  # a bare ToolNode
            given = request.state.get("messages") if isinstance(request.state, dict) else None
            messages = given if isinstance(given, list) else []
            step = request.runtime.config.get("metadata", {}).get("langgraph_step")
            follower.know(tool.name for tool in request.runtime.tools)
            follower.in_reply(step, _calls(messages[-1:]))
        ticket = follower.admit(call["name"], call["args"], call["id"])
        if alone:
            follower.stop_if_stuck(messages)
        refusal = None
        if ticket and ticket.refusal:
            refusal = ToolMessage(ticket.refusal, name=call["name"], tool_call_id=call["id"], status="error")
        try:
            yield refusal, lambda result: _settled(follower, ticket, call["id"], result)
        except GraphBubbleUp:
            raise
        except Exception as error:
            follower.settle(ticket, error)
            raise

    def _follower(self, model: object = None, config: Any = None) -> Follower:
        config = config or var_child_runnable_config.get() or {}
        graph = _graphs.graph_of.get(getattr(config.get("callbacks"), "parent_run_id", None))
        if graph is None:
            return Follower(_outside_a_graph)
        with _graphs.lock:
            followers = _graphs.followed.setdefault(graph, {})
            if self not in followers:
                called = getattr(model, "model_name", None) or getattr(model, "model", None)
                agent = config.get("metadata", {}).get("lc_agent_name")
                followers[self] = self._follow(agent, config, called if isinstance(called, str) else None)
            return followers[self]


def _outside_a_graph() -> None:
    raise LookupError("this call is part of no graph's run, so it is not recorded")


def _advised(follower: Follower, request: ModelRequest[Any]) -> ModelRequest[Any]:
    follower.know(tool.name for tool in request.tools if not isinstance(tool, dict))
    evidence = follower.before_reply(request.messages)
    return request.override(messages=[*request.messages, HumanMessage(evidence)]) if evidence else request


def _noted(follower: Follower, response: ModelResponse[Any]) -> ModelResponse[Any]:
    follower.foresee(_calls(response.result))
    for message in response.result:
        # Calls whose arguments are not JSON never reach the tools.
        for call in getattr(message, "invalid_tool_calls", ()):
            follower.reject(
                call["name"] or "", call["args"], call["id"], call["error"] or "Invalid arguments"
            )
    return response


def _calls(messages: Sequence[object]) -> list[tuple[str, object]]:
    return [
        (call["name"], call["args"]) for message in messages for call in getattr(message, "tool_calls", ())
    ]


def _settled(follower: Follower, ticket: Ticket | None, call_id: str | None, result: Result) -> Result:
    answer = next((message for message in _messages(result) if message.tool_call_id == call_id), None)
    follower.settle(ticket, answer.content if answer else "", (answer and answer.status == "error") or None)
    return result


def _messages(result: object) -> Iterator[ToolMessage]:
    """The tool messages in a result, which may be a `Command` or a list of both kinds."""
    if isinstance(result, ToolMessage):
        yield result
    elif isinstance(result, Command):
        yield from _messages(result.update)
    elif isinstance(result, dict | list):
        for part in result.values() if isinstance(result, dict) else result:
            yield from _messages(part)
