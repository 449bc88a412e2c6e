"""What a command takes from elsewhere: the user's vectors, and the cells of the run that it confirms."""

import logging
from pathlib import Path

from whitebear.engine.interface import Testable
from whitebear.errors import InputError
from whitebear.pipeline import same_model
from whitebear.settings import Settings
from whitebear.settings.schema import Confirmed
from whitebear.store.database import Store
from whitebear.vectors.recipes import Vectors

log = logging.getLogger("whitebear")


def imported_vectors(given: Settings, subject: Testable) -> Vectors:
    """Each recipe's `source` says where the vector is from, unless it is known to be this model's."""
    if given.vectors is None:
        return Vectors()
    from whitebear.vectors.importing import UNRECORDED, import_vectors

    imported, source = import_vectors(given.vectors, subject.info), None
    if "name" not in imported.model:
        source = UNRECORDED
    elif difference := same_model.difference(imported.model, subject):
        theirs = same_model.label(imported.model)
        if imported.model["name"] != subject.info.name:
            raise InputError(
                f"{given.vectors} holds vectors of {theirs}, not of {subject.info.name}: {difference}. "
                "Extract them again."
            )
        source = f"{theirs} ({difference})"
        log.warning("%s holds vectors of %s.", given.vectors, source)
    for recipe in imported.recipes.values():
        recipe["source"] = recipe["source"] or source
    if source:
        imported.model = {}
    return imported


def with_earlier_cells(given: Settings) -> Settings:
    """`confirm_from` becomes `cells` and `confirms`, so that the run's config.yaml needs the earlier run no more."""
    if not given.confirm_from:
        return given
    with Store(given.confirm_from) as store:
        plan, sections = store.plan(), store.sections()
        tested = {concept for (concept,) in store.query("SELECT DISTINCT concept FROM trials")}
    cells = {f.experiment: (f.layer, f.strength or 0.0) for s in sections for f in s.findings if f.layer is not None}
    if not plan or not cells:
        raise InputError(f"{given.confirm_from} has chosen no cell yet. Finish that run first.")
    concepts = [*plan.settings.concepts, *(word for word in plan.settings.reserve or () if word in tested)]
    decisions = [decision for name in cells for decision in plan.history[name].decisions.values()]
    choosing = [concept for decision in decisions for concept in decision.concepts]
    if before := plan.settings.confirms:
        concepts += before.concepts
        choosing += before.choosing
    confounded = {name: found for name in cells if (found := plan.history_of(name).confounded)}
    confirms = Confirmed(
        run=str(Path(given.confirm_from)),
        concepts=concepts,
        choosing=sorted(set(choosing)),
        confounded=confounded,
        set_ups={name: plan.history[name].tuned.get("set-ups", {}) for name in cells},
    )
    return given.model_copy(update={"cells": cells, "confirms": confirms, "confirm_from": None})


def require_same_model(earlier: str, subject: Testable) -> None:
    with Store(earlier) as store:
        theirs = same_model.model_of(store)
    if difference := same_model.difference(theirs, subject):
        raise InputError(
            f"{earlier} chose its cells on {same_model.label(theirs)}, but this command has "
            f"{same_model.label(vars(subject.info))}, and {difference}. Confirm it with the same model and adapter, "
            "or give the cells as `cells:` in a --config file."
        )
