"""Rows to predictions: which move helps, and when a run is lost."""

from tablua.learn.answers import Ranking, StopAdvice
from tablua.learn.learner import Learner

__all__ = ["Learner", "Ranking", "StopAdvice"]
