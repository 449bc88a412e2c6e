// A square of a trace's map opens its component: the effects, and for a head its attention along the prompt.
for (const section of $$(".trace")) {
  const tokens = JSON.parse(section.dataset.tokens);

  function openComponent(name) {
    for (const square of $$("[data-card]", section)) square.classList.toggle("open", square.dataset.card === name);
    for (const each of $$(".component", section)) each.hidden = each.dataset.name !== name;
    const prompt = $(".component:not([hidden]) .attention", section);
    if (!prompt) return;
    // Most heads rest on the first token, which would leave all others pale.
    const weights = JSON.parse(prompt.dataset.weights);
    const top = Math.max(0.02, ...weights.slice(1));
    const shaded = (text, index) => {
      const style = `background: rgb(240 170 20 / ${Math.min(1, weights[index] / top)})`;
      return el("span", { style, title: percent(weights[index]) }, text.replaceAll("\n", "↵\n"));
    };
    fill(prompt, tokens.map(shaded));
    prompt.scrollTop = (prompt.children[weights.indexOf(top, 1)]?.offsetTop ?? 0) - 120;
  }

  for (const square of $$("[data-card]", section)) square.onclick = () => openComponent(square.dataset.card);
  openComponent($(".component:not([hidden])", section)?.dataset.name);
}
