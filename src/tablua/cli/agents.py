"""What `fix` and `build` share: their options, the models that those name, and the run itself."""

from __future__ import annotations

import functools
import os
import shlex
import signal
import sys
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from tablua.cli.options import attach_option, db_option, json_option
from tablua.cli.terminal import note, one_line, plain, print_json
from tablua.errors import InputError, brief

if TYPE_CHECKING:
    from tablua.agent import Ending, Waiting, World
    from tablua.agent.chat import ChatModel
    from tablua.agent.deciders import ChatDecider
    from tablua.agent.jev import Jev
    from tablua.agent.sandbox import Sandbox
    from tablua.harness import Run

WAITING = 3  # the exit code of a run that waits for a person
INTERRUPTED = 130

_SECONDS = click.FloatRange(0, 86400, min_open=True)
_NO_WRITER = (
    "No writer is configured. For Mercury, set INCEPTION_API_KEY or OPENROUTER_API_KEY; for any "
    "OpenAI-compatible server, pass --writer-url http://localhost:11434/v1 --writer-model NAME."
)


def _setting(name: str, metavar: str, help: str, **more: Any) -> Callable[[Any], Any]:
    variable = f"TABLUA_{name.upper().replace('-', '_')}"
    return click.option(f"--{name}", metavar=metavar, envvar=variable, show_envvar=True, help=help, **more)


_OPTIONS = [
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

    def confirm(self, question: str) -> bool | None:
        """The person's answer, or None if nobody is there. `--yes` is the caller's to apply."""
        click.echo(f"{plain(question)} [y/N] ", nl=False, err=True)
        answer = sys.stdin.readline() if sys.stdin else ""
        if not answer.endswith("\n") or not sys.stdin.isatty():
            click.echo(err=True)
        return answer.strip().lower() in ("y", "yes") if answer else None

    @functools.cached_property
    def models(self) -> tuple[ChatModel, Jev | ChatDecider | None]:
        """The writer and the decider. Making them calls neither."""
        writer = self._writer()
        decider = self._decider(writer)
        if self.max_cost and not writer.priced:
            raise InputError(f"--max-cost needs the price of {writer.model}. Give it with --writer-price.")
        if self.hindsight and not decider:
            raise InputError("--hindsight needs a model as the decider. Add --decider jev or --decider chat.")
        return writer, decider

    def play(
        self, name: str, world: World, *, off: tuple[str, ...] = (), facts: Mapping[str, str] | None = None
    ) -> None:
        """Run `world` in view of the person. Exits with a code other than 0 unless the run finishes."""
        from tablua.agent import play
        from tablua.agent.code.world import ENDS
        from tablua.cli.live import LiveView
        from tablua.harness import Harness

        writer, decider = self.models
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with Harness(self.db, gates=self.gates, mode=self.mode, ends=ENDS) as harness:
            if self.resume and not harness.unfinished(name):
                raise InputError(f"{self.db} has no unfinished run of {name}. Start one, without --resume.")
            for path in self.attach:
                harness.record.attach(path, path)
            off = tuple(gate.name for gate in harness.gates if gate.name in off)
            facts = {"agent": writer.model, **(facts or {})}
            try:
                with harness.start(name, facts=facts, off=off, resume=self.resume) as run:
                    limits: dict[str, Any] = {"max_steps": self.max_steps, "max_cost": self.max_cost}
                    end = play(run, world, decider, writer, watch=LiveView(self.as_json).turn, **limits)
            except KeyboardInterrupt:
                note("Interrupted. Add --resume to go on.")
                sys.exit(INTERRUPTED)
            if self.hindsight and decider and run.ending:
                _label(run, decider)
            sys.exit(self._report(run, end))

    def _report(self, run: Run, end: Ending | Waiting) -> int:
        from tablua.agent import Ending

        how = end.ending if isinstance(end, Ending) else "waiting"
        steps, cost = run.history.n, run.history.cost
        if self.as_json:
            print_json({"task": run.task, "ending": how, **asdict(end), "steps": steps, "cost": cost})
        spent = f", ${cost:.4f}" if cost else ""
        note(one_line(f"{how.capitalize()} after {steps} step{'s' * (steps != 1)}{spent}. {end.reason}"))
        if how in ("waiting", "out of budget"):
            note("Add --resume to go on" + (", with a higher limit." if how != "waiting" else "."))
        else:
            note(f"See its steps: {shlex.join(['tablua', 'show', run.task, '--db', self.db])}")
        return {"finished": 0, "waiting": WAITING}.get(how, 1)

    def _writer(self) -> ChatModel:
        from tablua.agent.chat import ChatModel, mercury
        from tablua.agent.services import Price

        settings: dict[str, Any] = {
            "price": Price(*self.writer_price) if self.writer_price else None,
            "timeout": self.writer_timeout,
        }
        if not self.writer_url:
            if writer := mercury(self.writer_model, **settings):
                return writer
            raise InputError(_NO_WRITER)
        if not self.writer_model:
            raise InputError("--writer-url needs --writer-model: the model's name on that server.")
        return ChatModel(self.writer_url, self.writer_model, os.environ.get("TABLUA_WRITER_KEY"), **settings)

    def _decider(self, writer: ChatModel) -> Jev | ChatDecider | None:
        from tablua.agent.chat import ChatModel
        from tablua.agent.deciders import ChatDecider
        from tablua.agent.jev import Jev

        # An OpenRouter key alone does not send the failures there: not if the writer is a local one.
        by_openrouter = writer.host == "openrouter.ai" and os.environ.get("OPENROUTER_API_KEY")
        keyed = "jev" if os.environ.get("TYPESAFE_API_KEY") or by_openrouter else "learner"
        named = "jev" if "jev" in (self.decider_model or "") else "chat"
        kind = self.decider or (named if self.decider_url or self.decider_model else keyed)
        key, model = os.environ.get("TABLUA_DECIDER_KEY"), self.decider_model
        if kind == "jev":
            return Jev(key=key, url=self.decider_url, model=model, questions=pairs("--ask", self.ask))
        if self.ask:
            raise InputError("--ask is a question for Jev. Add --decider jev.")
        if kind == "learner":
            return None
        if self.decider_url:
            return ChatDecider(
                ChatModel(self.decider_url, model or writer.model, key, timeout=writer.timeout)
            )
        return ChatDecider(replace(writer, model=model or writer.model))


def _label(run: Run, decider: Jev | ChatDecider) -> None:
    from tablua.agent import ServiceError
    from tablua.agent.hindsight import label_steps

    try:
        labels, usage = label_steps(run, decider)
    except ServiceError as error:
        note(one_line(f"No hindsight labels: {error}"))
    else:
        spent = f", for ${usage.cost:.4f}" if usage.cost else ""
        note(f"Labelled {len(labels)} steps in hindsight{spent}.")
