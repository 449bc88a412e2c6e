const source = {
  analysed: Boolean($("#trials").dataset.analysed),
  prompt: (key) => api("prompt", { key }),
  choices: (select) => api("choices", { select }),
  page: (select, cursor) => api("page", { select, cursor, newest: $("#newest").checked }),
};

// New trials are offered, not inserted, so that the page never moves under someone who is reading.
let shown = (await api("status")).count;
const reload = await browse($("#trials"), source, {});
$("#newest").onchange = reload;

async function watch() {
  try {
    const { count: stored, finished } = await api("status");
    problem.hidden = true;
    $("#stored").textContent = count(stored, "trial");
    $("#state").textContent = finished ? "" : ". This run has not finished.";
    Object.assign($("#fresh"), { hidden: stored === shown, textContent: `Show ${count(stored - shown, "new trial")}` });
    $("#fresh").onclick = () => {
      [shown, $("#fresh").hidden, $("#newest").checked] = [stored, true, true];
      reload();
    };
  } finally {
    setTimeout(watch, 2000);
  }
}
watch();
