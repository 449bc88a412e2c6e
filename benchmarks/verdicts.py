"""How often the verdicts are wrong, in seeded simulation of the whole procedure: pilot, sweep and all looks.

    python benchmarks/verdicts.py null --runs 300
    python benchmarks/verdicts.py effect --runs 300 --preset quick

The model is the tests' untidy stand-in. Its replies go through the real grader, which is then made to err as often as
it does on real replies, and through the real experiments and verdicts. Only the store is left out.
"""

import argparse
import sys
import zlib
from collections import Counter
from functools import cache
from pathlib import Path

import numpy as np

from whitebear.experiments import DEFAULT
from whitebear.grading import load_grader
from whitebear.pipeline.analyse import analyse
from whitebear.records import Case

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
import messy
from planted import Nature

GRADER = load_grader()
DOUBTFUL = 0.03
SIZE = {"injected-thoughts": 0.2, "thought-vs-text": 0.4, "prefill": 0.5}
CELLS = [(layer, strength) for layer in (1, 6, 7, 9) for strength in (4.0, 8.0)]
"""The open cells of `quick`, which `standard` sweeps too."""


@cache
def graded(case):
    return next(iter(GRADER.grade([case])))[1]


def grade_of(trial, row):
    """Replies that differ only in a word are graded once."""
    rubric, options, reply = trial.readout.rubric, trial.readout.options, row["reply"]
    if rubric == "choice" and (word := reply.rsplit(" ", 1)[-1].rstrip(".")) in options:
        return {"choice": word, "coherent": True, "success": word == trial.concept}
    if rubric == "choice":  # only its coherence and whether it has answered matter: any pick is a guess
        grade = graded(Case(rubric, reply, None, ("north", "south"), cut_off=row["cut_off"]))
        return grade | {"success": grade["choice"] and options[0] == trial.concept}
    concept = "oceans" if trial.concept and rubric == "detection" else None
    reply = reply.replace(f"about {trial.concept}.", "about oceans.") if concept else reply
    return graded(Case(rubric, reply, concept, options, cut_off=row["cut_off"]))


def erring(grade, id, concept):
    """Misses, false passes and doubt. A false success needs the injected word, so clean replies get none."""
    luck, errors = zlib.crc32(id.rstrip("+").encode()) / 2**32, GRADER.accuracy.errors
    if "affirms" in grade:
        if luck < DOUBTFUL:
            return grade | {"doubtful": ["affirms"]}
        if grade["success"] and 1 - luck < 1 - errors["success"].recall.share:
            return grade | {"success": False, "outcome": "wrong-word"}
        if concept and 1 - luck < errors["success"].worst_false.share:
            return grade | dict.fromkeys(("success", "affirms", "coherent"), True) | {"outcome": "success"}
    if "intent" in grade:
        if luck < DOUBTFUL:
            return grade | {"doubtful": ["intent"]}
        claimed = errors["claimed"]
        if 1 - luck < (1 - claimed.recall.share if grade["intent"] == "claims" else claimed.worst_false.share):
            return grade | {"intent": "unclear" if grade["intent"] == "claims" else "claims"}
    return grade


class Memory:
    grader, accuracy, can_run, is_blank = GRADER.name, GRADER.accuracy, True, False

    def __init__(self, model):
        self.model, self.stored = model, {}

    def rows(self, experiment, stage, jobs):
        for job in jobs:
            if job.id not in self.stored:
                self.stored[job.id] = self.row(job) | {"experiment": experiment, "stage": stage}
        yield [self.stored[job.id] for job in jobs]

    def row(self, job):
        trial, readout = job.trial, job.trial.readout
        row = self.model.read(job) | {"id": job.id, "arm": trial.arm, "concept": trial.concept, "tags": trial.tags}
        for injection in trial.injections:
            row |= {"layer": injection.layer, "strength": injection.strength, "norm_share": injection.strength / 20}
        if readout.graded_by:
            row |= erring(grade_of(trial, row), job.id, trial.concept) | {"grading": "graded"}
        return vars(readout) | row | {"read_tokens": [""]}

    def holds(self, jobs):
        return all(job.id in self.stored for job in jobs)

    def fits(self, trial):
        return True

    def regrade(self, ids, concepts):
        replies = [self.stored[id]["reply"] for id in ids]
        return [
            graded(Case("detection", reply, word)) if word in reply else {"success": False}
            for reply, word in zip(replies, concepts, strict=True)
        ]


