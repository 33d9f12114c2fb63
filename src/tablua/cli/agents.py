"""The options that `fix` and `build` share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tablua.cli.options import attach_option, db_option, json_option, phrases_option
from tablua.errors import InputError, brief

if TYPE_CHECKING:
    from tablua.agent.sandbox import Sandbox

_SECONDS = click.FloatRange(0, 86400, min_open=True)


def _setting(name: str, metavar: str, help: str, **more: Any) -> Callable[[Any], Any]:
    variable = f"TABLUA_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", metavar=metavar, envvar=variable, show_envvar=True, help=help, **more)


_OPTIONS: list[Callable[[Any], Any]] = [
    _setting(
        "writer-url", "URL", "An OpenAI-compatible endpoint. Its key, if any, goes in TABLUA_WRITER_KEY."
    ),
    _setting("writer-model", "NAME", "The model that writes. Without a URL, one of Mercury's."),
    click.option(
        "--writer-price",
        metavar="IN OUT",
        type=click.FloatRange(0),
        nargs=2,
        help="Dollars for a million tokens, where the service reports no cost.",
    ),
    click.option("--writer-timeout", metavar="SECONDS", type=_SECONDS, default=300, help="For one reply."),
    click.option(
        "--decider",
        type=click.Choice(["learner", "jev", "chat"]),
        help="Who picks the moves. By default Jev if there is a key for it, else the learner.",
    ),
    _setting("decider-url", "URL", "The decider's endpoint. Its key, if any, goes in TABLUA_DECIDER_KEY."),
    _setting("decider-model", "NAME", "The model that decides. A chat decider defaults to the writer's."),
    click.option(
        "--ask", metavar="NAME=QUESTION", multiple=True, help="A yes-or-no question for Jev at each step."
    ),
    click.option(
        "--hindsight", is_flag=True, help="Afterwards, have the decider label the steps that helped."
    ),
    click.option("--max-steps", metavar="N", type=click.IntRange(1), default=30, help="For the whole run."),
    click.option(
        "--max-cost",
        metavar="DOLLARS",
        type=click.FloatRange(0, min_open=True),
        help="Stop once the run has cost this.",
    ),
    click.option(
        "--timeout", metavar="SECONDS", type=_SECONDS, default=120, help="For one run of the tests."
    ),
    click.option("--no-sandbox", is_flag=True, help="Run the model's code unconfined, with all your rights."),
    click.option("--yes", "-y", is_flag=True, help="Say yes in advance."),
    click.option("--resume", is_flag=True, help="Go on with the run that did not finish."),
    click.option(
        "--gates", metavar="FILE", default="builder", help="A .feature or .org file, or a built-in set."
    ),
    phrases_option,
    click.option(
        "--mode",
        type=click.Choice(["off", "shadow", "evidence", "decide"]),
        default="evidence",
        help="How much say the learner has.",
    ),
    db_option,
    attach_option,
    json_option,
]


def agent_options(command: Callable[..., None]) -> Callable[..., None]:
    """Adds the options, and gives them to the command as one argument, `options`."""

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        options = AgentOptions(**{field.name: given.pop(field.name) for field in fields(AgentOptions)})
        command(options=options, **given)

    return functools.reduce(lambda inner, option: option(inner), reversed(_OPTIONS), gathered)


def pairs(option: str, given: tuple[str, ...]) -> dict[str, str]:
    for word in given:
        if "=" not in word[1:]:
            raise InputError(f"{option} {brief(word)}: give a name, then '=', then its text.")
    return dict(word.split("=", 1) for word in given)


@dataclass(frozen=True)
class AgentOptions:
    writer_url: str | None
    writer_model: str | None
    writer_price: tuple[float, float] | None
    writer_timeout: float
    decider: str | None
    decider_url: str | None
    decider_model: str | None
    ask: tuple[str, ...]
    hindsight: bool
    max_steps: int
    max_cost: float | None
    timeout: float
    no_sandbox: bool
    yes: bool
    resume: bool
    gates: str
    mode: str
    db: str
    attach: tuple[str, ...]
    as_json: bool

    def sandbox(self, folder: Path, **settings: Any) -> Sandbox:
        from tablua.agent.sandbox import Sandbox, best_confinement

        confinement = "none" if self.no_sandbox else best_confinement()
        return Sandbox(folder, confinement=confinement, timeout=self.timeout, **settings)
