"""What the record says of a gate: audit, replay, suggestions and A/B."""

from tablua.measure.ab import ab_test
from tablua.measure.auditing import Audit, audit
from tablua.measure.experiments import verdict, verdicts
from tablua.measure.pairs import Experiment
from tablua.measure.replaying import Replay, replay
from tablua.measure.retiring import Retired, retire
from tablua.measure.suggesting import Suggestion, Suggestions, suggest

__all__ = [
    "Audit",
    "Experiment",
    "Replay",
    "Retired",
    "Suggestion",
    "Suggestions",
    "ab_test",
    "audit",
    "replay",
    "retire",
    "suggest",
    "verdict",
    "verdicts",
]
