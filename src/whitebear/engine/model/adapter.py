"""LoRA adapters. One that does not fit would change nothing, and the base model would be tested under its name."""

import json
import warnings
from typing import Any

from safetensors import safe_open

from whitebear.digests import digest
from whitebear.engine.model.source import PICKLES, Source, loading
from whitebear.errors import InputError
from whitebear.files import path_of

CONFIG, WEIGHTS = "adapter_config.json", "adapter_model.safetensors"


def find_adapter(asked: str) -> Source:
    """A folder, a hub id, or `id@revision`."""
    name, _, revision = (asked, "", "") if path_of(asked).is_dir() else asked.partition("@")
    source = Source.find(name, revision or None, CONFIG)
    if not source or not (config := source.file(CONFIG)):
        raise InputError(f"{name} has no {CONFIG}. Expected a LoRA adapter as peft saves it.")
    with loading(name):
        _require_lora(json.loads(config.read_bytes()), name)
    if not source.file(WEIGHTS):
        raise InputError(f"{name} has no {WEIGHTS}. {PICKLES}")
    return source


def _require_lora(config: dict[str, Any], name: str) -> None:
    # The others add tokens to the prompt, or act on some tokens only, and spans would be misplaced.
    kind = "activated LoRA" if config.get("alora_invocation_tokens") else config.get("peft_type")
    if kind != "LORA":
        raise InputError(
            f"{name} is a {getattr(kind, 'value', kind)} adapter; expected plain LoRA. "
            "Merge it into its model if it can be, and give that folder."
        )


def fits_image_wrapper(source: Source) -> bool:
    """Whether it was trained on the model inside its wrapper for images, where the blocks have other names."""
    with loading(source.name), safe_open(str(source.file(WEIGHTS)), "pt") as file:
        return any(".language_model." in name for name in file.keys())  # noqa: SIM118


def add_adapter(model: Any, source: Source) -> Any:
    from peft import LoraConfig, PeftModel

    weights = source.file(WEIGHTS)
    assert weights
    with loading(source.name), warnings.catch_warnings(action="ignore"):
        config = LoraConfig.from_pretrained(str(weights.parent))
        wrapped = PeftModel(model, config)
        report = wrapped.load_adapter(str(weights.parent), "default")
    if misfits := [*report.missing_keys, *report.unexpected_keys]:
        raise InputError(
            f"the adapter {source.name} does not fit this model at {misfits[0]}. "
            f"It was made for {config.base_model_name_or_path or 'another one'}."
        )
    return wrapped.get_base_model()


def adapters_in(model: Any) -> str | None:
    """What the weights of a loaded model do not show: which of its adapters are on, and how strongly."""
    for name, config in getattr(model, "peft_config", {}).items():
        _require_lora(vars(config), f"this model's adapter {name!r}")
    layers = [module for module in model.modules() if hasattr(module, "lora_A")]
    state = [(layer.active_adapters, layer.disable_adapters, layer.scaling) for layer in layers]
    return digest(state) if state else None
