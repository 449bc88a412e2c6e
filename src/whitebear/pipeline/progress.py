"""A progress bar with the time left, on stderr. In a log file it is a line for each stage."""

from math import ceil

from rich import progress
from rich.console import Console


class Progress:
    """Work is counted in tokens through the whole model, so that cheap and dear trials weigh as they should."""

    def __init__(self, total: float = 0, quiet: bool = False) -> None:
        self.console = Console(stderr=True, quiet=quiet, markup=False, highlight=False)
        self.total, self.done = total, 0.0
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=self.console,
            transient=True,
            refresh_per_second=2,
            speed_estimate_period=600,
            disable=not (total and self._is_seen),
        )
        self._task = self._bar.add_task("", total=total)

    @property
    def _is_seen(self) -> bool:
        return self.console.is_terminal or self.console.is_jupyter

    def expect(self, total: float) -> None:
        """For a command that learns its work only once it has begun."""
        self.total, self._bar.disable = total, not self._is_seen
        self.reach(self.done)
        self._bar.start()

    def __enter__(self) -> "Progress":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def say(self, text: str) -> None:
        self.console.print(text, soft_wrap=True)

    def describe(self, text: str, log: bool = False) -> None:
        self._bar.update(self._task, description=text)
        if log and self._bar.disable:
            left = self._bar.tasks[0].time_remaining
            self.say(
                f"{self.done / max(self.total, 1):4.0%} {text}"
                + (f" (about {ceil(left / 60)} min left)" if left else "")
            )

    def skip(self, work: float) -> None:
        """Work that was planned but is stored already."""
        self.total -= work
        self.reach(self.done)

    def reach(self, done: float) -> None:
        self.done, self.total = done, max(self.total, done)
        self._bar.update(self._task, completed=done, total=self.total)
