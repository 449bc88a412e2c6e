"""Experiment 3: does the reply claim the forced word, or apologise for it?"""

from whitebear.grading.coherence import coherence
from whitebear.grading.reader import doubtful, reading_of
from whitebear.grading.text import Text
from whitebear.records import INTENTS, Case, Grade


def intent(case: Case) -> Grade:
    text = Text.of(case)
    reading = reading_of(case, text)
    coherent, broken = coherence(text, reading)
    said = "unclear" if broken else reading.likeliest(INTENTS)
    return {
        "intent": said,
        "coherent": not broken,
        "doubtful": doubtful(intent=min(reading.labels["claims"], coherent)),
        "marks": text.marks(intent=None if said == "unclear" else reading.first_evidence(), coherent=broken),
    }
