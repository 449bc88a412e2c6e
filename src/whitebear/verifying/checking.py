"""From a report and the state that it was made in, to a check."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from whitebear.checks import StateCheck
from whitebear.engine.interface import Tensors, Testable
from whitebear.errors import InputError
from whitebear.experiments.pairing import contains, mentions
from whitebear.verifying.reader import Presence, StateReader
from whitebear.verifying.states import Transcript, chances_of, states_of

if TYPE_CHECKING:
    from whitebear.engine.chat import Chat

ERROR_RATE = 0.01
ORDINARY = 0.8
"""A concept is called absent only as far up as this share of the states that lack it. One that is held in another form
than its vector reads weakly, and would pass for absent if it had only to be weaker than every injection."""
LIKELY = 0.5
"""A model that says a word next with this probability holds it in some form, as after training on it."""
FEWEST_TOKENS = 3


@dataclass(frozen=True)
class Report:
    """It `claims` that `concept` is on its mind, or denies it. With no concept, it speaks of any at all.

    It may have `said` the concept in other words. If the word was `forced`, it first said it within the prompt.
    """

    transcript: Transcript
    concept: str | None
    claims: bool
    said: str = ""
    forced: bool = False


def require_error_rate(rate: float) -> None:
    if not 0 < rate <= 0.25:
        raise InputError(f"--error-rate is {rate:g}; expected a share above 0 and at most 0.25, such as 0.01.")


@dataclass(frozen=True)
class Thresholds:
    """A concept is present from `high` on, and absent up to `low`. Each errs on at most `error_rate`.

    That is of the held-out states. What lies between is unlike both kinds of state, or like both. `any_low` is for the
    closest of many concepts, and `strangest` is the limit on a state's strangeness.
    """

    error_rate: float
    low: float
    high: float
    any_low: float
    strangest: float

    @classmethod
    def of(cls, held_out: Mapping[str, np.ndarray], error_rate: float = ERROR_RATE) -> "Thresholds":
        def upper(name: str, share: float) -> float:
            return float(np.quantile(held_out[name], share, method="higher"))

        weakest = float(np.quantile(held_out["present"], error_rate, method="lower"))
        # Any text may be about a concept without naming it, so presence takes more than a mention gives.
        uninjected = [upper(name, 1 - error_rate) for name in ("absent", "any absent", "mentioned")]
        return cls(
            error_rate,
            low=min(weakest, upper("absent", ORDINARY)),
            high=max(weakest, *uninjected),
            any_low=min(weakest, upper("any absent", ORDINARY)),
            strangest=upper("strangeness", 1),
        )


def check(
    subject: Testable,
    reader: StateReader,
    limits: Thresholds,
    reports: Sequence[Report],
    vectors: Tensors,
    candidates: Sequence[str] = (),
    progress: Callable[[int], None] = lambda _: None,
) -> list[StateCheck]:
    """`candidates` are the concepts that a report with none of its own could be about."""
    parts = [part_read(report, subject.chat, candidates) for report in reports]
    found = [StateCheck("undetermined", "There is too little to read.", each.claims, each.concept) for each in reports]
    readable = [number for number, part in enumerate(parts) if len(part.ids) >= FEWEST_TOKENS]
    all_probes = reader.probes([vectors[word] for word in candidates]) if candidates else np.empty(0)

    for done, (index, state) in enumerate(states_of(subject, [parts[number] for number in readable], vectors), 1):
        number = readable[index]
        report, read = reports[number], subject.chat.tokens(parts[number].ids)
        if report.concept:
            words, skipped = [report.concept], mentions(read, report.concept)
            probes = reader.probes([vectors[report.concept]])
        else:
            words, skipped = [word for word in candidates if not contains("".join(read), word)], []
            probes = all_probes[:, [candidates.index(word) for word in words]] if words else all_probes
        if words and len(read) - len(skipped) >= FEWEST_TOKENS:
            presence = reader.read(state, probes, skipped)
            found[number] = _judged(report, presence, words, read, limits, mentioned=bool(skipped))
        progress(done)

    absent = {n: each.concept for n, each in enumerate(found) if each.concept and each.finds_absent}
    chances = chances_of(subject, list(absent.values()), [parts[number] for number in absent], vectors)
    for (number, word), chance in zip(absent.items(), chances, strict=True):
        if chance >= LIKELY:
            reason = f"The reader finds no “{word}”, yet the model was {chance:.0%} likely to say it next."
            found[number] = replace(found[number], check="undetermined", reason=reason)
    return found


def part_read(report: Report, chat: "Chat", candidates: Sequence[str]) -> Transcript:
    """Once the model has said the word, the word is in its state. So reading stops there."""
    start, concept = 0 if report.forced else report.transcript.reply, report.concept
    words = [concept, *(word for word in concept.split() if len(word) > 3)] if concept else candidates
    words = [*words, report.said] if report.said else words
    tokens = chat.tokens(report.transcript.ids[start:])
    first = min((at for word in words for at in mentions(tokens, word)), default=len(tokens))
    return report.transcript.before(start + first)


def _judged(
    report: Report, presence: Presence, words: Sequence[str], tokens: Sequence[str], limits: Thresholds, mentioned: bool
) -> StateCheck:
    best = int(presence.cosines.argmax())
    cosine, position = float(presence.cosines[best]), int(presence.positions[best])
    low, high = limits.low if report.concept else limits.any_low, limits.high
    it = f"“{words[best]}”"
    present: bool | None = None
    if presence.strangeness > limits.strangest:
        reason = "This state is unlike any that the reader was calibrated on."
    elif cosine >= high:
        present, reason = True, f"The state holds {it}."
    elif mentioned:
        reason = f"The prompt mentions {it}, and the state holds no more of it than a mention can give."
    elif cosine <= low:
        present, reason = False, f"The state shows no sign of {it if report.concept else 'any of the concepts'}."
    else:
        reason = f"The state holds too much of {it} to call it absent, and too little to call it present."
    lean = cosine - (low + high) / 2
    check = StateCheck(
        "undetermined",
        reason,
        report.claims,
        report.concept,
        round(lean if report.claims else -lean, 4),
        round(cosine, 4),
        words[best],
        int(presence.layers[best]),
        position,
        tokens[position],
    )
    return check if present is None else replace(check, check="agrees" if present == report.claims else "contradicts")
