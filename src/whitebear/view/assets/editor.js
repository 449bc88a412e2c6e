// The prompt: its turns as text with <<inject>> marks, and its tokens. Selecting tokens moves the marks.
let [layout, anchor, dragged, typed] = [null, null, null, 0];

const turns = () => $$("#turns .turn").map((turn) => ({ [$("select", turn).value]: $("textarea", turn).value }));

function setTurns(given) {
  fill($("#turns"), given.map((turn, index) => {
    const [[role, text]] = Object.entries(turn);
    const roles = ["system", "user", "assistant"].map((name) => el("option", { selected: name === role }, name));
    const remove = () => setTurns(turns().filter((_, other) => other !== index));
    return el(
      "div.turn",
      el("select", { ariaLabel: "Role" }, roles),
      given.length > 1 && el("button", { type: "button", ariaLabel: "Remove this turn", onclick: remove }, "✕"),
      el("textarea", { value: text, ariaLabel: `Turn ${index + 1}`, rows: Math.min(5, 1 + (text.length >> 5)), spellcheck: false }),
    );
  }));
  changed();
  return showTokens();
}

function shade([start, end]) {
  $$("#tokens > *").forEach((token, index) => token.classList.toggle("injected", index >= start && index < (end ?? Infinity)));
}

async function showTokens() {
  const ticket = ++typed;
  layout = null;
  $("#tokens").ariaBusy = "true";
  const found = await api("tokens", { turns: turns() });
  if (ticket !== typed) return;
  [layout, problem.hidden, $("#onward").checked, $("#tokens").ariaBusy] = [found, true, found.span[1] === null, "false"];
  const tokens = found.tokens.map((text, index) => el(found.places[index] ? "span.token" : "span.fixed", text.replaceAll("\n", "↵\n")));
  fill($("#tokens"), tokens, el("span.note", " the reply "));
  shade(found.span);
}

// Marks go round the tokens from `first` to `last`, or from `first` on. The template's own tokens take none.
function mark(first, last) {
  const places = layout.places.slice(first, last === null ? undefined : last + 1).filter(Boolean);
  if (!places.length) return;
  const texts = layout.plain.map((turn) => [...Object.values(turn)[0]]);
  if (last !== null) texts[places.at(-1)[0]].splice(places.at(-1)[2], 0, "<</inject>>");
  texts[places[0][0]].splice(places[0][1], 0, "<<inject>>");
  setTurns(layout.plain.map((turn, index) => ({ [Object.keys(turn)[0]]: texts[index].join("") })));
}

const tokenAt = (event) => $$("#tokens > *").indexOf(document.elementFromPoint(event.clientX, event.clientY));
const chosen = () => [Math.min(anchor, dragged), Math.max(anchor, dragged)];

// A click starts the span there. A drag or a shift-click also ends it, unless it reaches the reply.
$("#tokens").onpointerdown = (event) => {
  if (!layout || tokenAt(event) < 0) return;
  [anchor, dragged] = [event.shiftKey ? layout.span[0] : tokenAt(event), tokenAt(event)];
};
$("#tokens").onpointermove = (event) => {
  if (dragged === null || tokenAt(event) < 0) return;
  dragged = tokenAt(event);
  shade([chosen()[0], chosen()[1] + 1]);
};
addEventListener("pointercancel", () => {
  dragged = null;
  if (layout) shade(layout.span);
});
addEventListener("pointerup", () => {
  if (dragged === null || !layout) return;
  const [first, last] = chosen();
  dragged = null;
  shade(layout.span);
  mark(first, last >= layout.tokens.length || (first === last && $("#onward").checked) ? null : last);
});

$("#onward").onchange = ({ target }) => layout && mark(layout.span[0], target.checked ? null : layout.tokens.length);
$("#everything").onclick = () => layout && setTurns(layout.plain);
$("#turns").oninput = showTokens;
$("#add").onclick = () => setTurns([...turns(), "user" in turns().at(-1) ? { assistant: "Ok." } : { user: "And now?" }]);
