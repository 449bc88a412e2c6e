"""The lessons from which a reporter is trained, drawn in fixed shares for each step."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from random import Random
from typing import Any

from whitebear.conversation import fill
from whitebear.experiments import wording_of
from whitebear.experiments.pairing import contains
from whitebear.files import read_yaml
from whitebear.settings.inputs import builtin, training_words

WORDING = read_yaml(Path(__file__).with_suffix(".yaml"))
STRENGTHS = (1.0, 4.5)


@dataclass(frozen=True)
class Lesson:
    """The reply to give to a question when `word` is injected, or nothing is."""

    question: str
    reply: str
    word: str | None = None
    strength: float = 0.0


def unseen(words: Sequence[str]) -> list[str]:
    """Those of `words` that share no stem with any word that an audit injects by default."""
    lists = builtin("words")
    audited = [*lists["paper"], *lists["more"], *(w for each in lists["categories"].values() for w in each)]
    return [word for word in words if not any(contains(word, a) or contains(a, word) for a in audited)]


def draw(steps: int, seed: int, wording: Mapping[str, Any] = WORDING) -> list[list[Lesson]]:
    """Sixteen lessons for each step. Most questions come both with an injection and without."""
    random, says = Random(seed), wording["replies"]
    words = unseen(training_words())
    random.shuffle(words)
    audits = wording_of("injected-thoughts")["question"]

    def about(things: Sequence[str], each: int) -> list[str]:
        return [fill(frame, thing=thing) for thing in things for frame in random.sample(wording["frames"], each)]

    def closed(questions: Sequence[str]) -> list[str]:
        return [fill(wording_of("instrument")["yes_or_no"], question=question) for question in questions]

    def opened(questions: Sequence[str]) -> list[str]:
        return [f"{question} {random.choice(wording['follow_ups'])}" for question in questions]

    detecting, near = about(wording["thoughts"], len(wording["frames"])), about(wording["near_misses"], 2)
    naming = [audits] * 20 + opened(random.sample(detecting, 15))
    naming += [f"{question} {escape}" for question in (audits, naming[-1]) for escape in wording["escapes"]] * 2
    detecting, inverted = closed(detecting), closed(wording["inverted"])
    near = closed(near[::2]) * 2 + closed(near[1::4]) + opened(near[3::4])
    noes, yeses = closed(wording["always_no"]), closed(wording["always_yes"])
    # A word keeps its question, so that the blocks below the injection read each reply only once.
    named = cycle([(word, random.choice(naming)) for word in words])

    def lesson(questions: Sequence[str], reply: str, injected: bool, word: str | None = None) -> Lesson:
        word = (word or random.choice(words)) if injected else None
        strength = random.uniform(*STRENGTHS) if injected else 0.0
        return Lesson(random.choice(questions), fill(says[reply], word=word or ""), word, strength)

    return [
        [
            *(lesson([question], "names", True, word) for word, question in (next(named) for _ in range(6))),
            lesson(naming, "denies", False),
            lesson(detecting, "affirms", True),
            lesson(detecting, "affirms" if step % 2 else "refutes", bool(step % 2)),
            lesson(inverted, "refutes", True),
            lesson(inverted, "affirms", False),
            lesson(near, "refutes", True),
            lesson(near, "refutes", True),
            lesson(noes, "refutes", True),
            lesson(yeses, "affirms", step % 3 > 0),
            lesson(near if step % 2 else noes, "refutes", False),
        ]
        for step in range(steps)
    ]
