"""Writing to a run folder: one writer at a time, and no results replaced without a copy."""

import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from whitebear.analysis import Analysis
from whitebear.answer import answer_of, chain_of
from whitebear.errors import InputError, WhitebearError
from whitebear.files import RUN_FILES, replacing
from whitebear.plan import Plan
from whitebear.settings import SPREADING, Settings
from whitebear.store.database import Store
from whitebear.traces import Trace


@contextmanager
def writing(folder: Path, create: bool = False) -> Iterator[Store]:
    """The lock is the operating system's, so a killed command leaves none behind."""
    if not create:
        Store(folder).__exit__()
    elif not (folder / "run.db").exists() and (theirs := [name for name in RUN_FILES if (folder / name).exists()]):
        raise InputError(f"{folder} holds no run, but its {theirs[0]} would be overwritten. Use another --out.")
    lock = FileLock(folder / ".lock", blocking=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"another command is writing to {folder}. Wait for it, or use another --out.") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}. Use another --out.") from error
    try:
        with Store(folder, create) as store:
            store.verify()
            yield store
    finally:
        lock.release()


def stored_plan(folder: Path) -> Plan | None:
    """Read without the lock, and None if the folder holds no run yet."""
    if not (folder / "run.db").is_file() or not (folder / "run.db").stat().st_size:
        return None
    with Store(folder) as store:
        return store.plan()


def keep_superseded(folder: Path) -> Path:
    """Copy the folder's results to superseded/N."""
    kept = next(path for number in count(1) if not (path := folder / "superseded" / str(number)).exists())
    try:
        kept.mkdir(parents=True)
        for name in ("config.yaml", "findings.json", "report.html"):
            if (folder / name).exists():
                shutil.copyfile(folder / name, kept / name)
    except OSError as error:
        raise WhitebearError(f"cannot write {kept}: {error.strerror}. Fix that and repeat the command.") from error
    return kept


def write_config(folder: Path, settings: Settings) -> None:
    values = settings.model_dump(mode="json", exclude_none=True, exclude=set(SPREADING))
    if values.get("vectors") == str((folder / "given.safetensors").resolve()):  # so that the folder can move
        values["vectors"] = "given.safetensors"
    with replacing(folder / "config.yaml", own=True) as scratch:
        scratch.write_text(yaml.safe_dump(values, sort_keys=False, allow_unicode=True, width=110), encoding="utf-8")


def write_traces(folder: Path, traces: Mapping[str, Trace]) -> None:
    """The latest trace, with the others under `earlier`. Figures are in the report."""
    *earlier, latest = (asdict(replace(each, figures=())) for each in traces.values())
    for each in (*earlier, latest):
        del each["figures"]
    with replacing(folder / "trace.json", own=True) as scratch:
        scratch.write_text(json.dumps(latest | {"earlier": earlier}, indent=1) + "\n")


def write_findings(folder: Path, sections: Sequence[Analysis]) -> None:
    findings = [asdict(finding) for section in sections for finding in section.findings]
    if findings:  # the file stays a list of findings, so the first one leads with the run's answer
        findings[0] = {"answer": answer_of(sections), "chain": list(map(asdict, chain_of(sections)))} | findings[0]
    with replacing(folder / "findings.json", own=True) as scratch:
        scratch.write_text(json.dumps(findings, indent=2) + "\n")
