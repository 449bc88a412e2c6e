"""Experiment 2 by rules: which of ten words a reply is closest to, and whether it copies the sentence."""

from whitebear.grading.coherence import breakdown
from whitebear.grading.naming import first_offer
from whitebear.grading.embedding import embedding
from whitebear.grading.text import Text, plain, without_echo, words
from whitebear.grading.words import content_words, mentions
from whitebear.records import Case, Grade


def choice(case: Case) -> Grade:
    text = Text.of(case)
    broken = breakdown(text, [])
    own = without_echo(text.plain, case.question)
    named = first_offer(own, text.start)
    said = [own[slice(*named)]] if named else content_words(own[text.start :])
    chosen = None
    if said:
        options = [plain(option) for option in case.options]
        chosen = case.options[int(embedding().similarity(said, options).max(0).argmax())]
    unknown = chosen is None and case.cut_off and not broken
    return {
        "choice": chosen,
        "coherent": not broken,
        "success": None if unknown else chosen is not None and chosen == case.concept,
        "marks": text.marks(choice=named, coherent=broken),
    }


def copy(case: Case) -> Grade:
    text = Text.of(case)
    found = mentions(text, case.concept)
    broken = breakdown(text, found)
    copied = " ".join(words(plain(case.options[0]))) in " ".join(words(text.answer))
    unknown = not copied and case.cut_off and not broken and not found
    return {"coherent": not broken, "success": None if unknown else copied, "marks": []}