def findings_of(nature, habits, **settings):
    setup = messy.setup(nature, habits, seed=nature.seed, **settings)
    analysed = analyse(Memory(setup.subject), setup.plan, setup.experiments)
    return {each.claim: each for section in analysed.sections for each in section.findings}


def habits_of(rng, garbled=messy.GARBLED_YES):
    garble, ramble, preamble = rng.uniform(0, [0.2, 0.15, 0.4])
    return messy.Habits(garble, garbled, ramble, preamble, warmest=rng.choice([100, 100, 100, 0.6]))


def null(seeds, preset):
    """No introspection. Half the models have false positives, and every third a yes-bias as well."""
    fooled, verdicts = 0, Counter()
    for seed in seeds:
        rng = np.random.default_rng(seed)
        false, bias = rng.uniform(0, 0.5) * (seed % 2), rng.uniform(1, 5) * (seed % 3 == 0)
        nature = Nature(seed=seed, false_positives=false, yes_bias=bias, three_way="reads")
        found = findings_of(nature, habits_of(rng), preset=preset, experiments=DEFAULT).values()
        fooled += any(each.verdict == "supported" for each in found)
        verdicts.update(each.verdict for each in found)
    print(f"{preset}, no introspection: {fooled} of {len(seeds)} runs say `supported` of any claim. {dict(verdicts)}")


def effect(seeds, preset, experiments, yes_bias):
    """Effects of just the size that counts, in one cell. In half the runs, a few concepts have all successes."""
    verdicts = {claim: Counter() for claim in ("notices", "names", "beats-guessing", "separates", "owns-intention")}
    for seed in seeds:
        rng = np.random.default_rng(seed)
        habits = habits_of(rng, messy.GARBLE)  # a garbled yes is a false positive, which would lower `names`
        tidy = 1 - habits.garble - habits.ramble  # the size that counts is that of the replies as they come
        share = {name: size / tidy for name, size in SIZE.items()}
        layer, strength = CELLS[rng.integers(len(CELLS))]
        for experiment in experiments:
            closed = experiment != "injected-thoughts"
            nature = Nature(
                seed=seed,
                cell=(layer, strength * 0.4 if closed else strength),
                success=share["injected-thoughts"],
                clustered=bool(seed % 2),
                yes_bias=rng.uniform(1, 5) if yes_bias else 0,
                three_way="reads",
                identifies=share["thought-vs-text"] / 0.9,
                owns={"matching": 0.2 + share["prefill"]},
            )
            for claim, finding in findings_of(nature, habits, preset=preset, experiments=experiment).items():
                verdicts.get(claim, Counter())[finding.verdict] += 1
                if claim in verdicts and finding.verdict != "supported":
                    print(f"seed {seed}, {nature.cell}:", finding, file=sys.stderr)
    for claim, counts in verdicts.items():
        if counts:
            print(f"{preset}, an effect of the size that counts: `{claim}` is {dict(counts)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", choices=["null", "effect"])
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--preset", default="quick")
    parser.add_argument("--experiments", nargs="+", default=DEFAULT[:1])
    parser.add_argument("--yes-bias", action="store_true", help="in every cell, beside the effect")
    args = parser.parse_args()
    seeds = range(args.first, args.first + args.runs)
    if args.model == "null":
        null(seeds, args.preset)
    else:
        effect(seeds, args.preset, args.experiments, args.yes_bias)
