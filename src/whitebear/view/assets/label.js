// `seen` has the replies of this rubric that are labelled or were shown, and `at` is the place of the one on the page.
let [seen, at, keys, options, busy] = [[], 0, [], [], Promise.resolve()];

// Keys typed ahead are taken in order, each on the question that it was meant for.
function queue(step) {
  busy = busy.then(step).then(() => (problem.hidden = true), complain);
}

// The second click of a double-click would land on a question that nobody has read.
const single = (act) => (event) => event.detail > 1 || act();
const tally = ({ labelled }) => fill($("#labelled"), `${labelled.toLocaleString("en")} labelled`);

async function show(place, given = []) {
  const step = place < seen.length ? await api("label", { id: seen[place], keys: given }) : null;
  if (step?.stored) return tally(step), advance();
  [at, keys, options] = [place, given, step?.options ?? []];
  [$("#case").hidden, $("#done").hidden] = [!step, Boolean(step)];
  if (!step) return;
  fill($("#asked"), step.asked);
  fill($("#said"), replyOf(step));
  fill($("#question"), step.question);
  fill($("#options"), options.map(([key, text]) => el("button", { onclick: single(() => answer(key)) }, el("kbd", key), text)));
  $("#given").hidden = !step.given;
  fill($("#given ul"), (step.given ?? []).map(([question, text]) => el("li", `${question} `, el("b", text))));
}

async function advance() {
  if (at + 1 < seen.length) return show(at + 1);
  await draw(seen.at(-1));
}

async function draw(after = "") {
  const rubric = $("#rubric").value;
  let next = await api("draw", { rubric, after });
  if (!next.id && after) next = await api("draw", { rubric }); // those that were skipped, or are new
  tally(next);
  if (next.id) seen = [...seen.filter((id) => id !== next.id), next.id];
  await show(seen.length - Boolean(next.id));
}

async function start() {
  seen = await api("labelled", { rubric: $("#rubric").value });
  await draw();
}

const answer = (key) => queue(() => options.some(([known]) => known === key) && show(at, [...keys, key]));
const back = () => queue(() => (keys.length ? show(at, keys.slice(0, -1)) : at > 0 && show(at - 1)));
$("#back").onclick = back;
$("#skip").onclick = single(() => queue(advance));
$("#rubric").onchange = ({ target }) => (target.blur(), queue(start));

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("select")) return;
  if (event.key === "ArrowLeft" || event.key === "Backspace") back();
  else if (event.key === "ArrowRight") queue(advance);
  else answer(event.key.toLowerCase());
});
queue(async () => {
  const { rubric: used } = await api("choices", { select: {} });
  if (used.length) for (const option of $$("#rubric option")) if (!used.includes(option.value)) option.remove();
  await ($("#rubric").value ? start() : show(0));
});
