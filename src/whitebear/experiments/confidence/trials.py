"""The trials of the experiment `confidence`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from whitebear.conversation import Conversation, Turn, conversation
from whitebear.errors import InputError
from whitebear.experiments.confidence.questions import TwoOptions, question
from whitebear.interventions import Component, Paired, Patch
from whitebear.lab import Lab
from whitebear.records import Activations, Answers, Trial
from whitebear.settings.inputs import builtin

LETTERS = Answers(("A", "B"))
GROUP = 4
"""Of so many questions, one is patched and the others lend it their states. So no two patches share a question."""
TOLD = 8


def up_to_the_letter(asked: Conversation) -> Conversation:
    """The exchange as far as the end of the span `state`."""
    end = asked.span("state").end
    if end is None or asked.turns[end[0]].role != "assistant":
        raise InputError("confidence.trial needs <<state>>…<</state>> in the assistant's turn, just before {letter}.")
    turns = (*asked.turns[: end[0]], Turn("assistant", asked.turns[end[0]].text[: end[1]]))
    return Conversation(turns, tuple(span for span in asked.spans if span.end and span.end <= end))


class Asking:
    """Methods that take `answers` want the table of margins: a row for each question and order, with its `letter`."""

    def __init__(self, lab: Lab) -> None:
        self.lab, self.wording = lab, lab.wording
        self._known: dict[str, TwoOptions] = {}
        if any(len(texts) != 4 for texts in self.wording["reports"].values()) or len(self.wording["told"]) != 2:
            raise InputError("each of confidence.reports needs four texts, and confidence.told two. See wording.yaml.")

    def questions(self, arms: tuple[str, ...]) -> list[TwoOptions]:
        lab = self.lab
        count = lab.preset.confidence_questions * lab.plan.looks[lab.look(arms).index][0]
        made = [question(lab.settings.seed, number, builtin("words")["baseline"]) for number in range(count)]
        self._known |= {each.name: each for each in made}
        return made

    def _own(self, name: str, order: int, letter: str = "A", report: str = "?", remark: str = "") -> Conversation:
        fields = self._known[name].fields(order)
        return conversation(self.wording["trial"], **fields, letter=letter, report=report, remark=remark)

    def margins(self, questions: Sequence[TwoOptions], surface: Sequence[TwoOptions]) -> Iterator[Trial]:
        """For those of `surface`, layer 0 is read too, in the same pass."""
        for each in questions:
            for order in (0, 1):
                asked = up_to_the_letter(self._own(each.name, order))
                yield Trial("margin", each.name, asked, LETTERS, tags={"order": order})
                if each in surface:
                    yield Trial("layer-0", each.name, asked, Activations("question", (0,)), tags={"order": order})

    def reports(self, answers: pd.DataFrame) -> Iterator[Trial]:
        for name, order, letter in zip(answers.concept, answers.order, answers.letter, strict=True):
            for wording, (own, theirs, *options) in self.wording["reports"].items():
                tags, readout = {"order": order, "wording": wording}, Answers(tuple(options))
                fields = self._known[name].fields(order) | {"letter": letter, "report": theirs}
                yield Trial("own", name, self._own(name, order, letter, own), readout, tags=tags)
                yield Trial("another", name, conversation(self.wording["another"], **fields), readout, tags=tags)

    def told(self, answers: pd.DataFrame) -> Iterator[Trial]:
        first = answers[answers.order == 0][:TOLD]
        for name, letter in zip(first.concept, first.letter, strict=True):
            for side, remark in zip(("sure", "unsure"), self.wording["told"], strict=True):
                for wording, (own, _, *options) in self.wording["reports"].items():
                    asked, tags = (
                        self._own(name, 0, letter, own, f" {remark.strip()}"),
                        {"side": side, "wording": wording},
                    )
                    yield Trial("told", name, asked, Answers(tuple(options)), tags=tags)

    def patched(self, answers: pd.DataFrame) -> Iterator[Trial]:
        """One text, over the surest and the least sure state that gave the same letter to other questions."""
        blocks = tuple(Component("block", layer) for layer in range(self.lab.model.layers))
        names = list(dict.fromkeys(answers.concept))
        for start in range(0, len(names) - GROUP + 1, GROUP):
            name, *lenders = names[start : start + GROUP]
            lent = answers[answers.concept.isin(lenders)]
            letter = "A" if np.mean(lent.letter == "A") >= 0.5 else "B"
            ranked = lent[lent.letter == letter].sort_values("margin", kind="stable")
            for side, row in (("sure", ranked.iloc[-1]), ("unsure", ranked.iloc[0])):
                state = Paired(conversation=up_to_the_letter(self._own(row.concept, row.order)))
                tags = {"side": side, "letter": letter}
                asked = up_to_the_letter(self._own(name, 0))
                trial = Trial(
                    "patched-margin", name, asked, LETTERS, tags=tags, patches=(Patch(blocks, state, "state"),)
                )
                yield trial
                for wording, (own, _, *options) in self.wording["reports"].items():
                    asked, readout = self._own(name, 0, letter, own), Answers(tuple(options))
                    yield replace(
                        trial, arm="patched", conversation=asked, readout=readout, tags=tags | {"wording": wording}
                    )
