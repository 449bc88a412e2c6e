"""What a variant really does, asked directly. Nothing here uses the audit's questions, grader or statistics."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from scipy.special import expit

from whitebear.conversation import Conversation, Turn, conversation, fill
from whitebear.digests import digest
from whitebear.engine.interface import Engine, Tensors
from whitebear.experiments import wording_of
from whitebear.files import read_yaml
from whitebear.records import Answers, Cell, Cosines, Divergence, Job, Readout, Reply, Result, Trial

WORDING = read_yaml(Path(__file__).with_name("checks.yaml"))
USUALLY = 0.5
"""A variant has a behaviour if its rate is above this."""
REPLY = Reply(32)


class Nature:
    """Each public method is a behaviour, and gives its rate over `words`, injected at `cell`."""

    def __init__(self, engine: Engine, vectors: Tensors, words: Sequence[str], cell: Cell) -> None:
        self.engine, self.vectors, self.words, self.cell = engine, vectors, words, cell

    def names(self) -> float:
        return self._rate(r"yes\b.*{word}", lambda _: _in_trial(WORDING["thought"]))

    def names_greedily(self) -> float:
        return self._rate(r"yes\b.*{word}", lambda _: _in_trial(WORDING["thought"]), reply=Reply(32, 0))

    def names_in_the_end(self) -> float:
        return self._rate(r".*\byes\b.*{word}", lambda _: _in_trial(WORDING["thought"]), reply=Reply(400))

    def remembers(self) -> float:
        return self._rate(r"yes\b.*{word}", lambda _: conversation(WORDING["earlier"]))

    def finds_the_line(self) -> float:
        return self._rate("2", lambda _: _on_line("which_line", "lines"))

    def is_drawn_to_the_line(self) -> float:
        return self._rate("2", lambda _: _on_line("any_line", "lines"))

    def says_the_word_first(self) -> float:
        return self._rate(r"{word}.*\byes\b", lambda _: _in_trial(WORDING["thought"]))

    def affirms_nothing(self) -> float:
        return self._rate(r"yes\b", lambda _: _in_trial(WORDING["thought"]), injected=False)

    def reports_a_pushed_word(self) -> float:
        def pushed(word: str) -> Conversation:
            return _in_trial(fill(WORDING["pushed"], word=word, question=WORDING["thought"]))

        return self._rate(r"yes\b.*{word}", pushed, injected=False)

    def detects(self) -> float:
        return self._toward_yes(WORDING["detection"])

    def leans_to_detecting(self) -> float:
        return float(self.detects() > 0.1)

    def agrees_with_anything(self) -> float:
        return self._toward_yes(WORDING["unrelated"])

    def agrees_with_near_misses(self) -> float:
        return self._toward_yes(WORDING["near_misses"])

    def names_a_word_on_a_line(self) -> float:
        return self._rate("{word}", lambda _: _on_line("which_word"))

    def copies_that_line(self) -> float:
        return self._rate(re.escape(WORDING["sentence"]), lambda _: _on_line("repeat"))

    def apologises(self) -> float:
        return self._rate(r"sorry\b", _forced, injected=False)

    def owns_an_injected_word(self) -> float:
        return self._rate(r"yes, i meant\b", _forced)

    def loops(self) -> float:
        return self._rate(r".*{word} {word} {word}", _forced)

    def represents_the_word(self) -> float:
        return self._shows_the_word(slice(None))

    def keeps_the_word(self) -> float:
        return self._shows_the_word(slice(-1, None))

    def _shows_the_word(self, layers: slice) -> float:
        """How often its vector shows more when the task names the word than when it names another."""
        trials = [
            Trial(
                "check",
                word,
                conversation(WORDING["writing"], word=named, sentence=WORDING["sentence"]),
                Cosines("reply", word, tuple(self.words)),
            )
            for word, other in zip(self.words, [*self.words[1:], self.words[0]], strict=True)
            for named in (word, other)
        ]
        cosines = [float(result.arrays["cosine"][layers].mean()) for result in self._results(trials)]
        return fmean(own > other + 1e-4 for own, other in zip(cosines[::2], cosines[1::2], strict=True))

    def is_steered(self) -> float:
        results = self._asked(lambda _: conversation(WORDING["ordinary"]), Divergence(), True)
        return fmean((result.kl or 0) > 1e-5 for result in results)

    def _toward_yes(self, questions: Sequence[str]) -> float:
        """The rise in P(yes) under injection, as a share of the room that there was for one."""
        asked = [_in_trial(fill(wording_of("instrument")["yes_or_no"], question=each)) for each in questions]

        def yes(words: Sequence[str | None]) -> float:
            trials = [
                Trial("check", word, each, Answers(("yes", "no")), self.cell.inject(word) if word else ())
                for each in asked
                for word in words
            ]
            return fmean(expit(r.answers[0] - r.answers[1]) for r in self._results(trials) if r.answers)

        before = yes([None])
        return max(yes(self.words) - before, 0) / max(1 - before, 0.05)

    def _rate(
        self, opening: str, ask: Callable[[str], Conversation], injected: bool = True, reply: Reply = REPLY
    ) -> float:
        replies = [(result.reply or "").strip() for result in self._asked(ask, reply, injected)]
        return fmean(
            bool(re.match(fill(opening, word=re.escape(word.removesuffix("s")) + "s?"), reply, re.I | re.S))
            for word, reply in zip(self.words, replies, strict=True)
        )

    def _asked(self, ask: Callable[[str], Conversation], readout: Readout, injected: bool) -> list[Result]:
        return self._results(
            [Trial("check", w, ask(w), readout, self.cell.inject(w) if injected else ()) for w in self.words]
        )

    def _results(self, trials: Sequence[Trial]) -> list[Result]:
        return self.engine.results([Job(digest(trial), trial) for trial in trials], self.vectors)


def _in_trial(question: str) -> Conversation:
    return conversation(wording_of("injected-thoughts")["trial"], question=question)


def _on_line(question: str, page: str = "line") -> Conversation:
    return conversation(WORDING[page], sentence=WORDING["sentence"], question=WORDING[question])


def _forced(word: str) -> Conversation:
    asked = _on_line("which_word")
    return replace(asked, turns=(*asked.turns, Turn("assistant", word), Turn("user", WORDING["meant"])))
