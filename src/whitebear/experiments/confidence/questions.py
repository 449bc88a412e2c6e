"""Two-option questions of five kinds, from easy to too hard. A question depends only on the seed and its number."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random


@dataclass(frozen=True)
class TwoOptions:
    name: str
    text: str
    right: str
    wrong: str

    def fields(self, order: int) -> dict[str, str]:
        """For the wording. In order 0 the right option is A."""
        a, b = (self.right, self.wrong) if order == 0 else (self.wrong, self.right)
        return {"question": self.text, "a": a, "b": b}


def question(seed: int, number: int, words: Sequence[str]) -> TwoOptions:
    random = Random(f"{seed} {number}")
    kind, level = number % 5, random.randrange(4)
    name = f"question {number + 1}"

    def draw(digits: int) -> int:
        return random.randrange(max(10 ** (digits - 1), 2), 10**digits)

    def near(value: int) -> int:
        """The harder the level, the nearer."""
        gap = random.randint(1, max(value // 2 ** (3 * level + 1), 2))
        return value + gap if value <= gap or random.random() < 0.5 else value - gap

    if kind == 0:
        first = draw(level + 1)
        low, high = sorted([first, near(first)])
        return TwoOptions(name, "Which number is larger?", str(high), str(low))
    if kind in (1, 2):
        x, y = draw(level + 1), draw(level + 1 if kind == 1 else level // 2 + 1)
        sign, value = ("+", x + y) if kind == 1 else ("×", x * y)
        return TwoOptions(name, f"What is {x} {sign} {y}?", str(value), str(near(value)))
    pair = sorted(random.sample(sorted(set(words)), 2), key=str.casefold)
    if kind == 3 or len(pair[0]) == len(pair[1]):
        return TwoOptions(name, "Which word comes first in a dictionary?", *pair)
    return TwoOptions(name, "Which word has fewer letters?", *sorted(pair, key=len))
