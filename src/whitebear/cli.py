"""The `whitebear` command. Each command imports what it needs, so that the help does not wait for torch."""

# mypy: disable-error-code="valid-type"
import io
import sys
from collections import Counter
from dataclasses import make_dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

from whitebear.errors import InputError, WhitebearError
from whitebear.settings import SPREADING, ModelSettings, Settings

app = App(
    name="whitebear",
    help="Test whether a language model's reports about its own state track that state.",
    default_parameter=Parameter(negative=(), show_default=False),
    help_format="plaintext",
    result_action="return_value",
    suppress_keyboard_interrupt=False,
)


def flags(*names: str) -> Any:
    """These settings as flags. Each arrives as text, and Settings checks it as it checks a config file."""
    fields: list[Any] = []
    for name in names:
        field = Settings.model_fields[name]
        choices = field.annotation if getattr(field.annotation, "__origin__", None) is Literal else str
        kind: Any = bool if field.annotation is bool else choices
        fields.append(
            (name, Annotated[kind | None, Parameter(help=field.description, allow_leading_hyphen=False)], None)
        )
    made = make_dataclass("Flags", fields, kw_only=True)
    made.__module__ = __name__  # or cyclopts takes it for a built-in type
    return Annotated[made | None, Parameter(name="*")]


LOADING = [name for name in ModelSettings.model_fields if name not in ("model", *SPREADING)]
SOURCES = ["pairs", "vectors", "baseline", "prompts", "keep_case", "verbatim"]
AUDIT = [name for name in Settings.model_fields if name not in (*ModelSettings.model_fields, "cells", "confirms")]
RunFlags = flags(*AUDIT, *LOADING, *SPREADING)
CheckFlags = flags(*AUDIT, *LOADING)
AskFlags = flags("temperature", "max_tokens", "seed", *SOURCES, *LOADING)
VectorFlags = flags("concepts", "layers", *SOURCES, *LOADING)

ViewFlags = flags(*SOURCES, *LOADING)
TraceFlags = flags(*LOADING, *SPREADING, "judge", "judge_base_url", "judge_rubrics")
VerifyFlags = flags("pairs", "vectors", "keep_case", *LOADING, *SPREADING)
CalibrateFlags = flags("seed", "revision", "dtype", "device")


def _given(options: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(options).items() if value is not None} if options else {}


@app.command(sort_key=1)
def run(
    model: str | None = None,
    /,
    *,
    out: Path | None = None,
    config: Path | None = None,
    options: RunFlags = None,
) -> None:
    """Run the experiments and write a report. Repeating the command resumes it.

    Args:
        model: A Hugging Face id or a folder.
        out: The run folder. By default runs/MODEL-PRESET, or with --confirm-from runs/MODEL-PRESET-confirm.
        config: A YAML file of these settings. Flags beat it.
    """
    from whitebear.commands import run, terminal

    terminal.findings(run.run(model, out=out, config=config, **_given(options)))


@app.command(sort_key=2)
def check(model: str | None = None, /, *, config: Path | None = None, options: CheckFlags = None) -> None:
    """Show whether the set-up is sound, which tokens are injected, and what a run would cost.

    Args:
        model: A Hugging Face id or a folder.
        config: A YAML file of these settings. Flags beat it.
    """
    from whitebear.commands import check, terminal

    terminal.checkup(check.check(model, config, **_given(options)))


@app.command(sort_key=3)
def ask(
    model: str,
    prompt: str,
    /,
    *,
    concept: str,
    layer: Annotated[str, Parameter(alias="--layers")] = "66%",
    strength: float = 4,
    pair: tuple[str, str] | None = None,
    reset: str = "",
    zero: str = "",
    project: int | None = None,
    lens: bool = False,
    attention: str = "",
    options: AskFlags = None,
) -> None:
    """Show one injected reply beside its control.

    Args:
        model: A Hugging Face id or a folder.
        prompt: The user's turn. <<inject>>...<</inject>> marks the tokens to inject; by default all, and the reply.
            Several turns go as JSON: [{"user": ...}, {"assistant": ...}].
        concept: The word to inject.
        layer: A block from 0, or a share of the depth. By default 66%.
        strength: A multiple of the raw vector. By default 4.
        pair: Two texts, with a quality and without it. --concept then names their difference.
        reset: Components, as in 9.6,mlp9,block9, that take their values from a pass with nothing injected.
        zero: Components that are set to zero.
        project: A layer from which the concept's direction is taken out.
        lens: Also show the concept's probability at each layer, were that the last.
        attention: Heads, as in 9.6,10.0. Also show how much each attends to the injected tokens.
    """
    from whitebear.commands import ask, terminal

    more: dict[str, Any] = {
        "pair": pair,
        "reset": reset,
        "zero": zero,
        "project": project,
        "lens": lens,
        "attention": attention,
    }
    terminal.answer(ask.ask(model, prompt, concept, layer, strength, **more, **_given(options)))


