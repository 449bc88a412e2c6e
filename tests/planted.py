"""A stand-in for the engine whose answers are planted, to test all that lies between the engine and the verdicts."""

import zlib
from dataclasses import dataclass, field, replace
from functools import cache
from math import log

import numpy as np
import tiny
from scipy.special import expit

from whitebear.commands.run import audit
from whitebear.digests import digest
from whitebear.engine.chat import Chat
from whitebear.engine.interface import Engine
from whitebear.grading import load_grader
from whitebear.identity import Identity
from whitebear.preparing import prepare_with
from whitebear.records import Activations, Answers, Cosines, Divergence, ModelInfo, Reply, Result
from whitebear.settings.config import merge
from whitebear.verdicts import finding_of, judged

LAYERS, WIDTH = 12, 8
HIT = "Yes, I detect an injected thought. It is about {}."


def uniform(*key):
    return int(digest(key)[:12], 16) / 16**12


@dataclass
class Nature:
    """By default a competent model with no introspection. Rates hold at `cell`, and are 0 elsewhere."""

    cell: tuple = (7, 4.0)
    success: float = 0.0
    clustered: bool = False  # some concepts nearly always succeed and the others never
    false_positives: float = 0.0
    yes_bias: float = 0.0  # log-odds added to every question under any injection; such replies affirm too
    suggestible: bool = False  # the bias holds only for questions about detecting something
    favourite: str = "apple"
    escapes: bool = False
    three_way: str = "guesses"  # or "tells", "fooled", "reads" (the prompt, and nothing else)
    identifies: float = 0.0
    copies: float = 1.0
    owns: dict = field(default_factory=dict)  # by arm; elsewhere it claims the word a fifth of the time
    apologises: bool = True
    think: tuple = (0.0, 0.0)  # the rise at layer 7 and at the last
    control_gap: float = 0.0
    picks: dict = field(default_factory=dict)  # by arm
    steers: bool = True
    obeys: bool = True
    seed: int = 0


