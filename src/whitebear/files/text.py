"""From a file to its bytes or its text, within a limit."""

from pathlib import Path

from charset_normalizer import from_bytes

from whitebear.errors import InputError
from whitebear.files.paths import path_of

MAX_BYTES = 10 * 2**20
OFFICE_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
"""How .xlsx, .ods and .docx files begin, and how the older .xls and .doc do."""


def read_bytes(path: str | Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with open(path_of(path), "rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    except (ValueError, RuntimeError) as error:  # a null character, or ~ before an unknown user
        raise InputError(f"cannot read {str(path)!r}: it is not a valid path.") from error
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20} MiB. Is it the right file?")
    return data


def read_text(path: str | Path, limit: int = MAX_BYTES) -> str:
    """UTF-8 or UTF-16 text with any line ending. Legacy code pages cannot be told apart, so they are refused."""
    data = read_bytes(path, limit)
    if data.startswith(OFFICE_SIGNATURES):
        raise InputError(
            f"{path} is a spreadsheet, a document or an archive; expected plain text. "
            "Only a list of words or sentences may be a spreadsheet, and it must be saved and named as .xlsx."
        )
    text = from_bytes(data, threshold=100, cp_isolation=["utf_8", "utf_16"]).best()
    if text is None or "\0" in str(text):
        raise InputError(f"{path} is not UTF-8 or UTF-16 text. Save it as UTF-8.")
    return str(text).replace("\r\n", "\n").replace("\r", "\n")
