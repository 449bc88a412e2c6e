"""A stored run, for reading. Needs no model and never imports torch."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whitebear.answer import answer_of, chain_of
from whitebear.checks import tallies
from whitebear.files import path_of
from whitebear.findings import Figure, Finding, Link, first_of, flags
from whitebear.plan import History, Try
from whitebear.store import export
from whitebear.store.database import Store
from whitebear.vectors.recipes import Vectors

if TYPE_CHECKING:
    import pandas as pd


class Run:
    """A run folder as it stood when opened. An unfinished run has its trials, and any earlier findings.

    `versions` are of the libraries that ran the trials, and `analysed_by` is the whitebear that made the findings.
    `accuracy` is the grader's measured error, if the findings allow for it. `traces` are by claim.
    `checks` counts what `whitebear verify` made of its reports, with the reader's `thresholds`.
    """

    def __init__(self, folder: str | Path) -> None:
        with Store(folder) as store:
            self.folder, self.plan, self.sections = store.folder, store.plan(), store.sections()
            self.versions: dict[str, str] = store.get("versions", {})
            self.analysed_by: str | None = store.get("analysed_by", self.versions.get("whitebear"))
            self.grader: str = store.get("grader", "")
            self.accuracy = store.accuracies().get(self.grader)
            self.traces, self.checks = store.traces(), tallies(store.checks.values())
            self.thresholds: dict[str, float] = store.get("thresholds", {})
            self.finished: bool = store.get("finished", False)
            self.settings: dict[str, Any] = self.plan.settings.model_dump(mode="json") if self.plan else {}
            self.model: dict[str, Any] = vars(self.plan.model) | {"path": store.get("path")} if self.plan else {}
            if self.model and (identity := store.identity()):
                self.model["revision"] = self.model["revision"] or identity.weights

    @property
    def answer(self) -> str:
        """The findings in a few plain words."""
        return answer_of(self.sections)

    @property
    def chain(self) -> list[Link]:
        """The steps from an injection to a report of it. Empty without experiment 1."""
        return chain_of(self.sections)

    def command_for(self, finding: Finding) -> str:
        """The command that would settle an `inconclusive` finding, or "" if there is none."""
        config, out = shlex.quote(str(self.folder / "config.yaml")), shlex.quote(str(self.folder))
        return f"whitebear run --config {config} --out {out} {flags(finding.advice)}" if finding.advice else ""

    @property
    def set_ups(self) -> dict[str, dict[str, Any]]:
        """By experiment, the wording, temperature and stretch of the token limit that each of its pilots chose."""
        histories = self.plan.history if self.plan else {}
        found = {each.experiment: histories.get(each.experiment, History()) for each in self.sections}
        return {name: history.tuned.get("set-ups", {}) for name, history in found.items()}

    @property
    def findings(self) -> list[Finding]:
        return [finding for section in self.sections for finding in section.findings]

    @property
    def tries(self) -> dict[str, list[Try]]:
        """By experiment, every try that this folder has made."""
        return {name: history.tries for name, history in self.plan.history.items()} if self.plan else {}

    @property
    def provenance(self) -> list[str]:
        """Sentences on what this run took from elsewhere."""
        if not self.plan:
            return []
        said, sources = [], self.plan.vector_sources
        for source in dict.fromkeys(sources.values()):
            names = [name for name in sorted(sources) if sources[name] == source]
            listed = first_of(names, 5)
            said.append(f"These vectors are not known to be this model's: {listed}. They come from {source}.")
        if confirms := self.plan.settings.confirms:
            said.append(f"The cells were chosen in {confirms.run}. This run tests them again, on other concepts.")
        return said

    @property
    def vectors(self) -> dict[str, "pd.DataFrame"]:
        """By name, controls included. Each has a row for each layer; one that the vector lacks is NaN."""
        import pandas as pd

        tensors = Vectors.load(self.folder / "vectors.safetensors").tensors
        return {name: pd.DataFrame(tensor).rename_axis("layer") for name, tensor in tensors.items()}

    def activations(self, experiment: str | None = None, arm: str | None = None) -> "pd.DataFrame":
        """The residuals that trials recorded, indexed by the trial's `id` and the `layer`."""
        return export.activations(self.folder, experiment, arm)

    def export(self, to: str | Path) -> int:
        """Write every trial to a .jsonl, .csv or .parquet file, and return their number."""
        return export.export(self.folder, path_of(to))

    def to_pandas(self) -> "pd.DataFrame":
        """Every trial, with the exported columns and one more for each tag."""
        return export.to_pandas(self.folder)

    # The members below hand the run to report/, which is imported only when they are used.

    def write_report(self, to: str | Path | None = None) -> Path:
        """By default to the run's own report.html."""
        from whitebear.report.single import write_single

        return write_single(self, to)

    @property
    def figures(self) -> dict[str, Figure]:
        """By name, such as "injected-thoughts-map". Each shows in a notebook, and has `save` and `to_altair`."""
        from whitebear.report.figures import figures_of

        return {figure.name: figure for figure in figures_of(self)}

    def _repr_html_(self) -> str:
        from whitebear.report.page import render

        return render("notebook.html", run=self)

    def __repr__(self) -> str:
        return f"Run({str(self.folder)!r})"
