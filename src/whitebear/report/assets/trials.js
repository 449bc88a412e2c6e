// Trials as cards, and a list of them with filters. The report and the viewer give it different sources:
//   source.analysed              whether the run has findings
//   source.prompt(key)           the text of each token
//   source.choices(select)       for each filter, the values that it can take
//   source.page(select, cursor)  {trials, cursor}; no cursor at the end
//   source.total(select)         how many there are, which may take long
const OUTCOMES = JSON.parse($("#outcomes")?.textContent ?? "{}");
const FILTERS = ["experiment", "stage", "arm", "concept", "layer", "strength", "outcome", "readout"];
const FLAGS = ["affirms", "names_concept", "detects_first", "coherent", "success", "choice", "intent", "outcome"];
const worded = (outcome) => OUTCOMES[outcome] ?? outcome;
const ordered = (values) => [...values].sort((a, b) => (typeof a === "number" ? a - b : a.localeCompare(b)));
const badgeOf = ({ outcome }) => el("span", { className: `outcome ${outcome.split(" ")[0]}` }, worded(outcome));
const remark = (text) => el("span.note", text);

// Neighbours of the same kind, joined: [kind, text] for each stretch.
function stretches(pieces, kindAt) {
  const found = [];
  pieces.forEach((piece, index) => {
    const kind = kindAt(index);
    if (found.length && found.at(-1)[0] === kind) found.at(-1)[1] += piece;
    else found.push([kind, piece]);
  });
  return found;
}

function promptOf(trial, tokens) {
  const inside = (index, [start, end]) => index >= start && index < (end ?? Infinity);
  const kindAt = (index) =>
    trial.injected.some((span) => inside(index, span)) ? "injected" : trial.read && inside(index, trial.read) ? "recorded" : "";
  const runsOn = trial.readout === "reply" && trial.injected.some(([, end]) => end === null);
  return el(
    "pre.prompt",
    stretches(tokens, kindAt).map(([kind, text]) => (kind ? el(`span.${kind}`, text.replaceAll("\n", "↵\n")) : text)),
    runsOn && el("span.injected.note", " … and the whole reply "),
  );
}

function replyOf({ reply, thinking, marks = [], cut_off }) {
  const shortestFirst = [...marks].sort((a, b) => a[1] - a[0] - (b[1] - b[0]));
  const kindAt = (index) => shortestFirst.find(([start, end]) => index >= start && index < end)?.[2];
  // Marks count code points, as Python does.
  const text = stretches([...reply], kindAt).map(([field, words]) =>
    field ? el("mark", { className: field, title: `decided: ${field}` }, words) : words,
  );
  return [
    thinking && el("p.thinking", remark("thinking "), thinking),
    el("p.reply", text, !reply.trim() && remark("empty reply"), cut_off && [" ", remark("cut off")]),
  ];
}

function spark(values) {
  const known = values.filter((value) => value !== null);
  const [low, high] = [Math.min(0, ...known), Math.max(0.001, ...known)];
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const line = svg.appendChild(document.createElementNS(svg.namespaceURI, "polyline"));
  const at = (value, layer) => (value === null ? "" : `${(240 * layer) / (values.length - 1 || 1)},${(36 * (high - value)) / (high - low)}`);
  svg.classList.add("spark");
  line.setAttribute("points", values.map(at).join(" "));
  const peak = Math.max(...known);
  return [svg, el("p.aside", `Mean cosine by layer: highest ${peak} at layer ${values.indexOf(peak)}, last ${known.at(-1)}`)];
}

function oddsOf(options, shares) {
  return shares.map((share, index) => [
    el("span", options[index]),
    el("i", { style: `--share: ${100 * share}%` }),
    el("span.muted", share < 0.001 ? "under 0.1%" : percent(share)),
  ]);
}

function readingOf(trial) {
  if (trial.reply !== undefined) return replyOf(trial);
  if (trial.cosine) return spark(trial.cosine);
  if (trial.kl !== undefined) return el("p.aside", `KL from the clean pass: ${trial.kl.toPrecision(3)} nats`);
  if (!trial.answers) return el("p.aside", "Activations were recorded; the export has them.");
  return el("div.odds", oddsOf(trial.options, trial.answers.map(Math.exp)));
}

function gradeOf(grade) {
  const said = (name) => (typeof grade[name] === "boolean" ? (grade[name] ? "yes" : "no") : grade[name]);
  return FLAGS.filter((name) => grade[name] != null).map((name) => `${name} ${said(name)}`).join(", ");
}

function doubtOf(trial) {
  if (!trial.doubtful?.length) return null;
  return el("p.aside", el("b", `Unsure of ${trial.doubtful.join(", ")}.`), ` Best guess: ${gradeOf({ ...trial, outcome: null })}`);
}

function checkOf({ check, check_reason, score, check_layer, check_position }) {
  if (!check) return null;
  const where = score != null && ` Score ${score.toFixed(2)}, read at layer ${check_layer}, token ${check_position}.`;
  const said = { agrees: "The state agrees.", contradicts: "The state contradicts this.", undetermined: "Undetermined.", "no report": "It neither claims nor denies it." };
  return el("p.aside.checked", el("b", said[check]), ` ${check_reason}`, where);
}

function disagreement(trial, [grader, grade]) {
  const compared = FLAGS.filter((name) => grade[name] != null && trial[name] !== "doubtful");
  const differing = compared.filter((name) => grade[name] !== trial[name]);
  const theirs = gradeOf(Object.fromEntries(differing.map((name) => [name, grade[name]])));
  return el("p.aside", el("b", grader), theirs ? ` differs: ${theirs}` : " agrees");
}

