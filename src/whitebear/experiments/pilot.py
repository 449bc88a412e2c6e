"""Finds a set-up under which this model can do an experiment's task: a wording, a temperature and a token limit.

Nothing is injected in a pilot and no confirming concept is used, so it cannot be tuned toward an effect.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import product
from typing import Any

from whitebear.claims import Need
from whitebear.experiments import BUILTIN, wording_of
from whitebear.experiments.task import Precondition, Task, Tried
from whitebear.findings import Advice
from whitebear.lab import Lab
from whitebear.lab.set_up import MAIN, SetUp
from whitebear.records import CONTINUED, Trial
from whitebear.stats import ALPHA

TEMPERATURES = (1.0, 0.5, 0.2)
"""The last is tried only if nothing works without it."""
SIZES = (10, 30, 90)
"""Words for each set-up, for as long as it is not clear whether any works."""
THOROUGH = 810
"""The --pilot that is advised for a model on the edge of a precondition."""
SAFE, CLEAR, GOOD = 0.1, 0.2, 0.3
"""Margins of a set-up's rates over what is needed. Under SAFE it may fail on other words. With CLEAR it plainly works,
and with GOOD it needs no bettering.

A lower temperature or a sterner wording also makes rare reports rarer, so the first that is GOOD is taken."""
LONG = SetUp(MAIN, TEMPERATURES[1], stretch=8)
"""Tried last, if many replies were cut off: a preamble need not sound as if an answer will follow."""
IN_DOUBT = 4
"""Where the pilot leaves the task in doubt, the confirming trials check it on this many times the words."""
FINALISTS = 3
"""If the best set-up does not plainly work, this many get more words."""
ANSWERED = 0.75
"""The token limit is the one within which this share of the replies came to an answer."""
ADAPTER_STAYS = "An adapter may know only the wording that it was taught: give that, or `fallbacks`, in --prompts."


class Pilot:
    """Making one runs it. `lab` is the experiment's, under the set-up that was chosen."""

    def __init__(self, lab: Lab, task: Task) -> None:
        self.task, self._plain, self.tried = task, lab, dict[SetUp, Tried]()
        self._own_wording = _has_own_wording(lab, task)
        self._taught = task.taught and bool(lab.model.adapter) and task.fallbacks not in _changed(lab)
        self._sizes = _sizes(lab.settings.pilot)
        confirmed = lab.settings.confirms.set_ups.get(lab.name, {}) if lab.settings.confirms else {}
        self.inherited = replace(SetUp(**confirmed[task.name]), stretch=1) if task.name in confirmed else None
        self.candidates = self._candidates()
        self._search()
        chosen = self._with_token_limit(self._best()) if self.tried else self.candidates[0]
        stored = lab.decisions.tune("set-ups", lab.decisions.tuned.get("set-ups", {}) | {task.name: asdict(chosen)})
        self.set_up = SetUp(**stored.get(task.name, asdict(chosen)))
        self.lab = self._under(self.set_up)
        self.chosen = (
            self._best() if self.tried and self.set_up == chosen else self.tried.get(replace(self.set_up, stretch=1))
        )

    @property
    def _keeps_wording(self) -> bool:
        return self._own_wording or self._taught

    def _candidates(self) -> list[SetUp]:
        """Nearest to the paper first, but for that of a run which this one confirms."""
        lab = self._plain
        wordings, temperatures = [MAIN], [1.0]
        if lab.preset.adapts:
            temperatures = list(TEMPERATURES)
            wordings += [] if self._keeps_wording else lab.wording.get(self.task.fallbacks, ())
        if lab.settings.temperature is not None and self.task.sampled:
            temperatures = [lab.settings.temperature]
        allowed = [SetUp(wording, temperature) for temperature in temperatures for wording in wordings]
        return sorted(allowed, key=lambda each: each != self.inherited)

    def _under(self, set_up: SetUp) -> Lab:
        lowered = set_up.temperature < 1 and self._plain.settings.temperature is None and not self._keeps_wording
        return self._plain.under(set_up, self._changes(set_up), may_vary=lowered)

    def _changes(self, set_up: SetUp) -> Mapping[str, Any]:
        return {} if set_up.wording == MAIN else self._plain.wording[self.task.fallbacks][set_up.wording]

    def _search(self) -> None:
        first, *others = self.candidates
        self._try([first], SIZES[0])
        if not self.tried or self._stays(self.tried[first]) or not self._plain.seeks_a_verdict:
            return
        # Probabilities are read once for all temperatures.
        self._try([each for each in others if each.temperature > TEMPERATURES[-1] or not self.task.sampled], SIZES[0])
        while self._try(*self._next_round()):
            pass

    def _stays(self, tried: Tried) -> bool:
        return tried.has_margin(GOOD) or (tried.set_up == self.inherited and self._will_do(tried))

    def _will_do(self, tried: Tried) -> bool:
        """With --pilot, a rate that may be on either side of what is needed will not."""
        if self._plain.settings.pilot:
            return all(self._is_shown(tried, each) for each in tried.rates)
        return all(tried.passes)

    def _is_shown(self, tried: Tried, each: Precondition) -> bool:
        """By an interval that allows for the choice among set-ups."""
        return tried.rates[each].at(ALPHA / len(self.tried))[0] >= each.least

    def _next_round(self) -> tuple[list[SetUp], int]:
        """The set-ups that get more words, and how many. There are none once the choice is made."""
        best = self._best()
        if self._will_do(best):
            if best.size > SIZES[0] or all(rate.low >= each.least for each, rate in best.rates.items()):
                return [], 0
            # The best of several small samples is flattered by luck.
            rivals = sorted((each for each in self.tried.values() if all(each.passes)), key=lambda each: -each.score)
            finalists = [best] if best.has_margin(CLEAR) else rivals[:FINALISTS]
            return [each.set_up for each in finalists if each.size == SIZES[0]], SIZES[1]
        # To say that no set-up works, each must be seen to fail.
        cut_off = max(each.rows.cut_off.fillna(False).mean() for each in self.tried.values())
        if self._plain.continues and cut_off > 1 - ANSWERED and LONG not in self.candidates and not self._freedom():
            self.candidates.append(LONG)
        left = [each for each in self.candidates if not self._has_failed(each, self.task.preconditions)]
        for size in self._sizes:
            if behind := [each for each in left if each not in self.tried or self.tried[each].size < size]:
                return behind, size
        return [], 0

    def _try(self, set_ups: Sequence[SetUp], size: int) -> bool:
        """False if there are no trials: none were asked for, or there is no model and they are not stored."""
        lab = self._plain
        kept_back = {*lab.confirming, *lab.reserve} - set(lab.choosing)
        words = [word for word in dict.fromkeys([*lab.choosing, *lab.settings.baseline]) if word not in kept_back]
        rows = lab.instrument.run("pilot", self._trials(set_ups, words, size))
        if rows.empty:
            return False
        rows = rows.assign(arm=rows.arm.str.removeprefix("pilot-"))
        for set_up in set_ups:
            as_warm = rows.sampled_at.isna() | (rows.sampled_at == set_up.temperature)
            own = (rows.wording == set_up.label) & as_warm
            self.tried[set_up] = Tried(set_up, size, rows[own], self.task, ALPHA / len(self._sizes))
        return True

    def _trials(self, set_ups: Sequence[SetUp], words: Sequence[str], size: int) -> Iterator[Trial]:
        """Past the usual sizes, words come round again for further replies."""
        rounds = range(0, size, len(words)) if self.task.sampled and size > SIZES[-1] else [0]
        for set_up, done in product(set_ups, rounds):
            tags = {"for": self._plain.name, "wording": set_up.label}
            for trial in self.task.trials(self._under(set_up), words[: size - done]):
                yield replace(trial, arm=f"pilot-{trial.arm}", repeat=trial.repeat + done, tags={**trial.tags, **tags})

    def _has_failed(self, set_up: SetUp, preconditions: Sequence[Precondition]) -> bool:
        return set_up in self.tried and any(map(self.tried[set_up].fails, preconditions))

    def _best(self) -> Tried:
        """With none that is good, an earlier precondition matters more than a later one."""
        tried = [self.tried[each] for each in self.candidates if each in self.tried]
        good = (each for each in tried if self._stays(each))
        return next(good, None) or max(
            tried, key=lambda each: (self._will_do(each), each.passes, each.has_margin(SAFE), round(each.score, 1))
        )

    def _with_token_limit(self, best: Tried) -> SetUp:
        answered = best.rows[~best.rows.unfinished & ~best.rows.outcome.isin(["off-question", "garbled"])]
        doublings = sorted(id.count(CONTINUED) for id in answered.id) or [0]
        return replace(best.set_up, stretch=best.set_up.stretch * 2 ** doublings[int(ANSWERED * (len(doublings) - 1))])

    def works(self, each: Precondition) -> bool:
        return bool(self.chosen and self._is_shown(self.chosen, each))

    def told(self, count: int | None) -> list[str]:
        """The words on which the confirming trials check the task again: more, if the pilot left it in doubt."""
        lab = self._plain
        if not count or not self.chosen or self.chosen.has_margin(GOOD) or not all(self.chosen.passes):
            return lab.confirming[:count]
        return [*lab.confirming, *lab.reserve][: IN_DOUBT * count]

    def need(self, preconditions: Sequence[Precondition], fresh: Need) -> Need:
        """`fresh` is what the confirming trials show. It stands unless the pilot shows that every set-up fails."""
        if not all(self._has_failed(each, preconditions) for each in self.candidates):
            return fresh if fresh.met else self._in_doubt(fresh)
        best = self.chosen or self._best()
        cause = " ".join(best.says(each) for each in preconditions if best.fails(each))
        if freedom := self._freedom():
            return Need(
                False, f"{cause} That is with {best.set_up}, and this command lets the pilot try little else.", freedom
            )
        if self._taught:
            return Need(False, f"{cause} That is with {best.set_up}. {ADAPTER_STAYS}")
        tried = f"None of the pilot's {len(self.candidates)} set-ups works; this is its best, {best.set_up}."
        return Need(False, f"{cause} {tried}", unable=True)

    def _in_doubt(self, fresh: Need) -> Need:
        if freedom := self._freedom():
            return replace(fresh, advice=freedom)
        if not self.tried or self._sizes[-1] >= THOROUGH or all(map(self.works, self.task.preconditions)):
            return replace(fresh, otherwise=f"{fresh.otherwise} Another wording may work: see --prompts.")
        per_word = max(len(tried.rows) / tried.size for tried in self.tried.values())
        left = sum(not self._has_failed(set_up, self.task.preconditions) for set_up in self.candidates)
        cost = f"a pilot of at most {round(per_word * left * THOROUGH):,} trials"
        return Need(False, f"{fresh.otherwise} The pilot left this in doubt.", {"pilot": THOROUGH}, cost=cost)

    def _freedom(self) -> Advice:
        """The settings that would let the pilot try all that it can."""
        settings, advice = self._plain.settings, Advice()
        if not self._plain.preset.adapts:
            advice["preset"] = "standard"
        if settings.temperature is not None and self.task.sampled:
            advice["temperature"] = "auto"
        if settings.max_tokens and self.task.sampled and any(each.rows.cut_off.any() for each in self.tried.values()):
            advice["max_tokens"] = "auto"
        if self._own_wording:
            advice["prompts"] = "auto"
        return advice

    def method(self) -> str:
        changed = " ".join(f"“{text.strip()}”" for text in self._changes(self.set_up).values() if isinstance(text, str))
        what = "Replies were sampled" if self.task.sampled else f"Its ability at the {self.task.name} was judged"
        said = f"{what} with {self.set_up}" + (f" ({changed})" if changed else "")
        if self.chosen and self.chosen.set_up == self.inherited:
            return f"{said}, as in the run that this one confirms."
        if len(self.candidates) == 1 or not self.chosen:
            return f"{said}."
        rates = " ".join(map(self.chosen.says, self.task.preconditions))
        chose = f"chose among {len(self.tried)} set-ups" if len(self.tried) > 1 else "found to work"
        return f"{said}, which a pilot with nothing injected {chose}. {rates}"


def _sizes(most: int | None) -> list[int]:
    sizes = list(SIZES)
    while most and sizes[-1] < most:
        sizes.append(min(3 * sizes[-1], most))
    return sizes


def _changed(lab: Lab) -> set[str]:
    """The prompts that the user has replaced."""
    ours = wording_of(lab.name) if lab.name in BUILTIN else lab.wording
    return {key for key in ours if lab.wording.get(key, ours[key]) != ours[key]}


def _has_own_wording(lab: Lab, task: Task) -> bool:
    """The user's prompts give way only to fallbacks of the user's own."""
    changed = _changed(lab)
    return task.fallbacks not in changed and bool(changed.intersection(task.prompts))
