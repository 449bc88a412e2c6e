"""Which of an experiment's arms count in a command.

An arm that a folder's findings have once rested on stays. Otherwise a later command would undo what a control showed.
"""

from collections.abc import Mapping, Sequence

from whitebear.errors import InputError
from whitebear.settings import Settings

ALWAYS = ("quick", "standard", "paper")
FULL = ("standard", "paper")
STANDARD = ("standard",)


class Arms:
    """`declared` maps each arm to the presets that run it; with None, every trial runs. `earlier` arms stay."""

    def __init__(
        self, declared: Mapping[str, Sequence[str]] | None, settings: Settings, earlier: Sequence[str]
    ) -> None:
        self.declared, self.settings, self.earlier = declared, settings, earlier
        self.used: set[str] = set()
        self.kept: set[str] = set()
        """Used although this command does not ask for them."""
        self.left_out: set[str] = set()
        """They should count, but some of their trials are missing and this command does not run them."""

    def asked_for(self, arm: str, needed: bool = False) -> bool:
        """Whether the command would run it in a new folder."""
        if self.declared is None:
            return True
        if arm not in self.declared:
            raise InputError(f"an experiment plans the arm {arm!r}, which is not in its ARMS. Add it there.")
        if self.settings.arms:
            return arm in self.settings.arms
        return needed or self.settings.preset in self.declared[arm]

    def is_planned(self, arm: str) -> bool:
        """Whether the preset or the command runs it, whatever the results."""
        return self.asked_for(arm) or self.settings.preset in (self.declared or {})[arm]

    def counts(self, arm: str, needed: bool = False) -> bool:
        return self.asked_for(arm, needed) or arm in self.earlier

    def may_run(self, arm: str, needed: bool = False) -> bool:
        """With --arms, an earlier arm counts only as far as it is stored."""
        return self.asked_for(arm, needed) or (arm in self.earlier and not self.settings.arms)
