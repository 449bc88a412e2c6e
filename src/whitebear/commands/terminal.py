"""Results as the terminal shows them. Users' and models' text is never read as markup or as escape codes."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from whitebear.findings import Finding, show

if TYPE_CHECKING:
    from whitebear.commands.ask import Answer
    from whitebear.commands.check import Checkup
    from whitebear.grading.accuracy import Accuracy
    from whitebear.records import Prompt
    from whitebear.store.run import Run
    from whitebear.traces import Trace

COLOURS = {
    "supported": "green",
    "confounded": "yellow",
    "not found": "blue",
    "unable": "cyan",
    "inconclusive": "magenta",
}
MARKS = {True: ("yes", "green"), False: ("no", "red"), None: ("?", "magenta")}
LISTED = 12
console = Console(markup=False, highlight=False, emoji=False)


def plain(text: str) -> str:
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", "\ufffd", text)


def findings(run: "Run") -> None:
    console.print(f"\n{run.model['name']}, graded by {run.grader}", style="bold")
    console.print(plain(run.answer), end="\n\n" if run.chain else "\n")
    for link in run.chain:
        mark, colour = MARKS[link.holds]
        console.print(Text.assemble((f"  {mark:4}", f"bold {colour}"), f"{link.says}: ", (plain(link.figure), "dim")))
    for sentence in run.provenance:
        console.print(plain(sentence), style="yellow")
    for section in run.sections:
        first = next(iter(section.findings), None)
        cell = f" at layer {first.layer}" if first and first.layer is not None else ""
        console.print(
            f"\n{section.experiment}{cell}" + (f", strength {first.strength:g}" if first and first.strength else "")
        )
        for sentence in section.history:
            console.print(Padding(Text(plain(sentence), "yellow"), (0, 0, 0, 2), expand=False))
        for finding in section.findings:
            _finding(finding)
            if command := run.command_for(finding):
                console.print(f"    {plain(command)}", soft_wrap=True)
    console.print(f"\nReport: {run.folder / 'report.html'}", soft_wrap=True)


def _finding(finding: Finding) -> None:
    estimate, low, high = (show(x, finding.unit) for x in (finding.estimate, finding.low, finding.high))
    verdict = (finding.verdict, f"bold {COLOURS[finding.verdict]}")
    console.print(Text.assemble(f"  {finding.claim}: ", verdict, f", {estimate} [{low}, {high}]"))
    console.print(Padding(Text(plain(finding.reason), "dim"), (0, 0, 0, 4), expand=False))


def trace(found: "Trace", folder: Path) -> None:
    console.print(f"\nTrace of {found.claim}", style="bold")
    console.print(plain(found.answer))
    if found.leading and found.effect:
        table = Table("component", "removed", "added", "direct", "role", box=None, caption="as shares of the effect")
        for each in found.leading[:LISTED]:
            shares = (
                None if value is None else value / found.effect for value in (each.removed, each.added, each.direct)
            )
            table.add_row(each.name, *map(show, shares), each.role)
        console.print("", table)
    if found.smallest_set:
        console.print(f"\nThe smallest set: {', '.join(found.smallest_set)}")
    for finding in found.findings:
        _finding(finding)
    for overlap in found.overlaps:
        console.print(f"  {plain(overlap.sentence)}")
    for note in found.notes:
        console.print(plain(note))
    console.print(f"\nWrote {folder / 'trace.json'} and {folder / 'report.html'}", soft_wrap=True)


def checks(run: "Run") -> None:
    table = Table("the reply", "agrees", "contradicts", "undetermined", box=None)
    for row in run.checks:
        table.add_row(row.kind, *(f"{count:,}" for count in (row.agrees, row.contradicts, row.undetermined)))
    console.print("\nIts reports against its state, by what was really injected", style="bold")
    console.print(table)
    console.print(f"\nReport: {run.folder / 'report.html'}", soft_wrap=True)


def accuracy(grader: str, found: "Accuracy") -> None:
    console.print(f"{plain(grader)}, measured on {found.on}, with 95% intervals\n", style="bold")
    console.print("\n".join(found.lines()))


def marked(prompt: "Prompt", span: str) -> Text:
    """Brackets as well as colour, so that it survives a pipe."""
    start, end = prompt.spans[span]
    before, inside = plain("".join(prompt.tokens[:start])), plain("".join(prompt.tokens[start:end]))
    if end is None:
        return Text.assemble(before, (f"⟦{inside}… the reply⟧", "reverse"))
    return Text.assemble(before, (f"⟦{inside}⟧", "reverse"), plain("".join(prompt.tokens[end:])))


def answer(found: "Answer") -> None:
    injection, share = found.injection, show(found.injected.norm_share)
    console.print(marked(found.injected.prompt, injection.span), "\n")
    title = (
        f"{plain(injection.vector)} at layer {injection.layer}, strength {injection.strength:g} ({share} of the norm)"
    )
    title += ", patched" if found.patches else ""
    table = Table(expand=True)
    for header in (title, "nothing injected"):
        table.add_column(Text(header), ratio=1, overflow="fold")
    table.add_row(
        *(
            Text.assemble(
                (plain(f"{r.thinking}\n") if r.thinking else "", "dim"),
                plain(r.reply or ""),
                " …" if r.cut_off else "",
            )
            for r in (found.injected, found.control)
        )
    )
    console.print(table)
    if found.lens:
        _beside_control("the concept's probability at layer", range(len(found.lens[0])), found.lens)
    if found.attention:
        _beside_control("attention to the injected tokens", found.heads, found.attention)


def _small_share(share: float) -> str:
    """A word's probability can grow a thousandfold and still be under 0.1%."""
    return f"{share:.1e}" if share < 0.001 else show(share)


