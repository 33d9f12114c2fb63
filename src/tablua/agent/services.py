"""What the hosted models share: their addresses and prices, and how their failures are told."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

from tablua.agent.protocols import ServiceError, Usage
from tablua.errors import InputError, brief

OPENROUTER = "https://openrouter.ai/api"


class Price(NamedTuple):
    """Dollars for a million tokens."""

    tokens_in: float
    tokens_out: float

    def of(self, tokens_in: int, tokens_out: int) -> float:
        return (tokens_in * self.tokens_in + tokens_out * self.tokens_out) / 1e6


# As listed in January 2027.
_PRICES = {"mercury-2.5": Price(0.04, 0.15), "mercury-2": Price(0.25, 0.75), "jev": Price(0.042, 0)}
_REMEDIES = {
    401: "Check the key.",
    402: "Add credit to the account.",
    403: "Check that the key may use this model.",
    404: "Check the URL and the model's name.",
    429: "Wait for the rate limit to pass.",
}


def price_of(model: str) -> Price | None:
    name = model.rpartition("/")[2]
    return _PRICES.get("jev" if name.startswith("jev-") else name)


def usage_of(tokens_in: int, tokens_out: int, reported: float | None, price: Price | None) -> Usage:
    """A cost that the service itself reports comes before the price."""
    cost = price.of(tokens_in, tokens_out) if reported is None and price else reported
    return Usage(tokens_in, tokens_out, cost)


def split_url(url: str) -> SplitResult:
    with suppress(ValueError):  # which a port that is no number raises, too
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable():
            return parts
    raise InputError(f"{brief(url)} is not a URL. Give one such as http://localhost:11434/v1.")


def service_error(service: str, status: int | None, said: str, key: str) -> ServiceError:
    said = (said.replace(key, "[key]") if len(key) > 7 else said)[:300].rstrip(".")
    if status is None:
        return ServiceError(f"{service} gave no usable answer: {said}. Check the URL, and that it is up.")
    remedy = _REMEDIES.get(status, "Try again later." if status >= 500 else "Check the model's name.")
    return ServiceError(f"{service} answered HTTP {status} ({said}). {remedy}")
