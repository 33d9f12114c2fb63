"""`tablua fix` beside a plain retry loop, with one real model and one budget of calls."""

import argparse
import hashlib
import json
from collections import Counter
from dataclasses import astuple, replace
from pathlib import Path
from typing import NamedTuple

import tablua
from benchmarks.fix_projects import PROJECTS
from tablua.agent import Prompt, Reply, Usage, WritingError, play
from tablua.agent.chat import ChatModel
from tablua.agent.code import CodeWorld, Project
from tablua.agent.code.prompts import prompt_for
from tablua.agent.sandbox import Sandbox, scratch

TIMEOUT = 30
PROMPT_SIZE = 24_000


class Score(NamedTuple):
    repaired: bool
    calls: int
    steps: int


class OutOfCalls(Exception):
    pass


class Budgeted:
    """Counts calls. The nth sending of a prompt gets the same reply in both arms, so luck is shared."""

    def __init__(self, model: ChatModel, replies: Path, budget: int) -> None:
        self.model, self.replies, self.budget = model, replies, budget
        self.sent: Counter[Prompt] = Counter()

    def write(self, prompt: Prompt) -> Reply:
        if self.sent.total() == self.budget:
            raise OutOfCalls
        self.sent[prompt] += 1
        asked = json.dumps(
            [self.model.model, prompt.fixed, prompt.changing, prompt.attempt, self.sent[prompt]]
        )
        file = self.replies / f"{hashlib.sha256(asked.encode()).hexdigest()[:20]}.json"
        if not file.exists():
            file.write_text(json.dumps([prompt.changing, *astuple(self.model.write(prompt))]))
        _, text, usage, fault = json.loads(file.read_text())
        return Reply(text, Usage(*usage), fault)


def plain_retry(project: Project, writer: Budgeted) -> Score:
    """Ask, apply, test, and ask again. The prompt, the parser and the guard are the agent's own."""
    verdict = project.survey()
    standing = project.expected.judge(verdict)
    for attempt in range(writer.budget):
        code = project.code_for(standing.failing, PROMPT_SIZE // 2)
        prompt = prompt_for("fix_failure", code, standing.failing, project.tests_of(standing.failing))
        reply = writer.write(replace(prompt, attempt=attempt))
        try:
            if reply.cut_off or not reply.fault:
                project.apply(reply.text, code, reply.cut_off)
                standing = project.test()
        except WritingError:
            continue
        if standing.green:
            break
    return Score(standing.green, writer.sent.total(), 1 + writer.sent.total())


def agent(project: Project, writer: Budgeted) -> Score:
    with (
        tablua.Harness(":memory:", gates="builder", ends={"publish", "blocked"}) as harness,
        harness.start("fix", off=["publish_looked"]) as run,
    ):
        try:
            repaired = bool(play(run, CodeWorld(project, lambda diff: True), writer=writer).works)
        except OutOfCalls:
            return Score(False, writer.budget, run.history.n)
        return Score(repaired, writer.sent.total(), run.history.n)


def main() -> None:
    arms = {"plain": plain_retry, "agent": agent}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--writer-url", required=True)
    parser.add_argument("--writer-model", required=True)
    parser.add_argument("--calls", type=int, default=4, help="for each project, in each arm")
    parser.add_argument("--arms", nargs="+", choices=arms, default=list(arms))
    parser.add_argument("--replies", type=Path, help="a folder that keeps replies, to go on after a stop")
    args = parser.parse_args()
    model = ChatModel(args.writer_url, args.writer_model, max_tokens=400, timeout=1800)

    totals = dict.fromkeys(args.arms, Score(0, 0, 0))
    print("| Project |", " | ".join(f"{arm}: repaired | calls | steps" for arm in args.arms), "|")
    with scratch() as folder:
        replies = args.replies or folder
        replies.mkdir(exist_ok=True)
        for sample in PROJECTS:
            cells = []
            for arm in args.arms:
                source = folder / arm / sample.name
                sample.write(source)
                project = Project(Sandbox(source, timeout=TIMEOUT), folder / f"{arm}-{sample.name}")
                score = arms[arm](project, Budgeted(model, replies, args.calls))
                totals[arm] = Score(*map(sum, zip(totals[arm], score, strict=True)))
                cells += ["yes" if score.repaired else "no", score.calls, score.steps]
            print("|", " | ".join(map(str, [sample.name, *cells])), "|", flush=True)
    print("| all |", " | ".join(str(count) for score in totals.values() for count in score), "|")


if __name__ == "__main__":
    main()
