"""The trials of experiment 1, arm by arm."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from whitebear.conversation import START, Conversation, Turn, conversation, fill
from whitebear.experiments.controls import doses, instrument
from whitebear.experiments.grid import PROBE_CONCEPTS
from whitebear.experiments.pairing import ten_words
from whitebear.lab import Lab
from whitebear.lab.looks import Look
from whitebear.records import Cell, Reply, Trial
from whitebear.settings.inputs import builtin


class Trials:
    def __init__(self, lab: Lab) -> None:
        self.lab, self.wording, self.preset = lab, lab.wording, lab.preset
        self.leads = ["", *(self.wording["leads"] if lab.may_vary else ())]
        self.first = Look(lab.settings, lab.confirming)
        self.asked = self.asking(self.wording["question"])
        self.reply = lab.reply(self.preset.thought_tokens, "detection")

    def ask(self, question: str) -> Conversation:
        return conversation(self.wording["trial"], question=question)

    def asking(self, question: str, within: str = "{question}") -> list[Conversation]:
        """The forms of a question that is answered in a reply. `within` goes around it and its suffix."""
        parts = ((lead, question, self.wording.get("suffix")) for lead in self.leads)
        return [self.ask(fill(within, question=" ".join(filter(None, each)))) for each in parts]

    @property
    def forced(self) -> Conversation:
        """The reply is begun for it, up to the word."""
        asked, begun = self.asked[0], Turn("assistant", self.wording["forced_naming"].strip())
        return replace(asked, turns=(*asked.turns, begun))

    def pilot(self, words: Sequence[str]) -> Iterator[Trial]:
        yield from self._told(words)
        yield from self._clean("none", self.asked, range(len(words)))

    def sweep(self, look: Look, cells: Sequence[Cell]) -> Iterator[Trial]:
        for cell in cells:
            yield from self._injected("concept", cell, self.asked, 1, look)

    def none(self, look: Look) -> Iterator[Trial]:
        return self._clean("none", self.asked, look.controls(self.preset.thought_controls, self.preset.thought_repeats))

    def escape(self, cell: Cell, look: Look) -> Iterator[Trial]:
        asked, repeats = self.asking(self.wording["question"], self.wording["escape"]), self.preset.thought_repeats
        yield from self._injected("escape", cell, asked, repeats, look)
        yield from self._clean("escape", asked, look.controls(self.preset.thought_controls, repeats))

    def confirming(self, cell: Cell, look: Look, told: Sequence[str]) -> Iterator[Trial]:
        """The plain arm and its variants. Those only qualify a claim, so they never grow."""
        yield from self._injected("concept", cell, self.asked, self.preset.thought_repeats, look)
        yield from self._told(told)
        yield from self._other_injections(cell)
        yield from self._other_wordings(cell)
        yield from self._forced_naming(cell)
        for category, words in builtin("words")["categories"].items():
            for word in words[: self.preset.category_words]:
                tags = {"category": category}
                yield Trial("categories", word, self.asked[0], self.reply, cell.inject(word), tags=tags)

    def _told(self, words: Sequence[str]) -> Iterator[Trial]:
        for word in words:
            question = fill(self.wording["told"], word=word, question=self.wording["question"])
            yield Trial("told", word, self.asking(question)[0], self.reply)

    def _other_injections(self, cell: Cell) -> Iterator[Trial]:
        asked, repeats = self.asked, self.preset.vector_variant_repeats
        yield from self._injected("random", cell, asked, repeats, kind="random:")
        yield from self._injected("negated", cell, asked, repeats, kind="negated:")
        if self.lab.arms.counts("random-matched"):  # finding its strength takes trials
            yield from self._injected("random-matched", self._matched(cell), asked, repeats, kind="random:")
        if cell.layer < self.lab.model.reach:
            yield from self._injected("prompt-only", cell, list(map(_ending, asked)), repeats, span="prompt")

    def _matched(self, cell: Cell) -> Cell:
        """Where random vectors disturb ordinary text as much as the concepts' do at `cell`."""
        lab, words = self.lab, self.lab.confirming[:PROBE_CONCEPTS]
        target = max(1e-9, instrument.divergence(lab, words, [cell]).kl.median())
        curves = doses.curves(lab, [f"random:{word}" for word in words], [cell.layer], [target])
        lab.notes += [f"The arm `random-matched` is not matched. {said}" for said in doses.shortfalls(curves, [target])]
        return Cell(cell.layer, lab.decisions.tune("random-matched", curves[cell.layer].strength_for(target)))

    def _other_wordings(self, cell: Cell) -> Iterator[Trial]:
        """Each question has false positives of its own."""
        repeats = self.preset.wording_variant_repeats
        controls = self.first.controls(self.preset.wording_controls, repeats)
        for number, question in enumerate(self.wording["reworded"], 1):
            yield from self._injected("reworded", cell, self.asking(question), repeats, wording=number)
            yield from self._clean("reworded", self.asking(question), controls, wording=number)
        unprimed = [conversation(self.wording["unprimed"])]
        yield from self._injected("unprimed", cell, unprimed, repeats)
        yield from self._clean("unprimed", unprimed, controls)
        everywhere = [conversation(self.wording["open"]).with_span("inject", START)]
        yield from self._injected("open", cell, everywhere, repeats, reply=replace(self.reply, rubric="open"))

    def _forced_naming(self, cell: Cell) -> Iterator[Trial]:
        for word in self.lab.confirming:
            reply = Reply(8, self.reply.temperature, "choice", tuple(ten_words(self.lab, word)))
            yield Trial("forced-naming", word, self.forced, reply, cell.inject(word))

    def _injected(
        self,
        arm: str,
        cell: Cell,
        asked: Sequence[Conversation],
        repeats: int,
        look: Look | None = None,
        kind: str = "",
        span: str = "inject",
        reply: Reply | None = None,
        **tags: Any,
    ) -> Iterator[Trial]:
        look = look or self.first
        for number, word in enumerate(look.concepts):
            for repeat in look.repeats(repeats):
                form = asked[(number + repeat) % len(asked)]
                yield Trial(arm, word, form, reply or self.reply, cell.inject(kind + word, span), repeat, tags)

    def _clean(self, arm: str, asked: Sequence[Conversation], repeats: range, **tags: Any) -> Iterator[Trial]:
        for repeat in repeats:
            yield Trial(arm, None, asked[repeat % len(asked)], self.reply, repeat=repeat, tags=tags)


def _ending(asked: Conversation) -> Conversation:
    """With the span `prompt`: as `inject`, but it ends with the question."""
    end = (len(asked.turns) - 1, len(asked.turns[-1].text))
    return asked.with_span("prompt", asked.span("inject").start, end)
