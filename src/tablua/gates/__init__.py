"""Gates: rules written in Gherkin, and run straight from it."""

from tablua.gates.conditions import phrase
from tablua.gates.gate import Claim, Condition, Gate, GateState, Scenario
from tablua.gates.reader import GateSource, find, load

__all__ = ["Claim", "Condition", "Gate", "GateSource", "GateState", "Scenario", "find", "load", "phrase"]
