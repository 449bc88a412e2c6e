"""Where a model or an adapter comes from, a folder or the hub, and a name for exactly what is there."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NoReturn

import torch
import xxhash
from huggingface_hub import errors as hub
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError

from whitebear.digests import digest
from whitebear.engine.model.residual import patched
from whitebear.errors import InputError
from whitebear.files import path_of

EXPECTED = "Expected a Hugging Face id such as HuggingFaceTB/SmolLM2-360M-Instruct, or a folder."
PICKLES = "Other weight formats are pickles, which can run code, and are not loaded. Convert it to safetensors."
_LOADED = (".safetensors", ".json", ".py")


@dataclass(frozen=True)
class Source:
    """`commit` is None for a folder."""

    name: str
    commit: str | None

    @classmethod
    def find(cls, name: str, revision: str | None, config: str) -> "Source | None":
        """None if `name` exists, but without the file `config`."""
        folder = path_of(name)
        with loading(name):
            if folder.is_dir():
                if not (folder / config).is_file():
                    return None
                if not any(folder.glob("*.safetensors")):
                    raise InputError(f"{folder} holds no .safetensors file. {PICKLES}")
                if revision:
                    raise InputError(f"{name} is a folder, which has no revision {revision!r}. Leave it out.")
                return cls(str(folder), None)
            if folder.exists() or name.startswith((".", "/", "~")):
                raise InputError(f"{name} is not a folder. {EXPECTED}")
            try:
                return cls(name, Path(hf_hub_download(name, config, revision=revision)).parent.name)
            except hub.RemoteEntryNotFoundError:
                return None

    @property
    def local(self) -> bool:
        return self.commit is None

    @cached_property
    def contents(self) -> str:
        """A name for exactly what is there: the commit, or a digest of all of a folder's weights and settings."""
        if self.commit:
            return self.commit
        paths = sorted(path for path in Path(self.name).iterdir() if path.suffix in _LOADED and path.is_file())
        with loading(self.name):
            return digest({path.name: _hashed(path) for path in paths})

    @property
    def place(self) -> str:
        """The name, as it holds in any working directory."""
        return str(Path(self.name).absolute()) if self.local else self.name

    def file(self, name: str) -> Path | None:
        if self.local:
            return path if (path := Path(self.name) / name).is_file() else None
        if not isinstance(try_to_load_from_cache(self.name, name, revision=self.commit), str | None):
            return None  # the cache knows that there is no such file
        with loading(self.name):
            try:
                return Path(hf_hub_download(self.name, name, revision=self.commit))
            except hub.EntryNotFoundError:
                return None


@contextmanager
def loading(name: str) -> Iterator[None]:
    """Nothing is unpickled, whichever file a config or an index points to, and each failure is one line."""

    def refuse(*_: Any, **__: Any) -> NoReturn:
        raise InputError(f"{name} has weights that are not safetensors. {PICKLES}")

    try:
        with patched(torch, "load", refuse):
            yield
    except InputError:
        raise
    except Exception as error:  # a damaged file fails in a class of its parser's own
        if isinstance(error, MemoryError | torch.OutOfMemoryError):
            raise InputError(f"{name} does not fit in memory. Try --quantize 4bit, or more GPUs.") from error
        raise InputError(f"cannot load {name!r}: {_cause(error)}") from error


def _cause(error: BaseException) -> str:
    text = " ".join(str(error).split())
    # transformers wraps the hub's errors in its own.
    match error if isinstance(error, hub.HfHubHTTPError | hub.EntryNotFoundError) else error.__cause__ or error:
        case hub.GatedRepoError():
            return "it is gated. Accept its terms on its Hugging Face page, then run `hf auth login`."
        case hub.RevisionNotFoundError():
            return "it has no such revision. Give a branch, a tag or a commit."
        case hub.RepositoryNotFoundError() | hub.HFValidationError():
            return f"there is no such model or folder. {EXPECTED} For a private one, run `hf auth login`."
        case hub.LocalEntryNotFoundError():
            return "it is neither a folder nor cached, and the hub refuses it or is out of reach. Check its spelling."
        case SafetensorError():
            return f"a weights file is damaged ({text[:120]}). Download or save it again."
    if "trust_remote_code" in text:
        return "it comes with Python code of its own. Read that code, then allow it with --trust-remote-code."
    if "does not recognize this architecture" in text:
        return "this release of transformers does not know its architecture. Upgrade transformers."
    if "model.safetensors" in text:
        return f"it has no safetensors weights. {PICKLES}"
    return f"{text[:240].rstrip('.')}."


def _hashed(path: Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()  # type: ignore[arg-type]
