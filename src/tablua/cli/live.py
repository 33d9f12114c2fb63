"""Shows a run as it goes: the moves held and why, the pick and who made it, and the tests after it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tablua.cli.terminal import note, one_line, say

if TYPE_CHECKING:
    from tablua.agent.loop import Turn
    from tablua.harness import Hold

_WIDTH = 150
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


class LiveView:
    """`aside` sends it to standard error, leaving standard output for JSON."""

    def __init__(self, aside: bool = False) -> None:
        self._aside = aside

    def turn(self, turn: Turn) -> None:
        if turn.step is None or turn.result is None:
            self._picked(turn)
            return
        step, result = turn.step, turn.result
        said = result.output.strip().partition("\n")[0]
        tests = f"{result.passed}/{result.total} passing" if result.passed is not None else ""
        trouble = "" if step.outcome == "complete" else str(step.outcome).replace("_", " ")
        green = bool(result.passed) and result.passed == result.total
        parts = [trouble, tests, "regressed" * ("Regressed" in step.effects), "" if green else said]
        style = (
            "green" if green else "red" if step.outcome == "broken" or "Regressed" in step.effects else None
        )
        self._line(" · ".join(filter(None, parts)) or "done", style)

    def diff(self, diff: str) -> None:
        for line in diff.replace("\r\n", "\n").removesuffix("\n").split("\n"):
            self._print(line, _DIFF_STYLES.get(line[:1]))

    def _picked(self, turn: Turn) -> None:
        p = turn.choice.probabilities.get(turn.pick.move)
        sure = f", {p:.2f}" if p is not None and turn.pick.by not in ("host", "order", "learner") else ""
        self._print(f"{turn.n:>3}  {turn.pick.move}  (by {turn.pick.by}{sure})", "bold")
        if fault := turn.choice.opinions.get("decider_fault"):
            self._line(str(fault), "yellow")
        by_gate: dict[str, list[Hold]] = {}
        for hold in turn.offer.held.values():
            by_gate.setdefault(hold.gate, []).append(hold)
        for gate, holds in by_gate.items():
            self._line(f"held {', '.join(hold.move for hold in holds)} ({gate}: {holds[0].title})", "dim")

    def _line(self, text: str, style: str | None) -> None:
        self._print(f"     {one_line(text, _WIDTH)}", style)

    def _print(self, text: str, style: str | None) -> None:
        if self._aside:
            note(text)
        else:
            say(text, style)
