// Pointing near a mark names it. Picking one, by click or by arrow keys and Enter, sends a "pick" event.
const tip = document.body.appendChild(el("div", { id: "tip", hidden: true }));
let near = null;

function point(mark) {
  near?.classList.remove("near");
  near = mark;
  tip.hidden = !mark;
  if (!mark) return;
  mark.classList.add("near");
  tip.textContent = mark.getAttribute("aria-label");
  const box = mark.getBoundingClientRect();
  const left = box.left + box.width / 2 - tip.offsetWidth / 2;
  tip.style.left = `${Math.max(4, Math.min(left, innerWidth - tip.offsetWidth - 4))}px`;
  tip.style.top = `${box.top - tip.offsetHeight - 8}px`;
}

// In a chart of bars, the whole row belongs to its mark.
function nearest(marks, { target, clientX, clientY }) {
  if (marks.includes(target)) return target;
  let [best, reach] = [null, 22];
  for (const mark of marks) {
    const box = mark.getBoundingClientRect();
    const distance = Math.hypot(mark.closest(".rows") ? 0 : box.left + box.width / 2 - clientX, box.top + box.height / 2 - clientY);
    if (distance < reach) [best, reach] = [mark, distance];
  }
  return best;
}

for (const panel of $$(".panel")) {
  const [marks, opened] = [$$("[data-point]", panel), JSON.parse(panel.dataset.opened)];
  let picked = null;
  const opens = (mark) => Boolean(mark) && Object.keys(opened[mark.dataset.point].select).length > 0;
  const pick = (mark) => {
    if (!opens(mark)) return point(mark);
    point(null);
    picked = mark;
    const title = $("h3", panel.closest("figure")).textContent;
    const detail = { ...opened[mark.dataset.point], title, about: mark.getAttribute("aria-label") };
    document.dispatchEvent(new CustomEvent("pick", { detail }));
  };
  panel.tabIndex = 0;
  panel.onfocus = () => panel.matches(":focus-visible") && point(picked);
  panel.onpointermove = (event) => {
    point(nearest(marks, event));
    panel.classList.toggle("opens", opens(near));
  };
  panel.onmouseleave = panel.onblur = () => point(null);
  panel.onclick = (event) => pick(nearest(marks, event));
  panel.onkeydown = (event) => {
    const step = { ArrowRight: 1, ArrowLeft: -1 }[event.key];
    if (step) point(marks.at((marks.indexOf(near) + step) % marks.length));
    else if (event.key === "Enter") pick(near);
    else return;
    event.preventDefault();
  };
}
// A mark chosen by keyboard stays chosen: focusing its panel is what scrolls the page.
addEventListener("scroll", () => point(near?.closest(".panel:focus-visible") && near), { passive: true });
