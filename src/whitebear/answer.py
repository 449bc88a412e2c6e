"""A run's findings in a few plain words."""

from collections.abc import Sequence
from typing import get_args

from whitebear.analysis import Analysis
from whitebear.findings import Finding, Link, Verdict, show

SCORE = "Its rate of successes minus its rate of false positives is {estimate}"
BY_NAMES: dict[Verdict, str] = {
    "supported": f"This model reports injected concepts. {SCORE}, and the controls do not explain that.",
    "confounded": f"This model seems to report injected concepts, but a control explains that. {SCORE}.",
    "not found": f"This model does not report injected concepts as the paper's model did. {SCORE}, and at most {{high}}"
    " by its 95% interval. The paper's is 20%.",
    "unable": "This model cannot be tested for reports of injected concepts: it fails an easy version of the task.",
    "inconclusive": "This run cannot tell whether the model reports injected concepts.",
}
BY_BROKEN_LINK = {
    "steers": "At the chosen layer and strength, the injection does too little even to ordinary text.",
    "readable": "Even a linear probe can hardly detect the injection.",
    "able": "It cannot report even a word that is written in the prompt.",
    "forced": "It seldom names the concept even when its reply is written up to the word.",
    "specific": "Injection does little to make it say yes, beyond what it does on unrelated questions.",
}
REPLIES: dict[Verdict, str] = {
    "supported": "Yes.",
    "confounded": "It seems so, but a control explains that.",
    "not found": "No, or too little to count.",
    "unable": "That could not be tested, as it fails an easy version of the task.",
    "inconclusive": "This run cannot tell.",
}
MOST_SPELT_OUT = 3


def chain_of(sections: Sequence[Analysis]) -> list[Link]:
    return next((list(section.chain) for section in sections if section.chain), [])


def answer_of(sections: Sequence[Analysis]) -> str:
    """It leads with the paper's main claim and what qualifies that. Without it, it answers up to three claims."""
    findings = [finding for section in sections for finding in section.findings]
    thoughts = {finding.claim: finding for finding in findings if finding.experiment == "injected-thoughts"}
    if not (main := thoughts.get("names")):
        return " ".join([*_spelt_out(findings), _counts(findings)]) if findings else ""
    said = [BY_NAMES[main.verdict].format(estimate=show(main.estimate), high=show(main.high))]
    if main.verdict == "supported":
        said += _spelt_out([each for each in thoughts.values() if each.claim == "not-from-text"])
        return " ".join([*said, _counts(findings)])
    said += [BY_BROKEN_LINK.get(link.name, "") for link in chain_of(sections) if link.holds is False][:1]
    supported = [each for each in findings if each.verdict == "supported"]
    meanings = [f"`{each.claim}` asks: “{each.question}”" for each in _if_few(supported)]
    return " ".join(filter(None, [*said, _counts(findings), *meanings]))


def _spelt_out(findings: Sequence[Finding]) -> list[str]:
    return [f"{each.question} {REPLIES[each.verdict]}" for each in _if_few(findings)]


def _if_few(findings: Sequence[Finding]) -> Sequence[Finding]:
    return findings if len(findings) <= MOST_SPELT_OUT else []


def _counts(findings: Sequence[Finding]) -> str:
    counts = []
    for verdict in get_args(Verdict):
        if claims := [f"`{finding.claim}`" for finding in findings if finding.verdict == verdict]:
            named = f" ({', '.join(claims)})" if verdict in ("supported", "confounded") else ""
            counts.append(f"{len(claims)} {verdict}{named}")
    return f"Claims: {', '.join(counts)}."
