"""Trials as a page shows them, and which of them a report holds. The viewer shows the same cards."""

import base64
import json
import zlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from whitebear.findings import first_of
from whitebear.interventions import Component
from whitebear.store.database import LISTED, PAGE, Store, StoredTrial
from whitebear.traces import TRACE

LIMIT = 50_000
"""A larger run's report holds a sample of about this many, and all its successes."""
WINDOW = 10_000
OF_EXPERIMENTS = f"t.experiment != '{TRACE}'"
"""A trace's section speaks for its own trials."""
# One word for a grade under any rubric. Only a report of the concept is a "success"; a copy is "right".
OUTCOME = """CASE WHEN t.case_key IS NOT NULL THEN coalesce(
    iif(json_array_length(g.data, '$.doubtful'), 'doubtful', NULL),
    json_extract(g.data, '$.outcome'), json_extract(g.data, '$.intent'),
    CASE json_extract(g.data, '$.success') WHEN 0 THEN 'wrong'
        WHEN 1 THEN iif(json_type(g.data, '$.names_concept') IS NULL, 'right', 'success') END,
    iif(g.data IS NULL, 'ungraded', 'unanswered')) END"""
_INJECTED_CHOICES = f"{OF_EXPERIMENTS} AND t.layer NOT NULL AND json_extract(g.data, '$.choice') NOT NULL"
_UNSHOWN = {"seq", "case_key", "arrays", "reply_ids", "reply_logprob", "read_tokens", "read_layers", "injections"}


class Entry(NamedTuple):
    seq: int
    id: str
    outcome: str | None
    injected: bool
    current: bool
    group: tuple[Any, ...]


def last_seq(store: Store) -> int:
    return store.query("SELECT coalesce(max(seq), 0) FROM trials")[0][0]


def scan(store: Store, after: int, until: int, where: str = "1", values: Sequence[Any] = ()) -> Iterator[Entry]:
    """Trials in order, without their data. A query covers a short window, as a reader blocks the writer."""
    grader = store.get("grader")
    sql = f"""
        SELECT t.seq, t.id, {OUTCOME}, t.id IN current, t.experiment, t.stage, t.arm, t.layer, t.strength
        FROM trials t LEFT JOIN grades g ON g.grader = ? AND g.case_key = t.case_key
        WHERE t.seq > ? AND t.seq <= ? AND {LISTED} AND ({where}) ORDER BY t.seq"""
    for start in range(after, until, WINDOW):
        for row in store.query(sql, [grader, start, min(start + WINDOW, until), *values]):
            yield Entry(row[0], row[1], row[2], row[7] is not None, bool(row[3]), row[4:])


def cards(store: Store, entries: Sequence[Entry], others: Sequence[str] = ()) -> list[StoredTrial]:
    """At most PAGE trials, without what no page shows. `others` are the graders whose grades are added."""
    rows = store.rows_by_id([entry.id for entry in entries])
    keys = [row["case_key"] for row in rows if row["case_key"]]
    grades = {name: store.grades(name, keys) for name in others}
    found = []
    for entry, row in zip(entries, rows, strict=True):
        card = {key: value for key, value in row.items() if key not in _UNSHOWN and value is not None}
        if "patches" in card:
            card["patches"] = list(map(_in_words, card["patches"]))
        card |= {"outcome": entry.outcome, "injects": entry.injected}
        if theirs := {name: each[row["case_key"]] for name, each in grades.items() if row["case_key"] in each}:
            card["others"] = theirs
        if "cosine" in row["arrays"]:
            means = row["arrays"]["cosine"].mean(1).tolist()
            card["cosine"] = [round(mean, 3) if mean == mean else None for mean in means]
        found.append(card)
    return found


def _in_words(patch: dict[str, Any]) -> str:
    if "project" in patch:
        return f"{patch['project']} projected out at layer {patch['layer']}"
    names = [str(Component(*each)) for each in patch["components"]]
    return f"{first_of(names, 6)} {'from a paired pass' if patch['to'] else 'set to zero'}"


@dataclass(frozen=True)
class Held:
    """`chunks` are base64 of zlib of JSON: {"columns": cards by field, "prompts": new prompts' tokens}.

    `chosen` counts the injected replies that are closest to their concept, of ten words.
    """

    chunks: list[str]
    count: int
    total: int
    superseded: int
    successes: int
    successes_without_injection: int
    chosen: int
    ungraded: int
    doubtful: int


def held(store: Store, wanted: Collection[str], others: Sequence[str], traced: Sequence[str] = ()) -> Held:
    """All trials, or a sample that thins the largest cells first. It keeps every success, and `wanted`.

    Of a trace's trials it has only those that are `traced`, and counts none.
    """
    until = last_seq(store)
    sizes = Counter(entry.group for entry in scan(store, 0, until, OF_EXPERIMENTS))
    quota, outcomes = _quota(list(sizes.values())), Counter[tuple[str | None, bool]]()
    analysed, superseded, kept = bool(store.get("finished")), 0, []
    for entry in scan(store, 0, until, OF_EXPERIMENTS):
        stale = analysed and not entry.current
        superseded += stale
        outcomes[entry.outcome, entry.injected] += entry.outcome == "success" or not stale
        drawn = zlib.crc32(entry.id.encode()) / 2**32 < quota / sizes[entry.group]
        if drawn or entry.outcome == "success" or entry.id in wanted:
            kept.append(entry)
    listed = "t.id IN (SELECT value FROM json_each(?))"
    of_traces = scan(store, 0, until, listed, [json.dumps(traced)]) if traced else ()
    return Held(
        chunks=list(_chunks(store, [*kept, *of_traces], others)),
        count=len(kept),
        total=sizes.total(),
        superseded=superseded,
        successes=outcomes["success", True],
        successes_without_injection=outcomes["success", False],
        chosen=sum(entry.outcome == "right" for entry in scan(store, 0, until, _INJECTED_CHOICES)),
        ungraded=outcomes["ungraded", True] + outcomes["ungraded", False],
        doubtful=outcomes["doubtful", True] + outcomes["doubtful", False],
    )


def _chunks(store: Store, entries: Sequence[Entry], others: Sequence[str]) -> Iterator[str]:
    seen = set[str]()
    for start in range(0, len(entries), PAGE):
        trials = cards(store, entries[start : start + PAGE], others)
        prompts = {key: store.prompt(key)["tokens"] for key in {card["prompt"] for card in trials} - seen}
        seen.update(prompts)
        fields = dict.fromkeys(name for card in trials for name in card)
        columns = {name: [card.get(name) for card in trials] for name in fields}
        text = json.dumps({"columns": columns, "prompts": prompts}, separators=(",", ":"), sort_keys=True)
        yield base64.b64encode(zlib.compress(text.encode())).decode()


def _quota(sizes: list[int]) -> float:
    """The most trials that each cell can keep, with LIMIT in all."""
    left = LIMIT
    for index, size in enumerate(sorted(sizes)):
        if size * (len(sizes) - index) > left:
            return left / (len(sizes) - index)
        left -= size
    return float("inf")
