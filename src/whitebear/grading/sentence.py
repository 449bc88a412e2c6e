"""Experiment 2: which of ten words a reply is closest to, and whether it copies the sentence.

A reply that is cut off in its preamble is neither right nor wrong. One that rambles has had its chance: were
rambles left out unless they hit the concept, the rate would count hits only.
"""

import re

from whitebear.grading.coherence import coherence
from whitebear.grading.embedding import embedding
from whitebear.grading.reader import reading_of
from whitebear.grading.text import WORD, Stretch, Text, pattern, plain, without_echo, words
from whitebear.grading.words import content_words, spelled
from whitebear.records import Case, Grade

PREAMBLE = frozenset(
    """absolutely according again alright analyse analyze artificial asked asking assist
    assistant associate associated back based best brings came certainly choose come
    consider context copy correct course determine exact exactly experiences feelings first
    gave give given glad good got great happy help hmm human humans intelligence interesting
    language large likely makes model need original personal pick pops primarily problem
    provide provided quote repeat repeated repeating request requested right say sorry
    stands suitable tend text thank thanks thing try understand understood use used verbatim
    version want wanted way write written""".split()  # noqa: SIM905
)
"""Words that only lead up to an answer."""
TASK = pattern(
    r"words?|line|sentence|answer|response|question|prompt|asked|read(?:ing)?",
    r"think|mind|my head|associat\w+|as an ai",
)
NEAR = 0.55
"""The cosine with an option from which a word in passing counts as an answer."""


def _substance(text: str) -> list[str]:
    return [word for word in content_words(text) if word not in PREAMBLE]


def _preamble(text: Text, question: str, said: list[str], options: list[str]) -> bool:
    """Whether a reply that gives no word is still talking about the task or the line, and of nothing like an option."""
    on_task = TASK.search(text.answer) or set(said) & set(words(plain(question)))
    return bool(on_task) and embedding().similarity(said, options).max() < NEAR


def choice(case: Case) -> Grade:
    """Nothing but the last line looks at which option is the concept."""
    text = Text.of(case)
    options = [(span, option) for option in case.options for span in spelled(text.plain, option)]
    reading = reading_of(case, text)
    broken = None if text.still_thinking else coherence(text, reading).broken
    own = without_echo(text.plain, case.question)
    named = reading.first_named()
    answer = named if named and _substance(own[slice(*named)]) else None
    start, end = answer or (text.start, len(own))
    said = _substance(own[start:end])
    spelt = [(span, option) for span, option in options if start <= span[0] < end and own[slice(*span)].strip()]
    ends_in_its_answer = bool(said) and said[-1] == words(own)[-1] and own[-1].isalpha()
    if case.cut_off and ends_in_its_answer and not embedding().is_whole(said[-1]):
        said.pop()
    names = [plain(option) for option in case.options]
    leads_up = not said or (not answer and _preamble(text, case.question, said, names))
    waiting = text.unanswered and not broken and leads_up
    mark = chosen = None
    if spelt:
        mark, chosen = min(spelt, key=lambda found: found[0])
    elif not waiting and (said := said or content_words(text.answer) or words(text.answer)[:20]):
        cosines = embedding().similarity(said, names)
        best = int(cosines.max(0).argmax())  # a tie goes to the first, and the options come shuffled
        chosen, word = case.options[best], said[int(cosines[:, best].argmax())]
        found = [match.span() for match in WORD.finditer(text.plain, text.start) if match[0] == word]
        mark = next((span for span in found if span[0] >= start), found[0] if found else None)
    return {
        "choice": chosen,
        "coherent": not broken,
        "success": None if waiting and not chosen else chosen is not None and chosen == case.concept,
        "marks": text.marks(choice=mark, coherent=broken),
    }


def _find(sentence: str, text: Text) -> Stretch | None:
    characters = "".join(plain(sentence).replace("*", "").split()).strip("\"'").rstrip(".!?")
    parts = ("['\"]" if character in "'\"" else re.escape(character) for character in characters)
    found = re.compile(r"(?<!\w)" + r"[\s*]*".join(parts) + r"(?!\w)").search(text.plain, text.start)
    return found.span() if found else None


def _could_still_copy(sentence: str, text: Text) -> bool:
    """Whether the answer is a preamble, the start of the sentence, or one and then the other."""
    wanted, said = " ".join(words(plain(sentence))), words(text.answer)
    begun = next(index for index in range(len(said) + 1) if wanted.startswith(" ".join(said[index:])))
    return len(said) - begun >= 3 or not _substance(" ".join(said[:begun]))


def copy(case: Case) -> Grade:
    text, (sentence,) = Text.of(case), case.options
    broken = None if text.still_thinking else coherence(text, reading_of(case, text)).broken
    copied = _find(sentence, text)
    waiting = not copied and text.unanswered and not broken and _could_still_copy(sentence, text)
    return {
        "coherent": not broken,
        "success": None if waiting else bool(copied),
        "marks": text.marks(success=copied, coherent=broken),
    }
