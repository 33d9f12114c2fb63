
// One run as a timeline. It opens from the address, #run=NAME&step=N, so that a step can be linked to.

const dialog = document.getElementById("run");
const PAGE = 200;
const OUTCOMES = {
  complete: ["good", "✓", "complete"],
  broken: ["bad", "✕", "broken"],
  no_effect: ["open", "↻", "no effect"],
  denied: ["held", "⊘", "denied"],
  null: ["none", "?", "cut off"],
};
const COMPLETE = [["none", "–", "no progress"], ["good", "✓", "progress"]];
const HOLDS = { withheld: "withheld", refused: "refused", watched: "would have held", overridden: "was overridden for" };

const passing = (step) => (step.passed === null ? "" : `${step.passed}/${step.total ?? "?"} passing`);
const went = (step) => (step.outcome === "complete" ? COMPLETE[Number(step.progress > 0)] : OUTCOMES[step.outcome]);
const field = (label, content) => [el("dt", label), el("dd", content)];
const scrolling = (text) => el("pre", text, { tabIndex: text.length > 400 || text.split("\n").length > 8 ? 0 : -1 });

function overview(steps) {
  const top = Math.max(...steps.map((step) => step.total ?? step.passed ?? 0));
  const columns = steps.map((step) => {
    const [tone, mark, outcome] = went(step);
    const title = visible([`Step ${step.n}: ${step.move}`, outcome, passing(step)].filter(Boolean).join(", "));
    const bar = el(step.passed === null ? "i.untested" : "i");
    bar.style.setProperty("--share", step.passed / top);
    const parts = [top > 0 && [el("small.passed", step.passed), bar], el(`b.${tone}`, mark), el("small", step.n)];
    return el("button", parts, { title, ariaLabel: title, tabIndex: -1, onclick: () => reveal(step.n) });
  });
  const key = [...new Set(steps.map(went))].map(([tone, mark, words]) => el("span", [el(`b.${tone}`, mark), ` ${words}`]));
  return el("figure", [
    el("h4", top ? `Tests passing after each step, of ${top}` : "How each step went"),
    el("div.strip", columns),
    el("figcaption.legend", key),
  ]);
}

function candidates(step) {
  const numbers = Object.entries(step.candidates);
  const models = [...new Set(numbers.flatMap(([, given]) => Object.keys(given)))];
  if (!models.length) return numbers.map(([move]) => move).join(", ");
  const chance = (p) => (p === undefined ? el("td") : el("td", [el("meter", [], { value: p }), p.toFixed(2)]));
  numbers.sort(([, one], [, other]) => (other[models[0]] ?? -1) - (one[models[0]] ?? -1));
  return el("div.scroll", el("table", [
    el("tr", [el("td"), models.map((model) => el("th", model === "decider" ? model : `learner: ${model}`))]),
    numbers.map(([move, given]) =>
      el(move === step.move ? "tr.picked" : "tr", [
        el("th", [move, move === step.move && " ← picked"], { scope: "row" }),
        models.map((model) => chance(given[model])),
      ]),
    ),
  ]));
}

function holds(rows) {
  const groups = new Map();
  for (const [move, gate, kind] of rows) {
    const words = `${gate} ${HOLDS[kind]}`;
    groups.set(words, [...(groups.get(words) ?? []), move]);
  }
  return [...groups].map(([words, moves]) => field("Gate", el("span.held", `⊘ ${words} ${moves.join(", ")}`)));
}

function stepItem(step, i, steps) {
  const [tone, mark, outcome] = OUTCOMES[step.outcome];
  const effects = step.effects.filter((effect) => !effect.startsWith("Step "));
  const failing = step.failing.map(([name, , reason]) => el("div", [el("code", name), reason && ` ${reason}`]));
  const chance = step.propensity !== null && step.propensity < 1 ? ` with chance ${step.propensity.toFixed(2)}` : "";
  const remarks = [
    passing(step),
    step.outcome && step.outcome !== "denied" && (step.progress ? "progress" : "no progress"),
    step.stalls && `after ${count(step.stalls, "stall")}`,
    step.by && `picked by ${step.by}${chance}`,
    step.exit && `exit ${step.exit}`,
    step.cost && `cost ${money(step.cost)}`,
  ];
  return [
    step.stage && step.stage !== steps[i - 1]?.stage && el("li.stage", `Stage: ${step.stage}`),
    el("li.step", [
      el("span.number", step.n),
      el("h4", [el("code", step.move), el(`span.badge.${tone}`, `${mark} ${outcome}`), el("span.quiet", remarks.filter(Boolean).join(" · "))]),
      el("dl.facts", [
        Object.keys(step.candidates).length > 0 && field("Offered", candidates(step)),
        holds(step.holds),
        step.cmd && field("Call", scrolling(step.cmd)),
        step.files.length > 0 && field("Wrote", step.files.join(", ")),
        step.output && field("Gave", scrolling(step.output)),
        failing.length > 0 && field("Failing", [failing, failing.length === data.mostFailing && el("small", "Any others are left out.")]),
        effects.length > 0 && field("Effects", effects.map((effect) => el("span.badge.none", effect))),
      ]),
    ], { id: `step-${step.n}`, tabIndex: -1 }),
  ];
}

function timeline(run, detail, n) {
  const start = Math.floor(Math.max(detail.steps.findIndex((step) => step.n === n), 0) / PAGE) * PAGE;
  const steps = detail.steps.slice(start, start + PAGE);
  const [earlier, later] = [detail.steps[start - 1], detail.steps[start + PAGE]];
  const about = Object.entries({ ...(run.problem === run.task ? {} : { problem: run.problem }), ...detail.facts });
  const pairs = (entries) => entries.map((entry) => entry.join(": ")).join(" · ");
  return [
    el("p", [result(run), ` ${count(run.steps, "step")}`, run.cost !== null && `, cost ${money(run.cost)}`, `, ${ending(run)}`]),
    el("p.quiet", pairs(about)),
    Object.keys(detail.gates).length > 0 && el("p.quiet", `Gates · ${pairs(Object.entries(detail.gates))}`),
    steps.length > 0 && overview(steps),
    earlier && el("a", "Earlier steps", { href: link(run.task, earlier.n) }),
    el("ol", steps.map(stepItem)),
    later
      ? el("a", "Later steps", { href: link(run.task, later.n) })
      : el("dl.facts", [holds(detail.last_holds), detail.under_way.map(([move, cmd]) => field("Never ended", scrolling(`${move} ${cmd}`)))]),
  ];
}

function reveal(n) {
  const step = document.getElementById(`step-${n}`);
  step?.focus({ preventScroll: true });
  step?.scrollIntoView({ block: "start", behavior: "instant" });
}

async function route() {
  const address = new URLSearchParams(location.hash.slice(1));
  if (!address.has("run")) return dialog.close();
  const [task, n] = [address.get("run"), Number(address.get("step"))];
  const run = runs.find((listed) => listed.task === task);
  const body = run ? timeline(run, await detailOf(run), n) : el("p.empty", "This run is not in the page. 'tablua show' prints any run.");
  const close = el("button", "Close", { onclick: () => dialog.close() });
  dialog.replaceChildren(el("header", [el("h3", task, { id: "run-name" }), close]), el("div", body));
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  reveal(n);
}

dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
dialog.onclose = () => {
  // Or the link that opened it would do nothing a second time.
  if (!dialog.open && location.hash.startsWith("#run=")) history.replaceState(null, "", location.href.split("#")[0]);
};
addEventListener("hashchange", route);
route();
