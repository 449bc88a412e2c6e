"""Stores findings with their plan, and writes the folder's files. What they replace is copied first."""

from collections.abc import Sequence
from dataclasses import asdict
from importlib.metadata import version
from typing import Any

from whitebear.analysis import Analysis
from whitebear.digests import digest
from whitebear.pipeline.analyse import Analysed
from whitebear.pipeline.progress import Progress
from whitebear.pipeline.stored_bench import StoredBench
from whitebear.plan import Plan
from whitebear.settings import SPREADING
from whitebear.store.folder import keep_superseded, write_config, write_findings
from whitebear.store.run import Run


def publish(bench: StoredBench, analysed: Analysed, progress: Progress) -> Run:
    store, (plan, sections, used) = bench.store, analysed
    before = Run(store.folder)
    if before.plan and before.sections and (changed := _changed(before, plan, sections, bench.grader)):
        kept = keep_superseded(store.folder)
        progress.say(f"These results differ from the last in {', '.join(changed)}. The last are kept in {kept}")
        if before.checks:  # they rest on the earlier trials and grades
            store.set_checks({}, {})
            progress.say(f"The checks of its reports are dropped. To make them again: whitebear verify {store.folder}")
    store.publish(plan, sections, used, **_grading(bench), analysed_by=version("whitebear"), finished=True)
    write_config(store.folder, plan.settings)
    write_findings(store.folder, sections)
    run = Run(store.folder)
    run.write_report()
    return run


def _grading(bench: StoredBench) -> dict[str, Any]:
    """What the findings took from outside the trials: the grader, its measured error, and which labels there were."""
    accuracies = bench.store.get("accuracies", {})
    if used := bench.grades.accuracy_used:
        accuracies[bench.grader] = asdict(used)
    return {"grader": bench.grader, "accuracies": accuracies, "labels": digest(bench.labels)}


def _changed(before: Run, plan: Plan, sections: Sequence[Analysis], grader: str) -> list[str]:
    now = plan.settings.model_dump(mode="json", exclude={*SPREADING, "device", "judge"})
    changed = [name for name, value in now.items() if value != before.settings[name]]
    if grader != before.grader:
        changed.append("judge")
    if not changed and before.findings != [finding for section in sections for finding in section.findings]:
        changed.append("their findings")
    return changed
