"""`whitebear vectors`: make vectors, or read another tool's, and write them out."""

from pathlib import Path
from typing import Any

from whitebear.errors import InputError
from whitebear.files import path_of
from whitebear.pipeline import same_model
from whitebear.preparing import absolute, prepare, subject_of
from whitebear.vectors.formats import export_vectors, require_exportable


def extract(model: Any, to: str | Path, tokenizer: Any = None, **settings: Any) -> list[str]:
    """Gives the names written. Converting a file loads no weights."""
    setup, to = prepare(*subject_of(model, {"preset": "paper"} | settings), tokenizer), path_of(to)
    resolved, vectors = setup.plan.settings, setup.imported
    layers = [int(layer) for layer in resolved.layers] if resolved.layers else None
    require_exportable(to, resolved.concepts, layers)
    if resolved.vectors == absolute(to):
        raise InputError(f"--to {to} is the file of --vectors itself. Give the name of a new file.")
    if set(resolved.concepts) <= set(vectors.tensors):
        vectors.model = vectors.model or {"architecture": setup.plan.model.architecture}
    else:
        vectors.make(resolved.concepts, resolved, setup.subject.engine)
        vectors.model = same_model.described(setup.subject)
    export_vectors(vectors, to, resolved.concepts, layers)
    return resolved.concepts
