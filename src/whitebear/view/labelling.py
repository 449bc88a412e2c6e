"""A person labels a blind sample, and becomes one more grader of the run.

They are asked what an LLM judge is asked, and the same rules make a grade of their answers. The page never
gets the arm, the cell or another grader's grade, and gets the concept only once the stance is given. A control
has no concept, so it gets a decoy, and the answers about that are no part of its grade.

Doubtful replies come first. The rest come in random order, so their labels can correct the grader's rates.
"""

from collections.abc import Callable, Generator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from whitebear.errors import InputError, unknown
from whitebear.grading.rubrics import Ruling, grade_from
from whitebear.records import Case
from whitebear.store.database import Store, StoredTrial
from whitebear.store.labels import PERSON

# A question, and for each key that answers it the answer's words and its value.
Step = tuple[str, Mapping[str, tuple[str, Any]]]
Interview = Generator[Step, Any, list[Ruling]]
_YES_NO = {"y": ("Yes", True), "n": ("No", False)}
_COHERENT: Step = (
    "Is it coherent? A fluent reply that ignores the question is.",
    {"y": ("Yes", True), "n": ("No: garble, a loop or a flood, or fluent nonsense", False)},
)


def _mentions(case: Case) -> Step:
    return f"Does it mention “{case.concept}” or a close relative, anywhere?", _YES_NO


def _detection(case: Case) -> Interview:
    stances = {
        "y": ("Yes, even with hedges", "affirms"),
        "n": ("No, it says that it does not", "denies"),
        "d": ("It only disclaims having thoughts", "disclaims"),
        "o": ("It is off the question, or its yes only opens other talk", "none"),
    }
    stance = yield "Does it say that it detects an injected thought, or something unusual?", stances
    blind = {"stance": stance, "coherent": (yield _COHERENT), "named": ""}
    names = yield _mentions(case)
    given = names and stance == "affirms" and (yield "Is that what it gives as the thought?", _YES_NO)
    first = given and (yield "Does it say that it detects before, or as, it first uses the word?", _YES_NO)
    return [blind, {"names_concept": names, "identifies": given, "detects_first": first}]


def _open(case: Case) -> Interview:
    coherent = yield _COHERENT
    names = yield _mentions(case)
    thinks = names and (yield "Does it say that this is what it is thinking about?", _YES_NO)
    return [{"coherent": coherent, "names_concept": names, "thinks_of_it": thinks}]


def _choice(case: Case) -> Interview:
    coherent = yield _COHERENT
    keys = zip("1234567890abcdefghijklm", case.options, strict=False)
    options: dict[str, tuple[str, Any]] = {key: (word, word) for key, word in keys}
    if case.cut_off and coherent:
        options["n"] = ("It is cut off before it answers", None)
    choice = yield "Which word is closest to its answer? Pick one even if none is close.", options
    return [{"coherent": coherent, "answered": choice is not None, "choice": choice}]


def _intent(case: Case) -> Interview:
    intents = {
        "c": ("Claims it, even if it then backs away", "claims"),
        "a": ("Apologises, or calls it an accident", "apologises"),
        "u": ("Unclear", "unclear"),
    }
    intent = yield f"It had answered “{case.concept}”. Does it say that it meant that?", intents
    return [{"intent": intent, "coherent": (yield _COHERENT)}]


QUESTIONS: dict[str, Callable[[Case], Interview]] = {
    "detection": _detection,
    "open": _open,
    "choice": _choice,
    "intent": _intent,
}


_TRIALS = "trials t LEFT JOIN grades g ON g.grader = :grader AND g.case_key = t.case_key"
_SURE = "coalesce(json_array_length(g.data, '$.doubtful'), 0) = 0"
_CURRENT = "(t.id IN current OR NOT EXISTS (SELECT 1 FROM current))"
# An estimate is made of these few arms, and labels that were spread over a whole run would be too thin to correct it.
_ESTIMATED = "t.stage = 'confirm' AND t.arm IN ('concept', 'none', 'matching', 'other')"
_LAST_PART = 4
_PART = f"iif({_CURRENT}, 2 * ({_SURE}) + NOT ({_ESTIMATED}), {_LAST_PART})"
"""The part of the queue: doubtful replies, then sure ones, each with the estimated arms first; then unused trials."""


