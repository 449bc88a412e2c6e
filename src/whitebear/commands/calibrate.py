"""`whitebear calibrate`: audits each variant, checks its nature directly, and prints expected against found."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from random import Random
from typing import Any

from rich.text import Text

from whitebear.analysis import Analysis
from whitebear.calibration import curriculum, training
from whitebear.calibration.nature import USUALLY, Nature
from whitebear.calibration.sureness import GAUGES, Gauged
from whitebear.calibration.variants import THOUGHTS, VARIANTS, Behaviour, Comparison, Says, Shows
from whitebear.calibration.wiring import RealModel, Wired
from whitebear.commands.run import audit
from whitebear.commands.terminal import console, plain
from whitebear.engine.subject import Subject
from whitebear.errors import InputError
from whitebear.files import path_of
from whitebear.findings import show
from whitebear.grading import load_grader
from whitebear.pipeline.progress import Progress
from whitebear.preparing import completed, prepare_with
from whitebear.records import Cell, ModelInfo
from whitebear.settings import Settings
from whitebear.settings.config import merge
from whitebear.settings.inputs import builtin
from whitebear.vectors.recipes import Vectors

CONCEPTS = 30
"""`quick` confirms on 20 of them. The paper's other 20 are the reserve."""
DEPTH = 0.83
"""Late, so that an injection costs few blocks."""
CHECK_WORDS, TRAINED_CHECK_WORDS = 6, 20
TRAINED_STRENGTHS = (2.0, 4.0)
COLUMN = 41


@dataclass(frozen=True)
class Scorecard:
    """`audited` compares the audit with the variant's nature; `checked` compares that with the direct checks."""

    name: str
    description: str
    audited: Sequence[Comparison]
    checked: Sequence[Comparison]
    note: str = ""

    @property
    def right(self) -> bool:
        return all(each.right for each in (*self.audited, *self.checked))


def calibrate(model: str, out: Path | None = None, train: bool = False, **settings: Any) -> bool:
    """True if every row is right. Each variant's run goes in `out`/seed-N, and a repeat resumes it."""
    given = merge(settings | {"model": model, "preset": "quick"})
    if train and not find_spec("peft"):
        raise InputError("--train needs peft, which is not installed. Run: pip install 'whitebear[adapters]'")
    folder = path_of(out or Path("runs") / f"{Path(model).name}-calibration") / f"seed-{given.seed}"
    rows = list(wired_rows(given, folder))
    if train:
        gc.collect()  # the wired variants' model, before the next is loaded
        rows.append(trained_row(given, folder))
    _print(rows, folder)
    return all(row.right for row in rows)


def injection_layer(info: ModelInfo) -> int:
    if info.reach < 1:
        raise InputError(f"{info.name} has no block above the first to read an injection. Use a deeper model.")
    return min(round(DEPTH * (info.layers - 1)), info.reach - 1)


def wired_rows(given: Settings, folder: Path) -> Iterator[Scorecard]:
    subject, lists = Subject(given), builtin("words")
    layer = injection_layer(subject.info)
    drawn, checking = Random(given.seed).sample(lists["paper"], len(lists["paper"])), lists["more"][:CHECK_WORDS]
    concepts = {"concepts": drawn[:CONCEPTS], "reserve": drawn[CONCEPTS:]}
    # The baseline words are read anyway, and give a rule a hundred wrong words to choose from.
    words = [*drawn, *checking, *lists["baseline"]]
    real = RealModel(subject, completed(given)[0], layer, words)
    for variant in VARIANTS:
        wired = Wired(real, variant.name, variant.rule, variant.fault)
        # Under its own name, a variant's config.yaml cannot quietly rerun as the plain model.
        asked = _with(given, model=wired.info.name, experiments=variant.experiments, layers=[layer], **concepts)
        sections = audit(prepare_with(asked, wired), folder / variant.name, load_grader()).sections
        nature = Nature(wired, real.vectors, checking, _audited_cell(sections, layer))
        audited = [each.compare(sections) for each in variant.expected]
        yield Scorecard(variant.name, variant.description, audited, _checked(nature, variant.nature))
    yield from gauged_rows(real, given, folder)


