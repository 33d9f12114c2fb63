"""One run at a time: the only place where the record, the gates and the learner meet."""

from tablua.harness.gateset import Hold
from tablua.harness.harness import Harness
from tablua.harness.run import Offer, Run
from tablua.harness.steering import Pick

__all__ = ["Harness", "Hold", "Offer", "Pick", "Run"]
