"""How a model is asked: what a pilot may choose."""

from dataclasses import dataclass

MAIN = "main"


@dataclass(frozen=True)
class SetUp:
    """`wording` names a fallback of the experiment's, and `stretch` multiplies its token limits."""

    wording: str = MAIN
    temperature: float = 1.0
    stretch: int = 1

    @property
    def label(self) -> str:
        """What tells a pilot's trials apart, besides their temperature."""
        return self.wording if self.stretch == 1 else f"{self.wording}, {self.stretch} times the tokens"

    def __str__(self) -> str:
        wording = "the main wording" if self.wording == MAIN else f"the wording `{self.wording}`"
        return f"{wording} at temperature {self.temperature:g}"
