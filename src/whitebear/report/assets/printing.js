// Paper cannot be clicked, so what is folded away opens for it.
let unfolded = [];
addEventListener("beforeprint", () => {
  unfolded = $$(":is(#prompts, .verdicts, figure) details:not([open])");
  for (const each of unfolded) each.open = true;
});
addEventListener("afterprint", () => unfolded.forEach((each) => (each.open = false)));
