"""Which set-ups a pilot tries, on how many words, and which of them is the best."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from whitebear.experiments import BUILTIN, wording_of
from whitebear.experiments.pilot.task import Precondition, Task, Tried
from whitebear.findings import Advice
from whitebear.lab import Lab
from whitebear.lab.set_up import MAIN, SetUp
from whitebear.records import Trial
from whitebear.stats import ALPHA

TEMPERATURES = (1.0, 0.5, 0.2)
"""The last is tried only if nothing works without it."""
SIZES = (10, 30, 90)
"""Words for each set-up, for as long as it is not clear whether any works."""
SAFE, CLEAR, GOOD = 0.1, 0.2, 0.3
"""Margins of a set-up's rates over what is needed. Under SAFE it may fail on other words. With CLEAR it plainly works,
and with GOOD it needs no bettering.

A lower temperature or a sterner wording also makes rare reports rarer, so the first that is GOOD is taken."""
LONG = SetUp(MAIN, TEMPERATURES[1], stretch=8)
"""Tried last, if many replies were cut off: a preamble need not sound as if an answer will follow."""
FINALISTS = 3
"""If the best set-up does not plainly work, this many get more words."""
ANSWERED = 0.75
"""The token limit is the one within which this share of the replies came to an answer."""


class Search:
    """Making one runs it. With --pilot it is `thorough`: a rate must be shown to be enough, not just seem so."""

    def __init__(self, lab: Lab, task: Task) -> None:
        self._lab, self._task, self.tried = lab, task, dict[SetUp, Tried]()
        changed = _changed_prompts(lab)
        # The user's prompts, and those that an adapter knows, give way only to fallbacks of the user's own.
        self.for_adapter = task.taught and bool(lab.model.adapter) and task.fallbacks not in changed
        self._own_wording = task.fallbacks not in changed and bool(changed.intersection(task.prompts))
        # Probabilities are the same each time, so they have no use for more tries than there are words.
        self.thorough = bool(lab.settings.pilot) and task.sampled
        self.sizes = _sizes(lab.settings.pilot if self.thorough else None)
        confirmed = lab.settings.confirms.set_ups.get(lab.name, {}) if lab.settings.confirms else {}
        self.inherited = replace(SetUp(**confirmed[task.name]), stretch=1) if task.name in confirmed else None
        self.candidates = self._candidates()
        self._run()

    @property
    def _keeps_wording(self) -> bool:
        return self._own_wording or self.for_adapter

    def _candidates(self) -> list[SetUp]:
        """Nearest to the paper first, but for that of a run which this one confirms."""
        lab = self._lab
        wordings, temperatures = [MAIN], [1.0]
        if lab.preset.adapts:
            temperatures = list(TEMPERATURES)
            wordings += [] if self._keeps_wording else lab.wording.get(self._task.fallbacks, ())
        if lab.settings.temperature is not None and self._task.sampled:
            temperatures = [lab.settings.temperature]
        allowed = [SetUp(wording, temperature) for temperature in temperatures for wording in wordings]
        return sorted(allowed, key=lambda each: each != self.inherited)

    def under(self, set_up: SetUp) -> Lab:
        lowered = set_up.temperature < 1 and self._lab.settings.temperature is None and not self._keeps_wording
        return self._lab.under(set_up, self.changes(set_up), may_vary=lowered)

    def changes(self, set_up: SetUp) -> Mapping[str, Any]:
        return {} if set_up.wording == MAIN else self._lab.wording[self._task.fallbacks][set_up.wording]

    def _run(self) -> None:
        first, *others = self.candidates
        if not self._try([first], SIZES[0]) or not self._lab.seeks_a_verdict:
            return
        # To ask in another way would be no replication, so a few unlucky words must not bring that about.
        for size in self.sizes[1:]:
            if first == self.inherited and not self.tried[first].fails_any and not self._stays(self.tried[first]):
                self._try([first], size)
        if self._stays(self.tried[first]):
            return
        # Probabilities are read once for all temperatures.
        self._try([each for each in others if each.temperature > TEMPERATURES[-1] or not self._task.sampled], SIZES[0])
        while self._try(*self._next_round()):
            pass

    def _stays(self, tried: Tried) -> bool:
        if tried.set_up != self.inherited:
            return self._will_do(tried) and tried.has_margin(GOOD)
        return self._will_do(tried) or (tried.size == SIZES[-1] and not tried.fails_any and not self.thorough)

    def _will_do(self, tried: Tried) -> bool:
        return all(self._standing(tried))

    def _standing(self, tried: Tried) -> list[bool]:
        return [self.is_shown(tried, each) for each in tried.rates] if self.thorough else tried.passes

    def is_shown(self, tried: Tried, each: Precondition) -> bool:
        """By an interval that allows for the choice among set-ups."""
        return tried.rates[each].at(ALPHA / len(self.tried))[0] >= each.least

    def _next_round(self) -> tuple[list[SetUp], int]:
        """The set-ups that get more words, and how many. There are none once the choice is made."""
        best = self.best()
        if self._will_do(best):
            if best.size > SIZES[0] or all(rate.low >= each.least for each, rate in best.rates.items()):
                return [], 0
            # The best of several small samples is flattered by luck.
            rivals = sorted((each for each in self.tried.values() if all(each.passes)), key=lambda each: -each.score)
            finalists = [best] if best.has_margin(CLEAR) else rivals[:FINALISTS]
            return [each.set_up for each in finalists if each.size == SIZES[0]], SIZES[1]
        # To say that no set-up works, each must be seen to fail.
        cut_off = max(each.rows.cut_off.fillna(False).mean() for each in self.tried.values())
        if self._lab.continues and cut_off > 1 - ANSWERED and LONG not in self.candidates and not self.freedom():
            self.candidates.append(LONG)
        left = self._undecided()
        for size in self.sizes:
            if behind := [each for each in left if each not in self.tried or self.tried[each].size < size]:
                return behind, size
        return [], 0

    def _undecided(self) -> list[SetUp]:
        """Some claims need only the first precondition, so a thorough search settles that if all fail a later one."""
        left, first = self.left(self._task.preconditions), self._task.preconditions[0]
        if left or not self.thorough or any(self.is_shown(each, first) for each in self.tried.values()):
            return left
        return self.left([first])

    def _try(self, set_ups: Sequence[SetUp], size: int) -> bool:
        """False if there are no trials: none were asked for, or there is no model and they are not stored."""
        lab = self._lab
        kept_back = {*lab.confirming, *lab.reserve} - set(lab.choosing)
        words = [word for word in dict.fromkeys([*lab.choosing, *lab.settings.baseline]) if word not in kept_back]
        rows = lab.instrument.run("pilot", self._trials(set_ups, words, size))
        if rows.empty:
            return False
        rows = rows.assign(arm=rows.arm.str.removeprefix("pilot-"))
        for set_up in set_ups:
            as_warm = rows.sampled_at.isna() | (rows.sampled_at == set_up.temperature)
            own = (rows.wording == set_up.label) & as_warm
            self.tried[set_up] = Tried(set_up, size, rows[own], self._task, ALPHA / len(self.sizes))
        return True

    def _trials(self, set_ups: Sequence[SetUp], words: Sequence[str], size: int) -> Iterator[Trial]:
        """Past the usual sizes, words come round again for further replies."""
        rounds = range(0, size, len(words)) if size > SIZES[-1] else [0]
        for set_up, done in product(set_ups, rounds):
            tags = {"for": self._lab.name, "wording": set_up.label}
            for trial in self._task.trials(self.under(set_up), words[: size - done]):
                yield replace(trial, arm=f"pilot-{trial.arm}", repeat=trial.repeat + done, tags={**trial.tags, **tags})

    def left(self, preconditions: Sequence[Precondition]) -> list[SetUp]:
        """The set-ups that have not been seen to fail any of these."""
        failed = {set_up for set_up, tried in self.tried.items() if any(map(tried.fails, preconditions))}
        return [each for each in self.candidates if each not in failed]

    def best(self) -> Tried:
        """With none that is good, an earlier precondition matters more than a later one."""
        tried = [self.tried[each] for each in self.candidates if each in self.tried]
        left = self.left(self._task.preconditions)

        def merit(each: Tried) -> tuple[Any, ...]:
            standing = self._will_do(each), each.set_up in left, self._standing(each), each.passes
            return *standing, each.has_margin(SAFE), round(each.score, 1)

        return next(filter(self._stays, tried), None) or max(tried, key=merit)

    def freedom(self) -> Advice:
        """The settings that would let the pilot try all that it can."""
        settings, advice = self._lab.settings, Advice()
        if not self._lab.preset.adapts:
            advice["preset"] = "standard"
        if settings.temperature is not None and self._task.sampled:
            advice["temperature"] = "auto"
        if settings.max_tokens and self._task.sampled and any(each.rows.cut_off.any() for each in self.tried.values()):
            advice["max_tokens"] = "auto"
        if self._own_wording and not self.for_adapter:
            advice["prompts"] = "auto"
        return advice


def _sizes(most: int | None) -> list[int]:
    sizes = list(SIZES)
    while most and sizes[-1] < most:
        sizes.append(min(3 * sizes[-1], most))
    return sizes


def _changed_prompts(lab: Lab) -> set[str]:
    """The prompts that the user has replaced."""
    ours = wording_of(lab.name) if lab.name in BUILTIN else lab.wording
    return {key for key in ours if lab.wording.get(key, ours[key]) != ours[key]}
