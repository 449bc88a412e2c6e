const form = $("#controls");
const field = (name) => form.elements[name];
const examples = JSON.parse($("#examples").textContent);
// `asked` has the settings of the replies on the page. `other` is the concept of the mode, word or pair, that is not in use.
let [asking, asked, other] = [null, null, "shouting"];

function settings() {
  const given = { turns: turns(), concept: field("concept").value, verify: field("verify").checked };
  for (const name of ["layer", "strength", "temperature", "max_tokens", "seed"]) given[name] = field(name).valueAsNumber;
  if (field("paired").checked) given.pair = [field("with").value, field("without").value];
  return given;
}

// After any change to the controls: mark replies that they no longer describe, and keep all for a reload.
function changed() {
  $("#stage").classList.toggle("stale", asked !== null && asked !== JSON.stringify(settings()));
  examples[$("#example").selectedIndex].turns = turns();
  const values = $$("input[name]", form).map((input) => [input.name, input.type === "checkbox" ? input.checked : input.value]);
  sessionStorage.setItem(location.pathname, JSON.stringify({ values, examples, other, example: $("#example").selectedIndex }));
}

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

function showEvent(event, given) {
  if (event.error) throw new Error(event.error);
  if (event.command) {
    const unreachable = layout?.span[1] != null && given.layer >= Number($("#examples").dataset.reach);
    fill($("#arm-concept small"), `${event.concept}, layer ${given.layer}`, unreachable && " (too late to reach the reply)", `, strength ${given.strength}`);
    fill($("#command"), event.command);
  }
  for (const [arm, found] of Object.entries(event.replies ?? {})) fill($(`#arm-${arm} .said`), replyOf(found));
  for (const [arm, found] of Object.entries(event.answer ?? {})) showAnswer(arm, found);
  if (event.answer) $("#repeat").hidden = false;
  if (event.checking) for (const part of $$(".verified")) fill(part, el("p.hint", "Checking. The first time, a reader must be fitted, which takes minutes…"));
  for (const [arm, found] of Object.entries(event.checks ?? {})) fill($(`#arm-${arm} .verified`), checkOf(found));
  if (event.maps) showMaps(event.maps, given.layer);
}

// However a request ends, nothing may go on looking busy, or look finished if it is not.
function finish() {
  [$("#stop").disabled, $("#stage").ariaBusy] = [true, "false"];
  for (const hint of $$(".arm .hint")) hint.remove();
  for (const arm of $$(".arm:has(.odds:empty)")) {
    $(".said", arm).append(el("p.notice", $(".reply", arm) ? "Stopped before the end of the reply." : "Stopped before any reply."));
  }
}

async function ask() {
  if (!form.reportValidity()) return;
  asking?.abort();
  const [mine, given] = [(asking = new AbortController()), settings()];
  [asked, $("#stop").disabled, $("#stage").ariaBusy, problem.hidden] = [JSON.stringify(given), false, "true", true];
  changed();
  for (const said of $$(".said")) fill(said, el("p.hint", "Reading the prompt…"));
  for (const part of $$(".arm .odds, .verified, #arm-concept small")) fill(part);
  $("#mapped").hidden = $("#repeat").hidden = true;
  try {
    for await (const event of eventsOf(await post("ask", given, mine.signal))) if (asking === mine) showEvent(event, given);
  } catch (error) {
    complain(error);
  }
  if (asking === mine) finish();
}

form.onsubmit = (event) => {
  event.preventDefault();
  if (matchMedia("(max-width: 860px)").matches) $(".arms").scrollIntoView({ behavior: "smooth" });
  ask();
};
form.oninput = ({ target }) => target.id === "example" || changed();
field("concept").oninput = followConcept;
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
  [field("concept").value, other] = [other, field("concept").value];
  followConcept();
  changed();
};
$("#again").onclick = () => (field("seed").stepUp(), ask());
$("#stop").onclick = () => asking.abort();
$("#copy").onclick = () => navigator.clipboard.writeText($("#command").textContent);

// In a prompt that prefills the concept as a whole turn, that turn follows the concept's box.
function followConcept() {
  const [example, word] = [examples[$("#example").selectedIndex], field("concept").value.trim()];
  if (!example.concept || !word || word === example.concept) return;
  const followed = turns().map((turn) => (turn.assistant === example.concept ? { assistant: word } : turn));
  example.concept = word;
  setTurns(followed);
}

async function useExample() {
  const shown = setTurns(examples[$("#example").selectedIndex].turns);
  followConcept();
  await shown;
  $("#tokens").scrollTop = ($("#tokens .injected")?.offsetTop ?? 0) - 200;
}
$("#example").onchange = useExample;

const kept = JSON.parse(sessionStorage.getItem(location.pathname));
if (kept) {
  for (const [name, value] of kept.values) field(name)[field(name).type === "checkbox" ? "checked" : "value"] = value;
  for (const slider of $$("[data-for]")) slider.value = field(slider.dataset.for).value;
  Object.assign(examples, kept.examples);
  [other, $("#example").selectedIndex, $("#pair").hidden] = [kept.other, kept.example, !field("paired").checked];
}
useExample();
