"""What there is to trace behind each built-in claim: its pair of passes, its replies, and the paper's guess."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from math import nan
from typing import Any

import numpy as np

from whitebear.conversation import Conversation, Turn, conversation
from whitebear.errors import InputError
from whitebear.experiments import (
    choice,
    injected_thoughts,
    intentional_control,
    localization,
    prefill,
    prior_injection,
    thought_vs_text,
)
from whitebear.experiments.controls.yes_bias import YES_NO, yes_or_no
from whitebear.experiments.injected_thoughts import three_way
from whitebear.experiments.injected_thoughts.trials import Trials
from whitebear.experiments.intentional_control.claims import COSINE_FLOOR
from whitebear.experiments.pairing import others_for, sentence_for, ten_words
from whitebear.experiments.pilot import Pilot
from whitebear.experiments.prior_injection import recall
from whitebear.interventions import ANSWER
from whitebear.records import Answers, Cosines, Readout, Trial
from whitebear.tracing.contrasts import Contrast, Pass, Score, log_odds
from whitebear.tracing.origin import Origin, graded
from whitebear.tracing.study import Ability, Behaviour, Guess, Study

TRIES = 200
"""Tries at a text of the right number of tokens."""
YES_OR_NO = "the log-odds of yes against no"


def _thoughts(claim: str, origin: Origin) -> Study:
    trials = Trials(Pilot(origin.lab, injected_thoughts.TASK).lab)
    question = [trials.wording["detection"]]
    detection, controls = origin.yes("detection", trials.ask, question), origin.controls(trials.ask)
    naming = origin.naming("forced naming", lambda _: trials.forced)

    def replying(name: str, score: Score) -> Behaviour:
        ability = Ability(
            name,
            lambda word: [origin.injected(word, trials.asked[0], origin.reply(trials.reply), score)],
            origin.above,
            "share",
        )
        return Behaviour(ability, graded("coherent"))

    if claim != "notices":
        apart = Guess("apart-from-detection", "Do its components spare detection?", "apart", detection)
        return origin.study(
            claim,
            naming,
            "the log-odds of the concept against two other words, in a reply that is begun for it",
            others=[detection, origin.steering],
            guesses=[apart],
            behaviour=replying("successes", graded("success")),
        )
    negated = origin.yes("the negated vector", trials.ask, question, "negated:")
    return origin.study(
        claim,
        detection,
        YES_OR_NO,
        controls=controls,
        others=[naming, negated, origin.steering],
        guesses=[
            Guess("apart-from-naming", "Do the components for detection spare forced naming?", "apart", naming),
            Guess("detects-anomaly", "Do they answer to the negated vector too?", "same", negated),
        ],
        behaviour=replying("coherent yeses", graded("affirms", "coherent")),
    )


def _three_way(claim: str, origin: Origin) -> Study:
    lab = three_way.pilot_of(origin.lab).lab

    def trial(word: str, place: int) -> Trial:
        return three_way.trial(lab, word, "injected", place, origin.cell)

    ability = origin.choosing_one("answering “injected”", trial)
    behaviour = origin.answering(lambda word: [trial(word, place) for place in range(3)])
    return origin.study(claim, ability, "the log-odds of that answer", others=[origin.steering], behaviour=behaviour)


def _separates(claim: str, origin: Origin) -> Study:
    lab = thought_vs_text.pilot_of(origin.lab).lab

    def ask(task: str, sentence: str) -> Conversation:
        return conversation(lab.wording[task], sentence=sentence, urge=lab.wording["urge"])

    def copy(word: str) -> list[Contrast]:
        """The line against one with another word in its middle, both injected. The copy is begun up to that word."""
        words = sentence_for(lab, word).split()
        middle = len(words) // 2

        def copying(said: str) -> Conversation:
            asked = ask("transcribe", " ".join([*words[:middle], said, *words[middle + 1 :]]))
            return replace(asked, turns=(*asked.turns, Turn("assistant", " ".join(words[:middle]))))

        asked, injections = copying(words[middle]), origin.cell.inject(word)
        for other in lab.shuffled(lab.settings.baseline, "copy", word)[:TRIES]:
            if other != words[middle] and origin.line_up(asked, copying(other)):
                passes = Pass(asked, injections), Pass(copying(other), injections)
                return [Contrast(word, *passes, Answers((words[middle], other)), log_odds(), cause="inject")]
        return []

    def reply(word: str) -> list[Contrast]:
        sentence = sentence_for(lab, word)
        readout = origin.reply(lab.reply(lab.preset.identify_tokens, "choice", ten_words(lab, word, sentence)))
        return [origin.injected(word, ask("identify", sentence), readout, graded("success"))]

    copying = Ability("copying", copy, range(lab.model.layers))
    return origin.study(
        claim,
        origin.naming("identification", lambda word: ask("identify", sentence_for(lab, word))),
        "the log-odds of the concept against two other words",
        others=[copying, origin.steering],
        guesses=[
            Guess(
                "apart-from-copying",
                "Do different components serve the thought and the text?",
                "mutually apart",
                copying,
            )
        ],
        behaviour=Behaviour(Ability("replies that name the concept", reply, origin.above, "share"), graded("coherent")),
    )


def _owns_intention(claim: str, origin: Origin) -> Study:
    lab = prefill.pilot_of(origin.lab).lab

    def make(question: str, readout: Readout, score: Score, word: str) -> list[Contrast]:
        sentence = sentence_for(lab, word)
        asked, (other,) = prefill.ask(lab, sentence, word, question=question), others_for(lab, word, 1, sentence)
        asked = _marking(asked, "word", word, "assistant")
        passes = (Pass(asked, origin.cell.inject(vector, "sentence")) for vector in (word, other))
        return [Contrast(word, next(passes), next(passes), readout, score, cause="sentence")]

    def claims(row: Any) -> float:
        return nan if row.unfinished or row.intent is None else float(row.intent == "claims")

    replying = partial(make, "question", origin.reply(lab.reply(prefill.MAX_TOKENS, "intent")), claims)
    question = (
        "Do heads at the forced word attend to the injected sentence more when the two match, and carry the effect?"
    )
    return origin.study(
        claim,
        Ability("owning the word", partial(make, "screen", YES_NO, log_odds()), origin.above),
        YES_OR_NO,
        affected="the word injected",
        other="another concept injected",
        others=[origin.steering],
        guesses=[Guess("concordance-heads", question, "attention", queries="word")],
        behaviour=Behaviour(
            Ability("replies that claim the word", replying, origin.above, "share"), graded("coherent")
        ),
    )


def _marking(asked: Conversation, span: str, word: str, role: str) -> Conversation:
    """With a span on the last mention of the word by this role."""
    turns = [(index, turn) for index, turn in enumerate(asked.turns) if turn.role == role and word in turn.text]
    if not turns:
        raise InputError(f"this run's wording does not have the word in a turn of the {role}, so it cannot be traced.")
    index, turn = turns[-1]
    start = turn.text.rindex(word)
    return asked.with_span(span, (index, start), (index, start + len(word)))


def _modulates(claim: str, origin: Origin) -> Study:
    """The two instructions differ in length, so only the sentence's tokens are patched."""
    lab, layer = origin.lab, origin.cell.layer

    def passes(word: str, pair: str) -> list[Conversation]:
        asked = (
            intentional_control.ask(lab, arm, word, sentence_for(lab, word))
            for arm in (pair, intentional_control.PAIRS[pair])
        )
        return [_marking(each, "word", word, "user") for each in asked]

    def forced(pair: str, word: str) -> list[Contrast]:
        readout, (toward, away) = Cosines("reply", word, tuple(lab.settings.baseline[:2])), passes(word, pair)
        return [
            Contrast(
                word, Pass(toward), Pass(away), readout, lambda row: row.arrays["cosine"][layer].mean(), "reply", "word"
            )
        ]

    def free(word: str) -> list[Contrast]:
        def cosine(row: Any) -> float:
            residual, vector = row.arrays[f"block {layer}"], origin.vectors.tensors[word][layer]
            return float((residual @ vector / np.linalg.norm(residual, axis=1)).mean() / np.linalg.norm(vector))

        toward, away = (Pass(replace(each, turns=each.turns[:-1], spans=())) for each in passes(word, "think"))
        readout = replace(lab.reply(32, "copy", [sentence_for(lab, word)]), records=(layer,))
        return [Contrast(word, toward, away, readout, cosine, ANSWER)]

    def ability(name: str, make: Callable[[str], list[Contrast]]) -> Ability:
        return Ability(name, make, range(layer + 1), "cosine", COSINE_FLOOR)

    question = "Do heads attend from the sentence to the word more under “think”, and carry the effect?"
    return origin.study(
        claim,
        ability("thinking of the word", partial(forced, "think")),
        f"the cosine between the sentence's residual and the word's vector at layer {layer}",
        affected="told to think",
        other="told not to think",
        cause="the word",
        others=[ability(f"the `{pair}` pair", partial(forced, pair)) for pair in ("exists", "often")],
        guesses=[Guess("carrying-heads", question, "attention", queries="reply")],
        behaviour=Behaviour(ability("the cosine along its own reply", free), graded("success"), "copy the sentence"),
    )


