"""The blind labels that people gave in `whitebear view`. Each person is stored as one more grader.

A label that was drawn at random has `drawn`, the id of the trial. Any other settles only its own reply.
"""

import json
from collections import defaultdict

from whitebear.records import JUDGED, Grade
from whitebear.store.database import Store

PERSON = "person:"


def labels_of(store: Store) -> dict[str, Grade]:
    """By case key. A field on which people differ is unknown."""
    given = defaultdict(list)
    sql = "SELECT case_key, data FROM grades WHERE grader GLOB ? ORDER BY grader"
    for key, data in store.query(sql, [f"{PERSON}*"]):
        given[key].append(json.loads(data))
    return {key: _joint(labels) for key, labels in given.items()}


def _joint(labels: list[Grade]) -> Grade:
    said = {name: {label.get(name) for label in labels} for name in JUDGED if name in labels[0]}
    drawn = next((label["drawn"] for label in labels if label.get("drawn")), None)
    return {name: values.pop() if len(values) == 1 else None for name, values in said.items()} | {"drawn": drawn}
