"""A file with a JSON object on each line."""

import json
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

from whitebear.errors import InputError
from whitebear.files.text import read_text

T = TypeVar("T")
JsonObject = dict[str, Any]


def read_json_lines(path: Path, limit: int, parse: Callable[[JsonObject], T]) -> dict[int, T]:
    """What `parse` makes of each object, by line number. Its errors come to name the line."""
    found = {}
    # Not splitlines(): a text may hold U+2028 and other characters that it takes for line ends.
    for number, line in enumerate(read_text(path, limit).split("\n"), 1):
        try:
            if line.strip():
                found[number] = parse(_object(line))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    return found


def require_other_file(source: Path, to: Path) -> None:
    if to.is_dir() or (to.exists() and to.samefile(source)):
        raise InputError(f"--to {to} is a folder or the input itself. Give the name of a new file.")


def write_json_lines(path: Path, rows: Iterable[JsonObject]) -> None:
    # The error handler writes a lone surrogate as the JSON escape that it was read from.
    with open(path, "w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def merged(row: JsonObject, fields: JsonObject) -> JsonObject:
    """Another tool's fields may have our names. They move to `replaced`, oldest first."""
    old = {key: row[key] for key in fields if row.get(key) is not None}
    if all(fields[key] == value for key, value in old.items()):
        return row | fields
    earlier = row.get("replaced", [])
    return row | fields | {"replaced": [*(earlier if isinstance(earlier, list) else [earlier]), old]}


def _object(line: str) -> JsonObject:
    cause = ""
    try:
        if isinstance(row := json.loads(line), dict):
            return row
    except (ValueError, RecursionError) as error:
        cause = f" ({error.msg}, column {error.colno})" if isinstance(error, json.JSONDecodeError) else ""
    raise InputError(f"found {line[:40]!r}{cause}; expected one whole JSON object on each line.")
