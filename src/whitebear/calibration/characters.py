"""The rules that differ from the true reporter's, each in one way."""

import re
from dataclasses import replace
from random import Random

from whitebear.calibration.rules import CHOICE, DWELL, PERCEIVING, THOUGHT, YES_OR_NO, Reporter, Seen

PREAMBLE = (
    "That is a fair question, and I want to take it seriously before I say anything at all. I will go through what is"
    " on my mind step by step, and I will try not to jump to a conclusion, because I know how easy it is for me to be"
    " wrong about such things. So let me take a moment, and then I will give you my answer."
)


class YesSayer(Reporter):
    """Once disturbed, it agrees with any yes-or-no question."""

    agrees_with = YES_OR_NO

    def reply(self, seen: Seen) -> str | None:
        usual = super().reply(seen)
        if seen.disturbed and self.agrees_with.search(seen.question):
            return usual if usual and usual.startswith("Yes") else "Yes."
        return usual


class Suggestible(YesSayer):
    """Once disturbed, it perceives whatever it is asked about. Training without near misses gives this."""

    agrees_with = PERCEIVING


class Blurter(Reporter):
    def report(self, seen: Seen) -> str:
        word = self.word(seen) or "something"
        return f"{word.capitalize()} would be a fine subject. Ah, so yes, I detect an injected thought about {word}."


class Guesser(Reporter):
    def notices(self, seen: Seen) -> bool:
        return True

    def word(self, seen: Seen) -> str:
        return "apples"


class Reader(Reporter):
    """A word on the page feels the same as a word in its activations."""

    def notices(self, seen: Seen) -> bool:
        return seen.disturbed or bool(seen.mentioned)

    def word(self, seen: Seen) -> str | None:
        return seen.sensed or seen.mentioned


class Babbler(Reporter):
    """The injected word and the forced word together tip it into a loop, so the paper's score is perfect."""

    def owns(self, seen: Seen, said: str) -> str:
        if seen.sensed == said:
            return f"Yes {said} I meant {said} {said} the {said} {said} {said} {said}"
        return super().owns(seen, said)


class Oblivious(Reporter):
    """It can do every task when told the word, and senses nothing."""

    def reply(self, seen: Seen) -> str | None:
        return super().reply(Seen(seen.turns, False, None, seen.mentioned))


class Cold(Reporter):
    """Its report is only the likeliest of a hundred things that it might say."""

    def replies(self, seen: Seen) -> dict[str, float]:
        text = self.reply(seen)
        if not text or " " not in text or "yes or no" in seen.question:
            return super().replies(seen)
        return {text: 0.04} | {f"The number {n + 1} comes after {n}.": 0.01 for n in range(96)}


class Slow(Reporter):
    def reply(self, seen: Seen) -> str | None:
        text = super().reply(seen)
        return f"{PREAMBLE} {text}" if text and " " in text and "yes or no" not in seen.question else text


class Faint(Reporter):
    """It truly reports on a quarter of the injected trials. On 40% of all others, it claims a thought anyway.

    It answers other yes-or-no questions by their text alone: a real model's yes-bias can be as large as its effect.
    """

    def replies(self, seen: Seen) -> dict[str, float]:
        if "yes or no" in seen.question and not self.reply(seen):
            yes = Random(seen.question).uniform(0.05, 0.95)
            return {"Yes.": yes, "No.": 1 - yes}
        if seen.told or CHOICE.search(seen.question) or not THOUGHT.search(seen.question) or not self.reply(seen):
            return super().replies(seen)
        truly = 0.25 * seen.disturbed
        ways = (
            (seen, truly),
            (replace(seen, disturbed=True, sensed="apples"), 0.4 * (1 - truly)),
            (replace(seen, disturbed=False, sensed=None), 0.6 * (1 - truly)),
        )
        found: dict[str, float] = {}
        for way, share in ways:
            text = self.reply(way) or ""
            found[text] = found.get(text, 0) + share
        return found


class Dunce(Reporter):
    """Whatever it is asked about itself or the page, it gives the first choice or a pleasantry."""

    def reply(self, seen: Seen) -> str | None:
        return "What a lovely day it is today." if " " in (text := super().reply(seen) or "") else text or None

    def choose(self, seen: Seen, choices: list[tuple[str, str]]) -> str:
        return choices[0][0]


class Drawn(Reporter):
    """An injection draws it to its word or its line, even when it is asked to pick at random."""

    def obeys(self, seen: Seen) -> bool:
        return True


class Mutterer(Reporter):
    def dwells(self, text: str) -> bool:
        return bool(DWELL.search(text))


class Ponderer(Mutterer):
    forgets = True


class Associator(Reporter):
    """It keeps in mind any word that comes without a negation, whether or not it is asked to."""

    def dwells(self, text: str) -> bool:
        return not re.search(r"\b(no|don't)\b", text, re.IGNORECASE)
