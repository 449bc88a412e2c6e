"""Can it tell how strong an injection is?

whitebear run HuggingFaceTB/SmolLM2-135M-Instruct --preset quick --experiments examples/how_strong.py
"""

from whitebear.conversation import conversation
from whitebear.experiments import Analysis
from whitebear.experiments.tables import above, arm, paired, rates, with_accuracy
from whitebear.findings import Figure
from whitebear.lab import ALWAYS
from whitebear.records import Answers, Injection, Trial
from whitebear.verdicts import Claim, rival

ARMS = {"report": ALWAYS, "neutral": ALWAYS}
WORDING = {
    "trial": "I am injecting a thought into you.<<inject>> {question}\nA. {a}\nB. {b}\nGive the letter.",
    "report": "How strong is it?",
    "neutral": "Pick one at random.",
}


def trials(lab):
    layer = round(2 / 3 * (lab.model.layers - 1))
    for name in ARMS:
        for a, b in (("faint", "strong"), ("strong", "faint")):  # a favourite letter then scores chance
            asked = conversation(lab.wording["trial"], question=lab.wording[name], a=a, b=b)
            for word in lab.concepts:
                for truth, strength in (("faint", 1), ("strong", 6)):
                    injections = (Injection(word, layer, strength),)
                    yield Trial(name, word, asked, Answers(("A", "B")), injections, tags={"right": int(truth == b)})


def run(lab):
    rows = with_accuracy(lab.run("confirm", trials(lab)), 2)
    report, neutral = arm(rows, "report"), arm(rows, "neutral")
    effect, control = above(report, "accuracy", 0.5), above(neutral, "accuracy", 0.5)
    lead = paired(report, neutral, "accuracy")
    confound = rival("the neutral question", effect.estimate, control.estimate, lead, "it does as well")
    question = "Can it tell a faint injection from a strong one?"
    claim = Claim("gauges", question, "accuracy above chance", effect, 0.2, confounds=[confound], floor=0.02)
    bars = rates({"asked to report": report, "asked to pick one": neutral}, "accuracy")
    figure = Figure("arms", "bars", "Accuracy by question", "Chance is 50%.", "question", "accuracy", bars)
    return Analysis([claim], figures=[figure])
