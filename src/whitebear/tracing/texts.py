"""A study of plain pairs of texts, from a file."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from whitebear.claims import MIN_CONCEPTS
from whitebear.conversation import Conversation
from whitebear.errors import InputError
from whitebear.files.json_lines import JsonObject, read_json_lines
from whitebear.files.text import MAX_BYTES
from whitebear.records import NextTokens
from whitebear.traces import TEXTS
from whitebear.tracing.contrasts import Contrast, Pass, log_odds
from whitebear.tracing.study import Ability, Study

if TYPE_CHECKING:
    from whitebear.engine.chat import Chat

MAX_PAIRS = 1000
FIELDS = ("text", "counterfactual", "answer", "rival")


@dataclass(frozen=True)
class TextPair:
    """`answer` and `rival` are each a token's text, or its id."""

    text: str
    counterfactual: str
    answer: str | int
    rival: str | int


def read_pairs(path: Path) -> dict[int, TextPair]:
    """By line number."""
    pairs = read_json_lines(path, MAX_BYTES, _pair)
    if not 0 < len(pairs) <= MAX_PAIRS:
        raise InputError(
            f"{path} has {len(pairs):,} pairs. Expected 1 to {MAX_PAIRS:,} lines with {', '.join(FIELDS)}."
        )
    return pairs


def _pair(row: JsonObject) -> TextPair:
    for name in FIELDS:
        if name not in row:
            raise InputError(f"there is no `{name}`. Each line needs {', '.join(FIELDS)}.")
        if name in FIELDS[2:] and type(row[name]) is int:
            raise InputError(
                f'`{name}` is a bare number. Write "{row[name]}" for that text, or [{row[name]}] for a token id.'
            )
        if name in FIELDS[2:] and isinstance(row[name], list) and [type(each) for each in row[name]] == [int]:
            (row[name],) = row[name]
            continue
        if not isinstance(row[name], str) or not row[name]:
            raise InputError(f"`{name}` is {repr(row[name])[:40]}; expected a text in quotes.")
        if re.search("[\ud800-\udfff]", row[name]):
            raise InputError(f"`{name}` holds half of a Unicode character.")
    return TextPair(*(row[name] for name in FIELDS))


def study_of(path: Path, pairs: dict[int, TextPair], chat: "Chat", layers: int) -> Study:
    contrasts = {}
    first_lines = {pair: line for line, pair in reversed(pairs.items())}
    for pair, line in sorted(first_lines.items(), key=lambda item: item[1]):
        try:
            contrasts[f"line {line}"] = _contrast(f"line {line}", pair, chat)
        except InputError as error:
            raise InputError(f"{path}, line {line}: {error}") from None
    names = list(contrasts)
    # Files are often sorted by kind, so every other pair confirms.
    choosing, confirming = (names[::2], names[1::2]) if len(names) >= 2 * MIN_CONCEPTS else (names, [])
    ability = Ability("the answer", lambda name: [contrasts[name]], range(layers))
    measure = "log P(answer) − log P(rival)"
    notes = [f"{repeats} repeated lines count once."] if (repeats := len(pairs) - len(names)) else []
    if any(_lacks_its_space(each.text, said) for each in pairs.values() for said in (each.answer, each.rival)):
        notes.append("An answer or rival with no space before it was read as a new word. To mean otherwise, give [ID].")
    return Study(
        TEXTS, ability, measure, choosing, confirming, "the text", "the counterfactual", units="pairs", notes=notes
    )


def _contrast(name: str, pair: TextPair, chat: "Chat") -> Contrast:
    passes = [Pass(Conversation.plain(text)) for text in (pair.text, pair.counterfactual)]
    ours, theirs = (chat.prompt(each.conversation) for each in passes)
    if len(ours.ids) != len(theirs.ids):
        raise InputError(
            f"`text` has {len(ours.ids)} tokens and `counterfactual` has {len(theirs.ids)}, but a patch needs as many"
            " in each. Use words that take the same number of tokens."
        )
    chat.fit(ours, 0)
    answer, rival = (_token(pair.text, said, chat) for said in (pair.answer, pair.rival))
    if answer == rival:
        raise InputError("`answer` and `rival` are the same token.")
    return Contrast(name, passes[0], passes[1], NextTokens((answer, rival)), log_odds())


def _lacks_its_space(text: str, said: str | int) -> bool:
    """Most tokenizers put a space at the start of a word. Without it, a word is another and far rarer token."""
    return isinstance(said, str) and bool(re.fullmatch("[A-Za-z,.;:?!][A-Za-z]", text[-1] + said[0]))


def _token(text: str, said: str | int, chat: "Chat") -> int:
    if isinstance(said, int):
        if said not in range(len(chat.tokenizer)):
            raise InputError(f"there is no token with the id {said}.")
        return said
    if text.endswith(" ") and said[0].isalpha():
        raise InputError(f"`text` ends in a space, which belongs to the next token. Remove it, and write ' {said}'.")
    if _lacks_its_space(text, said):
        said = f" {said}"
    ids = chat.ids_within_line(said)
    if len(ids) != 1:
        pieces = [chat.decode([id]) for id in ids]
        raise InputError(f"{said!r} is {len(ids)} tokens, {pieces[:8]}; expected one. Give its first, or another word.")
    return ids[0]
