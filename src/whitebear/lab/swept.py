"""What an experiment's sweep leaves for its verdicts and its budget."""

from dataclasses import dataclass

from whitebear.findings import Advice


@dataclass
class Swept:
    another_cell: Advice
    """What to try if the chosen cell can give no null."""
    covers: str = ""
    """A sentence on the cells that a null speaks for."""
    extra_trials: int = 0
    """Those by which it grew past its plan."""