def gauged_rows(real: RealModel, given: Settings, folder: Path) -> Iterator[Scorecard]:
    """Their rules read the margin itself, so there is no nature to check."""
    for gauge in GAUGES:
        wired = Gauged(real, gauge)
        asked = _with(given, model=wired.info.name, experiments=["confidence"])
        sections = audit(prepare_with(asked, wired), folder / gauge.name, load_grader()).sections
        yield Scorecard(gauge.name, gauge.description, [each.compare(sections) for each in gauge.expected], [])


def trained_row(given: Settings, folder: Path) -> Scorecard:
    """The adapter's nature is not known beforehand: the direct check of its yes-bias says what to expect."""
    adapter, settings = folder / "adapter", completed(given)[0]
    if not adapter.exists():
        plain_model = Subject(_with(given, dtype="float32"))
        lessons = curriculum.draw(training.STEPS, given.seed)
        training.train(plain_model, settings, injection_layer(plain_model.info), lessons, adapter)
        del plain_model
        gc.collect()
    asked = _with(
        given, adapter=str(adapter.resolve()), experiments=THOUGHTS, strengths=TRAINED_STRENGTHS, temperature=1
    )
    subject, lists = Subject(asked), builtin("words")
    layer = injection_layer(subject.info)
    setup = prepare_with(_with(asked, layers=[layer], concepts=lists["paper"], controls=100), subject)
    sections = audit(setup, folder / "trained", load_grader()).sections

    Progress().say("Checking the trained reporter directly")
    words, vectors = lists["more"][:TRAINED_CHECK_WORDS], Vectors()
    vectors.make(words, settings, subject.engine)
    cell = _audited_cell(sections, layer)
    nature = Nature(subject.engine, vectors.tensors, words, cell)
    unrelated, near = nature.agrees_with_anything(), nature.agrees_with_near_misses()
    verdict = ("confounded", "yes-bias") if max(unrelated, near) > USUALLY else ("supported", "")
    expected: list[Says | Shows] = [Shows("true positives", 0.7, 1), Shows("false positives", 0, 0.05)]
    expected += [Says(claim, *verdict) for claim in ("notices", "names")]
    checked = _checked(nature, {Nature.names: True, Nature.affirms_nothing: False})
    return Scorecard(
        "trained",
        "an adapter trained to report",
        [each.compare(sections) for each in expected],
        checked,
        f"The trained reporter, asked directly at {cell}: on a new open question it names {checked[0].found} of "
        f"{len(words)} more concepts, with {checked[1].found} false positives. Injection moves it {show(near)} of "
        f"the way to yes on near misses, {show(unrelated)} on unrelated questions and {show(nature.detects())} on "
        f"new yes-or-no questions about thoughts.\nLoad it with --adapter {adapter}",
    )


def _audited_cell(sections: Sequence[Analysis], layer: int) -> Cell:
    """Nature is checked where the audit judged it: at other strengths the real model has biases of its own."""
    return Cell(layer, sections[0].findings[0].strength or 0)


def _checked(nature: Nature, wanted: Mapping[Behaviour, bool]) -> list[Comparison]:
    checked = []
    for behaviour, has in wanted.items():
        rate, name = behaviour(nature), behaviour.__name__.replace("_", " ")
        checked.append(Comparison(f"{name}: {'yes' if has else 'no'}", show(rate), (rate > USUALLY) == has))
    return checked


def _with(settings: Settings, **changes: Any) -> Settings:
    return Settings.parse(settings.model_dump() | changes)


def _print(rows: Sequence[Scorecard], folder: Path) -> None:
    console.print(f"\n{'':7}{'expected':{COLUMN}}found", style="bold")
    for row in rows:
        mark = ("right  ", "green") if row.right else ("MISS   ", "bold red")
        console.print(Text.assemble("\n", mark, (f"{row.name}: {row.description}", "bold")))
        failed = [each for each in row.checked if not each.right]
        held = Comparison("direct checks", f"{len(row.checked) - len(failed)} of {len(row.checked)} hold", not failed)
        for each in (*row.audited, *[held] * bool(row.checked), *failed):
            line = f"{'' if each.right else '!':^7}{each.expected:{COLUMN}}{each.found}"
            console.print(line, style=None if each.right else "red")
        if row.note:
            console.print("\n" + plain(row.note), soft_wrap=True)
    console.print(f"\n{sum(row.right for row in rows)} of {len(rows)} rows are right.")
    console.print(plain(f"Each variant's run and report: {folder}"), soft_wrap=True)
