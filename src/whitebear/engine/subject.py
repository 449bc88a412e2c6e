"""The model under test. All that can be known without its weights is found first, so bad input fails fast."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors import SafetensorError, safe_open
from transformers.models.auto.modeling_auto import MODEL_FOR_CAUSAL_LM_MAPPING_NAMES

from whitebear.engine.chat import Chat
from whitebear.engine.engine import Engine
from whitebear.engine.kernels import cpu_has_bfloat16
from whitebear.engine.residual import patched
from whitebear.errors import InputError
from whitebear.records import ModelInfo, digest
from whitebear.settings import ModelSettings


class Subject:
    """`engine` loads the weights on first use. A model that is already loaded is used as it is."""

    def __init__(self, settings: ModelSettings, model: Any = None, tokenizer: Any = None) -> None:
        self.settings, self._model, name = settings, model, str(settings.model)
        if model is None:
            with _loading(name):
                revision = _revision(name, settings.revision, "config.json")
                self._source = {
                    "revision": None if Path(name).is_dir() else revision,
                    "trust_remote_code": settings.trust_remote_code,
                }
                config = transformers.AutoConfig.from_pretrained(name, **self._source)
                tokenizer = tokenizer or transformers.AutoTokenizer.from_pretrained(name, **self._source)
            _require_decoder(config, settings)
            device = _device(settings.device)
            dtype = _dtype(settings.dtype, device, config)
        else:
            config, revision = model.config, _fingerprint(model.named_parameters())
            device, dtype = str(model.device), str(model.dtype).removeprefix("torch.")
            if settings.dtype not in ("auto", dtype) or settings.adapter or settings.quantize:
                raise InputError(
                    f"this model is already loaded in {dtype}; dtype, adapter and quantize cannot apply."
                )
            if tokenizer is None:
                raise InputError("a model that is already loaded needs its tokenizer: pass tokenizer=...")
        adapter = None
        if settings.adapter:
            with _loading(settings.adapter):
                adapter = _revision(settings.adapter, None, "adapter_config.json")
        text = config.get_text_config()
        self.chat = Chat(tokenizer, getattr(text, "max_position_embeddings", None), settings.thinking)
        self.info = ModelInfo(
            name=name,
            architecture=config.model_type,
            revision=revision,
            adapter=adapter,
            dtype=dtype,
            device=device,
            layers=text.num_hidden_layers,
            reach=text.num_hidden_layers - (getattr(text, "num_kv_shared_layers", 0) or 0) - 1,
            width=text.hidden_size,
            template=digest(tokenizer.chat_template) if self.chat.templated else None,
        )

    @cached_property
    def engine(self) -> Engine:
        return Engine(self._load() if self._model is None else self._model, self.chat)

    def _load(self) -> Any:
        settings, info = self.settings, self.info
        options: dict[str, Any] = {"dtype": getattr(torch, info.dtype), **self._source}
        # With several GPUs and no named device, the blocks are spread over them.
        options["device_map"] = "auto" if settings.device == "auto" and info.device == "cuda" else info.device
        # Its bar for reading weights would tear ours; the hub's bar for a download stays.
        with _loading(info.name), patched(transformers.utils.logging, "_tqdm_active", False):
            if settings.quantize:
                options["quantization_config"] = transformers.BitsAndBytesConfig(
                    load_in_4bit=settings.quantize == "4bit",
                    load_in_8bit=settings.quantize == "8bit",
                    bnb_4bit_compute_dtype=options["dtype"],
                )
            model, report = transformers.AutoModelForCausalLM.from_pretrained(
                info.name, use_safetensors=True, output_loading_info=True, **options
            )
        if missing := sorted(report["missing_keys"]):
            raise InputError(
                f"{info.name} has no weights for {missing[0]}, which would be random. Is it a language model?"
            )
        if settings.adapter:
            with _loading(settings.adapter):
                from peft import PeftModel

                folder = Path(settings.adapter)
                if not folder.is_dir():
                    # Fetched by name, so that peft never falls back on a pickle.
                    folder = Path(
                        hf_hub_download(settings.adapter, "adapter_model.safetensors", revision=info.adapter)
                    ).parent
                model = PeftModel.from_pretrained(model, folder).get_base_model()
        return model


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        cause = " ".join(str(error).split())[:240]
        raise InputError(
            f"cannot load {name!r}: {cause} Expected a Hugging Face id such as HuggingFaceTB/SmolLM2-360M-Instruct "
            "(after `hf auth login` if it is gated), or a folder with safetensors weights."
        ) from error


def _revision(name: str, revision: str | None, file: str) -> str:
    """A hub model's commit; for a folder, a digest of its settings and weights."""
    if not Path(name).is_dir():
        return Path(hf_hub_download(name, file, revision=revision)).parent.name
    weights = sorted(Path(name).glob("*.safetensors"))
    if not weights:
        raise InputError(
            f"{name} holds no .safetensors file. Other weight formats are pickles, and are not loaded."
        )
    config = json.loads((Path(name) / file).read_bytes())
    return digest(config, _fingerprint(pair for path in weights for pair in _tensors(path)))


def _tensors(path: Path) -> Iterator[tuple[str, torch.Tensor]]:
    with safe_open(path, "pt") as file:
        yield from ((name, file.get_tensor(name)) for name in file.keys())  # noqa: SIM118


def _fingerprint(tensors: Iterable[tuple[str, torch.Tensor]]) -> str:
    """A sample of every tensor: reading all of a large model would take minutes."""
    hasher = hashlib.sha256()
    for name, tensor in tensors:
        hasher.update(f"{name}{tuple(tensor.shape)}".encode())
        if not tensor.is_meta:
            values = tensor.data.reshape(-1)
            hasher.update(
                values[:: len(values) // 256 | 1]
                .cpu()
                .clone(memory_format=torch.contiguous_format)
                .view(torch.uint8)
                .numpy()
                .tobytes()
            )
    return hasher.hexdigest()[:24]


def _require_decoder(config: Any, settings: ModelSettings) -> None:
    known = config.model_type in MODEL_FOR_CAUSAL_LM_MAPPING_NAMES or settings.trust_remote_code
    if (
        not known
        or config.is_encoder_decoder
        or (not getattr(config, "is_decoder", True) and "bert" in config.model_type)
    ):
        raise InputError(
            f"{settings.model} is a {config.model_type} model; whitebear needs a decoder-only language model."
        )


def _device(asked: str) -> str:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    present = ["cpu", *([accelerator.type] if accelerator else [])]
    if asked == "auto":
        return present[-1]
    kind, _, index = asked.partition(":")
    if kind not in present or (
        index and (not index.isdigit() or int(index) >= torch.accelerator.device_count())
    ):
        raise InputError(f"there is no device {asked!r} here. Use --device {' or '.join(present)}.")
    return asked


def _dtype(asked: str, device: str, config: Any) -> str:
    """bfloat16 where the hardware has it, else float32. Never float16 unasked: it overflows under injection."""
    if asked != "auto":
        return asked
    if device.startswith("cuda"):
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = cpu_has_bfloat16() if device == "cpu" else True
    # A checkpoint that was not saved in bfloat16 would lose precision.
    return "bfloat16" if native and getattr(config, "dtype", None) == torch.bfloat16 else "float32"
