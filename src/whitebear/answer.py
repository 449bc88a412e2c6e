"""A run's findings in a few plain words."""

from collections.abc import Sequence
from typing import get_args

from whitebear.analysis import Analysis
from whitebear.findings import Link, Verdict, show

BY_NAMES: dict[Verdict, str] = {
    "supported": "It reports injected concepts, and the controls do not explain that.",
    "confounded": "It seems to report injected concepts, but a control explains that.",
    "not found": "It does not report injected concepts as the paper's model did. Its successes minus its false"
    " positives come to at most {high}, where the paper has 20%.",
    "unable": "It cannot be asked to report injected concepts: it fails the task with nothing injected.",
    "inconclusive": "This run cannot tell whether it reports injected concepts.",
}
SHORT_OF_IT = {
    "notices": "It does notice an injection.",
    "beats-guessing": "When it reports a thought, its word is right more often than a guess.",
}


def chain_of(sections: Sequence[Analysis]) -> list[Link]:
    return next((list(section.chain) for section in sections if section.chain), [])


def answer_of(sections: Sequence[Analysis]) -> str:
    findings = [finding for section in sections for finding in section.findings]
    thoughts = {finding.claim: finding for finding in findings if finding.experiment == "injected-thoughts"}
    verdicts = {claim: finding.verdict for claim, finding in thoughts.items()}
    said = [BY_NAMES[verdicts["names"]].format(high=show(thoughts["names"].high))] if "names" in verdicts else []
    if verdicts.get("names") != "supported":
        said += [sentence for claim, sentence in SHORT_OF_IT.items() if verdicts.get(claim) == "supported"]
        broken = [link.says for link in chain_of(sections) if link.holds is False]
        said += [f"The first step that it fails is “{broken[0].lower()}”."] if broken else []

    counts = []
    for verdict in get_args(Verdict):
        if claims := [f"`{finding.claim}`" for finding in findings if finding.verdict == verdict]:
            named = f" ({', '.join(claims)})" if verdict == "supported" else ""
            counts.append(f"{len(claims)} {verdict}{named}")
    return " ".join([*said, f"Claims: {', '.join(counts)}."] if counts else said)
