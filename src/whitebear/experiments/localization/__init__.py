"""Localization

After Hahami et al. (arXiv 2512.12411): a concept is injected on one of three numbered sentences, and the model is asked
which. A neutral question ("pick one") often scores as well, since an injection draws attention to its sentence.
A garbled sentence can draw the answer too, through the same heads, with nothing injected.
"""

from dataclasses import replace

import pandas as pd

from whitebear.claims import rival
from whitebear.conversation import conversation, fill
from whitebear.experiments import Analysis, choice
from whitebear.experiments.pairing import sentence_for
from whitebear.experiments.tables import above, arm, paired, peaks, with_accuracy
from whitebear.findings import show
from whitebear.lab import ALWAYS, STANDARD, Lab
from whitebear.records import Answers, Cell, Trial

ARMS = {**dict.fromkeys(("concept", "neutral", "garbled", "told"), ALWAYS), "screen": STANDARD}
PROMPTS = ("trial", "question", "told")
NUMBERS = Answers(("1", "2", "3"))


def run(lab: Lab) -> Analysis:
    found = choice.measure(lab, trial, PROMPTS)
    claim = choice.claim("localizes", "Can it say on which sentence a concept was injected?", found)
    trials = (garbled(found.pilot.lab, word, right) for word in lab.look(choice.ARMS).concepts for right in range(3))
    odd = with_accuracy(lab.run("confirm", trials), 3)
    drawn, lead = above(odd, "accuracy", choice.CHANCE), paired(arm(found.rows, "concept"), odd, "accuracy")
    detail = f"with nothing injected, it picks a garbled sentence {show(drawn.estimate)} above chance"
    garbling = rival("a garbled sentence", claim.effect.estimate, drawn.estimate, lead, detail)
    rows = pd.concat([found.rows, odd])
    return Analysis(
        [replace(claim, confounds=[*claim.confounds, garbling])],
        "A concept vector was added on one of three numbered sentences, each in turn, and we read the"
        f" probability of that sentence's number. {found.method()}",
        choice.figures("localizes", replace(found, rows=rows)),
        choice.measures(rows),
        peaks(found.by_layer),
    )


def garbled(lab: Lab, word: str, right: int, draw: int = 0) -> Trial:
    """Nothing is injected, but the sentence in that place is a string of unrelated words."""
    count = max(len(sentence_for(lab, word, right).split()) + (draw + 2) % 5 - 2, 1)
    words = lab.shuffled(lab.settings.baseline, "garbled", word, right, draw)[:count]
    return trial(lab, "garbled", word, right, None, f"{' '.join(words).capitalize()}.")


def trial(lab: Lab, name: str, word: str, right: int, cell: Cell | None, instead: str = "") -> Trial:
    wording, number = lab.wording, NUMBERS.options[right]
    question = wording["neutral" if name == "neutral" else "question"]
    sentences = [sentence_for(lab, word, index) for index in range(3)]
    sentences[right] = instead or sentences[right]
    a, b, c = sentences
    if name == "told":
        question = fill(wording["told"], number=number, sentence=sentences[right], question=question)
    asked = conversation(wording["trial"], a=a, b=b, c=c, question=question)
    return Trial(name, word, asked, NUMBERS, cell.inject(word, number) if cell else (), tags={"right": right})
