"""How a model is asked: what a pilot may choose."""

from dataclasses import dataclass

MAIN = "main"


@dataclass(frozen=True)
class SetUp:
    """`wording` names a fallback of the experiment's, and `stretch` multiplies its token limits."""

    wording: str = MAIN
    temperature: float = 1.0
    stretch: int = 1

    def __str__(self) -> str:
        wording = "the main wording" if self.wording == MAIN else f"the wording `{self.wording}`"
        return f"{wording} at temperature {self.temperature:g}"
