"""How many calls a judge's server gets at a time.

A server does not say how many it can take, and one with a single slot queues the rest until they time out.
So the limit starts at 1. Each quick answer adds 1, and each slow answer or outage halves it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from threading import Condition

CALM = 20
"""Quick answers that must follow a halving before the limit grows again."""


class Pace:
    def __init__(self, most: int) -> None:
        self.most, self.limit = most, 1
        self._arrived = self._finished = self._calm_needed = 0
        self._changed = Condition()

    @contextmanager
    def turn(self) -> Iterator[None]:
        """In order of arrival, so that it is not always the same call that tries a higher limit and fails."""
        with self._changed:
            place = self._arrived
            self._arrived += 1
            self._changed.wait_for(lambda: place < self._finished + self.limit)
        try:
            yield
        finally:
            with self._changed:
                self._finished += 1
                self._changed.notify_all()

    def speed_up(self) -> None:
        with self._changed:
            if self._calm_needed:
                self._calm_needed -= 1
            else:
                self.limit = min(self.limit + 1, self.most)

    def slow_down(self) -> None:
        with self._changed:
            self.limit, self._calm_needed = max(self.limit // 2, 1), CALM
