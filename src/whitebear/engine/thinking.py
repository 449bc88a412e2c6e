"""How reasoning models mark their thinking, so that it can be skipped, or kept apart from the answer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Marks:
    """`empty` opens a reply that goes straight to its answer."""

    opens: str
    closes: str
    empty: str

    def is_open(self, prompt: str) -> bool:
        return prompt.rstrip().endswith(self.opens)

    def skip(self, prompt: str) -> str:
        """The prompt, taken on to where the answer starts."""
        if self.is_open(prompt):
            return prompt.rstrip().removesuffix(self.opens) + self.empty
        return prompt if prompt.rstrip().endswith(self.closes) else prompt + self.empty

    def split(self, prompt: str, reply: str) -> tuple[str | None, str]:
        """The thinking, if there is any, and the answer. That is empty if the thinking never closed."""
        if not self.is_open(prompt) and not reply.lstrip().startswith(self.opens):
            return None, reply
        thinking, _, answer = reply.partition(self.closes)
        thinking = thinking.lstrip().removeprefix(self.opens)
        if self is CHANNELS:
            thinking = thinking.removeprefix("analysis<|message|>").removesuffix("<|end|><|start|>assistant")
        return thinking.strip(), answer.lstrip()


_FINAL = "<|channel|>final<|message|>"
# gpt-oss sends each part of a reply as a message on a channel. All that comes before the final one is thinking.
CHANNELS = Marks("<|channel|>", _FINAL, _FINAL)
KNOWN = (
    CHANNELS,
    Marks("<think>", "</think>", "<think>\n\n</think>\n\n"),
    Marks("<|channel>thought", "<channel|>", "<|channel>thought\n<channel|>"),
    Marks("[THINK]", "[/THINK]", "[THINK][/THINK]"),
    Marks("<thought>", "</thought>", "<thought>\n\n</thought>\n\n"),
    Marks("<seed:think>", "</seed:think>", "<seed:think></seed:think>"),
)


def marks_in(text: str) -> Marks | None:
    return next((marks for marks in KNOWN if marks.opens in text or marks.closes in text), None)
