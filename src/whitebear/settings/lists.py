"""From a list as it was given (a file, a text or a real list) to its items, which are not yet tidied."""

import json
import os
import re
from pathlib import Path
from typing import Any

from whitebear.errors import InputError
from whitebear.files import parse_yaml, path_of, read_spreadsheet, read_text
from whitebear.settings import columns, lines
from whitebear.settings.inputs import MAX_ITEMS, require_texts
from whitebear.settings.items import LABELS
from whitebear.settings.notices import shown

FILE_NAME = re.compile(rf"[/\\]|^[^{lines.SEPARATORS}]*\w\.[a-z][a-z0-9]{{1,7}}$", re.I)
"""By its look, so that a mistyped path never becomes a concept."""
BRACKETED = re.compile(r"(?:\w+ *= *)?(\[.*\]);?", re.S)


def items_of(given: Any, setting: str) -> list[str]:
    """`setting` is concepts, baseline or sentences."""
    if hasattr(given, "tolist"):  # a numpy array or a pandas column
        given = given.tolist()
    if isinstance(given, str | int | Path):
        given = _from_text(str(given), setting)
    require_texts(given, LABELS[setting])
    return list(given)


def _from_text(text: str, setting: str) -> Any:
    """The value of a flag, or a text in a config."""
    source, line = f"--{setting}", text.strip()
    path = path_of(text)
    if os.path.exists(path) and not os.path.isdir(path):  # a pipe will do
        return _from_file(Path(text), setting)
    if bracketed := BRACKETED.fullmatch(line):
        return _from_brackets(bracketed[1], setting, source)
    if "\n" in line:
        return lines.items_in(line, setting, source)
    if line.isdecimal():
        raise InputError(
            f"{setting} is the number {line[:20]}, but it takes the {LABELS[setting]} themselves or a file of them, "
            f'not how many. Choose a --preset for that. To use the number as a word, write "[{line[:20]}]".'
        )
    if setting == "sentences" or FILE_NAME.search(line):
        raise InputError(
            f"cannot read {line[:200]}: there is no such file. If it is not meant as a file, "
            f'write the {LABELS[setting]} in brackets, as in ["one", "two"].'
        )
    return lines.words_on_line(line, source)


def _from_file(path: Path, setting: str) -> Any:
    suffix, source = path.suffix.lower(), str(path)
    if suffix == ".xlsx":
        return columns.items_in(_sheet(path), setting, source, is_table=True)
    text = read_text(path)
    if suffix == ".json":
        return _only_list(_json(text, source), source)
    if suffix in (".yaml", ".yml"):
        return _only_list(parse_yaml(text, source, None if setting == "sentences" else ()), source)
    if bracketed := BRACKETED.fullmatch("\n".join(lines.filled_lines(text))):
        return _from_brackets(bracketed[1], setting, source)
    return lines.items_in(text, setting, source, is_table=suffix in (".csv", ".tsv"))


def _sheet(path: Path) -> columns.Rows:
    """The only filled sheet, or else the only one with a header."""
    sheets = read_spreadsheet(path, lines.MAX_ROWS)
    headed = [rows for rows in sheets.values() if columns.has_header(rows)]
    if len(sheets) > 1 and len(headed) != 1:
        raise InputError(f"{path} has the sheets {shown(list(sheets))}; expected one list. Hide all but the right one.")
    rows = headed[0] if headed else next(iter(sheets.values()), [])
    if len(rows) == lines.MAX_ROWS:
        raise InputError(f"{path} has more rows than the limit of {MAX_ITEMS:,}. Give fewer.")
    return [row for row in rows if not lines.is_comment(row[0])]


def _json(text: str, source: str) -> Any:
    try:
        return json.loads(text, parse_int=str)
    except (ValueError, RecursionError) as error:
        raise InputError(f'{source} is not valid JSON: {error}. Expected a list such as ["one", "two"].') from error


def _from_brackets(text: str, setting: str, source: str) -> Any:
    """A list as Python or JSON would have it, which is also YAML."""
    if setting == "sentences" and not re.match(r"\[\s*[\"']", text):
        raise InputError(f"the sentences in the brackets of {source} have no quotes. Put each in straight quotes.")
    return parse_yaml(text.replace("\t", " "), source, prose=())


def _only_list(found: Any, source: str) -> list[Any]:
    if isinstance(found, dict) and len(found) == 1:
        (found,) = found.values()
    if not isinstance(found, list):
        raise InputError(
            f'{source} holds {str(found)[:40]!r}; expected one list, such as ["one", "two"]. '
            "For one item to a line, name the file .txt."
        )
    return found
