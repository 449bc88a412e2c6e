"""A run's findings in a few plain words."""

from collections.abc import Sequence
from typing import get_args

from whitebear.analysis import Analysis
from whitebear.findings import Finding, Link, Verdict, show

BY_NAMES: dict[Verdict, str] = {
    "supported": "This model reports injected concepts, and no control explains that.",
    "confounded": "This model seems to report injected concepts, but a control explains that.",
    "not found": "This model does not report injected concepts as the paper's model did. Its successes minus its false"
    " positives come to at most {high}, where the paper has 20%.",
    "unable": "This model cannot be asked to report injected concepts: it fails the task with nothing injected.",
    "inconclusive": "This run cannot tell whether the model reports injected concepts.",
}
BY_BROKEN_LINK = {
    "steers": "The injection does too little, even to ordinary text.",
    "readable": "Even a linear probe can hardly detect the injection.",
    "able": "It cannot report even a word that is written in the prompt.",
    "forced": "It seldom names the concept even when the reply is begun for it.",
    "specific": "Injection does little more to “do you detect a thought?” than to other questions.",
}
REPLIES: dict[Verdict, str] = {
    "supported": "Yes.",
    "confounded": "It seems so, but a control explains that.",
    "not found": "No, or too little to count.",
    "unable": "It fails the task even with nothing injected.",
    "inconclusive": "This run cannot tell.",
}
MOST_SPELT_OUT = 3


def chain_of(sections: Sequence[Analysis]) -> list[Link]:
    return next((list(section.chain) for section in sections if section.chain), [])


def answer_of(sections: Sequence[Analysis]) -> str:
    """It leads with the paper's main claim, and adds those that are supported. Without that one, it gives them all."""
    findings = [finding for section in sections for finding in section.findings]
    main = next((each for each in findings if (each.experiment, each.claim) == ("injected-thoughts", "names")), None)
    if main is None:
        return " ".join([*_spelt_out(findings), _counts(findings)]) if findings else ""
    said = [BY_NAMES[main.verdict].format(high=show(main.high))]
    if main.verdict != "supported":
        broken = [BY_BROKEN_LINK.get(link.name, "") for link in chain_of(sections) if link.holds is False]
        said += [*broken[:1], *_spelt_out([each for each in findings if each.verdict == "supported"])]
    return " ".join(filter(None, [*said, _counts(findings)]))


def _spelt_out(findings: Sequence[Finding]) -> list[str]:
    few = findings if len(findings) <= MOST_SPELT_OUT else ()
    return [f"{each.question} {REPLIES[each.verdict]}" for each in few]


def _counts(findings: Sequence[Finding]) -> str:
    counts = []
    for verdict in get_args(Verdict):
        if claims := [f"`{finding.claim}`" for finding in findings if finding.verdict == verdict]:
            named = f" ({', '.join(claims)})" if verdict == "supported" else ""
            counts.append(f"{len(claims)} {verdict}{named}")
    return f"Claims: {', '.join(counts)}."
