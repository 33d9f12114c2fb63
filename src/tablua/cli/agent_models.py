"""The writer and the decider that the options of `fix` and `build` name."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, NamedTuple

from tablua.agent.chat import ChatModel, mercury
from tablua.agent.deciders import ChatDecider
from tablua.agent.jev import Jev
from tablua.agent.services import Price
from tablua.cli.agents import AgentOptions, pairs
from tablua.errors import InputError

_NO_WRITER = (
    "No writer is configured. For Mercury, set INCEPTION_API_KEY or OPENROUTER_API_KEY; for any "
    "OpenAI-compatible server, pass --writer-url http://localhost:11434/v1 --writer-model NAME."
)


class Models(NamedTuple):
    writer: ChatModel
    decider: Jev | ChatDecider | None


def models_of(options: AgentOptions) -> Models:
    """Making them calls neither."""
    writer = _writer(options)
    decider = _decider(options, writer)
    if options.max_cost and not writer.priced:
        raise InputError(f"--max-cost needs the price of {writer.model}. Give it with --writer-price.")
    if options.hindsight and not decider:
        raise InputError("--hindsight needs a model as the decider. Add --decider jev or --decider chat.")
    return Models(writer, decider)


def _writer(options: AgentOptions) -> ChatModel:
    settings: dict[str, Any] = {
        "price": Price(*options.writer_price) if options.writer_price else None,
        "timeout": options.writer_timeout,
    }
    if not options.writer_url:
        if writer := mercury(options.writer_model, **settings):
            return writer
        raise InputError(_NO_WRITER)
    if not options.writer_model:
        raise InputError("--writer-url needs --writer-model: the model's name on that server.")
    return ChatModel(
        options.writer_url, options.writer_model, os.environ.get("TABLUA_WRITER_KEY"), **settings
    )


def _decider(options: AgentOptions, writer: ChatModel) -> Jev | ChatDecider | None:
    # An OpenRouter key alone does not send the failures there: not if the writer is a local one.
    by_openrouter = writer.host == "openrouter.ai" and os.environ.get("OPENROUTER_API_KEY")
    keyed = "jev" if os.environ.get("TYPESAFE_API_KEY") or by_openrouter else "learner"
    named = "jev" if "jev" in (options.decider_model or "") else "chat"
    kind = options.decider or (named if options.decider_url or options.decider_model else keyed)
    key, model = os.environ.get("TABLUA_DECIDER_KEY"), options.decider_model
    if kind == "jev":
        return Jev(key=key, url=options.decider_url, model=model, questions=pairs("--ask", options.ask))
    if options.ask:
        raise InputError("--ask is a question for Jev. Add --decider jev.")
    if kind == "learner":
        return None
    if options.decider_url:
        return ChatDecider(ChatModel(options.decider_url, model or writer.model, key, timeout=writer.timeout))
    return ChatDecider(replace(writer, model=model or writer.model))
