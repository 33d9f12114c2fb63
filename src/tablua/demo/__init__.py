"""A repair agent that needs no model, and the tour of Tablua that it gives."""

from tablua.demo.bugs import problems
from tablua.demo.repairing import Repair, play, repair

__all__ = ["Repair", "play", "problems", "repair"]
