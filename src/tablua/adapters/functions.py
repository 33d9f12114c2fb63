"""Plain Python tool functions: `tools = Tablua()`, then `@tools.tool` on each."""

from __future__ import annotations

import inspect
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cached_property, wraps
from typing import Any, TypeVar, cast

from tablua.adapters.adapter import Adapter
from tablua.adapters.follower import UNFOLLOWED, Follower
from tablua.record import Facts

Function = TypeVar("Function", bound=Callable[..., Any])


class Refusal(str):
    """What a held call returns in place of its result: the gate's reason, to be handed to the model."""


class AgentRun:
    """One run of your loop, from `Tablua.run`. Set `works` once you know whether it succeeded."""

    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self.task = follower.run.task if follower.run else None
        self.works: bool | None = None

    @property
    def evidence(self) -> str:
        """The learner's advice for the model's next prompt. Empty when there is none to show."""
        return self._follower.evidence() or ""

    def invalid(self, tool: str, arguments: object, error: object) -> str:
        """Records a call that your loop could not make, such as of an unknown tool. Gives the text to answer."""
        refusal = self._follower.reject(tool, arguments, None, error)
        self._follower.stop_if_stuck()
        return Refusal(refusal) if refusal else str(error)


class Tablua(Adapter):
    """Records and gates the calls of the functions that `tool` decorates. It takes the options of `Adapter`."""

    def __init__(self, *args: Any, **options: Any) -> None:
        if "works" in options or callable(options.get("name")):
            raise TypeError(
                "your own loop names and judges its runs: with tools.run(name) as run: run.works = ..."
            )
        super().__init__(*args, **options)
        self._tools: list[str] = []
        self._current: ContextVar[Follower | None] = ContextVar("tablua run", default=None)
        self._open: list[Follower] = []
        self._has_runs = False
        self._lock = threading.Lock()

    def tool(self, function: Function) -> Function:
        """Decorates a sync or async function. Its name, signature and docstring stay as they are."""
        name, signature = function.__name__, inspect.signature(function)
        self._tools.append(name)

        @wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            with self._calling(name, _arguments(signature, args, kwargs)) as (refusal, settled):
                return refusal or settled(function(*args, **kwargs))

        @wraps(function)
        async def async_call(*args: Any, **kwargs: Any) -> Any:
            with self._calling(name, _arguments(signature, args, kwargs)) as (refusal, settled):
                return refusal or settled(await function(*args, **kwargs))

        return cast(Function, async_call if inspect.iscoroutinefunction(function) else call)

    @contextmanager
    def run(self, name: str | None = None, *, facts: Facts | None = None, **more: Any) -> Iterator[AgentRun]:
        """Makes the calls inside it one run. Takes the keywords of `Harness.start`."""
        follower = self._begin(name, facts or {}, **more)
        run, token = AgentRun(follower), self._current.set(follower)
        self._has_runs = True
        self._open.append(follower)
        try:
            yield run
        except BaseException as error:
            follower.end(error)
            raise
        finally:
            self._open.remove(follower)
            follower.end(works=lambda: run.works)
            self._current.reset(token)

    def close(self, error: BaseException | None = None) -> None:
        if "_stray" in vars(self):
            self._stray.end(error)
        super().close()

    def __exit__(self, *raised: Any) -> None:
        self.close(raised[1])

    def _begin(self, name: str | None, facts: Facts, **more: Any) -> Follower:
        name = name or (self._run_name if isinstance(self._run_name, str) else None)
        follower = Follower(lambda: self._start(name, None, facts, **more), self._override)
        follower.know(self._tools)
        return follower

    @cached_property
    def _stray(self) -> Follower:
        """The run of the calls made outside any `run`. It lasts as long as the adapter."""
        follower = self._begin(None, {})
        weakref.finalize(self, _end_with_script, follower, _uncaught())
        return follower

    def _follower(self) -> Follower:
        if follower := self._current.get():
            return follower
        # A thread pool does not pass the context on, so its calls go to the open run if there is just one.
        if len(running := self._open.copy()) == 1:
            return running[0]
        with self._lock:
            self._stray.gating &= not self._has_runs  # they may be several runs' calls, mixed
            return self._stray

    @contextmanager
    def _calling(self, name: str, arguments: object) -> Iterator[tuple[Refusal, Callable[[Any], Any]]]:
        follower = self._follower()
        follower.evidence()
        ticket = follower.admit(name, arguments)
        follower.stop_if_stuck()

        def settled(result: object) -> object:
            follower.settle(ticket, result)
            return result

        token = self._current.set(UNFOLLOWED)  # what one tool asks of another is not the agent's call
        try:
            yield Refusal(ticket.refusal if ticket else ""), settled
        except Exception as error:
            follower.settle(ticket, error)
            raise
        finally:
            self._current.reset(token)


def _uncaught() -> BaseException | None:
    """The last exception that reached the top of the program."""
    return getattr(sys, "last_value", None)


def _end_with_script(follower: Follower, earlier: BaseException | None) -> None:
    error = _uncaught()
    follower.end(None if error is earlier else error)


def _arguments(signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]) -> object:
    """A call's arguments by name, so that it is the same call however they were passed."""
    try:
        named = signature.bind_partial(*args).arguments | kwargs
    except TypeError:  # too many, as the call itself is about to say
        return [*args, kwargs]
    return {name: value for name, value in named.items() if name not in ("self", "cls")}
