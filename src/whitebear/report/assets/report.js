// The report's own trials: unpacked after the page has shown, and then listed, laddered and opened from figures.
const PAGE = 30;
const isTraced = ({ experiment }) => experiment === "trace";

async function unpack() {
  const chunks = await Promise.all($$(".chunk").map(({ textContent: text }) => {
    let bytes = Uint8Array.fromBase64?.(text);
    if (!bytes) {
      const binary = atob(text);
      bytes = new Uint8Array(binary.length);
      for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
    }
    return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
  }));
  const cards = chunks.flatMap(({ columns }) => {
    // Copies of one blank card share their layout, which is several times faster than adding fields to each.
    const blank = Object.fromEntries(Object.keys(columns).map((name) => [name, undefined]));
    const own = (columns.id ?? []).map(() => ({ ...blank }));
    for (const [name, values] of Object.entries(columns)) {
      for (let i = 0; i < values.length; i++) if (values[i] !== null) own[i][name] = values[i];
    }
    return own;
  });
  // A trace's replies are patched, so they open from its figure and are in no list of the experiments' trials.
  const [trials, traced] = [cards.filter((trial) => !isTraced(trial)), cards.filter(isTraced)];
  return { trials, traced, prompts: Object.assign({}, ...chunks.map((chunk) => chunk.prompts)) };
}

// As in findings.Point.select: a field or a tag, to a value or a list of values. `text` searches the reply.
function matching(trials, { text, ...select }) {
  const tests = Object.entries(select).map(([name, values]) => [name, new Set([values].flat())]);
  const words = text?.toLowerCase();
  return trials.filter(
    (trial) =>
      tests.every(([name, values]) => values.has(trial[name] ?? trial.tags[name] ?? null)) &&
      (!words || trial.reply?.toLowerCase().includes(words)),
  );
}

const distinct = (trials, name) => [...new Set(trials.map((trial) => trial[name]))].filter((value) => value != null);
const unpacked = unpack();
const sourceOf = (shown) => ({
  analysed: Boolean($(".finding")),
  prompt: async (key) => (await unpacked).prompts[key],
  async choices(select) {
    const found = matching(await shown, select);
    return Object.fromEntries(FILTERS.map((name) => [name, distinct(found, name)]));
  },
  async page(select, from) {
    const found = matching(await shown, select);
    return { trials: found.slice(from, from + PAGE), cursor: from + PAGE < found.length ? from + PAGE : null };
  },
  total: async (select) => matching(await shown, select).length,
});
const source = sourceOf(unpacked.then(({ trials }) => trials));
const traces = { ...sourceOf(unpacked.then(({ traced }) => traced)), analysed: false };

const drawer = $("#drawer");
async function open({ select, regraded, title, about }) {
  const { experiment, arm } = select;
  fill($("h2", drawer), title, about && el("small", about));
  Object.assign($("#widen"), { hidden: !(experiment && arm), textContent: `All arms of ${experiment}` });
  $("#widen").onclick = (event) => {
    event.preventDefault();
    $("button", drawer).focus();
    open({ select: { experiment, current: true }, title: `All arms of ${experiment}` });
  };
  fill($(".browser", drawer));
  if (!drawer.open) {
    history.pushState("drawer", ""); // on a phone the drawer fills the screen, and Back is how one leaves it
    drawer.showModal();
  }
  const shown = regraded && matching((await unpacked).trials, select).map((trial) => asRegraded(trial, regraded[trial.id]));
  await browse($(".browser", drawer), shown ? sourceOf(shown) : isTraced(select) ? traces : source, select);
  const prompt = $("details", drawer);
  if (prompt) prompt.open = true;
}
drawer.onclick = (event) => {
  if (event.target === drawer && event.clientX < drawer.offsetLeft) drawer.close();
};
$("button", drawer).onclick = () => drawer.close();
drawer.onclose = () => history.state === "drawer" && !drawer.open && history.back();
addEventListener("popstate", () => history.state === "drawer" || drawer.close());
document.addEventListener("pick", ({ detail }) => open(isTraced(detail.select) ? detail : { ...detail, select: { ...detail.select, current: true } }));
for (const link of $$("[data-select]")) {
  link.onclick = (event) => {
    event.preventDefault();
    open({ select: JSON.parse(link.dataset.select), title: link.dataset.title });
  };
}

