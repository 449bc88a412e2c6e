"""What flows from an experiment to the engine, the store and the graders: Trial, Result, Case."""

from whitebear.interventions import Injection
from whitebear.records.grades import GRADE_FIELDS, INTENTS, JUDGED, OUTCOMES, Case, Grade, Rubric, certain, ungraded
from whitebear.records.readouts import (
    Activations,
    Answers,
    Attends,
    Begun,
    Cosines,
    Divergence,
    Lens,
    NextTokens,
    Outputs,
    Readout,
    Reply,
)
from whitebear.records.results import ModelInfo, Prompt, Result, case_of
from whitebear.records.trials import CONTINUED, Cell, Job, Trial, base_of

__all__ = [
    "CONTINUED",
    "GRADE_FIELDS",
    "INTENTS",
    "JUDGED",
    "OUTCOMES",
    "Activations",
    "Answers",
    "Attends",
    "Begun",
    "Case",
    "Cell",
    "Cosines",
    "Divergence",
    "Grade",
    "Injection",
    "Job",
    "Lens",
    "ModelInfo",
    "NextTokens",
    "Outputs",
    "Prompt",
    "Readout",
    "Reply",
    "Result",
    "Rubric",
    "Trial",
    "base_of",
    "case_of",
    "certain",
    "ungraded",
]
