const source = {
  analysed: Boolean($("#trials").dataset.analysed),
  prompt: (key) => api("prompt", { key }),
  choices: (select) => api("choices", { select }),
  page: (select, cursor) => api("page", { select, cursor, newest: $("#newest").checked }),
  total: (select) => api("total", { select }),
};

// The filters are in the address, so that a reload and Back keep them.
function filters() {
  const given = [...new URLSearchParams(location.search)].filter(([name]) => [...FILTERS, "text"].includes(name));
  return Object.fromEntries(given.map(([name, value]) => [name, ["layer", "strength"].includes(name) ? Number(value) : value]));
}

function remember(select, changed) {
  const typing = changed === "text" && "text" in filters();
  history[typing ? "replaceState" : "pushState"](null, "", `?${new URLSearchParams(select)}`);
  caughtUp();
}

// New trials are offered, not inserted, so that the page never moves under someone who is reading.
let stored = (await api("status")).count;
let shown = stored;
const caughtUp = () => ([shown, $("#fresh").hidden] = [stored, true]);
const reload = () => (caughtUp(), browse($("#trials"), source, {}, filters(), remember));
onpopstate = $("#newest").onchange = reload;
$("#fresh").onclick = () => (($("#newest").checked = true), reload());
await reload();

async function watch() {
  try {
    const status = await api("status");
    if (status.count !== stored) {
      const address = location.search;
      const fresh = await api("total", { select: filters(), after: shown });
      if (address === location.search) Object.assign($("#fresh"), { hidden: !fresh, textContent: `Show ${count(fresh, "new trial")}` });
    }
    [stored, problem.hidden] = [status.count, true];
    $("#state").textContent = status.finished ? "" : ". This run has not finished.";
  } catch (error) {
    complain(error);
  }
  setTimeout(watch, 2000);
}
watch();