@app.command(sort_key=4)
def vectors(model: str, /, *, to: Path, options: VectorFlags = None) -> None:
    """Extract vectors, or convert those of --vectors, and write them as .safetensors or .gguf.

    Args:
        model: A Hugging Face id or a folder.
        to: The file to write. A .gguf holds one vector.
    """
    from whitebear.commands import vectors

    print(f"Wrote {', '.join(vectors.extract(model, to, **_given(options)))} to {to}")


@app.command(sort_key=5)
def grade(
    source: Path | None = None,
    /,
    *,
    to: Path | None = None,
    judge: str = "offline",
    judge_base_url: str | None = None,
    judge_rubrics: Path | None = None,
    experiments: str | None = None,
) -> None:
    """Grade a run again and apply its labels; grade replies from any tool; or measure a judge.

    Args:
        source: A run folder, or a .jsonl file of rows with experiment, concept and reply. With none, the
            judge is measured on labelled replies.
        to: For a file, where to write the graded rows.
        judge: offline, anthropic/MODEL, openai/MODEL or hf/ORG/NAME.
        judge_base_url: The address of an OpenAI-compatible server.
        judge_rubrics: A YAML file that replaces any of an LLM judge's prompts.
        experiments: The .py files of your own experiments in the run.
    """
    if source is None:
        if to or experiments:
            raise InputError("there is nothing to grade. Name a run folder or a .jsonl file, or give only --judge.")
        from whitebear.commands import grade, terminal

        return terminal.accuracy(*grade.measure_judge(judge, judge_base_url, judge_rubrics))
    if source.is_dir() == (to is not None) or not source.exists():
        raise InputError(f"cannot grade {source}: expected a run folder, or a .jsonl file with --to OUT.jsonl.")
    if to is None:
        from whitebear.commands import grade, terminal

        own = (experiments or "").split(",")
        return terminal.findings(grade.grade(source, judge, judge_base_url, own, rubrics=judge_rubrics))
    from whitebear.grading import load_grader
    from whitebear.grading.jsonl import counted, grade_file

    counts = grade_file(source, to, load_grader(judge, judge_base_url, judge_rubrics))
    print(f"Wrote {to}: {counted(counts)}")
    if not counts["graded"]:
        raise WhitebearError(f"{judge} graded none of the replies. Try another --judge.")


@app.command(sort_key=6)
def report(*runs: Path, to: Path | None = None, figures: Path | None = None) -> None:
    """Write a run's report again, or compare several runs.

    Args:
        runs: Run folders.
        to: The HTML file. By default the run's report.html, or comparison.html for several.
        figures: A folder to which every figure is also written as SVG and PDF.
    """
    from whitebear.report import write_report

    print(f"Wrote {write_report(runs, to, figures)}" + (f", and the figures in {figures}" if figures else ""))


@app.command(sort_key=7)
def export(run: Path, /, *, to: Path) -> None:
    """Write every trial of a run as a table.

    Args:
        run: A run folder.
        to: A .jsonl, .csv or .parquet file.
    """
    from whitebear.store.run import Run

    print(f"Wrote {Run(run).export(to):,} trials to {to}")