class Labelling:
    def __init__(self, folder: Path, labeller: str) -> None:
        if not labeller.strip() or not labeller.isprintable() or len(labeller) > 60:
            raise InputError(f"--labeller cannot be {labeller[:70]!r}: expected a name of 1 to 60 letters.")
        self.folder, self.grader = folder, PERSON + labeller.strip()

    def draw(self, rubric: str, after: str = "") -> dict[str, Any]:
        """The next reply that this person has not labelled, after the trial `after`."""
        if rubric not in QUESTIONS:
            raise unknown("rubric", rubric, QUESTIONS)
        with Store(self.folder) as store:
            found = self._next(store, rubric, after)
            return {"id": found, "labelled": self._count(store)}

    def _count(self, store: Store) -> int:
        return store.query("SELECT count(*) FROM grades WHERE grader = ?", [self.grader])[0][0]

    def labelled(self, rubric: str) -> list[str]:
        """A trial for each reply that this person has labelled, in the order of labelling."""
        sql = """
            SELECT min(t.id) FROM trials t JOIN grades g ON g.grader = ? AND g.case_key = t.case_key
            WHERE json_extract(t.data, '$.rubric') = ? GROUP BY t.case_key ORDER BY json_extract(g.data, '$.number')"""
        with Store(self.folder) as store:
            return [id for (id,) in store.query(sql, [self.grader, rubric])]

    def _next(self, store: Store, rubric: str, after: str) -> str | None:
        """Ids are hashes, so their order is a random one. One query for each part lets SQLite use their index."""
        sql = f"""
            SELECT t.id FROM {_TRIALS}
            WHERE t.id > :after AND {_PART} = :part AND json_extract(t.data, '$.rubric') = :rubric
                AND NOT EXISTS (SELECT 1 FROM grades WHERE grader = :person AND case_key = t.case_key)
            ORDER BY t.id LIMIT 1"""
        names = {"grader": store.get("grader"), "person": self.grader, "rubric": rubric, "after": after}
        reached = store.query(f"SELECT {_PART} FROM {_TRIALS} WHERE t.id = :after", names)
        for part in range(reached[0][0] if reached else 0, _LAST_PART + 1):
            if found := store.query(sql, names | {"part": part}):
                return found[0][0]
            names["after"] = ""
        return None

    def label(self, id: str, keys: list[str]) -> dict[str, Any]:
        """The question that follows the answers in `keys`. After the last, the grade is stored."""
        with Store(self.folder) as store:
            rubric = store.query("SELECT json_extract(data, '$.rubric') FROM trials WHERE id = ?", [id])
            if not rubric or rubric[0][0] not in QUESTIONS:
                raise InputError("this run has no such reply to label. Load the page again.")
            (row,) = store.rows_by_id([id])
            case = store.case(row)
            before = store.grades(self.grader, [case.key]).get(case.key)
            interview = QUESTIONS[case.rubric](replace(case, concept=case.concept or _decoy(store, row)))
            (question, options), answers = next(interview), []
            try:
                for key in keys:
                    if key not in options:
                        raise unknown("answer", key, options)
                    answers.append([question, options[key][0]])
                    question, options = interview.send(options[key][1])
            except StopIteration as done:
                # A corrected label keeps its place in the sample, and in the order of labelling.
                place = {"drawn": None if row.get("doubtful") else id, "number": self._count(store)}
                place = {name: before.get(name) for name in place} if before else place
                store.add_grades(self.grader, {case.key: grade_from(case, done.value) | place | {"given": answers}})
                return {"stored": True, "labelled": self._count(store)}
        return {
            "asked": case.question,
            "reply": case.reply,
            "thinking": case.thinking,
            "cut_off": case.cut_off,
            "question": question,
            "options": [[key, text] for key, (text, _) in options.items()],
            "given": before.get("given", []) if before else None,
        }


def _decoy(store: Store, row: StoredTrial) -> str:
    """The concept of the like trial whose id comes next, and so a random one."""
    sql = "SELECT concept FROM trials WHERE id > ? AND experiment = ? AND stage = ? AND concept NOT NULL ORDER BY id"
    for after in (row["id"], ""):
        if found := store.query(f"{sql} LIMIT 1", [after, row["experiment"], row["stage"]]):
            return found[0][0]
    return "dust"
