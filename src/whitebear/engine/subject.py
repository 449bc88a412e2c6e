"""The model under test. All that can be known without its weights is found first, so bad input fails fast."""

from functools import cached_property
from typing import Any

import transformers

from whitebear.digests import digest
from whitebear.engine.batching import BatchingEngine
from whitebear.engine.chat import Chat
from whitebear.engine.local import LocalEngine
from whitebear.engine.model import adapter, architecture, sampled_name
from whitebear.engine.model.fingerprint import tokenizer_digest
from whitebear.engine.model.hardware import device_for, dtype_for
from whitebear.engine.model.loading import Checkpoint, mistral_mended
from whitebear.engine.model.residual import device_of, unwrapped
from whitebear.engine.ray.workers import Pool
from whitebear.errors import InputError
from whitebear.records import ModelInfo
from whitebear.settings import ModelSettings


class Subject:
    """`engine` loads the weights on first use. A model that is already loaded is used as it is."""

    def __init__(self, settings: ModelSettings, model: Any = None, tokenizer: Any = None) -> None:
        self.settings, self._model, name = settings, model, str(settings.model)
        self._spread = bool(settings.workers or settings.ray_address)
        if model is not None:
            _require_usable(settings, model, tokenizer)
            added, model = adapter.adapters_in(model), unwrapped(model)
            config, revision = model.config, None
            architecture.require_testable(config, name)
            device, dtype = str(device_of(model)), str(model.dtype).removeprefix("torch.")
        else:
            if tokenizer is not None and self._spread:
                raise InputError("workers load the tokenizer from the model's folder. Save yours there.")
            if ":" in settings.device and self._spread:
                raise InputError("Ray gives each worker its GPUs. Limit them with CUDA_VISIBLE_DEVICES.")
            self._checkpoint = checkpoint = Checkpoint(settings)
            config, tokenizer = checkpoint.config, tokenizer or checkpoint.tokenizer()
            revision, added = checkpoint.source.commit, checkpoint.adapter.contents if checkpoint.adapter else None
            device = device_for(settings.device, remote=bool(settings.ray_address))
            dtype = dtype_for(settings.dtype, device, checkpoint.in_bfloat16, remote=bool(settings.ray_address))
        if mistral_mended(tokenizer) is False:
            raise InputError("this Mistral tokenizer splits text wrongly. Load it with fix_mistral_regex=True.")
        text = config.get_text_config()
        self.chat = Chat(tokenizer, architecture.context_of(text), settings.thinking)
        self.info = ModelInfo(
            name=name,
            architecture=config.model_type,
            revision=revision,
            adapter=added,
            dtype=dtype,
            device=device,
            layers=text.num_hidden_layers,
            reach=architecture.reach_of(text),
            width=text.hidden_size,
            template=self._template_name(),
            heads=architecture.heads_of(text),
        )

    def _template_name(self) -> str | None:
        """A trial's id holds no tokens, so this name must change wherever the same text now gives other ones."""
        if not self.chat.renderer:
            return None
        mended = " (with a mended tokenizer)" if mistral_mended(self.chat.tokenizer) else ""
        return self.chat.renderer.name() + mended

    @cached_property
    def files(self) -> str | None:
        if self._model is not None:
            return None
        return digest(self._checkpoint.source.contents, self.info.adapter, tokenizer_digest(self.chat.tokenizer))

    @property
    def format_1_names(self) -> tuple[str | None, str | None]:
        if self._model is not None:
            return sampled_name.name_of_loaded(unwrapped(self._model)), self.info.adapter
        source, added = self._checkpoint.source, self._checkpoint.adapter
        adapters_name = sampled_name.name_of_source(added, adapter.CONFIG) if added else None
        return sampled_name.name_of_source(source, "config.json"), adapters_name

    @cached_property
    def engine(self) -> BatchingEngine:
        if self._spread:
            return Pool(self, self._pinned())
        return LocalEngine(self._load() if self._model is None else self._model, self.chat)

    def _pinned(self) -> ModelSettings:
        """Settings that load this very model in another process, whatever its folder and hardware."""
        source = self._checkpoint.source
        pinned = {"model": source.place, "revision": source.commit, "dtype": self.info.dtype}
        if added := self._checkpoint.adapter:
            pinned["adapter"] = added.place if added.local else f"{added.name}@{added.commit}"
        return ModelSettings.parse(self.settings.model_dump(include=set(ModelSettings.model_fields)) | pinned)

    def _load(self) -> Any:
        return self._checkpoint.load(self.info.dtype, self.info.device)


def _require_usable(settings: ModelSettings, model: Any, tokenizer: Any) -> None:
    if not isinstance(unwrapped(model), transformers.PreTrainedModel):
        raise InputError(f"the model is a {type(model).__name__}. Expected a transformers model, an id or a folder.")
    if tokenizer is None:
        raise InputError("a model that is already loaded needs its tokenizer: pass tokenizer=...")
    dtype = str(model.dtype).removeprefix("torch.")
    if settings.dtype not in ("auto", dtype) or settings.adapter or settings.quantize:
        raise InputError(f"this model is already loaded in {dtype}; dtype, adapter and quantize cannot apply.")
    if settings.workers or settings.ray_address:
        raise InputError("workers load the model themselves. Save it, and pass its folder.")
