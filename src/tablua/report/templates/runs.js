// The list of runs. Recorded text reaches the page only through `el`, as text nodes.

const data = JSON.parse(document.getElementById("run-data").textContent);
const named = (fields, values) => Object.fromEntries(fields.map((field, i) => [field, values[i]]));
const runs = data.index.map(([values, bundle]) => ({ ...named(data.fields.run, values), bundle }));
const [filters, list, found, more] = ["filters", "list", "found", "more"].map((id) => document.getElementById(id));

// Control characters, and the marks that reorder a line, are written out.
const visible = (text) =>
  String(text).replace(/\r\n/g, "\n").replace(
    /[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (mark) => `\\u${mark.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

// `kind` is a tag with its classes, such as "td.n". Children that are null, false or "" are skipped.
function el(kind, children = [], properties = {}) {
  const [tag, ...classes] = kind.split(".");
  const node = Object.assign(document.createElement(tag), properties);
  node.classList.add(...classes);
  for (const child of [children].flat(3)) {
    if (child || child === 0) node.append(child instanceof Node ? child : visible(child));
  }
  return node;
}

const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
const money = (cost) => {
  if (cost === null) return "–";
  return cost > 0 && cost < 0.00005 ? "<0.0001" : cost.toFixed(cost > 0 && cost < 0.1 ? 4 : 2);
};
const link = (run, step) => `#${new URLSearchParams(step ? { run, step } : { run })}`;
const ending = (run) => (run.ending ?? "no ending yet") + (run.reason ? `: ${run.reason}` : "");
const RESULTS = { true: ["good", "✓ works"], false: ["bad", "✕ does not work"], null: ["none", "? unknown"] };
const result = (run) => el(`span.badge.${RESULTS[run.works][0]}`, RESULTS[run.works][1]);

const unpacked = [];
async function unpack(bundle) {
  const bytes = Uint8Array.from(atob(data.bundles[bundle]), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

async function detailOf(run) {
  const bundle = await (unpacked[run.bundle] ??= unpack(run.bundle));
  const detail = named(data.fields.detail, bundle[run.task]);
  return { ...detail, steps: detail.steps.map((values) => named(data.fields.step, values)) };
}

async function stepText(run) {
  const { steps } = await detailOf(run);
  const parts = steps.map((step) => [step.move, step.stage, step.cmd, step.output, step.effects, step.holds, step.failing]);
  return parts.flat(3).join("\n").toLowerCase();
}

let matches = [];
let searches = 0;

async function search() {
  const { words, works, order, deep } = Object.fromEntries(new FormData(filters));
  const wanted = words.toLowerCase().split(/\s+/).filter(Boolean);
  const [mine, inside] = [++searches, deep && wanted.length];
  if (inside) for (const run of runs) run.stepText ??= await stepText(run);
  if (mine !== searches) return;
  matches = runs.filter((run) => {
    const text = `${run.task} ${run.problem} ${run.agent} ${ending(run)}`.toLowerCase();
    const has = (word) => text.includes(word) || (inside && run.stepText.includes(word));
    return (!works || String(run.works) === works) && wanted.every(has);
  });
  if (order) matches.sort((one, other) => other[order] - one[order]);
  list.replaceChildren();
  extend(20);
}

function extend(by) {
  const rows = matches.slice(list.rows.length, list.rows.length + by).map((run) =>
    el("tr", [
      el("th", el("a.name", run.task, { href: link(run.task) }), { scope: "row" }),
      el("td", result(run)),
      el("td.n", run.steps.toLocaleString("en")),
      el("td.n", money(run.cost)),
      el("td", el("span.name", run.agent)),
      el("td.quiet", el("span.name", ending(run))),
    ]),
  );
  list.append(...rows);
  found.textContent = matches.length ? `Showing ${list.rows.length} of ${count(matches.length, "run")}.` : "No run matches.";
  more.hidden = list.rows.length === matches.length;
  return rows;
}

filters.oninput = search;
filters.onsubmit = (event) => event.preventDefault();
more.onclick = () => extend(100)[0].querySelector("a").focus();
list.addEventListener("click", ({ target }) => target.closest("a") || target.closest("tr").querySelector("a").click());
search();