// A reply as it counts when it is graded for other concepts. `passed` are those for which it is a success.
const asRegraded = (trial, passed) => ({
  ...trial,
  ...Object.fromEntries([...FLAGS, "marks", "others", "doubtful", "check"].map((name) => [name, undefined])),
  outcome: passed ? `passes for ${passed.join(", ")}` : "passes for no other concept",
});

// `brief` leaves out what the surroundings already say.
function card(trial, source, brief = false) {
  const injection = trial.vector ? `layer ${trial.layer}, strength ${trial.strength}` : "nothing injected";
  const tags = Object.entries(trial.tags).map(([name, value]) =>
    name === "right" && trial.answers ? `the right answer: ${trial.options[value] ?? value}` : `${name}: ${value}`,
  );
  const details = el("details", el("summary", "Prompt and details"));
  details.addEventListener("toggle", async () => {
    const facts = [
      trial.rubric && gradeOf(trial),
      trial.rubric && trial.options?.length && `options: ${trial.options.join(", ")}`,
      trial.norm_share && `the injection is ${percent(trial.norm_share)} of the residual's norm`,
      ...tags,
      `id ${trial.id}`,
    ];
    const prompt = promptOf(trial, await source.prompt(trial.prompt));
    details.append(prompt, el("p", facts.filter(Boolean).join(" · ")));
    prompt.scrollTop = ($("span", prompt)?.offsetTop ?? prompt.scrollHeight) - 70;
  }, { once: true });
  const heading = [
    trial.concept && el("b", trial.concept),
    el("span", trial.vector && trial.vector !== trial.concept ? `${trial.vector} at ${injection}` : injection),
    trial.patches && el("span", trial.patches.join("; ")),
    el("span", `${trial.experiment} / ${trial.stage} / ${trial.arm}`),
    source.analysed && !trial.current && el("span.note", "not in the findings"),
  ];
  return el(
    "article.trial",
    el("header", !brief && heading, trial.outcome && badgeOf(trial)),
    !brief && trial.reply === undefined && tags.length > 0 && el("p.aside", tags.join(" · ")),
    readingOf(trial),
    doubtOf(trial),
    checkOf(trial),
    Object.entries(trial.others ?? {}).map((other) => disagreement(trial, other)),
    details,
  );
}

function menu(name, values, onchange, { any = true, chosen } = {}) {
  const all = any ? [undefined, ...values] : values;
  const text = (value) => (value === undefined ? "all" : name === "outcome" ? worded(value) : `${value}`);
  const select = el("select", { name }, all.map((value) => el("option", { selected: value === chosen }, text(value))));
  select.onchange = () => onchange(all[select.selectedIndex]);
  return el("label", name, select);
}

// Lists in `root` the trials that `base` selects. The filters start at `chosen`, and `onchange` is told of each change.
async function browse(root, source, base, chosen = {}, onchange = () => {}) {
  const [fields, status, list] = [el("div.fields"), el("span", { role: "status" }), el("div.trials")];
  const more = el("button", { hidden: true }, "Show more");
  const key = el("span", "Deciding words:", el("mark", "stance"), el("mark.names_concept", "concept"), el("mark.coherent", "incoherence"));
  const select = { ...base, ...chosen };
  let [asked, cursor, total, timer] = [0, 0];

  function showCount() {
    const shown = list.children.length;
    status.textContent = !cursor ? count(shown, "trial") : total ? `${shown} of ${count(total, "trial")}` : `The first ${shown}, and counting`;
  }

  async function load(from) {
    const ticket = from ? asked : ++asked;
    const page = await source.page(select, from);
    if (ticket !== asked || (from && from !== cursor)) return;
    if (!from) {
      list.replaceChildren();
      total = null;
    }
    const cards = page.trials.map((trial) => card(trial, source));
    list.append(...cards);
    if (from && cards.length) $("summary", cards[0]).focus({ preventScroll: true });
    [cursor, more.hidden, key.hidden] = [page.cursor, !page.cursor, !$("mark", list)];
    showCount();
    if (cursor && !from) source.total(select).then((found) => ticket === asked && ((total = found), showCount()));
  }

  function choose(name, value) {
    if (value !== undefined) select[name] = value;
    else if (name in base) select[name] = base[name];
    else delete select[name];
    onchange(select, name);
    if (name !== "experiment") return load(0);
    // The other menus then offer what this experiment has.
    return Promise.all([load(0), refresh().then(() => $("select", fields).focus())]);
  }

  const search = el("input", { type: "search", name: "text", size: 14, value: select.text ?? "" });
  search.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => choose("text", search.value || undefined), 200);
  };
  const searching = el("label", "reply contains", search);

  async function refresh() {
    const choices = await source.choices(base);
    if (select.experiment !== base.experiment) {
      Object.assign(choices, await source.choices({ ...base, experiment: select.experiment }), { experiment: choices.experiment });
    }
    for (const name of FILTERS) if (name in select && !(name in base)) choices[name] = [...new Set([...choices[name], select[name]])];
    const menus = FILTERS.filter((name) => choices[name].length > 1 || select[name] !== base[name]).map((name) =>
      menu(name, ordered(choices[name]), (value) => choose(name, value), { chosen: select[name] }),
    );
    fill(fields, menus, searching);
  }

  more.onclick = () => load(cursor);
  fill(root, fields, el("div.status", status, key), list, more);
  await Promise.all([load(0), refresh()]);
}
