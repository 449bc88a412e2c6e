"""One experiment's course through its looks: it runs again, larger, for as long as a claim wants more trials.

A look holds the trials of those before it, so only the new ones run. Which looks there are is fixed in the plan.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from math import ceil

from numpy import allclose

from whitebear import stats
from whitebear.claims import ArmNames, Claim, Confound, tested
from whitebear.experiments import Experiment
from whitebear.findings import Advice
from whitebear.lab import Lab
from whitebear.lab.bench import Bench
from whitebear.lab.evidence import digests, sizes
from whitebear.pipeline import history
from whitebear.pipeline.checks import checked
from whitebear.plan import LOOKS, Plan
from whitebear.stats import Interval
from whitebear.verdicts import Judgement

FEW_CONCEPTS = 50


class Course:
    """`evidence` names the trials of every look so far, and `first_sizes` counts those of the first, by arm."""

    def __init__(self, bench: Bench, plan: Plan, experiment: Experiment) -> None:
        self.plan, self.experiment = plan, experiment
        self.lab = Lab(bench, plan, experiment.name, experiment.arms)
        self.analysis = checked(experiment, self.lab)
        self.first_sizes = sizes(self.lab.evidence)
        self.evidence = digests(self.lab.evidence, bench.grader)
        self._planned = max(self._spent() - self.lab.swept.extra_trials, 1)
        self._ended: set[ArmNames] = set()
        self._effects: dict[tuple[str, str], dict[int, Interval]] = defaultdict(dict)
        self._rivals: dict[tuple[str, str], float] = {}
        self._note()

    @property
    def claims(self) -> list[Claim]:
        """Each as it stands over all its looks."""
        return [self._over_looks(claim) for claim in self.analysis.claims]

    def _index(self, arms: ArmNames) -> int:
        return self.lab.reached.get(arms, 0)

    def _share(self, arms: ArmNames, index: int) -> float:
        return self.plan.looks[index][1] if arms else 1.0

    def _note(self) -> None:
        for claim in self.analysis.claims:
            self._effects[claim.name, claim.measure][self._index(claim.arms)] = claim.effect
            for each in claim.confounds:
                if each.p is not None and (arms := each.arms or claim.arms):
                    key, p = (claim.name, each.name), each.p / self._share(arms, self._index(arms))
                    self._rivals[key] = min(p, self._rivals.get(key, p))

    def _over_looks(self, claim: Claim) -> Claim:
        effects = self._effects[claim.name, claim.measure]
        effect = stats.over_looks([(each, self._share(claim.arms, index)) for index, each in effects.items()])
        confounds = [
            each if each.p is None else tested(each, self._rivals.get((claim.name, each.name), each.p))
            for each in claim.confounds
        ]
        # Running less of a control must not undo what it showed.
        thinner = history.thinner_arms(self.lab, self.sizes_for(claim), claim.name)
        if thinner:
            earlier = Confound("what confounded it earlier", None, f"{history.listed(thinner)} then had more trials")
            growing = [replace(earlier, p=1.0, arms=arms) for arms in _arms_of(claim) if set(arms) & set(thinner)]
            confounds += growing[:1] or [earlier]
        return replace(claim, effect=effect, confounds=confounds)

    def sizes_for(self, claim: Claim) -> dict[str, int]:
        """The trials of each arm. One that grew only for another claim counts as at its first look."""
        own = {arm for arms in _arms_of(claim) for arm in arms}
        return self.first_sizes | {arm: size for arm, size in sizes(self.lab.evidence).items() if arm in own}

    def is_stalled(self, claim: Claim) -> bool:
        """Whether its last look told nothing, as when more repeats of too few concepts all fail again."""
        last = [(each.estimate, each.high) for each in self._effects[claim.name, claim.measure].values()][-2:]
        return len(last) == 2 and allclose(last[0], last[1]) and not claim.seen

    def go_on(self, wanted: Iterable[ArmNames]) -> bool:
        """Take these arms to their next look, as far as the budget allows. False if none could go."""
        reached, spent = dict(self.lab.reached), self._spent()
        for arms in dict.fromkeys(wanted):
            if not self._can_grow(arms):
                continue
            cost = self._cost(arms, self._index(arms) + 1)
            if spent + cost <= self.plan.budget * self._planned:
                reached[arms], spent = self._index(arms) + 1, spent + cost
        if reached == self.lab.reached:
            return False
        self._run(reached)
        return True

    def _run(self, reached: Mapping[ArmNames, int]) -> None:
        grown = [arms for arms, index in reached.items() if index != self._index(arms)]
        lab = Lab(self.lab.bench, self.plan, self.experiment.name, self.experiment.arms, reached)
        analysis = checked(self.experiment, lab)
        before, now = sizes(self.lab.evidence), sizes(lab.evidence)
        # An arm that is not stored and may not run, or that settings hold at its size, has had its last look.
        lost = lab.arms.left_out & before.keys()
        stuck = [arms for arms in grown if lost & {*arms} or all(now.get(arm) == before.get(arm) for arm in arms)]
        if stuck:
            self._ended.update(stuck)
            return
        self.lab, self.analysis = lab, analysis
        named = digests(lab.evidence, lab.bench.grader)
        for (stage, arm), name in zip(lab.evidence, named.values(), strict=True):
            if now[arm] != before.get(arm):
                self.evidence[f"{stage} {arm}, of {now[arm]}"] = name
        self._note()

    def _can_grow(self, arms: ArmNames) -> bool:
        return bool(arms) and arms not in self._ended and self._index(arms) + 1 < len(self.plan.looks)

    def _spent(self) -> int:
        return sum(count for (_, arm), count in self.lab.trials.items() if self.lab.arms.is_planned(arm))

    def _cost(self, arms: ArmNames, index: int) -> int:
        """At most how many more trials that look takes."""
        lab, counts = self.lab, sizes(self.lab.evidence)
        growth = lab.look(arms, index=index).size / lab.look(arms).size
        return ceil(sum(counts.get(arm, 0) for arm in arms if lab.arms.is_planned(arm)) * (growth - 1))

    def remedy(self, claim: Claim, judgement: Judgement) -> tuple[Advice, str]:
        """The settings with which the same command would settle a claim, and what they would cost."""
        if self.plan.settings.arms:
            advice, cost = Advice(arms="auto"), "the rest of the preset's trials"
        else:
            advice, cost = self._further_looks({arms for arms in judgement.wants if arms}, self.is_stalled(claim))
        costs = [judgement.cost, f"about {self._planned:,} trials" if judgement.advice else "", cost]
        return judgement.advice | advice, ", and ".join(filter(None, costs))

    def _further_looks(self, wants: set[ArmNames], stalled: bool) -> tuple[Advice, str]:
        settings = self.plan.settings
        if not wants:
            return {}, ""
        advice: Advice = {name: "auto" for name in ("samples", "controls") if getattr(settings, name)}
        if settings.temperature == 0:  # greedy repeats are one trial
            advice["temperature"] = "auto"
        if not settings.reserve or (stalled and self.lab.most_concepts < FEW_CONCEPTS):
            advice["reserve"] = "builtin"
        has_looks_left = not stalled and any(self._index(arms) + 1 < len(LOOKS) for arms in wants)
        if not advice and not (has_looks_left and (wants - self._ended or not self.lab.bench.can_run)):
            return {}, ""
        planned = [[self.first_sizes.get(arm, 0) for arm in arms if self.lab.arms.is_planned(arm)] for arms in wants]
        cost = LOOKS[-1][0] * sum(len(counts) * max(counts, default=0) for counts in planned)
        advice["budget"] = max(ceil((self._spent() + cost) / self._planned), ceil(self.plan.budget))
        return advice, f"at most {cost:,} more trials"

    def method(self) -> str:
        went = [
            f"The arms {history.listed(arm for arm in arms if arm in self.lab.arms.used)} went on to look {index + 1}."
            for arms, index in self.lab.reached.items()
        ]
        return " ".join(went)


def _arms_of(claim: Claim) -> list[ArmNames]:
    return list(dict.fromkeys(filter(None, [claim.arms, *(each.arms for each in claim.confounds)])))
