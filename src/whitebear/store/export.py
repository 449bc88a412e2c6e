"""A run's trials as a table. Every format has the same columns, and is written a page at a time."""

import csv
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from whitebear.errors import InputError
from whitebear.files import replacing
from whitebear.store import format_1
from whitebear.store.database import PAGE, Store, StoredTrial

if TYPE_CHECKING:
    import pandas as pd

# Each column and its kind, in order. docs/report.md says what they mean.
FIELDS = {
    **dict.fromkeys(("id", "experiment", "stage", "arm", "concept", "vector"), "text"),
    **{"layer": "integer", "strength": "number", "repeat": "integer", "current": "flag", "tags": "json"},
    **dict.fromkeys(("readout", "question", "thinking", "reply"), "text"),
    **{"cut_off": "flag", "rubric": "text", "options": "texts", "grader": "text"},
    **dict.fromkeys(("affirms", "names_concept", "detects_first", "coherent", "success"), "flag"),
    **{"outcome": "text", "named": "text", "choice": "text", "intent": "text", "doubtful": "texts", "marks": "json"},
    **{"answers": "numbers", "kl": "number", "norm_share": "number"},
    **{"temperature": "number", "max_tokens": "integer", "reply_logprob": "number"},
    **{"prompt_ids": "integers", "reply_ids": "integers", "injected": "spans", "injections": "json"},
    **{"read": "integers", "read_tokens": "texts", "read_layers": "integers", "arrays": "arrays"},
    **{"patches": "json", "read_components": "texts"},
    **{"claims": "flag", "claimed_concept": "text", "report_is_true": "flag", "check": "text", "score": "number"},
    **{"presence": "number", "check_reason": "text", "check_layer": "integer", "check_position": "integer"},
    "check_token": "text",
}
_FORMULA = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def exported(store: Store, where: str = "1", parameters: Sequence[Any] = ()) -> Iterator[StoredTrial]:
    grader, layers_of = store.get("grader"), format_1.layer_namer(store.get)
    for row in store.rows(grader, where, parameters):
        if row["arrays"] and "read_layers" not in row:
            row["read_layers"] = layers_of(row)
        row |= store.prompt(row["prompt"])
        row["grader"] = grader if row.get("rubric") else None
        row["doubtful"] = (row.get("doubtful") or []) if row.get("rubric") else None
        row["arrays"] = row["arrays"] or None
        yield {name: row.get(name) for name in FIELDS}


def export(folder: Path, to: Path) -> int:
    """Returns the number of trials written."""
    write = {".jsonl": _jsonl, ".csv": _csv, ".parquet": _parquet}.get(to.suffix.lower())
    if write is None or to.is_dir():
        raise InputError(f"cannot export to {to}: expected a file that ends in .jsonl, .csv or .parquet.")
    count = 0

    def counted(store: Store) -> Iterator[StoredTrial]:
        nonlocal count
        for row in exported(store):
            count += 1
            yield row

    with Store(folder) as store, replacing(to) as scratch:
        write(counted(store), scratch)
    return count


def to_pandas(folder: Path) -> "pd.DataFrame":
    """Each tag is also a column. Flags are nullable, so that an ungraded trial never counts as a no."""
    import pandas as pd

    with Store(folder) as store:
        table = pd.DataFrame([row["tags"] | row for row in exported(store)] or {name: [] for name in FIELDS})
    types = {"flag": "boolean", "integer": "Int64", "number": "float64", "text": "str"}
    table = table[[*FIELDS, *(name for name in table if name not in FIELDS)]]
    return table.astype({name: types[kind] for name, kind in FIELDS.items() if kind in types})


def activations(folder: Path, experiment: str | None, arm: str | None) -> "pd.DataFrame":
    import pandas as pd

    where = "json_extract(t.data, '$.readout') = 'activations'"
    where += " AND t.experiment = coalesce(?, t.experiment) AND t.arm = coalesce(?, t.arm)"
    ids: list[str] = []
    layers: list[int | None] = []
    residuals = []
    with Store(folder) as store:
        for row in exported(store, where, [experiment, arm]):
            residual = row["arrays"]["residual"]
            ids += [row["id"]] * len(residual)
            layers += row["read_layers"] or [None] * len(residual)
            residuals.append(residual)
    index = pd.MultiIndex.from_arrays([ids, pd.array(layers, "Int64")], names=["id", "layer"])
    return pd.DataFrame(np.concatenate(residuals) if residuals else None, index)


def _jsonl(rows: Iterator[StoredTrial], path: Path) -> None:
    def listed(array: np.ndarray) -> list[Any]:
        return np.where(np.isfinite(array), array.astype(object), None).tolist()  # type: ignore[call-overload]

    # ASCII, since many readers take U+2028 and its like for the end of a line.
    encode = json.JSONEncoder(default=listed, separators=(",", ":")).encode
    with open(path, "w", encoding="ascii", newline="\n") as file:
        file.writelines(encode(row) + "\n" for row in rows)


def _csv(rows: Iterator[StoredTrial], path: Path) -> None:
    encode = json.JSONEncoder(
        ensure_ascii=False, separators=(",", ":"), default=lambda array: {"shape": array.shape}
    ).encode

    def cell(value: Any) -> Any:
        if isinstance(value, str):
            runs = value.startswith(("\t", "\r", "'")) or value.lstrip().startswith(_FORMULA)
            return f"'{value}" if runs else value
        return encode(value) if isinstance(value, list | dict) else value

    # The byte-order mark tells a spreadsheet that this is UTF-8.
    with open(path, "w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file:
        # Quoted, so that a spreadsheet which also splits at semicolons cannot start a formula inside a reply.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(FIELDS)
        writer.writerows([cell(value) for value in row.values()] for row in rows)


def _parquet(rows: Iterator[StoredTrial], path: Path) -> None:
    import pyarrow as pa
    import pyarrow.parquet as pq

    types = {
        "text": pa.string(),
        "json": pa.string(),
        "integer": pa.int64(),
        "number": pa.float64(),
        "flag": pa.bool_(),
        "texts": pa.list_(pa.string()),
        "integers": pa.list_(pa.int32()),
        "numbers": pa.list_(pa.float64()),
        "spans": pa.list_(pa.list_(pa.int32())),
        "arrays": pa.map_(pa.string(), pa.list_(pa.list_(pa.float32()))),
    }
    schema = pa.schema({name: types[kind] for name, kind in FIELDS.items()})

    def column(name: str, page: list[StoredTrial]) -> list[Any]:
        values = [row[name] for row in page]
        if FIELDS[name] == "arrays":
            return [value and [(key, list(array)) for key, array in value.items()] for value in values]
        return [None if v is None else json.dumps(v) for v in values] if FIELDS[name] == "json" else values

    with open(path, "wb") as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while page := list(islice(rows, 2 * PAGE)):
            writer.write_table(pa.table({name: column(name, page) for name in FIELDS}, schema))