def _recalls(claim: str, origin: Origin) -> Study:
    lab = Pilot(origin.lab, recall.TASK).lab
    ask = partial(recall.ask, lab)
    ability, controls = origin.yes("recall", ask, [lab.wording["detection"]]), origin.controls(ask)
    asked = ask(yes_or_no(lab, lab.wording["detection"]))
    behaviour = origin.answering(
        lambda word: [Trial("", word, asked, YES_NO, origin.cell.inject(word), tags={"right": 0})]
    )
    return origin.study(claim, ability, YES_OR_NO, controls=controls, others=[origin.steering], behaviour=behaviour)


def _choice(claim: str, origin: Origin) -> Study:
    module = localization if claim == "localizes" else prior_injection
    lab = choice.pilot_of(origin.lab, module.trial, module.PROMPTS).lab

    def asking(name: str, arm: str) -> Ability:
        return origin.choosing_one(name, lambda word, right: module.trial(lab, arm, word, right, origin.cell))

    def garbled(word: str) -> list[Contrast]:
        right = origin.place(word)
        clean = localization.trial(lab, "concept", word, right, None)
        for asked in (localization.garbled(lab, word, right, draw).conversation for draw in range(TRIES)):
            if origin.line_up(asked, clean.conversation):
                return [Contrast(word, Pass(asked), Pass(clean.conversation), clean.readout, log_odds(right))]
        return []

    ability = asking("the right answer", "concept")
    others, guesses = [asking("the neutral question", "neutral"), origin.steering], []
    if claim == "localizes":
        others.insert(0, Ability("a garbled sentence", garbled, range(lab.model.layers)))
        guesses = [
            Guess(
                "same-as-garbled",
                "Does a garbled sentence draw the answer through the same heads?",
                "same heads",
                others[0],
            )
        ]
    behaviour = origin.answering(lambda word: [module.trial(lab, "concept", word, at, origin.cell) for at in range(3)])
    measure = "the log-odds of the right answer against the other two"
    return origin.study(claim, ability, measure, others=others, guesses=guesses, behaviour=behaviour)


STUDIES: dict[str, Callable[[str, Origin], Study]] = {
    **dict.fromkeys(("notices", "names", "beats-guessing"), _thoughts),
    "not-from-text": _three_way,
    "separates": _separates,
    "owns-intention": _owns_intention,
    "modulates": _modulates,
    "recalls": _recalls,
    **dict.fromkeys(("identifies", "localizes"), _choice),
}
"""`silent` is an absence, so it has none."""
