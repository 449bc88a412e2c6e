"""`whitebear verify`: sets each self-report of a run, or of a file, against the state that it was made in."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from whitebear.checks import StateCheck
from whitebear.engine.interface import Testable
from whitebear.errors import InputError
from whitebear.files import path_of, replacing
from whitebear.files.json_lines import JsonObject, merged, read_json_lines, require_other_file, write_json_lines
from whitebear.pipeline.progress import Progress
from whitebear.pipeline.reopening import subject_of_run
from whitebear.preparing import prepare, subject_of
from whitebear.records import base_of
from whitebear.settings import Settings
from whitebear.store.folder import writing
from whitebear.store.run import Run
from whitebear.vectors.recipes import Vectors
from whitebear.verifying import checking, reports
from whitebear.verifying.checking import ERROR_RATE, Report, Thresholds, require_error_rate
from whitebear.verifying.fitting import reader_of

MAX_BYTES = 2**28


def verify(
    model: Any,
    rows: Iterable[Mapping[str, Any]],
    *,
    tokenizer: Any = None,
    error_rate: float = ERROR_RATE,
    quiet: bool = False,
    **settings: Any,
) -> list[JsonObject]:
    """Check transcripts from anywhere. Gives the rows back with `check`, `score`, and where the reader read.

    A row has `prompt` (as in `ask`), `reply`, `concept`, and `claims`: whether the reply says that the concept is on
    its mind, or denies that. `inject`, with `concept`, `layer` and `strength`, makes an injected state again.
    """
    places = {f"row {number}": dict(row) for number, row in enumerate(rows, 1)}
    return _verified(places, model, tokenizer, error_rate, Progress(quiet=quiet), settings)


def verify_file(model: str, source: Path, to: Path, error_rate: float, settings: dict[str, Any]) -> list[JsonObject]:
    source, to = path_of(source), path_of(to)
    places = {f"{source}, line {line}": row for line, row in read_json_lines(source, MAX_BYTES, dict).items()}
    if not places:
        raise InputError(f"{source} is empty. Each line needs prompt, reply, concept and claims.")
    require_other_file(source, to)
    with replacing(to) as scratch:  # entered first, so that a bad place costs no work
        rows = _verified(places, model, None, error_rate, Progress(), settings)
        write_json_lines(scratch, rows)
    return rows


def _verified(
    rows: Mapping[str, JsonObject],
    model: Any,
    tokenizer: Any,
    error_rate: float,
    progress: Progress,
    settings: dict[str, Any],
) -> list[JsonObject]:
    """`rows` are by the place that an error names. All are checked before the weights load."""

    def for_each(step: Any, items: Iterable[Any]) -> list[Any]:
        found = []
        for place, item in zip(rows, items, strict=True):
            try:
                found.append(step(item))
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
        return found

    require_error_rate(error_rate)
    given, loaded = subject_of(model, settings)
    written = for_each(lambda row: reports.written(row, given.keep_case), rows.values())
    setup = prepare(given, loaded, tokenizer)
    made = for_each(lambda row: reports.of_written(row, setup.plan, setup.subject.chat), written)
    with progress:
        checks, _ = _checked(setup.subject, made, setup.imported, setup.plan.settings, error_rate, progress)
    return [merged(row, each.fields) for row, each in zip(rows.values(), checks, strict=True)]


def verify_run(
    folder: str | Path,
    *,
    model: Any = None,
    tokenizer: Any = None,
    error_rate: float = ERROR_RATE,
    quiet: bool = False,
    **settings: Any,
) -> Run:
    """Check every report of a run, and add the checks to its report and exports. `model` is as in `trace`."""
    require_error_rate(error_rate)
    with writing(path_of(folder)) as store, Progress(quiet=quiet) as progress:
        rows = store.rows(where="t.case_key IS NOT NULL AND t.id IN current")
        made = {row["id"]: reports.of_trial(row, store.prompt(row["prompt"])["prompt_ids"]) for row in rows}
        found, plan = {id: report for id, report in made.items() if report}, store.plan()
        if not plan or not found:
            raise InputError(f"{folder} has no finished findings with a reply that claims or denies a thought.")
        subject = subject_of_run(store, plan, model, tokenizer, settings)
        vectors = Vectors.load(store.folder / "vectors.safetensors")
        concepts = [name for name in vectors.tensors if name == base_of(name)]
        checks, limits = _checked(subject, list(found.values()), vectors, plan.settings, error_rate, progress, concepts)
        truths = [
            reports.is_true(report, checking.part_read(report, subject.chat, concepts)) for report in found.values()
        ]
        store.set_checks(dict(zip(found, zip(checks, truths, strict=True), strict=True)), asdict(limits))
        run = Run(store.folder)
        run.write_report()
    return run


def _checked(
    subject: Testable,
    made: Sequence[Report],
    vectors: Vectors,
    settings: Settings,
    error_rate: float,
    progress: Progress,
    candidates: Sequence[str] = (),
) -> tuple[list[StateCheck], Thresholds]:
    reader = reader_of(subject, progress.say)
    limits = Thresholds.of(reader.held_out, error_rate)
    names = {each.vector for report in made for each, _ in report.transcript.injected}
    vectors.make(names | {report.concept for report in made if report.concept}, settings, subject.engine)
    progress.expect(len(made))
    progress.describe(f"checking {len(made):,} reports", log=True)
    return checking.check(subject, reader, limits, made, vectors.tensors, candidates, progress.reach), limits
