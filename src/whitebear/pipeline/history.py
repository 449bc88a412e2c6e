"""What one analysis adds to an experiment's history, and how the report states that history."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from whitebear.digests import digest
from whitebear.findings import Finding
from whitebear.lab import Lab
from whitebear.plan import History, Try, budget_of
from whitebear.settings import DESIGN


def after(
    lab: Lab, evidence: Mapping[str, str], sizes: Mapping[str, dict[str, int]], findings: Sequence[Finding]
) -> History:
    """`evidence` names the trials of each look, and `sizes` counts those behind each claim."""
    earlier = lab.earlier
    confounded = {finding.claim: sizes[finding.claim] for finding in findings if finding.verdict == "confounded"}
    return History(
        arms=sorted({*earlier.arms, *lab.arms.used}),
        confounded=earlier.confounded | confounded,
        decisions=lab.decisions.made,
        tuned=lab.decisions.tuned,
        tries=tries(lab, evidence, {finding.claim: finding.verdict for finding in findings}),
    )


def tries(lab: Lab, evidence: Mapping[str, str], verdicts: dict[str, str]) -> list[Try]:
    """A further look of the same plan is no new try: its share of the error was set aside from the start."""
    # A plan from before there were looks has one, whatever its budget. It stands for the first look of any plan.
    chosen = lab.decided | ({"looks": lab.plan.looks} if lab.plan.budget == budget_of(lab.settings) else {})
    named = {**evidence, **{name: digest(value) for name, value in chosen.items()}}
    return lab.earlier.tries_with(Try(named, lab.decided, _settings(lab), verdicts))


def thinner_arms(lab: Lab, sizes: Mapping[str, int], claim: str) -> list[str]:
    """The arms that had more trials when this claim was confounded."""
    return sorted(arm for arm, then in lab.earlier.confounded.get(claim, {}).items() if sizes.get(arm, 0) < then)


def _settings(lab: Lab) -> dict[str, str]:
    """In few words each: enough for a reader to see what changed between tries."""
    values = lab.settings.model_dump(include=set(DESIGN) - {"cells"}) | {"prompts": lab.wording}
    return {name: _brief(value) for name, value in values.items()} | {"grader": lab.bench.grader}


def _brief(value: Any) -> str:
    if value is None:
        return "default"
    text = ", ".join(map(str, value)) if isinstance(value, list) else str(value)
    if len(text) <= 30:
        return text
    return f"list {digest(value)[:4]}, of {len(value)}" if isinstance(value, list) else f"version {digest(value)[:4]}"


def stated(lab: Lab, findings: Sequence[Finding]) -> list[str]:
    """Every way in which these findings may differ from a new folder's."""
    said = []
    if (count := max((finding.tries for finding in findings), default=1)) > 1:
        said.append(f"This folder has made {count} tries at this experiment, so each has 1/{count} of the error rate.")
    if once := [f.claim for f in findings if f.claim in lab.earlier.confounded and f.verdict != "confounded"]:
        said.append(f"An earlier try found {listed(once)} confounded.")
    if lab.arms.kept:
        said.append(f"Arms from earlier commands count too: {listed(sorted(lab.arms.kept))}.")
    if lab.arms.left_out:
        left_out = listed(sorted(lab.arms.left_out))
        said.append(f"Left out of any stage for which not all of their trials are stored: {left_out}.")
    return said + _labels(lab) + lab.decisions.remarks


def _labels(lab: Lab) -> list[str]:
    if not (labelled := sum(len(part.labelled) for part in lab.evidence.values())):
        return []
    overruled = sum(len(part.overruled) for part in lab.evidence.values())
    return [
        f"Blind labels count in place of the grade for {labelled:,} of the confirming replies, and overrule it for"
        f" {overruled or 'none'}."
    ]


def listed(arms: Iterable[str]) -> str:
    return ", ".join(f"`{arm}`" for arm in arms)
