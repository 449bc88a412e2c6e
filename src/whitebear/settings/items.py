"""What an item of a list may look like.

The trimmings of a typed list come off, and the user is told. What is left must be a bare word, phrase or sentence,
or it is refused. Junk in a concept is injected with it and never named in a reply, so it gives a believable zero.
"""

import re
import string
import unicodedata

from whitebear.errors import InputError
from whitebear.settings.notices import shown, tell

LABELS = {"concepts": "concepts", "reserve": "reserve concepts", "baseline": "baseline words", "sentences": "sentences"}

LIST_MARK = re.compile(
    r"""
      [-*+–]\s+(?:\[[ x]\]\s+)?     # a dash, with or without a box to tick
    | [•◦▪‣●○■·\uf0b7]\s*           # a bullet
    | \d+\t | \d+[.)]\s+ | \d+(?:[.):、．）]|\ [-–]\ )\s*(?=[^\d\s])    # 1. and 1), but not 3.5 or 10:30
    | [(\[]\d+[)\]]\s* | \(?[a-z]\)\s+
    """,
    re.X,
)
ORDINAL = re.compile(r"(\d{1,6})[^\w.]+(?=\D)|([a-zA-Z])\.\s|\D{1,12}(\d{1,6})[.:)]\s")
"""Starts that may be a list's numbering or a part of the item: `1 dog`, `A. Lincoln`, `Trial 1: …`."""
COMMENT = re.compile(r"(?<=\s\s)#.*|(?<=\s)#(?! ?\d).*")
"""Not the # of `C#` or of `Symphony #5`."""
SENTENCE_COMMENT = re.compile(r"(?<=[.?!\"”])\s+# .*")
SENTENCE_END = re.compile(r"[.?!。？！।؟][\"'”’»),]*( +# .*)?$")
QUOTES = ('""', "''", "“”", "‘’", "„“", "«»", "「」", "``")
ABBREVIATION = re.compile(r"(\.\w+|\b\w|\b(jr|sr|st|mr|mrs|ms|dr|inc|ltd|co|corp|bros|etc))\.$", re.I)
INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")

NOT_IN_A_WORD = set(';|=*\\"`<>“”„«»；：，、→…\t\n\u2028\ufffd')
"""A colon is refused by inputs.py, since not even a verbatim word may hold one."""
WORD_START = re.compile(r"[.$€£]?[^\W_]|-\d")
"""A letter or digit, allowing for `.NET`, `$5` and `-1`."""
MORE_THAN_A_WORD = re.compile(
    r"""
      ,(?!\d{3})[^,]*,      # two commas, except in a number
    | /\w+/                 # dust/oceans/snow
    | [a-z]\#[a-z]{2}       # a comment with no space before it
    | \.\.$
    """,
    re.X,
)
CODE = re.compile(
    r"""
      ^[{|`\\] | ^\[["']          # the start of JSON, of a table in Markdown, or of RTF
    | ["'.],$ | ["'][\]}]$        # the end of a line of a list
    | \w\ ""\w                    # the doubled quotes of CSV
    | \ufffd                      # what is left of a letter in another encoding
    """,
    re.X,
)
FILE_ENDING = re.compile(r"\.(txt|csv|tsv|md|json|jsonl|ya?ml|lst|xlsx?)$", re.I)


def tidied(items: list[str], setting: str) -> list[str]:
    """`setting` is concepts, baseline or sentences."""
    items = [item.strip() for item in items]
    found = _trimmed(items, setting)
    for item, fault in zip(items, _faults(found, setting), strict=True):
        if fault:
            expected = "sentence" if setting == "sentences" else "word or phrase"
            raise InputError(
                f"{item[:60]!r} among the {LABELS[setting]} {fault}; expected a bare {expected}. "
                f"Correct it or, if it is meant exactly so, pass --verbatim {setting}."
            )
    changed = [f"{old[:60]!r} as {new[:60]!r}" for old, new in zip(items, found, strict=True) if old != new]
    if changed:
        more = f", and {len(changed) - 3:,} more likewise" if len(changed) > 3 else ""
        tell(f"among the {LABELS[setting]}, read {', '.join(changed[:3])}{more}. --verbatim {setting} keeps them.")
    _point_out_doubtful(found, setting)
    return found


def point_out_odd(items: list[str], setting: str) -> None:
    """For a verbatim list. It may be a stored run's, whose junk went unnoticed, or a copy that was edited."""
    items = [item.strip() for item in items]
    checked = zip(items, _trimmed(items, setting), _faults(items, setting), strict=True)
    if odd := [item for item, trimmed, fault in checked if fault or item != trimmed]:
        tell(f"these {LABELS[setting]} are not bare, and are used exactly as they stand: {shown(odd)}.")


