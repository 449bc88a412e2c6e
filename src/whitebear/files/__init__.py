"""Reading the files that people save, and writing ours so that a crash leaves the old one whole."""

from whitebear.files.paths import path_of
from whitebear.files.spreadsheets import read_spreadsheet
from whitebear.files.text import read_text
from whitebear.files.writing import RUN_FILES, cache_folder, replacing, require_outside_runs
from whitebear.files.yaml_text import parse_yaml, read_yaml

__all__ = [
    "RUN_FILES",
    "cache_folder",
    "parse_yaml",
    "path_of",
    "read_spreadsheet",
    "read_text",
    "read_yaml",
    "replacing",
    "require_outside_runs",
]
