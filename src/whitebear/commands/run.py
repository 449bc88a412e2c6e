"""`whitebear run`: a whole audit, from settings to report."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from whitebear.errors import InputError
from whitebear.files import path_of
from whitebear.grading import Grader, load_grader
from whitebear.pipeline.analyse import analyse
from whitebear.pipeline.continuing import continued, open_vectors, with_imported
from whitebear.pipeline.generating import Generator
from whitebear.pipeline.grades import Grades
from whitebear.pipeline.progress import Progress
from whitebear.pipeline.publish import publish
from whitebear.pipeline.stored_bench import StoredBench
from whitebear.preparing import Setup, prepare, rehearse, subject_of
from whitebear.settings import Settings
from whitebear.store.folder import stored_plan, write_config, writing
from whitebear.store.run import Run


def run(
    model: Any = None,
    tokenizer: Any = None,
    *,
    out: str | Path | None = None,
    config: str | Path | None = None,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Run, resume or extend an audit, and write its report.

    `model` is a Hugging Face id, a folder, or a loaded model with its `tokenizer`. `settings` are those of the
    command line, such as `preset="quick"` or `layers=[12, "66%"]`; `vectors` may also map names to arrays.
    """
    given, loaded = subject_of(model, settings, config)
    folder = path_of(out or _default_folder(given))
    if given.confirm_from and path_of(given.confirm_from).resolve() == folder.resolve():
        raise InputError(f"confirming {folder} would replace its own findings. Use another --out.")
    # Before the model, so that a missing key does not wait for it.
    grader = load_grader(given.judge, given.judge_base_url, given.judge_rubrics)
    if loaded is None:
        given = _as_started(given, folder)
    return audit(prepare(given, loaded, tokenizer), folder, grader, quiet)


def audit(setup: Setup, folder: Path, grader: Grader, quiet: bool = False) -> Run:
    """The whole pipeline."""
    rehearsal = rehearse(replace(setup, plan=setup.plan.after(stored_plan(folder))), Progress(quiet=quiet).say)
    with writing(folder, create=True) as store, Progress(rehearsal.work.total(), quiet) as progress:
        plan = continued(store, setup.plan, setup.subject)
        imported = setup.imported.only({*plan.settings.concepts, *rehearsal.injected_outside})
        vectors = open_vectors(store, plan, imported, rehearsal.vector_names)
        plan = with_imported(store, plan, imported)
        store.begin(plan, grader.name)
        if not store.get("sections"):  # else it stays that of the findings, until new ones replace them
            write_config(folder, plan.settings)

        model, stored = plan.model, store.count()
        holds = f", which already holds {stored:,}" if stored else ""
        size = f"about {rehearsal.trials.total():,} trials planned in {folder}{holds}"
        progress.say(f"{model.name}, {model.dtype} on {model.device}: {size}")

        generator = Generator(store, plan, setup.subject, vectors, progress)
        bench = StoredBench(store, Grades(store, grader, progress), generator)
        return publish(bench, analyse(bench, plan, setup.experiments), progress)


def _default_folder(given: Settings) -> Path:
    name = f"{Path(str(given.model)).name}-{given.preset}"
    return Path("runs") / (f"{name}-confirm" if given.confirm_from else name)


def _as_started(given: Settings, folder: Path) -> Settings:
    """A resume keeps the commit and dtype that the run began with, though the hub or the hardware has changed."""
    began = stored_plan(folder)
    if not began:
        return given
    pinned = {"dtype": began.model.dtype} if given.dtype == "auto" else {}
    if given.revision is None and given.model == began.model.name and began.settings.revision:
        pinned["revision"] = began.settings.revision
    return given.model_copy(update=pinned)
