"""Rows to predictions: which move helps, and when a run is lost."""

from tablua.learn.answers import Advice, Ranking
from tablua.learn.learner import Learner

__all__ = ["Advice", "Learner", "Ranking"]