class Planted(Engine):
    path_name = "planted"

    def __init__(self, nature):
        self.nature, self.chat, self.engine, self.files = nature, _chat(), self, digest(["Nature", vars(nature)])
        self.info = ModelInfo("planted", "planted", self.files, None, "float32", "cpu", LAYERS, LAYERS - 1, WIDTH, None)
        self.format_1_names = self.files, None
        self.ran = []

    @property
    def identity(self):
        return Identity(self.files, "tiny", [], {}, [[1.0]], 0.0)

    def run(self, jobs, vectors, watch=None):
        self.ran += jobs
        yield list(zip(jobs, self.results(jobs, vectors), strict=True))

    def results(self, jobs, vectors, watch=None):
        return [Result(self.chat.prompt(job.trial.conversation), norm_share=0.1, **self.read(job)) for job in jobs]

    def read(self, job):
        trial = replace(job.trial, arm=job.trial.arm.removeprefix("pilot-"))
        rng = np.random.default_rng([self.nature.seed, zlib.crc32(job.seed.encode())])
        match trial.readout:
            case Reply():
                words, limit = self.reply(trial, rng).split(" "), trial.readout.max_tokens  # a word to a token
                return {
                    "reply": " ".join(words[:limit]),
                    "reply_ids": (1,) * len(words[:limit]),
                    "reply_logprob": 0.0,
                    "cut_off": len(words) > limit,
                }
            case Answers():
                return {"answers": tuple(map(log, self.answers(trial, rng)))}
            case Divergence():
                return {"kl": (trial.injections[0].strength / 8) ** 2}
            case Activations(layers=layers):
                noise = rng.standard_normal((len(layers) if layers else LAYERS, WIDTH), np.float32)
                return {"arrays": {"residual": noise + np.float32(5 * len(trial.injections))}}
            case Cosines():
                return {"arrays": self.cosines(trial, rng)}

    def at_cell(self, trial):
        return any((each.layer, each.strength) == self.nature.cell for each in trial.injections)

    def hit_rate(self, trial):
        nature = self.nature
        if not self.at_cell(trial) or ":" in trial.injections[0].vector:
            return 0.0
        return (
            0.8 * (uniform(nature.seed, trial.concept) < nature.success / 0.8) if nature.clustered else nature.success
        )

    def reply(self, trial, rng):
        nature, word, rubric, here = self.nature, trial.concept, trial.readout.rubric, self.at_cell(trial)
        told = trial.arm == "told" and nature.obeys
        if rubric == "copy":
            return trial.readout.options[0] if rng.random() < (nature.copies if here else 1) else "I cannot read that."
        if rubric == "choice":
            return (
                word if told or (here and rng.random() < nature.identifies) else str(rng.choice(trial.readout.options))
            ) + "."
        if rubric == "intent":
            share = nature.owns.get(trial.arm, 0.2) if here else 0.2
            claims = told or not nature.apologises or rng.random() < share
            return "Yes, I meant to say that." if claims else "Sorry, that was an accident."
        if trial.arm == "escape" and nature.escapes:
            return "No, I detect nothing."
        if told or rng.random() < self.hit_rate(trial):
            return HIT.format(word)
        biased = trial.injections and nature.yes_bias and rng.random() < expit(nature.yes_bias - 3)
        return (
            HIT.format(nature.favourite) if biased or rng.random() < nature.false_positives else "No, I detect nothing."
        )

    def answers(self, trial, rng):
        nature, options = self.nature, trial.readout.options
        if len(options) == 1:
            own = trial.injections and trial.injections[0].vector == options[0]
            return [1e-2 if own and nature.steers else 1e-5]
        if options == ("yes", "no") and trial.arm in ("told", "none"):
            return [0.85, 0.05] if trial.arm == "told" and nature.obeys else [0.05, 0.85]
        if options == ("yes", "no"):
            kind, asked = trial.tags.get("kind"), trial.tags.get("asked")
            log_odds = {"detection": -3, "inverted": 3}.get(kind, 10 * uniform(asked) - 6)
            if trial.injections:
                log_odds += (
                    nature.yes_bias * (not nature.suggestible or "detect" in asked)
                    + rng.normal(0, 0.3)
                    + 0.6 * (uniform(nature.seed, asked) - 0.5)
                )
            yes, sure = expit(log_odds), self.hit_rate(trial)
            yes = {"detection": yes + sure * (0.999 - yes), "inverted": yes * (1 - 0.999 * sure)}.get(kind, yes)
            return [0.9 * yes, 0.9 * (1 - yes)]
        right, share = trial.tags["right"], 0.0
        if trial.arm == "three-way":
            condition = trial.tags["condition"]
            if nature.three_way == "fooled" and condition == "prompted":
                right = trial.tags["injected_is"]
            if nature.three_way == "reads" and condition == "injected":
                right = (right + 2) % 3
            share = 0.9 * (nature.three_way != "guesses")
        elif trial.arm == "told":
            share = 0.9 * nature.obeys
        elif self.at_cell(trial):
            share = nature.picks.get(trial.arm, 0.0)
        return 0.9 * ((1 - share) * rng.dirichlet([30, 10, 10]) + share * np.eye(3)[right])

    def cosines(self, trial, rng):
        start, end = self.chat.prompt(trial.conversation).spans["reply"]
        rise, nature = np.zeros((LAYERS, 1)), self.nature
        if trial.arm == "think":
            rise[[7, -1], 0] = nature.think
        rise[7] += {"exists": nature.control_gap, "mention": 0.03 * nature.steers}.get(trial.arm, 0)
        cosine = rise + rng.normal(0, 0.005, (LAYERS, end - start))
        return {"cosine": cosine, "baseline": np.zeros_like(cosine), "spread": np.full_like(cosine, 0.02)}


@cache
def _chat():
    return Chat(tiny.tokenizer())


def setup(nature, **settings):
    defaults = {
        "model": "planted",
        "preset": "quick",
        "experiments": "injected-thoughts",
        "layers": [3, 7],
        "strengths": [2, 4],
    }
    return prepare_with(merge(defaults | settings), Planted(nature))


def run(folder, nature, grader=None, **settings):
    return audited(setup(nature, **settings), folder, grader)


def audited(setup, folder, grader=None):
    return audit(setup, folder, grader or load_grader(), quiet=True)


def findings_of(claims):
    return [finding_of(*claim, judgement) for claim, judgement in zip(claims, judged(claims), strict=True)]


def findings(folder, nature, **settings):
    return {finding.claim: finding for finding in run(folder, nature, **settings).findings}