// One concept's replies at each strength, beside replies to the same prompt with nothing injected.
function ladder(root, trials) {
  const replies = matching(trials, { experiment: root.dataset.experiment, readout: "reply", current: true });
  const [cells, byPrompt] = [new Map(), new Map()];
  const into = (map, key, trial) => (map.get(key) ?? map.set(key, []).get(key)).push(trial);
  for (const trial of replies) {
    if (trial.vector) into(cells, `${trial.arm}\n${trial.concept}\n${trial.layer}`, trial);
    else into(byPrompt, trial.prompt, trial);
  }
  const swept = [...cells.values()].filter((cell) => distinct(cell, "strength").length > 1).flat();
  if (!swept.length) return;
  const chosen = { layer: Number(root.dataset.layer) };

  function draw(changed) {
    let left = swept;
    const menus = ["arm", "rubric", "concept", "layer"].map((name) => {
      const values = distinct(left, name);
      if (!values.length) return null;
      if (!values.includes(chosen[name])) chosen[name] = values[0];
      left = matching(left, { [name]: chosen[name] });
      const change = (value) => ((chosen[name] = value), draw(name));
      return (values.length > 1 || name === "concept" || name === "layer") && menu(name, ordered(values), change, { any: false, chosen: chosen[name] });
    });
    const rung = (title, here) => here.length > 0 && el("div", el("h4", title), here.slice(0, 3).map((trial) => card(trial, source, true)));
    const rungs = ordered(distinct(left, "strength")).map((strength) => [`strength ${strength}`, matching(left, { strength })]);
    const controls = distinct(left, "prompt").flatMap((key) => byPrompt.get(key) ?? []).slice(0, rungs[0][1].length);
    fill(
      root,
      el("h3", "Replies across strengths"),
      el("div.fields", menus),
      el("div.rungs", rung("nothing injected", controls), rungs.map((each) => rung(...each))),
    );
    if (changed) $(`[name=${changed}]`, root).focus();
  }
  draw();
}

function prompts(root, trials, tokens) {
  const examples = new Map();
  for (const trial of trials) {
    const kind = [trial.arm, trial.rubric ?? trial.readout].join(", ");
    const kinds = examples.get(trial.experiment) ?? examples.set(trial.experiment, new Map()).get(trial.experiment);
    const old = kinds.get(kind);
    if (!old || (trial.current && !old.current) || (trial.vector && !old.vector)) kinds.set(kind, trial);
  }
  for (const [experiment, kinds] of examples) {
    const shown = [...kinds].map(([kind, trial]) => [el("h4", kind), promptOf(trial, tokens[trial.prompt])]);
    root.append(el("details", el("summary", el("b", experiment), " ", el("span.muted", count(kinds.size, "prompt"))), shown));
  }
}

// The first trial of the kind that the findings count, so that it is not picked for its looks.
function example(root, trials, tokens) {
  const counted = matching(trials, { stage: "confirm", arm: ["concept", "matching"], injects: true, current: true });
  const trial = counted.find((each) => each.readout === "reply") ?? counted[0];
  if (!trial) return;
  const prompt = promptOf(trial, tokens[trial.prompt]);
  fill($(".asked", root), el("p", "The concept “", el("b", trial.concept), `” was injected on the shaded tokens, at layer ${trial.layer} and strength ${trial.strength}.`), prompt);
  const graded = trial.outcome && [" Its grade: ", badgeOf(trial)];
  fill($(".answered", root), el("p", trial.readout === "reply" ? "The model's reply." : "The probability of each answer.", graded), readingOf(trial));
  root.hidden = false;
  const line = parseFloat(getComputedStyle(prompt).lineHeight);
  prompt.scrollTop = Math.floor($(".injected", prompt).offsetTop / line) * line;
}

const { trials, prompts: tokens } = await unpacked;
const SUCCESSES = { outcome: "success", injects: true };
example($("#example"), trials, tokens);
for (const root of $$(".ladder")) ladder(root, trials);
for (const root of $$("#successes .browser")) await browse(root, source, SUCCESSES);
for (const root of $$("#findings .browser")) await browse(root, source, {});
prompts($("#prompts"), trials, tokens);
addEventListener("beforeprint", () => fill($("#printed"), matching(trials, SUCCESSES).map((trial) => card(trial, source))));
addEventListener("afterprint", () => fill($("#printed")));
document.body.dataset.ready = "true";
