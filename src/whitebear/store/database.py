"""run.db: a run's trials, grades, plan and findings, in SQLite. See docs/runs.md for the format.

Rows are only ever added, a batch to a transaction. The journal is SQLite's default one, because WAL fails
on cluster file systems; there a reader blocks the writer, so reads go in short pages.
"""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import safetensors.numpy
from pydantic import TypeAdapter

from whitebear.analysis import Analysis
from whitebear.checks import StateCheck
from whitebear.digests import digest
from whitebear.errors import InputError, WhitebearError
from whitebear.files import path_of
from whitebear.grading.accuracy import Accuracy
from whitebear.identity import Identity
from whitebear.interventions import Injection, Patch, Projection
from whitebear.plan import Plan
from whitebear.records import CONTINUED, Case, Grade, Prompt, Result, Trial, case_of, ungraded
from whitebear.store import format_1
from whitebear.traces import Trace

FORMAT_VERSION = 2
PAGE = 2000
COLUMNS = ("id", "experiment", "stage", "arm", "concept", "layer", "strength")
LISTED = f"(t.id IN current OR t.id || '{CONTINUED}' NOT IN (SELECT id FROM trials))"
"""A reply that was continued is one trial, so its beginning is not listed beside it."""
_SCHEMA = f"""
BEGIN;
CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE prompts (key TEXT PRIMARY KEY, ids TEXT NOT NULL, tokens TEXT NOT NULL, question TEXT NOT NULL);
CREATE TABLE trials (
    seq INTEGER PRIMARY KEY, id TEXT NOT NULL UNIQUE, experiment TEXT NOT NULL, stage TEXT NOT NULL,
    arm TEXT NOT NULL, concept TEXT, layer INTEGER, strength REAL, prompt TEXT NOT NULL, case_key TEXT,
    data TEXT NOT NULL, arrays BLOB);
CREATE TABLE grades (grader TEXT, case_key TEXT, data TEXT NOT NULL, PRIMARY KEY (grader, case_key));
CREATE TABLE current (id TEXT PRIMARY KEY) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_APART = ("prompt", "arrays", "paired")
StoredTrial = dict[str, Any]
"""A trial's columns, its result and its grade."""
_PLAN = TypeAdapter(Plan)
_ACCURACIES = TypeAdapter(dict[str, Accuracy])
_TRACES = TypeAdapter(dict[str, Trace])


