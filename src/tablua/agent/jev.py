"""Jev as the decider, from TypeSafe or by OpenRouter: one call a step."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from tablua.agent.deciders import CAUSES, CONTRIBUTED, describe
from tablua.agent.protocols import Choice, Situation, Usage
from tablua.agent.services import OPENROUTER, price_of, service_error, split_url, usage_of
from tablua.errors import InputError, MissingExtraError

if TYPE_CHECKING:
    import httpx2
    from typesafe_sdk import Answer, Question

    from tablua.harness import Offer, Run


class Jev:
    """`questions` are asked at every step too, and the answers kept as opinions. Text is yes-or-no."""

    name = "jev"

    def __init__(
        self,
        *,
        key: str | None = None,
        url: str | None = None,
        model: str | None = None,
        questions: Mapping[str, str | Question] | None = None,
        timeout: float = 30,
        http_client: httpx2.Client | None = None,
    ) -> None:
        try:
            import typesafe_sdk as sdk
        except ImportError as error:
            raise MissingExtraError("Jev", "agent") from error
        if url:
            split_url(url)
        key = key or os.environ.get("TYPESAFE_API_KEY")
        if not key and (url or OPENROUTER).startswith(OPENROUTER):
            key, url = os.environ.get("OPENROUTER_API_KEY"), OPENROUTER
        if not key:
            raise InputError("Jev needs a key: set TYPESAFE_API_KEY or OPENROUTER_API_KEY.")
        self._questions = {
            name: sdk.Noul(instructions=question) if isinstance(question, str) else question
            for name, question in (questions or {}).items()
        }
        if taken := {"next", "cause"} & self._questions.keys():
            raise InputError(f"The question {taken.pop()!r} is Tablua's own. Give yours another name.")
        self._key = key.strip()
        try:
            self._client = sdk.TypeSafeClient(
                api_key=self._key,
                base_url=url,
                model=model,
                timeout=timeout,
                http_client=http_client,
                compression=False,  # else zstd from Python 3.14 on, which a gateway may not read
            )
        except sdk.TypeSafeError as error:
            raise InputError(f"Jev cannot be set up: {error}") from error

    def decide(self, run: Run, situation: Situation, offer: Offer) -> Choice:
        import typesafe_sdk as sdk

        moves = {move: situation.moves[move] or None for move in offer.moves}
        questions = {
            **self._questions,
            "next": sdk.Choice(instructions="Which move comes next?", criteria=moves),
        }
        if run.history.failing:
            questions["cause"] = sdk.Choice(
                instructions="What most likely causes the failure?", criteria=CAUSES
            )
        answers, usage = self._ask(describe(run, situation, offer), questions)

        opinions: dict[str, str | float] = {}
        for name in questions.keys() - {"next"}:
            match answers.get(name):
                case sdk.NoulAnswer(noul=value) | sdk.ScoreAnswer(score=value):
                    opinions[name] = value
                case sdk.ChoiceAnswer(choice=choice):
                    opinions[name] = choice
        pick = answers.get("next")
        if not isinstance(pick, sdk.ChoiceAnswer):  # a refusal
            return Choice({}, self.name, opinions=opinions, usage=usage)
        # The choice goes first, to win a tie.
        given = {pick.choice: 1.0, **pick.probabilities}
        return Choice(given, self.name, pick.confidence, opinions, usage)

    def hindsight(self, story: Mapping[str, Any], steps: Sequence[int]) -> tuple[dict[int, float], Usage]:
        import typesafe_sdk as sdk

        questions = {f"step_{n}": sdk.Noul(instructions=CONTRIBUTED.format(n)) for n in steps}
        answers, usage = self._ask(story, questions)
        labels = {
            n: answer.noul for n in steps if isinstance(answer := answers.get(f"step_{n}"), sdk.NoulAnswer)
        }
        return labels, usage

    def _ask(self, state: Any, questions: Mapping[str, Question]) -> tuple[Mapping[str, Answer], Usage]:
        import typesafe_sdk as sdk

        try:
            response = self._client.system_one(state, questions)
        except sdk.TypeSafeAPIResponseValidationError:
            return {}, Usage()
        except sdk.TypeSafeError as error:
            raise service_error("Jev", getattr(error, "status", None), str(error), self._key) from error
        tokens = response.usage.input_tokens or 0, response.usage.output_tokens or 0
        cost = response.raw_http_response.json()["usage"].get("cost")
        return response.answers, usage_of(*tokens, cost, price_of(response.model))
