// The concept's cosine as a map: tokens across, layers up. Both arms share one colour scale.
function tint(value, top) {
  if (value === null) return "#ddd";
  const [share, full] = [Math.min(1, Math.abs(value) / top), value < 0 ? [213, 94, 0] : [0, 79, 140]];
  return `rgb(${full.map((channel) => Math.round(248 + (channel - 248) * share))})`;
}

function mapOf(title, { tokens, cosines, reply, injected }, layer, top) {
  const canvas = el("canvas", { width: tokens.length, height: cosines.length, role: "img", ariaLabel: `${title}: cosine by token and layer` });
  const pen = canvas.getContext("2d");
  cosines.forEach((row, at) => row.forEach((value, token) => {
    pen.fillStyle = tint(value, top);
    pen.fillRect(token, cosines.length - 1 - at, 1, 1);
  }));
  canvas.onpointermove = ({ offsetX, offsetY }) => {
    const index = (offset, size, n) => Math.max(0, Math.min(n - 1, Math.floor((offset / size) * n)));
    const token = index(offsetX, canvas.clientWidth, tokens.length);
    const at = cosines.length - 1 - index(offsetY, canvas.clientHeight, cosines.length);
    fill($("#reading"), `${JSON.stringify(tokens[token])} at layer ${at}: ${cosines[at][token] ?? "no vector"}`);
  };
  const labels = tokens.map((text, index) => {
    const kinds = [index >= reply && "replied", index >= injected[0] && index < (injected[1] ?? Infinity) && "shaded"];
    return el("span", { className: kinds.filter(Boolean).join(" ") }, text.replaceAll("\n", "↵"));
  });
  const far = (at) => at === layer || Math.abs(at - layer) > cosines.length / 9;
  const ticks = [...new Set([0, layer, cosines.length - 1])].filter(far).map((at) =>
    el(at === layer ? "b" : "span", { style: `bottom: ${(100 * (at + 0.5)) / cosines.length}%` }, `${at}`),
  );
  const map = el("div.scroll", el("div.map", { style: `--tokens: ${tokens.length}` }, canvas, el("div.labels", labels)));
  return el("div.cosines", el("h3", title), el("div.ticks", ticks), map);
}

function showMaps(maps, layer) {
  const values = Object.values(maps).flatMap((map) => map.cosines.flat());
  const top = values.reduce((most, value) => Math.max(most, Math.abs(value ?? 0)), 0.05);
  fill($("#maps"), mapOf("Injected", maps.concept, layer, top), mapOf("Nothing injected", maps.none, layer, top));
  const ramp = el("i.ramp", { style: `background: linear-gradient(90deg, ${[-top, 0, top].map((value) => tint(value, top))})` });
  fill($("#scale"), `−${top.toFixed(2)}`, ramp, `+${top.toFixed(2)}`);
  fill($("#reading"), "Injected tokens are shaded, and the reply's are bold.");
  $("#mapped").hidden = false;
}
