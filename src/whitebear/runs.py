"""A stored run, for reading. Needs no model and never imports torch."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from whitebear.files import replacing
from whitebear.findings import Finding, Section, section_from
from whitebear.store import Store


class Run:
    """A run folder as it stood when opened. An unfinished run has its trials, and any earlier findings."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).expanduser()
        with Store(self.folder) as store:
            self.settings: dict[str, Any] = store.get("settings", {})
            self.model: dict[str, Any] = store.get("model", {}) | {"path": store.get("path")}
            self.versions: dict[str, str] = store.get("versions", {})
            self.grader: str = store.get("grader", "")
            self.finished: bool = store.get("finished", False)
            self.sections: list[Section] = [section_from(data) for data in store.get("sections", [])]

    @property
    def findings(self) -> list[Finding]:
        return [finding for section in self.sections for finding in section.findings]

    def write_findings(self) -> None:
        with replacing(self.folder / "findings.json") as scratch:
            scratch.write_text(json.dumps([asdict(finding) for finding in self.findings], indent=2) + "\n")

    def write_report(self) -> None:
        pass
