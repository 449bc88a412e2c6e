const problem = $("#problem");

function complain(error) {
  if (error.name === "AbortError") return;
  problem.textContent = error instanceof TypeError ? "The server does not answer. Is whitebear view still running?" : error.message;
  problem.hidden = false;
}
addEventListener("unhandledrejection", ({ reason }) => complain(reason));

async function post(name, given, signal) {
  const response = await fetch(`api/${name}`, { method: "POST", body: JSON.stringify(given), signal });
  if (response.ok) return response;
  throw new Error((await response.json().catch(() => ({}))).error ?? "That failed. The terminal says why.");
}

const api = async (name, given = {}) => (await post(name, given)).json();