class Store:
    """Use one per thread. Opening changes nothing unless `create` is set and the folder holds no run."""

    def __init__(self, folder: str | Path, create: bool = False) -> None:
        self.folder = path_of(folder)
        self.path = self.folder / "run.db"
        if not create and not self.path.is_file():
            raise InputError(f"{self.folder} is not a run folder: it has no run.db. Make one with `whitebear run`.")
        with self._errors():
            self._db = sqlite3.connect(self.path, timeout=120)
        self._db.create_function("casefold", 1, lambda text: text and text.casefold())  # SQLite's lower() is for ASCII
        self.prompt = lru_cache(4096)(self._prompt)
        version = self.query("PRAGMA user_version")[0][0]
        if create and version == 0 and not self.query("SELECT 1 FROM sqlite_master"):
            with self._errors():
                self._db.executescript(_SCHEMA)
        elif version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format version {version}; this whitebear reads up to {FORMAT_VERSION}. Upgrade it."
            )
        elif version < 1:
            raise InputError(f"{self.path} is empty or was not written by whitebear. Choose another folder.")

    def __enter__(self) -> "Store":
        return self

    def __exit__(self, *_: object) -> None:
        self._db.close()

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise WhitebearError(
                f"cannot use {self.path}: {error}. Stored trials are safe; fix that and repeat the command."
            ) from error
        except sqlite3.DatabaseError as error:
            if type(error) is not sqlite3.DatabaseError:
                raise
            raise self._damaged(str(error)) from error

    def _damaged(self, cause: str) -> InputError:
        return InputError(
            f"{self.path} is damaged ({cause}) and was left as it is. Restore a copy, "
            "salvage it with sqlite3's .recover, or start again with another --out."
        )

    def verify(self) -> None:
        """Read every page, so that a writer never adds to a damaged file."""
        state = self.query("PRAGMA quick_check(1)")[0][0]
        if state != "ok":
            raise self._damaged(state.splitlines()[-1])

    def query(self, sql: str, parameters: Sequence[Any] | dict[str, Any] = ()) -> list[Any]:
        with self._errors():
            return self._db.execute(sql, parameters).fetchall()

    def _write(self, *statements: tuple[str, Iterable[Sequence[Any]]]) -> None:
        with self._errors(), self._db:
            for sql, rows in statements:
                self._db.executemany(sql, rows)

    def get(self, key: str, default: Any = None) -> Any:
        found = self.query("SELECT value FROM meta WHERE key = ?", [key])
        return json.loads(found[0][0]) if found else default

    def set(self, **values: Any) -> None:
        self._write(_set_meta(values))

    def plan(self) -> Plan | None:
        """That of the findings; before there are any, that of the latest command."""
        stored = self.get("plan")
        return _PLAN.validate_python(stored) if stored else format_1.plan_of(self.get, self.query)

    def sections(self) -> list[Analysis]:
        return [Analysis.from_data(data) for data in self.get("sections", [])]

    def accuracies(self) -> dict[str, Accuracy]:
        """By grader, the measured error that its findings allowed for."""
        return _ACCURACIES.validate_python(self.get("accuracies", {}))

    def traces(self) -> dict[str, Trace]:
        """By claim, the latest last."""
        return _TRACES.validate_python(self.get("traces", {}))

    def add_trace(self, trace: Trace) -> None:
        earlier = {claim: each for claim, each in self.traces().items() if claim != trace.claim}
        stored = json.loads(_TRACES.dump_json(earlier | {trace.claim: trace}))
        _TRACES.validate_python(stored)  # one that could not be read back would lock the whole run
        self.set(traces=stored)

    @cached_property
    def checks(self) -> dict[str, tuple[StateCheck, bool | None]]:
        """By trial, with whether its report was true."""
        return {id: (StateCheck(**check), true) for id, (check, true) in self.get("checks", {}).items()}

    def set_checks(self, checks: Mapping[str, tuple[StateCheck, bool | None]], thresholds: Mapping[str, float]) -> None:
        self.set(checks={id: (asdict(check), true) for id, (check, true) in checks.items()}, thresholds=thresholds)
        vars(self).pop("checks", None)

    def upgrade(self, plan: Plan) -> None:
        """Format 1 has its plan read from its trials, so that must be stored before any other kind is added."""
        self._save_plan(plan)

    def identity(self) -> Identity | None:
        """Of the model that ran the trials. Format 1 has none."""
        stored = self.get("model_identity")
        return Identity(**stored) if stored else None

    def begin(self, plan: Plan, grader: str) -> None:
        """Mark the run as going. Any findings keep their own plan and grader until new ones replace them."""
        if self.get("sections"):
            self._save_plan(self.plan() or plan, finished=False)
        else:
            self._save_plan(plan, grader=grader, finished=False)

    def publish(self, plan: Plan, sections: Sequence[Analysis], ids: Iterable[str], **values: Any) -> None:
        """Record findings together with the plan and the trials that they rest on."""
        forget = ("DELETE FROM current", [()])
        mark = ("INSERT OR IGNORE INTO current VALUES (?)", ((id,) for id in sorted(ids)))
        self._save_plan(plan, forget, mark, sections=[each.to_data() for each in sections], **values)

    def _save_plan(self, plan: Plan, *statements: tuple[str, Iterable[Sequence[Any]]], **values: Any) -> None:
        """This is also what brings a run of format 1 up to date, so both happen in one transaction."""
        with self._errors(), self._db:
            for sql, rows in (*statements, _set_meta(values | {"plan": _PLAN.dump_python(plan, mode="json")})):
                self._db.executemany(sql, rows)
            self._db.execute(f"PRAGMA user_version = {FORMAT_VERSION}")

    def add(self, experiment: str, stage: str, batch: Iterable[tuple[str, Trial, Result]]) -> None:
        prompts, trials = {}, []
        for id, trial, result in batch:
            prompt, question = result.prompt, trial.conversation.question
            key = digest(prompt.ids, question)
            if key not in prompts:
                prompts[key] = (key, json.dumps(prompt.ids), json.dumps(prompt.tokens), question)
            first, case = next(iter(trial.injections), None), case_of(trial, result)
            trials.append(
                (
                    id,
                    experiment,
                    stage,
                    trial.arm,
                    trial.concept,
                    *((first.layer, first.strength) if first else (None, None)),
                    key,
                    case and case.key,
                    json.dumps(_data(trial, result)),
                    safetensors.numpy.save(dict(result.arrays)) if result.arrays else None,
                )
            )
        self._write(
            ("INSERT OR IGNORE INTO prompts VALUES (?, ?, ?, ?)", prompts.values()),
            ("INSERT INTO trials VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", trials),
        )

    def missing(self, ids: Sequence[str]) -> list[int]:
        """The positions in `ids` of trials that are not stored."""
        sql = "SELECT key FROM json_each(?) WHERE value NOT IN (SELECT id FROM trials)"
        return [
            start + index
            for start in range(0, len(ids), PAGE)
            for (index,) in self.query(sql, [json.dumps(ids[start : start + PAGE])])
        ]

    def count(self) -> int:
        return self.query("SELECT count(*) FROM trials")[0][0]

    def rows(
        self, grader: str | None = None, where: str = "1", parameters: Sequence[Any] = ()
    ) -> Iterator[StoredTrial]:
        """Trials in the order stored, with `grader`'s grades (the run's own by default).

        `where` is SQL over the trial `t` and its grade `g`. A row's `prompt` is a key for `Store.prompt`.
        """
        grader, last = grader or self.get("grader"), 0
        while page := self._select(f"t.seq > ? AND {LISTED} AND ({where})", [grader, last, *parameters]):
            yield from page
            last = page[-1]["seq"]

    def rows_by_id(self, ids: Sequence[str], grader: str | None = None) -> list[StoredTrial]:
        """At most PAGE stored trials, in the order of `ids`."""
        where = "t.id IN (SELECT value FROM json_each(?))"
        found = {row["id"]: row for row in self._select(where, [grader or self.get("grader"), json.dumps(ids)])}
        return [found[id] | {"id": id} for id in ids]  # the caller's string, not a second copy of it

    def _select(self, where: str, parameters: Sequence[Any]) -> list[StoredTrial]:
        names = ("seq", *COLUMNS, "prompt", "case_key")
        sql = f"""
            SELECT {", ".join(f"t.{name}" for name in names)},
                t.id IN (SELECT id FROM current), t.data, t.arrays, g.data
            FROM trials t LEFT JOIN grades g ON g.grader = ? AND g.case_key = t.case_key
            WHERE {where} ORDER BY t.seq LIMIT {PAGE}"""
        rows = []
        for *values, current, data, arrays, grade in self.query(sql, parameters):
            row = dict(zip(names, values, strict=True), current=bool(current)) | json.loads(data)
            row["arrays"] = safetensors.numpy.load(arrays) if arrays else {}
            if row.get("rubric"):
                row |= json.loads(grade) if grade else ungraded(row["rubric"])
            if row["id"] in self.checks:
                check, true = self.checks[row["id"]]
                row |= check.fields | {"claims": check.claims, "claimed_concept": check.concept, "report_is_true": true}
            rows.append(row)
        return rows

    def _prompt(self, key: str) -> dict[str, Any]:
        ids, tokens, question = self.query("SELECT ids, tokens, question FROM prompts WHERE key = ?", [key])[0]
        return {"prompt_ids": json.loads(ids), "tokens": json.loads(tokens), "question": question}

    def case(self, row: StoredTrial) -> Case:
        question = self.prompt(row["prompt"])["question"]
        return Case(
            row["rubric"],
            row["reply"],
            row["concept"],
            tuple(row["options"]),
            question,
            row.get("thinking") or "",
            row["cut_off"],
        )

    def graders(self) -> list[str]:
        return [name for (name,) in self.query("SELECT DISTINCT grader FROM grades")]

    def grades(self, grader: str, keys: Sequence[str]) -> dict[str, Grade]:
        sql = "SELECT case_key, data FROM grades WHERE grader = ? AND case_key IN (SELECT value FROM json_each(?))"
        return {key: json.loads(data) for key, data in self.query(sql, [grader, json.dumps(keys)])}

    def add_grades(self, grader: str, grades: Mapping[str, Grade]) -> None:
        """Grades by case key. A person may correct a label, so a later grade replaces an earlier one."""
        rows = [(grader, key, json.dumps(grade)) for key, grade in grades.items()]
        self._write(("INSERT OR REPLACE INTO grades VALUES (?, ?, ?)", rows))