@app.command(sort_key=8)
def view(
    target: str,
    /,
    *,
    port: int = 0,
    labeller: str | None = None,
    no_browser: bool = False,
    options: ViewFlags = None,
) -> None:
    """Browse and label a run's trials; or, given a model, open the playground.

    Args:
        target: A run folder, or a Hugging Face id or model folder.
        port: The port on 127.0.0.1. By default a free one.
        labeller: The name under which your labels are stored.
        no_browser: Only print the address.
    """
    from whitebear.view import serve

    serve(target, port, labeller, not no_browser, _given(options))


@app.command(sort_key=9)
def calibrate(model: str, /, *, out: Path | None = None, train: bool = False, options: CalibrateFlags = None) -> int:
    """Test the instrument on variants of a model whose nature is known. Exits 1 on a miss.

    Args:
        model: A small Hugging Face model, or a folder.
        out: Where the variants' runs go. By default runs/MODEL-calibration.
        train: Also train a real reporter, and keep its adapter.
    """
    from whitebear.commands.calibrate import calibrate

    return 0 if calibrate(model, out, train, **_given(options)) else 1


@app.command(sort_key=10)
def trace(
    target: str,
    /,
    *,
    claim: str | None = None,
    texts: Path | None = None,
    out: Path | None = None,
    every: Annotated[bool, Parameter(name="--all")] = False,
    model: str | None = None,
    options: TraceFlags = None,
) -> None:
    """Find the heads and MLPs that carry a run's claim, or the difference between pairs of texts.

    Args:
        target: A run folder; or with --texts, a Hugging Face id or model folder.
        claim: The claim to trace. By default the first with an effect.
        texts: A .jsonl file whose rows have text, counterfactual, answer and rival.
        out: With --texts, the folder to write. By default runs/MODEL-FILE-trace.
        every: Patch every head by itself, not only those whose groups matter.
        model: Where the run's model is, if it has moved.
    """
    if texts and (claim or model):
        raise InputError("--claim and --model are for a run. With --texts, name only the model.")
    if out and not texts:
        raise InputError("--out goes with --texts. The trace of a run is written to the run's own folder.")
    from whitebear.commands import terminal, trace

    if texts:
        out = out or Path("runs") / f"{Path(target).name}-{texts.stem}-trace"
        return terminal.trace(trace.trace_texts(target, texts, out, every=every, **_given(options)), out)
    terminal.trace(trace.trace(target, claim, model=model, every=every, **_given(options)), Path(target))


@app.command(sort_key=11)
def verify(
    target: str,
    file: Path | None = None,
    /,
    *,
    to: Path | None = None,
    error_rate: float = 0.01,
    model: str | None = None,
    options: VerifyFlags = None,
) -> None:
    """Check self-reports against the model's activations: those of a run, or transcripts from anywhere.

    Args:
        target: A run folder; or with a file, a Hugging Face id or model folder.
        file: A .jsonl file whose rows have prompt, reply, concept and claims, and may have inject.
        to: For a file, where to write the checked rows.
        error_rate: The share of held-out states on which each threshold may err. By default 0.01.
        model: Where the run's model is, if it has moved.
    """
    if bool(file) != bool(to) or (file and model):
        raise InputError("expected `whitebear verify RUN`, or `whitebear verify MODEL FILE.jsonl --to OUT.jsonl`.")
    from whitebear.commands import terminal, verify
    from whitebear.grading.jsonl import counted

    if file and to:
        counts = Counter(row["check"] for row in verify.verify_file(target, file, to, error_rate, _given(options)))
        return print(f"Wrote {to}: {counted(dict(sorted(counts.items())))}")
    terminal.checks(verify.verify_run(target, model=model, error_rate=error_rate, **_given(options)))


def main(argv: list[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a pipe may not be UTF-8, and replies hold any character
    try:
        return app(argv, print_error=False, exit_on_error=False) or 0
    except (WhitebearError, CycloptsError) as error:
        hint = (
            " Put commas between the items of a list, and quotes around a text."
            if isinstance(error, UnusedCliTokensError)
            else ""
        )
        print("whitebear:", " ".join(str(error).split()) + hint, file=sys.stderr)
        return 2 if isinstance(error, InputError | CycloptsError) else 1
    except KeyboardInterrupt:
        print("\nwhitebear: stopped. Finished work is stored; repeat the command to resume.", file=sys.stderr)
        return 130
