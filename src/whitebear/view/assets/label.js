const earlier = [];
let [id, keys, options, busy] = [null, [], [], Promise.resolve()];

// Keys typed ahead are taken in order, each on the question that it was meant for.
function queue(step) {
  busy = busy.then(step).then(() => (problem.hidden = true), complain);
}

async function show(next, given) {
  const step = next ? await api("label", { id: next, keys: given }) : null;
  if (step?.stored) return advance();
  [id, keys, options] = [next, given, step?.options ?? []];
  [$("#case").hidden, $("#done").hidden] = [!step, Boolean(step)];
  if (!step) return;
  fill($("#asked"), step.asked);
  fill($("#said"), replyOf(step));
  fill($("#question"), step.question);
  fill($("#options"), options.map(([key, text]) => el("button", { onclick: () => answer(key) }, el("kbd", key), text)));
}

async function advance(after = id) {
  const rubric = $("#rubric").value;
  let next = await api("draw", { rubric, after: after ?? "" });
  if (!next.id && after) next = await api("draw", { rubric }); // those that were skipped, or are new
  if (id) earlier.push(id);
  fill($("#labelled"), `${next.labelled.toLocaleString("en")} labelled`);
  await show(next.id, []);
}

const answer = (key) => queue(() => options.some(([known]) => known === key) && show(id, [...keys, key]));
const back = () => queue(() => (keys.length ? show(id, keys.slice(0, -1)) : earlier.length && show(earlier.pop(), [])));
$("#back").onclick = back;
$("#skip").onclick = () => queue(() => advance());
$("#rubric").onchange = ({ target }) => (target.blur(), queue(() => advance(null)));

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.target.matches("select")) return;
  if (event.key === "ArrowLeft" || event.key === "Backspace") back();
  else if (event.key === "ArrowRight") $("#skip").click();
  else answer(event.key.toLowerCase());
});
queue(async () => {
  const { rubric: used } = await api("choices", { select: {} });
  if (used.length) for (const option of $$("#rubric option")) if (!used.includes(option.value)) option.remove();
  await ($("#rubric").value ? advance() : show(null, []));
});
