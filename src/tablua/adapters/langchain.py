"""LangChain and LangGraph: `create_agent(model, tools, middleware=[Tablua()])`."""

from __future__ import annotations

import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from uuid import UUID

from tablua.adapters.adapter import Adapter
from tablua.adapters.follower import Follower, Paused
from tablua.errors import MissingExtraError

try:
    from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse, ToolCallRequest
    from langchain_core.callbacks import BaseCallbackHandler
    from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
    from langchain_core.runnables.config import var_child_runnable_config
    from langchain_core.tracers.context import register_configure_hook
    from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
    from langgraph.types import Command, TracePolicy, omit_payload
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
        self.followed: dict[UUID, dict[Tablua, _Run]] = {}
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
        for adapter, run in self.followed.pop(run_id, {}).items():
            adapter._finish(run.follower, outputs)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        paused = isinstance(error, GraphInterrupt)
        if paused and (graph := self.graph_of.get(run_id)) in self.followed:
            self._paused.add(graph)  # the graph itself then ends as if all were well
        handed_off = isinstance(error, ParentCommand)
        self._end(run_id, Paused() if paused else None if handed_off else error)

    def _end(self, run_id: UUID, error: BaseException | None) -> None:
        self.graph_of.pop(run_id, None)
        self._paused.discard(run_id)
        for run in self.followed.pop(run_id, {}).values():
            run.follower.end(error)


_graphs = _Graphs()
_listener: ContextVar[_Graphs | None] = ContextVar("tablua", default=_graphs)
register_configure_hook(_listener, inheritable=True)


class Tablua(Adapter, AgentMiddleware[Any, Any]):
    """Middleware that records and gates an agent's tool calls. It takes the options of `Adapter`.

    In a graph of your own, give `wrap_tool_call` and `awrap_tool_call` to the `ToolNode`.
    """

    # The model's and the tools' own spans hold the conversation already.
    trace_policy = TracePolicy(process_inputs=omit_payload, process_outputs=omit_payload)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        run = self._run(request.model)
        return run.replied(handler(run.advised(request)))

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Result]
    ) -> Result:
        with self._run(config=request.runtime.config).calling(request) as (refusal, settled):
            return refusal or settled(handler(request))

    # Around an `async def` hook, LangChain's tracing makes two trips to a worker thread, even when it is off.
    # So these two only return their coroutines.

    def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> Coroutine[Any, Any, ModelResponse[Any]]:
        async def asking() -> ModelResponse[Any]:
            run = self._run(request.model)
            return run.replied(await handler(run.advised(request)))

        return asking()

    def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Result]]
    ) -> Coroutine[Any, Any, Result]:
        async def calling() -> Result:
            with self._run(config=request.runtime.config).calling(request) as (refusal, settled):
                return refusal or settled(await handler(request))

        return calling()

    def _run(self, model: object = None, config: Any = None) -> _Run:
        config = config or var_child_runnable_config.get() or {}
        graph = _graphs.graph_of.get(getattr(config.get("callbacks"), "parent_run_id", None))
        if graph is None:
            return _Run(Follower(_outside_a_graph))
        with _graphs.lock:
            runs = _graphs.followed.setdefault(graph, {})
            if self not in runs:
                called = getattr(model, "model_name", None) or getattr(model, "model", None)
                agent = config.get("metadata", {}).get("lc_agent_name")
                runs[self] = _Run(self._follow(agent, config, called if isinstance(called, str) else None))
            return runs[self]


