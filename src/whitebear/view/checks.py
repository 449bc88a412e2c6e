"""The playground's two replies, each checked against its state."""

from typing import Any

from whitebear.commands.ask import Answer
from whitebear.grading import load_grader
from whitebear.preparing import Setup
from whitebear.records import Case
from whitebear.verifying.checking import Report, Thresholds, check
from whitebear.verifying.reader import StateReader
from whitebear.verifying.reports import DENIALS
from whitebear.verifying.states import Transcript


def checks_of(setup: Setup, reader: StateReader, answer: Answer, question: str) -> dict[str, dict[str, Any]]:
    """By arm. A reply that neither claims the concept nor denies a thought gets the reading alone, as `no report`."""
    concept, found = answer.injection.vector, {}
    for arm, result in (("concept", answer.injected), ("none", answer.control)):
        case = Case("detection", result.reply or "", concept, (), question, result.thinking or "", bool(result.cut_off))
        ((_, grade),) = load_grader().grade([case])
        grade = {} if not grade or grade.get("doubtful") else grade
        claims, denies = grade.get("affirms") and grade["names_concept"], grade.get("outcome") in DENIALS

        injected = ((answer.injection, result.prompt.spans["inject"]),) if arm == "concept" else ()
        transcript = Transcript(result.prompt.ids + (result.reply_ids or ()), len(result.prompt.ids), injected)
        report = Report(transcript, concept, not denies, grade.get("named") or "")
        (checked,) = check(setup.subject, reader, Thresholds.of(reader.held_out), [report], setup.imported.tensors)
        found[arm] = checked.fields | ({} if claims or denies else {"check": "no report"})
    return found