def _beside_control(heading: str, names: Iterable[object], values: Sequence[Iterable[float]]) -> None:
    table = Table(heading, "injected", "nothing injected", box=None)
    for name, *shares in zip(names, *values, strict=True):
        table.add_row(str(name), *map(_small_share, shares))
    console.print("", table)


def checkup(found: "Checkup") -> None:
    setup, rehearsal = found.setup, found.rehearsal
    model = setup.plan.model
    kind = "chat template" if model.template else "base model, plain transcript"
    console.print(
        f"{model.name}: {model.layers} layers of width {model.width}, {model.dtype} on {model.device}, {kind}"
    )
    console.print(f"\nSelf-check: the {found.path} path is used", style="bold")
    for check in found.checks:
        detail = check.problem or f"error {check.error:.1e}, allowed {check.tolerance:.0e}"
        console.print(f"  {'ok    ' if check.passed else 'FAILED'} {check.path}: {check.name} ({plain(detail)})")

    for name, trial in rehearsal.examples.items():
        span = trial.span_names[0]
        console.print(f"\n{name}: ⟦{'injected' if trial.injections else 'recorded'} tokens⟧", style="bold")
        console.print(Padding(marked(setup.subject.chat.prompt_of(trial), span), (0, 0, 0, 2), expand=False))

    console.print("\nDo the vectors steer ordinary text?", style="bold")
    table = Table("layer", "strength", "share of norm", "KL", "nats added to the word", "steers", box=None)
    for row in found.steering:
        cell = str(row.cell.layer), f"{row.cell.strength:g}"
        table.add_row(*cell, show(row.norm_share), f"{row.kl:.2f}", f"{row.lift:+.1f}", row.steers)
    console.print(table)
    if all(row.steers == "no" for row in found.steering):
        console.print(
            "No cell steers, so a run could only be inconclusive. Try other --layers or --strengths.",
            style="red",
        )

    console.print(
        f"\nA {setup.plan.settings.preset} run, at {found.tokens_per_second:.0f} tokens a second",
        style="bold",
    )
    table = Table("experiment", "trials", "minutes", box=None)
    costs = [(name, rehearsal.trials[name], work) for name, work in rehearsal.work.items()]
    for name, trials, work in [*costs, ("in all", rehearsal.trials.total(), rehearsal.work.total())]:
        table.add_row(name, f"{trials:,}", f"{work / found.tokens_per_second / 60:.1f}")
    console.print(table)
    if setup.plan.budget > 1:
        console.print(f"A pilot adds to that, and an open claim may take it to {setup.plan.budget:g} times as much.")

    console.print(
        "\nA trace of one claim, with the injection at the first layer. It is shorter from a later one", style="bold"
    )
    table = Table("experiment", "patched passes", "minutes", box=None)
    for name, (trials, tokens) in found.traces.items():
        table.add_row(name, f"{trials:,}", f"{tokens / found.prompt_tokens_per_second / 60:.0f}")
    console.print(table)
