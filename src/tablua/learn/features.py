"""The columns that the learner sees. They come from a run's history and a call, so never from a later row."""

from __future__ import annotations

from tablua.record import Call, History, Step

# Text is a category and a number is a quantity. What is unknown is the category "".
Row = dict[str, str | float]

_WORD = 80

# How large a column's weights are expected to be, as variances: for all moves, and for one move alone.
_INTERCEPT, _HOSTS, _TELLING, _USUAL = (4.0, 0.3), (0.3, 0.4), (0.35, 0.1), (0.025, 0.02)
_TELLING_COLUMNS = {
    *("pass", "last move", "last step", "same result", "last call tries", "momentum", "setbacks", "tries"),
    *("success", "its last step", "since change", "call tries", "call's last step", "call's repeats"),
}


def prior(column: str) -> tuple[float, float]:
    """A host names stages and facts because they bear on which move to make."""
    if not column:
        return _INTERCEPT
    if column in ("stage", "cause") or column.startswith("fact "):
        return _HOSTS
    return _TELLING if column in _TELLING_COLUMNS else _USUAL


def of_state(history: History) -> Row:
    """What is the same for every candidate."""
    state, last, before = history.state, history.last, history.before_last
    counted = state.total and state.passed is not None
    row: Row = {
        "n": history.n + 1,
        "pass": (state.passed or 0) / (state.total or 1) if counted else "",
        "below best": history.best_passed - (state.passed or 0) if counted else "",
        "since best": history.since_best if counted else "",
        "stalls": state.stalls,
        "rounds": history.rounds,
        "setbacks": history.setbacks,
        "momentum": history.momentum,
        "failing": ("untested" if history.untested else "yes") if history.failing else "no",
        "last move": state.last_verb,
        "last outcome": state.last_outcome,
    }
    if state.stage:
        row["stage"] = state.stage
    if state.cause:
        row["cause"] = state.cause[:_WORD]
    if state.own_checks:
        row["own checks"] = state.own_checks
    if state.pages_ok is not None:
        row["pages ok"] = str(state.pages_ok)
    if last:
        result = last.result
        row["last step"] = _verdict(last)
        row["last error"] = result.error
        row["last exit"] = str(result.exit)
        row["last size"] = result.size
        row["variety"] = len(history.calls) / history.n if history.calls and history.n else ""
        if last.call.key is not None:
            row["last call tries"] = history.calls[last.call.key].tries
    if last and before:
        row["move before"] = before.move
        row["step before"] = _verdict(before)
        row["same result"] = str(last.result.key == before.result.key)
    for name, value in history.facts.items():
        row[f"fact {name}"] = str(value)[:_WORD] if isinstance(value, str | bool) else value
    return row


def of_call(history: History, call: Call, concrete: bool) -> Row:
    """How this move has done in the run, and if `concrete`, this very call."""
    row: Row = {"move": call.move, "changing": "yes" if call.changing else "no"}
    if tally := history.moves.get(call.move):
        row["tries"] = tally.tries
        row["success"] = (tally.progressed + 0.5) / (tally.tries + 1)
        row["its last step"] = _verdict(tally.last)
        row["its age"] = history.n - tally.last.n
        row["since change"] = "yes" if call.move in history.since_change else "no"
    else:
        row["tries"] = 0
    if concrete and call.key is not None:
        tally = history.calls.get(call.key)
        row["call tries"] = tally.tries if tally else 0
        if tally:
            row["call's last step"] = _verdict(tally.last)
            row["call's age"] = history.n - tally.last.n
            row["call's repeats"] = history.repeats(call)
    return row


def _verdict(step: Step) -> str:
    return f"{step.outcome} {step.progress} {'new' if step.new else 'seen'}"
