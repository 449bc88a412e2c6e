const form = $("#controls");
const field = (name) => form.elements[name];
const examples = JSON.parse($("#examples").textContent);
let asking = null;

async function* eventsOf(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop();
    yield* lines.map((line) => JSON.parse(line));
  }
}

function showAnswer(arm, found) {
  fill($(`#arm-${arm} .said`), replyOf(found));
  fill($(`#arm-${arm} .odds`), oddsOf(["P(yes)", "P(no)"], found.yes_no));
  if (found.norm_share) $(`#arm-${arm} small`).append(`, ${percent(found.norm_share)} of the residual's norm`);
}

async function ask() {
  if (!form.reportValidity()) return;
  asking?.abort();
  const mine = (asking = new AbortController());
  const given = { turns: turns(), concept: field("concept").value };
  for (const name of ["layer", "strength", "temperature", "max_tokens", "seed"]) given[name] = field(name).valueAsNumber;
  given.verify = field("verify").checked;
  if (field("paired").checked) given.pair = [field("with").value, field("without").value];
  [$("#stop").disabled, $("#stage").ariaBusy, problem.hidden] = [false, "true", true];
  try {
    const response = await post("ask", given, mine.signal);
    $("#stage").classList.remove("stale");
    const unreachable = layout?.span[1] != null && given.layer >= Number($("#examples").dataset.reach);
    fill($("#arm-concept small"), `${given.concept}, layer ${given.layer}`, unreachable && " (too late to reach the reply)", `, strength ${given.strength}`);
    for (const said of $$(".said")) fill(said, el("p.hint", "Reading the prompt…"));
    for (const part of $$(".arm .odds, .verified")) fill(part);
    $("#traced").hidden = $("#repeat").hidden = true;
    for await (const event of eventsOf(response)) {
      if (event.error) throw new Error(event.error);
      if (event.command) fill($("#command"), event.command);
      for (const [arm, found] of Object.entries(event.replies ?? {})) fill($(`#arm-${arm} .said`), replyOf(found));
      for (const [arm, found] of Object.entries(event.answer ?? {})) showAnswer(arm, found);
      if (event.answer) $("#repeat").hidden = false;
      if (event.checking) for (const part of $$(".verified")) fill(part, el("p.hint", "Checking. The first time, a reader must be fitted, which takes minutes…"));
      for (const [arm, found] of Object.entries(event.checks ?? {})) fill($(`#arm-${arm} .verified`), checkOf(found));
      if (event.traces) showTraces(event.traces, given.layer);
    }
  } catch (error) {
    complain(error);
    if (asking === mine) for (const hint of $$(".verified .hint")) hint.remove();
  }
  if (asking === mine) [$("#stop").disabled, $("#stage").ariaBusy] = [true, "false"];
}

form.onsubmit = (event) => {
  event.preventDefault();
  if (matchMedia("(max-width: 860px)").matches) $(".arms").scrollIntoView({ behavior: "smooth" });
  ask();
};
form.oninput = outdate;
form.onkeydown = (event) => {
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) ask();
};
for (const slider of $$("[data-for]")) {
  const number = field(slider.dataset.for);
  slider.oninput = () => (number.value = slider.value);
  slider.onchange = ask;
  number.oninput = () => (slider.value = number.value);
}
field("paired").onchange = ({ target }) => {
  $("#pair").hidden = !target.checked;
  if (target.checked && field("with").value === field("with").defaultValue) field("concept").value = "shouting";
};
$("#again").onclick = () => (field("seed").stepUp(), ask());
$("#stop").onclick = () => asking.abort();
$("#copy").onclick = () => navigator.clipboard.writeText($("#command").textContent);

async function useExample(index) {
  const { turns, concept } = examples[index];
  if (concept) field("concept").value = concept;
  await setTurns(turns);
  $("#tokens").scrollTop = ($("#tokens .injected")?.offsetTop ?? 0) - 200;
}
$("#example").onchange = ({ target }) => useExample(target.selectedIndex);
useExample(0);
