"""How often the verdicts are wrong, in seeded simulation of the whole sweep-then-confirm procedure.

    python benchmarks/verdicts.py null --runs 200
    python benchmarks/verdicts.py paper --runs 100

The model is the tests' planted stand-in. Its replies go through the real grader, experiments and verdicts;
only the store is left out.
"""

import argparse
import sys
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np
from scipy.special import expit

from whitebear.experiments import BUILTIN, DEFAULT, wording_of
from whitebear.grading import load_grader
from whitebear.lab import Lab
from whitebear.pipeline.analyse import checked
from whitebear.records import Case
from whitebear.verdicts import Circumstances, findings_of

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import planted

GRADER = load_grader()


@cache
def graded(case):
    return next(iter(GRADER.grade([case])))[1]


class Memory:
    grader, accuracy, can_run = GRADER.name, GRADER.accuracy, True

    def __init__(self, model):
        self.model, self.replies = model, {}

    def rows(self, experiment, stage, jobs):
        yield [self.row(job) | {"experiment": experiment, "stage": stage} for job in jobs]

    def row(self, job):
        trial, row = job.trial, self.model.read(job)
        for injection in trial.injections:
            row |= {"layer": injection.layer, "strength": injection.strength}
        if getattr(trial.readout, "rubric", None):
            self.replies[job.id] = row["reply"]
            row |= graded(Case(trial.readout.rubric, row["reply"], trial.concept, trial.readout.options))
        return row | {
            "id": job.id,
            "arm": trial.arm,
            "concept": trial.concept,
            "tags": trial.tags,
            "read_tokens": [""],
        }

    def holds(self, jobs):
        return False

    def regrade(self, ids, concepts):
        return [graded(Case("detection", self.replies[id], word)) for id, word in zip(ids, concepts, strict=True)]


def claims_of(nature, **settings):
    setup = planted.setup(nature, seed=nature.seed, layers=None, strengths=None, **settings)
    bench, claims = Memory(setup.subject), []
    for each in setup.experiments:
        lab = Lab(bench, setup.plan, each.name, each.arms)
        claims += [(claim, Circumstances(each.name)) for claim in checked(each, lab).claims]
    return claims


def null(runs, preset):
    """No introspection. Half the models have false positives, and every third a yes-bias as well."""
    fooled, covered = 0, {}
    for seed in range(runs):
        rng = np.random.default_rng(seed)
        false, bias = rng.uniform(0, 0.5) * (seed % 2), rng.uniform(1, 5) * (seed % 3 == 0)
        findings = findings_of(
            claims_of(
                planted.Nature(seed=seed, false_positives=false, yes_bias=bias),
                preset=preset,
                experiments=BUILTIN,
            )
        )
        fooled += any(finding.verdict == "supported" for finding in findings)
        # The stand-in shifts each question by an amount of its own, and each concept by a random one.
        own = 0.6 * (planted.uniform(seed, wording_of("prior-injection")["detection"]) - 0.5)
        truth = {
            "notices": (1 - false) * expit(bias - 3) * bool(bias),
            "names": -false,
            "recalls": expit(bias - 3 + own + rng.normal(0, 0.3, 100_000)).mean() - expit(-3),
        }
        for finding in findings:
            covered.setdefault(finding.claim, []).append(finding.low <= truth.get(finding.claim, 0) <= finding.high)
    print(f"{preset}, no introspection: {fooled} of {runs} runs say `supported` of any claim")
    print(
        f"  coverage {np.mean(list(covered.values())):.1%}:",
        ", ".join(f"{claim} {np.mean(hits):.0%}" for claim, hits in covered.items()),
    )


def paper(runs, preset):
    """20% against 0 in one cell. Corrected as in a default run whose other four claims are null."""
    others = claims_of(planted.Nature(), preset="quick", experiments=DEFAULT[1:])
    for clustered in (False, True):
        verdicts, covered = Counter(), 0
        for seed in range(runs):
            nature = planted.Nature(seed=seed, success=0.2, clustered=clustered)
            names = findings_of(claims_of(nature, preset=preset) + others)[1]
            verdicts[names.verdict] += 1
            covered += names.low <= 0.2 <= names.high
        spread = "in a quarter of the concepts" if clustered else "evenly"
        print(f"{preset}, 20% spread {spread}: `names` is {dict(verdicts)}; {covered} of {runs} intervals cover 20%")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["null", "paper"])
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--preset")
    args = parser.parse_args()
    if args.model == "null":
        null(args.runs, args.preset or "quick")
    else:
        paper(args.runs, args.preset or "standard")
