"""One client for Mercury and every other OpenAI-compatible endpoint. It is a writer as it stands."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from tablua.agent.protocols import CUT_OFF, PROMPT_TOO_LONG, Prompt, Reply
from tablua.agent.services import OPENROUTER, Price, price_of, service_error, split_url, usage_of
from tablua.errors import MissingExtraError

if TYPE_CHECKING:
    import httpx2

_MERCURY = "https://api.inceptionlabs.ai"
# A provider's key is sent to that provider alone.
_KEYS = {
    "api.inceptionlabs.ai": "INCEPTION_API_KEY",
    "openrouter.ai": "OPENROUTER_API_KEY",
    "api.openai.com": "OPENAI_API_KEY",
}
_TOO_LONG = ("context length", "context size", "context_length", "context window")


@dataclass
class ChatModel:
    """`url` ends in /v1. `price` is for a service that reports no cost, `http_client` for a host's own."""

    url: str
    model: str
    key: str | None = field(default=None, repr=False)
    price: Price | None = None
    timeout: float = 300
    retries: int = 3
    max_tokens: int | None = None
    http_client: httpx2.Client | None = None

    def __post_init__(self) -> None:
        try:
            import openai
        except ImportError as error:
            raise MissingExtraError("A chat model", "agent") from error
        parts = split_url(self.url)
        self.host = parts.netloc.rpartition("@")[2]
        key = self.key or os.environ.get(_KEYS.get(parts.hostname or "", ""))
        self._key = (key or "").strip()
        local = parts.hostname in ("localhost", "127.0.0.1", "::1")
        self._price = self.price or price_of(self.model) or (Price(0, 0) if local else None)
        self.priced = self._price is not None or parts.hostname == "openrouter.ai"  # which reports costs
        self._client = openai.OpenAI(
            base_url=self.url if parts.path.strip("/") else f"{self.url.rstrip('/')}/v1",
            api_key=self._key or "none",
            timeout=openai.Timeout(self.timeout, connect=10),
            max_retries=self.retries,
            http_client=self.http_client,
        )
        self._takes_temperature = True

    def write(self, prompt: Prompt) -> Reply:
        import openai

        try:
            return self._read(self._ask(prompt))
        except openai.APIStatusError as error:
            said = error.message.lower()
            if error.status_code == 400 and "temperature" in said and self._takes_temperature:
                self._takes_temperature = False  # reasoning models take none
                return self.write(prompt)
            if error.status_code in (400, 413) and any(words in said for words in _TOO_LONG):
                return Reply("", fault=PROMPT_TOO_LONG)
            raise service_error(self.host, error.status_code, error.message, self._key) from error
        except openai.APIError as error:
            raise service_error(self.host, None, error.message, self._key) from error
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise service_error(self.host, None, "The answer is no chat completion.", self._key) from error

    def _ask(self, prompt: Prompt) -> Any:
        options: dict[str, Any] = {"max_tokens": self.max_tokens} if self.max_tokens else {}
        if self._takes_temperature:
            coolest = 0.5 if "mercury" in self.model else 0.2  # Mercury's range starts there
            options["temperature"] = round(min(coolest + 0.3 * prompt.attempt, 0.9), 2)
        return self._client.chat.completions.create(
            model=self.model,
            messages=[
                {"role": "system", "content": prompt.fixed},
                {"role": "user", "content": prompt.changing},
            ],
            **options,
        )

    def _read(self, completion: Any) -> Reply:
        used, choice = completion.usage, completion.choices[0]
        read, written = (getattr(used, name, None) or 0 for name in ("prompt_tokens", "completion_tokens"))
        usage = usage_of(read, written, getattr(used, "cost", None), self._price)
        content = choice.message.content or ""
        parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
        text, refusal = _joined(parts, "text"), choice.message.refusal or _joined(parts, "refusal")
        if refusal or choice.finish_reason == "content_filter":
            return Reply(text, usage, f"The model refused: {refusal or 'content filter'}")
        if choice.finish_reason == "length":
            return Reply(text, usage, CUT_OFF)
        return Reply(text, usage, "" if text.strip() else "The reply was empty.")


def _joined(parts: list[Any], kind: str) -> str:
    """The text of a message's parts of one kind. Others, such as the model's reasoning, are passed over."""
    text = "".join(part[kind] for part in parts if part["type"] == kind)
    return text.encode(errors="replace").decode()  # JSON can carry half of a character, which no file can


def mercury(model: str | None = None, **options: Any) -> ChatModel | None:
    """Mercury from Inception, or else by OpenRouter; None without a key to either."""
    if key := os.environ.get("INCEPTION_API_KEY"):
        root = os.environ.get("INCEPTION_BASE_URL") or _MERCURY
        return ChatModel(f"{root.rstrip('/')}/v1", model or "mercury-2.5", key, **options)
    if os.environ.get("OPENROUTER_API_KEY"):
        return ChatModel(f"{OPENROUTER}/v1", model or "inception/mercury-2.5", **options)
    return None
