"""The built-in lists, and the limits that hold for every list of words or sentences, even a verbatim one."""

import re
import unicodedata
from collections import Counter
from functools import cache
from importlib.resources import files
from typing import Any

from whitebear.errors import InputError
from whitebear.files import read_yaml
from whitebear.settings.notices import shown, tell

MAX_WORD = 100
MAX_ITEMS = 100_000


@cache
def builtin(name: str) -> dict[str, Any]:
    return read_yaml(str(files("whitebear.settings") / f"{name}.yaml"))


def training_words() -> list[str]:
    """What the trained reporter and the reader of `whitebear verify` learn from."""
    return (files("whitebear.settings") / "training.txt").read_text("utf-8").split()


def words(items: list[Any], what: str, keep_case: bool = False) -> list[str]:
    """Known proper names keep their capitals."""
    found = _cleaned(items, what)
    for word in found:
        if len(word) > MAX_WORD or ":" in word or not any(letter.isalnum() for letter in word):
            raise InputError(
                f"{word[:40]!r} cannot be one of the {what}: expected a word or short phrase of at most "
                f"{MAX_WORD} characters, with no colon."
            )
    names = {word.lower(): word for group in builtin("words")["categories"].values() for word in group}
    return found if keep_case else [names.get(word.lower(), word.lower()) for word in found]


def baseline_words(items: list[str], keep_case: bool) -> list[str]:
    """The paper's own list repeats a word. It counts once, so that leaving a concept out of the mean stays exact."""
    distinct: dict[str, str] = {}
    repeated = []
    for item in items:
        key = _normal(item).casefold()
        if key in distinct:
            repeated.append(item)
        distinct.setdefault(key, item)
    if len(distinct) == 1:
        raise InputError(f"the baseline has one word, {items[0][:40]!r}. Give at least 2; the paper uses 100.")
    found = words(list(distinct.values()), "baseline words", keep_case)
    if repeated:
        tell(f"the baseline repeats {shown(repeated)}. Each counts once, which leaves {len(found):,} words.")
    return found


def sentences(items: list[str]) -> list[str]:
    return _cleaned(items, "sentences")


def require_texts(items: Any, what: str) -> None:
    if not isinstance(items, list | tuple):
        raise InputError(f"the {what} must be a list of text or a file, but found {str(items)[:60]}.")
    if len(items) > MAX_ITEMS:
        raise InputError(f"there are more {what} than the limit of {MAX_ITEMS:,}. Give fewer.")
    if not items:
        raise InputError(f"the list of {what} is empty. Give at least one.")
    for number, item in enumerate(items, 1):
        if not isinstance(item, str | None):
            raise InputError(f"number {number} of the {what} is {str(item)[:60]}; expected a text. Put it in quotes.")
        if not item or not _normal(item):
            raise InputError(f"number {number} of the {what} is empty. Fill it in or remove it.")


def _normal(item: str) -> str:
    return " ".join(unicodedata.normalize("NFC", re.sub("[\u200b\ufeff]", "", item)).split())


def _cleaned(items: list[Any], what: str) -> list[str]:
    require_texts(items, what)
    found = [_normal(item) for item in items]
    if odd := [item for item in found if re.search(r"[\x00-\x1f\x7f\ud800-\udfff]", item)]:
        raise InputError(f"{odd[0][:40]!r} among the {what} holds a control character. Remove it.")
    for item, count in Counter(item.casefold() for item in found).items():
        if count > 1:
            raise InputError(f"{item[:100]!r} is among the {what} {count} times. List each once.")
    return found
