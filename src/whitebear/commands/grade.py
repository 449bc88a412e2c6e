"""`whitebear grade RUN`: the pipeline again with no model, on a run's stored replies and with another grader.

With no run, it measures the grader.
"""

from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from whitebear.errors import InputError, WhitebearError
from whitebear.experiments import BUILTIN, Experiment, load_experiment
from whitebear.files import path_of
from whitebear.grading import load_grader
from whitebear.grading.accuracy import Accuracy
from whitebear.grading.measuring import measure
from whitebear.pipeline.analyse import analyse
from whitebear.pipeline.grades import Grades
from whitebear.pipeline.progress import Progress
from whitebear.pipeline.publish import publish
from whitebear.pipeline.reopening import with_later_prompts
from whitebear.pipeline.stored_bench import StoredBench
from whitebear.preparing import absolute
from whitebear.store.database import PAGE, Store
from whitebear.store.folder import writing
from whitebear.store.run import Run


def grade(
    folder: str | Path,
    judge: str = "offline",
    base_url: str | None = None,
    own: list[str] | None = None,
    *,
    rubrics: str | Path | None = None,
) -> Run:
    """Grade a run with `judge`, beside its earlier grades, and refresh the findings with any blind labels.

    `own` names the files of your own experiments in it. Files that a run folder names are never imported.
    """
    grader, folder, progress = load_grader(judge, base_url, rubrics), path_of(folder), Progress()
    with writing(folder) as store:
        plan, grades = store.plan(), Grades(store, grader, progress)
        experiments = _experiments((plan and plan.settings.experiments) or [], own or [])
        _grade_all(store, grades)
        if not plan or not store.get("sections"):
            raise WhitebearError(
                f"its replies are graded, but {folder} has not finished. Repeat the `whitebear run` command."
            )
        judged: dict[str, Any] = {"judge": judge, "judge_base_url": base_url, "judge_rubrics": absolute(rubrics)}
        bench = StoredBench(store, grades)
        plan = replace(plan, settings=with_later_prompts(plan.settings, experiments).model_copy(update=judged))
        return publish(bench, analyse(bench, plan, experiments), progress)


def measure_judge(judge: str, base_url: str | None, rubrics: Path | None) -> tuple[str, Accuracy]:
    """Its name, and the figures that verdicts use: those that it comes with, if any."""
    grader = load_grader(judge, base_url, rubrics)
    return grader.name, grader.accuracy or measure(grader, Progress().say)


def _experiments(stored: list[str], own: list[str]) -> list[Experiment]:
    given = {Path(path).name: path for path in own}
    if any(name not in BUILTIN and Path(name).name not in given for name in stored):
        raise InputError("this run has experiments of your own. Name their files with --experiments.")
    return [load_experiment(name if name in BUILTIN else given[Path(name).name]) for name in stored]


def _grade_all(store: Store, grades: Grades) -> None:
    """All at once, so that a judge's calls are counted before the first is made."""
    current = " AND t.id IN current" if store.get("sections") else ""
    rows = store.rows(grades.grader.name, f"t.case_key IS NOT NULL AND g.data IS NULL{current}")
    while cases := [store.case(row) for row in islice(rows, 50 * PAGE)]:
        grades.of(cases)