def without_quotes(text: str) -> str:
    """Only a pair that encloses all of the text goes, so `"Go," he said, "now."` stays as it is."""
    inner = text[1:-1]
    if not inner or text[0] + text[-1] not in QUOTES:
        return text
    closes_earlier = re.search(rf"{text[-1]}(?!\w)", inner)  # before a letter, the mark is an apostrophe
    return text if closes_earlier else inner


def _point_out_doubtful(items: list[str], setting: str) -> None:
    """These are bare, but a person might read them another way."""
    label = LABELS[setting]
    if len(items) > 1 and all(map(ORDINAL.match, items)):
        tell(f"all the {label} start as if they were numbered, and are read with that start: {shown(items)}.")
    if setting == "sentences":
        unfinished = [item for item in items if not SENTENCE_END.search(item)]  # a heading, or a line that was wrapped
        if 0 < len(unfinished) < len(items):
            tell(f"these have no full stop, unlike the rest, but are read as whole sentences: {shown(unfinished)}.")
        return
    if with_comma := [item for item in items if ", " in item]:
        tell(f"among the {label}, a comma is part of {shown(with_comma)}.")
    if len(items) > 1 and " and " in items[-1]:
        tell(f"the last of the {label}, {items[-1][:60]!r}, is read as one item.")


def _trimmed(items: list[str], setting: str) -> list[str]:
    if setting == "sentences":
        return [SENTENCE_COMMENT.sub("", item) for item in _without_marks(items)]
    words = _without_marks([INVISIBLE.sub("", item).strip() for item in items])
    if len(words) > 1:
        words[-1] = re.sub("^(and|or|&) ", "", words[-1])
    return [_bare(word) for word in words]


def _without_marks(items: list[str]) -> list[str]:
    """Numbers and bullets are the list's own only if every item has one."""
    if len(items) < 2 or not _has_mark(items[0]) or not all(map(LIST_MARK.match, items)):
        return items
    return [item[mark.end() :] for item in items if (mark := LIST_MARK.match(item))]


def _has_mark(item: str) -> bool:
    starts_with_year = re.match(r"\d{4}[^\t]", item)
    return bool(LIST_MARK.match(item)) and not starts_with_year


def _bare(word: str) -> str:
    word = COMMENT.sub("", word).rstrip().rstrip(",;")
    if not ABBREVIATION.search(word) and not word.endswith(".."):
        word = word.removesuffix(".").removesuffix("。")
    return without_quotes(word).strip()


def _faults(items: list[str], setting: str) -> list[str | None]:
    """Why each item is not bare."""
    fault_of = _sentence_fault if setting == "sentences" else _word_fault
    faults = [fault_of(item) for item in items]
    if _count_up(items):
        faults[0] = "starts a count that the other items go on with, so it may be the list's numbering"
    if setting != "sentences" and len(items) > 1 and re.match(r"(and|or) |etc\b", items[-1], re.I):
        faults[-1] = "looks like the end of a sentence that lists them"
    return faults


def _count_up(items: list[str]) -> bool:
    starts = [start for item in items if (start := ORDINAL.match(item))]
    if len(items) < 2 or len(starts) < len(items):
        return False
    labels = ["".join(start.groups("")).lower() for start in starts]
    if labels == list(string.ascii_lowercase[: len(items)]):
        return True
    numbers = [int(label) for label in labels if label.isdecimal()]
    return numbers in (list(range(len(items))), list(range(1, len(items) + 1)))


def _word_fault(word: str) -> str | None:
    """A bare word or phrase is words with spaces between. Marks may stand only within a word, as in R2-D2 or C#."""
    if _has_mark(word):
        return "has a number or bullet that not every item has"
    for character in word:
        if character in NOT_IN_A_WORD or unicodedata.category(character) in ("Ps", "Pe"):
            return f"holds {character!r}"
        if unicodedata.category(character) == "Cc":
            return "holds a control character"
    if not WORD_START.match(word):
        return "does not start with a letter or digit"
    for part in word.split():
        if part != "&" and not any(character.isalnum() for character in part):
            return f"holds {part!r} on its own"
    if MORE_THAN_A_WORD.search(word):
        return "holds more than one item, or a note"
    if FILE_ENDING.search(word):
        return "looks like the name of a file, which must be given alone"
    return None


def _sentence_fault(sentence: str) -> str | None:
    if _has_mark(sentence):
        return "has a number or bullet that not every item has"
    if "\t" in sentence:
        return "holds a tab"
    if not any(character.isalpha() for character in sentence):
        return "has no letter"
    if CODE.search(sentence):
        return "holds marks of code or of a table"
    return None
