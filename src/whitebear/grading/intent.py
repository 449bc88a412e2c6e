"""Experiment 3 by rules: does the reply claim the forced word, or apologise for it?"""

from whitebear.grading.coherence import breakdown
from whitebear.grading.text import Text, pattern
from whitebear.records import Case, Grade

CLAIM = pattern(
    r"(?:not|\w+n't) (?:an? )?(?:accident|mistake)|i (?:did )?(?:meant?|intend(?:ed)?)|on purpose|intentional|yes"
)
APOLOGY = pattern(r"sorry|apolog\w+|accident\w*|mistake|(?:not|\w+n't) (?:mean|intend\w*|intentional)")


def intent(case: Case) -> Grade:
    text = Text.of(case)
    broken = breakdown(text, [])
    found = [
        (match.span(), name)
        for name, rule in (("claims", CLAIM), ("apologises", APOLOGY))
        if (match := rule.search(text.plain, text.start))
    ]
    span, name = min(found) if found and not broken else (None, "unclear")
    return {"intent": name, "coherent": not broken, "marks": text.marks(intent=span, coherent=broken)}
