"""Finds a set-up under which this model can do an experiment's task: a wording, a temperature and a token limit.

Nothing is injected in a pilot and no confirming concept is used, so it cannot be tuned toward an effect.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace

from whitebear.claims import Need
from whitebear.experiments import only
from whitebear.experiments.pilot.search import ANSWERED, GOOD, Search
from whitebear.experiments.pilot.task import Precondition, Task, Tried
from whitebear.lab import Lab
from whitebear.lab.set_up import SetUp
from whitebear.records import CONTINUED

IN_DOUBT = 4
"""Where the pilot leaves the task in doubt, the confirming trials check it on this many times the words."""
THOROUGH = 810
"""The --pilot that is advised for a model on the edge of a precondition."""
REWORD = "Another wording may work: see --prompts."
ADAPTER_STAYS = "An adapter may know only the wording that it was taught, so no other is tried: see --prompts."


class Pilot:
    """Making one runs it. `lab` is the experiment's, under the set-up that was chosen."""

    def __init__(self, lab: Lab, task: Task) -> None:
        self.task, self._search = task, Search(lab, task)
        search = self._search
        best = search.best() if search.tried else None
        chosen = _with_token_limit(best) if best else search.candidates[0]
        stored = lab.decisions.tune("set-ups", lab.decisions.tuned.get("set-ups", {}) | {task.name: asdict(chosen)})
        self.set_up = SetUp(**stored.get(task.name, asdict(chosen)))
        self.lab = search.under(self.set_up)
        self.chosen = best if self.set_up == chosen else search.tried.get(replace(self.set_up, stretch=1))

    def works(self, each: Precondition) -> bool:
        return bool(self.chosen and self._search.is_shown(self.chosen, each))

    def falls_short(self, each: Precondition) -> bool:
        return bool(self.chosen and self.chosen.rates[each].estimate < each.least)

    def told(self, count: int | None) -> list[str]:
        """The words on which the confirming trials check the task again: more, if the pilot left it in doubt."""
        lab, chosen = self.lab, self.chosen
        if not count or not chosen or chosen.has_margin(GOOD) or chosen.fails_any:
            return lab.confirming[:count]
        return [*lab.confirming, *lab.reserve][: IN_DOUBT * count]

    def need(self, preconditions: Sequence[Precondition], fresh: Need) -> Need:
        """`fresh` is what the confirming trials show. If they fail it, the pilot says whether any set-up could work."""
        search = self._search
        if fresh.met:
            return fresh
        if search.left(preconditions):
            return self._in_doubt(preconditions, fresh)
        best = self.chosen or search.best()
        cause = " ".join(best.says(each) for each in preconditions if best.fails(each))
        if freedom := search.freedom():
            held = f"That is with {best.set_up}, and this command lets the pilot try little else."
            return Need(False, f"{cause} {held}", freedom)
        if search.for_adapter:
            return Need(False, f"{cause} That is with {best.set_up}. {ADAPTER_STAYS}")
        tried = f"None of {len(search.candidates)} ways of asking works. The best of them is {best.set_up}."
        return Need(False, f"{cause} {tried}", unable=True)

    def _in_doubt(self, preconditions: Sequence[Precondition], fresh: Need) -> Need:
        search = self._search
        if freedom := search.freedom():
            return replace(fresh, advice=freedom)
        if not self.task.sampled or not search.tried or all(map(self.works, preconditions)):
            return replace(fresh, otherwise=f"{fresh.otherwise} {REWORD}")
        if search.sizes[-1] >= THOROUGH:
            edge = f"It is so near to what is needed that {search.sizes[-1]} tries of each check cannot tell."
            return replace(fresh, otherwise=f"{fresh.otherwise} {edge} {REWORD}")
        per_word = max(len(tried.rows) / tried.size for tried in search.tried.values())
        cost = f"a pilot of at most {round(per_word * len(search.left(preconditions)) * THOROUGH):,} trials"
        doubt = "The pilot left this in doubt. A longer one can tell, unless the model is right on the edge."
        # Another experiment could lose its verdict to a new set-up, and would pay for a try.
        return Need(False, f"{fresh.otherwise} {doubt}", only(self.lab.name) | {"pilot": THOROUGH}, cost=cost)

    def method(self) -> str:
        search = self._search
        texts = search.changes(self.set_up).values()
        changed = " ".join(f"“{text.strip()}”" for text in texts if isinstance(text, str))
        what = "Replies were sampled" if self.task.sampled else f"Its ability at the {self.task.name} was judged"
        said = f"{what} with {self.set_up}" + (f" ({changed})" if changed else "")
        if self.chosen and self.chosen.set_up == search.inherited:
            return f"{said}, as in the run that this one confirms."
        if len(search.candidates) == 1 or not self.chosen:
            return f"{said}."
        rates = " ".join(map(self.chosen.says, self.task.preconditions))
        chose = f"chose among {len(search.tried)} set-ups" if len(search.tried) > 1 else "found to work"
        return f"{said}, which a pilot with nothing injected {chose}. {rates}"


def _with_token_limit(best: Tried) -> SetUp:
    answered = best.rows[~best.rows.unfinished & ~best.rows.outcome.isin(["off-question", "garbled"])]
    doublings = sorted(id.count(CONTINUED) for id in answered.id) or [0]
    return replace(best.set_up, stretch=best.set_up.stretch * 2 ** doublings[int(ANSWERED * (len(doublings) - 1))])
