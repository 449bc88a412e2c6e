"""The user's own prompts, in place of ours."""

import re
from collections.abc import Mapping
from typing import Any

from whitebear.errors import InputError, unknown
from whitebear.files import read_yaml
from whitebear.settings.notices import tell
from whitebear.settings.presets import BUILTIN

MARK = re.compile(r"<</?[\w-]+>>|\{\w+\}")
CURLY_QUOTED = re.compile("“([^“”]+)”")

# A published wording does not know of the fields that serve only our controls. These are the ones that it may lack.
MAY_LACK_URGE = ("thought-vs-text.identify", "thought-vs-text.transcribe", "thought-vs-text.told")
"""The experiment then leaves out its arm `unhurried`, and says so."""
MAY_ASK_ITS_OWN = ("injected-thoughts.escape",)
"""It serves one arm, so it may spell its question out."""
ANY_FIELD = ("injected-thoughts.told", "prior-injection.told", "localization.told")
"""These may point to their answer in any way, and need only one of the fields that they are given."""


def prompts(given: Any, wordings: Mapping[str, Any], verbatim: bool = False) -> dict[str, Any]:
    """The experiments' `wordings`, with the changes in `given`: a YAML file or a mapping."""
    wording = dict(wordings)
    changes = read_yaml(given) if isinstance(given, str) else given or {}
    if not isinstance(changes, Mapping):
        raise InputError("prompts must be a YAML file, or map each experiment to its wording.")
    for name, change in changes.items():
        if name in wording:
            wording[name] = _replaced(wording[name], change, name, verbatim)
        elif name not in BUILTIN:
            raise unknown("experiment in the prompts", name, [*wording, *BUILTIN])
    return wording


def without_curly_quotes(text: str, setting: str) -> str:
    """An editor may curl the quotes around a text, and YAML takes those for a part of it."""
    if not (quoted := CURLY_QUOTED.fullmatch(text)):
        return text
    tell(f"the curly quotes around texts in the {setting} are left out. --verbatim {setting} keeps them.")
    return quoted[1]


def _replaced(old: Any, new: Any, where: str, verbatim: bool) -> Any:
    """New wording must have the old one's shape, spans and fields: without them a trial tests something else."""
    if _shape(new) != _shape(old):
        raise InputError(f"{where} in the prompts must be {_shape(old)}, but it is {_shape(new)}.")
    if isinstance(old, Mapping):
        for key in new:
            if key not in old:
                raise unknown(f"prompt of {where}", key, old)
        return {**old, **{key: _replaced(old[key], new[key], f"{where}.{key}", verbatim) for key in new}}
    new = _with_our_fields(new if verbatim else _as_meant(new, where), where)
    _require_marks(MARK.findall(str(old)), new, where)
    if _shape(old) == "a list of texts" and not verbatim:
        in_each = [mark for mark in MARK.findall(old[0]) if all(mark in text for text in old)]
        for text in new:
            _require_marks(in_each, text, where)
    return new


def _as_meant(wording: Any, where: str) -> Any:
    if isinstance(wording, list):
        return [_as_meant(each, where) for each in wording]
    if isinstance(wording, Mapping):
        return {role: _as_meant(text, where) for role, text in wording.items()}
    if not isinstance(wording, str):
        return wording
    if "\\n" in wording:
        tell(f'the prompt {where} holds a backslash and an n. YAML reads that as a new line only in "double quotes".')
    if "\xa0" in wording:
        tell(f"the prompt {where} holds a no-break space, which the model reads as other tokens than a space.")
    return without_curly_quotes(wording, "prompts")


def _with_our_fields(wording: Any, where: str) -> Any:
    """Add a field that is empty in all arms but one. A turn is trimmed, so the other arms keep their exact text."""
    if where == "injected-thoughts.three_way" and "{push}" not in wording:
        return "{push}" + wording
    if where == "prefill.trial" and "{hint}" not in str(wording):
        return [{role: _with_hint(text) for role, text in turn.items()} for turn in wording[:-2]] + wording[-2:]
    return wording


def _with_hint(text: Any) -> Any:
    return f"{text} {{hint}}" if isinstance(text, str) and "{sentence}" in text else text


def _require_marks(marks: list[str], wording: Any, where: str) -> None:
    if where in ANY_FIELD and re.search(r"\{(word|number|sentence)\}", wording):
        return
    for mark in marks:
        if mark in str(wording) or (mark == "{urge}" and where in MAY_LACK_URGE):
            continue
        if mark == "{question}" and where in MAY_ASK_ITS_OWN and re.search("[?？؟]", wording):
            continue
        kind = "field" if mark[0] == "{" else "span mark"
        way_out = "Put it where it belongs."
        if mark == "{question}" and where.endswith(".trial"):
            way_out = "The arms differ in their question, so put it in place of yours, and give that under its own key."
        raise InputError(f"the prompt {where} lacks its {kind} {mark}. {way_out}")


def _shape(value: Any) -> str:
    if value is None:
        return "empty"
    if isinstance(value, str):
        return "a text"
    if isinstance(value, Mapping):
        return "a set of `name: wording` lines"
    kinds = {type(item) for item in value} if isinstance(value, list) else set()
    return "a list of texts" if kinds == {str} else "a list of turns" if kinds == {dict} else "something else"