class _Run:
    """One invocation of a graph, as one adapter sees it."""

    def __init__(self, follower: Follower) -> None:
        self.follower = follower
        self._met: set[str | None] = set()  # the ids of the latest reply's calls that have been dealt with

    def advised(self, request: ModelRequest[Any]) -> ModelRequest[Any]:
        self.follower.know(tool.name for tool in request.tools if not isinstance(tool, dict))
        self._catch_up(_conversation(request.state))
        evidence = self.follower.before_reply(request.messages)
        return request.override(messages=[*request.messages, HumanMessage(evidence)]) if evidence else request

    def replied(self, response: ModelResponse[Any]) -> ModelResponse[Any]:
        reply, answers = _last_reply(response.result)
        self._met = set(answers)  # structured output, which is no step
        self.follower.foresee(_calls(reply))
        # Calls whose arguments are not JSON never reach the tools.
        for call in reply.invalid_tool_calls if reply else ():
            error = call["error"] or "Invalid arguments"
            self.follower.reject(call["name"] or "", call["args"], call["id"], error)
        return response

    @contextmanager
    def calling(
        self, request: ToolCallRequest
    ) -> Iterator[tuple[ToolMessage | None, Callable[[Result], Result]]]:
        follower, call = self.follower, request.tool_call
        if alone := not follower.sees_model:  # a bare ToolNode, or a graph that was resumed at its tools
            messages = _conversation(request.state)
            step = request.runtime.config.get("metadata", {}).get("langgraph_step")
            follower.know(tool.name for tool in request.runtime.tools)
            follower.in_reply(step, _calls(_last_reply(messages)[0]))
        self._met.add(call["id"])
        ticket = follower.admit(call["name"], call["args"], call["id"])
        if alone:
            follower.stop_if_stuck(messages)

        def settled(result: Result) -> Result:
            answer = next((one for one in _answers(result) if one.tool_call_id == call["id"]), None)
            failed = (answer and answer.status == "error") or None
            said = {"outcome": "denied"} if answer and _decision(answer) == "reject" else {}
            follower.settle(ticket, answer.content if answer else "", failed, **said)
            return result

        refusal = None
        if ticket and ticket.refusal:
            refusal = ToolMessage(ticket.refusal, name=call["name"], tool_call_id=call["id"], status="error")
        try:
            yield refusal, settled
        except GraphBubbleUp:
            raise
        except Exception as error:
            follower.settle(ticket, error)
            raise

    def _catch_up(self, messages: Sequence[object]) -> None:
        """Records the calls that were answered before they reached us, by a person or by other middleware."""
        reply, answers = _last_reply(messages)
        for call in reply.tool_calls if reply else ():
            answer = answers.get(call["id"])
            # Of a reply from before this run, only a person's decisions are news.
            if answer and call["id"] not in self._met and (self.follower.sees_model or _decision(answer)):
                self._met.add(call["id"])
                said = {"outcome": "denied"} if answer.status == "error" else {}
                self.follower.witness(call["name"], call["args"], call["id"], answer.content, **said)


def _outside_a_graph() -> None:
    raise LookupError("this call is part of no graph's run, so it is not recorded")


def _conversation(state: object) -> Sequence[object]:
    messages = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    return messages if isinstance(messages, list) else []


def _last_reply(messages: Sequence[object]) -> tuple[AIMessage | None, dict[str | None, ToolMessage]]:
    """The model's latest message, and the results that follow it, by their calls' ids."""
    answers: dict[str | None, ToolMessage] = {}
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            return message, answers
        if isinstance(message, ToolMessage):
            answers[message.tool_call_id] = message
    return None, answers


def _calls(reply: AIMessage | None) -> list[tuple[str, object]]:
    return [(call["name"], call["args"]) for call in reply.tool_calls] if reply else []


def _decision(answer: ToolMessage) -> object:
    """What a person decided, if this is `HumanInTheLoopMiddleware`'s answer in place of the tool's."""
    marks = answer.additional_kwargs
    return marks.get("lc_source") == "hitl_interrupt_decision" and marks.get("lc_data", {}).get("decision")


def _answers(result: object) -> Iterator[ToolMessage]:
    """The tool messages in a result, which may be a `Command` or a list of both kinds."""
    if isinstance(result, ToolMessage):
        yield result
    elif isinstance(result, Command):
        yield from _answers(result.update)
    elif isinstance(result, dict | list):
        for part in result.values() if isinstance(result, dict) else result:
            yield from _answers(part)