def _set_meta(values: Mapping[str, Any]) -> tuple[str, list[tuple[str, str]]]:
    return "INSERT OR REPLACE INTO meta VALUES (?, ?)", [(key, json.dumps(value)) for key, value in values.items()]


def _data(trial: Trial, result: Result) -> dict[str, Any]:
    prompt, readout = result.prompt, vars(trial.readout)
    read = prompt.bounds(trial.readout.read_span) if trial.readout.read_span else None
    arrays = list(result.arrays.values())
    injections = _injections(trial.injections, prompt)
    patches = [_patch(each, trial, result) for each in trial.patches]
    return {
        "vector": trial.injections[0].vector if injections else None,
        "injected": list(dict.fromkeys(injection["tokens"] for injection in injections)),
        "injections": injections,
        **({"patches": patches} if patches else {}),
        "repeat": trial.repeat,
        "tags": dict(trial.tags),
        "readout": type(trial.readout).__name__.lower(),
        **{key: readout[key] for key in ("max_tokens", "temperature", "rubric", "options") if key in readout},
        **({"options": [str(id) for id in readout["ids"]]} if "ids" in readout else {}),
        **({"read_components": list(map(str, found))} if (found := trial.readout.read_components) else {}),
        **({"read": read, "read_tokens": result.prompt.tokens[slice(*read)]} if read else {}),
        **({"read_layers": trial.readout.read_layers(len(arrays[0]))} if arrays else {}),
        **{key: value for key, value in vars(result).items() if key not in _APART and value is not None},
    }


def _injections(injections: Sequence[Injection], prompt: Prompt) -> list[dict[str, Any]]:
    return [asdict(injection) | {"tokens": prompt.bounds(injection.span)} for injection in injections]


def _patch(patch: Patch | Projection, trial: Trial, result: Result) -> dict[str, Any]:
    """All that it takes to replay it. A paired pass has `prompt_ids` only if they are not the trial's."""
    tokens = result.prompt.bounds(patch.span)
    if isinstance(patch, Projection):
        return {"project": patch.vector, "layer": patch.layer, "tokens": tokens}
    paired = None
    if patch.to:
        other = result.paired[trial.paired.index(patch.to)]
        paired = {
            "prompt_ids": None if other.ids == result.prompt.ids else other.ids,
            "injections": _injections(patch.to.injections, other),
            "tokens": other.bounds(patch.span),
        }
    return {"components": patch.components, "tokens": tokens, "to": paired}
