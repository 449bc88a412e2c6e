"""Every setting of a run. One class gives the flags, their help, the YAML keys and the typo hints."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, FiniteFloat, ValidationError

from whitebear.errors import InputError, unknown

THINKING_TOKENS = 1000
SPREADING = ("workers", "ray_address")
"""These say where trials run, and change no result."""
DESIGN = (
    *("preset", "concepts", "layers", "strengths", "samples", "controls", "temperature", "max_tokens"),
    *("prompts", "sentences", "cells", "reserve", "pilot"),
)
"""These shape an experiment's trials, and may change within a folder."""
MAY_BE_AUTO = ("layers", "strengths", "samples", "controls", "temperature", "max_tokens", "prompts", "arms", "pilot")
"""For these, `auto` takes back what a config file says."""


def _items(value: Any) -> Any:
    """A list, or its items in one string with commas or line ends between."""
    if isinstance(value, str | int | float):
        return [item.strip() for item in re.split("[,\n]", str(value)) if item.strip()]
    return [str(item) for item in value] if isinstance(value, list | tuple | range) else value


Items = Annotated[list[str], BeforeValidator(_items), Field(min_length=1)]
Strength = Annotated[float, Field(ge=-1e6, le=1e6)]
Strengths = Annotated[list[Strength], BeforeValidator(_items), Field(min_length=1)]
Texts = Literal["concepts", "reserve", "baseline", "sentences", "pairs", "prompts"]


class Confirmed(BaseModel):
    """The run whose cells a run confirms. All `concepts` have been used along the chain; `choosing` ones chose."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    run: str
    concepts: list[str]
    choosing: list[str]
    confounded: dict[str, dict[str, dict[str, int]]] = {}
    """By experiment, as in plan.History."""
    set_ups: dict[str, dict[str, dict[str, Any]]] = {}
    """By experiment, what each of its pilots chose."""


class ModelSettings(BaseModel):
    """Which model, and how it is loaded."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    model: str | None = None
    """A Hugging Face id or a folder."""
    revision: str | None = None
    """A branch, tag or commit of the model."""
    adapter: str | None = None
    """A LoRA adapter: a Hugging Face id or a folder."""
    dtype: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    """auto is bfloat16 where the hardware and the checkpoint have it, else float32."""
    device: str = "auto"
    """auto, cpu, mps, cuda or cuda:N. auto spreads the model over all GPUs."""
    quantize: Literal["4bit", "8bit"] | None = None
    """Load the weights in 4 or 8 bits, with bitsandbytes."""
    thinking: bool = False
    """Let a reasoning model think before it answers."""
    trust_remote_code: bool = False
    """Run the Python code that comes with the model."""
    workers: Annotated[int, Field(ge=1, le=4096)] | None = None
    """Spread the trials over this many Ray actors, with one model each."""
    ray_address: str | None = None
    """A running Ray cluster to use for --workers. By default a local one is started."""

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        chosen = {
            key: values[key].lower() for key in ("preset", "dtype", "quantize") if isinstance(values.get(key), str)
        }
        try:
            return cls(**values | chosen)
        except ValidationError as error:
            first = error.errors()[0]
            key = str(first["loc"][0])
            if first["type"] == "extra_forbidden":
                raise unknown("setting", key, cls.model_fields) from None
            found = repr(first["input"])[:60]
            raise InputError(f"{key} cannot be {found}: {first['msg'][0].lower()}{first['msg'][1:]}.") from None


class Settings(ModelSettings):
    """None leaves a value to the preset, and so to each experiment."""

    preset: Literal["quick", "standard", "paper"] = "standard"
    """quick for a first look, standard for an audit, paper for the paper's grids."""
    experiments: Items | None = None
    """Names, or .py files of your own, with commas between. By default the paper's four."""
    concepts: Any = None
    """Words with commas between, or a text, CSV, .xlsx or JSON file of them."""
    reserve: Any = None
    """More concepts, for claims that the first leave open: as for --concepts, or `builtin`, the default without it."""
    budget: Annotated[float, Field(ge=1, le=1000)] | None = None
    """An experiment may go on to this multiple of its planned trials. By default 4, and 1 for `paper`."""
    pilot: Annotated[int, Field(ge=90, le=10_000)] | None = None
    """The pilot goes on until a set-up is shown to work or all to fail, with up to this many tries of each check."""
    layers: Items | None = None
    """Blocks from 0, or shares of the depth: 12,66%."""
    strengths: Strengths | None = None
    """Multiples of the raw vector: 2,4. By default measured for each layer."""
    samples: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Trials for each concept and cell."""
    controls: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """Trials with nothing injected, for the false-positive rate."""
    temperature: Annotated[float, Field(ge=0, le=100)] | None = None
    """0 takes the likeliest token. By default 1, unless a run's pilot finds that the model needs less."""
    max_tokens: Annotated[int, Field(ge=1, le=100_000)] | None = None
    """The longest reply. By default a run continues one that is cut off before its answer."""
    arms: Items | None = None
    """Run only these arms."""
    prompts: Any = None
    """A YAML file that replaces any of the wording."""
    sentences: Any = None
    """A text, CSV, .xlsx or JSON file of sentences."""
    baseline: Any = None
    """The words whose mean is subtracted, given as for --concepts."""
    pairs: Any = None
    """Contrastive pairs to use as concepts: a YAML file, or `builtin`."""
    vectors: Any = None
    """Your own vectors to use as concepts: a .safetensors or .gguf file."""
    keep_case: bool = False
    """Keep concepts as typed, for proper names. By default they go to lower case."""
    verbatim: Annotated[list[Texts], BeforeValidator(_items)] | None = None
    """Keep the numbers, brackets and other marks in these: concepts,baseline,sentences,pairs,prompts."""
    judge: str = "offline"
    """offline, anthropic/MODEL, openai/MODEL or hf/ORG/NAME."""
    judge_base_url: str | None = None
    """The address of an OpenAI-compatible server."""
    judge_rubrics: str | None = None
    """A YAML file that replaces any of an LLM judge's prompts."""
    seed: Annotated[int, Field(ge=0)] = 0
    """Seeds the split, the random vectors and every reply."""
    confirm_from: str | None = None
    """An earlier run whose cells are tested again, frozen, on fresh concepts or wording."""
    cells: dict[str, tuple[int, FiniteFloat]] | None = None
    """Frozen [layer, strength] by experiment. Nothing is swept, and all concepts confirm."""
    confirms: Confirmed | None = None
    """What --confirm-from found in the earlier run, besides its cells."""

    def temperature_or(self, default: float) -> float:
        return default if self.temperature is None else self.temperature

    def token_limit(self, default: int) -> int:
        return self.max_tokens or default + THINKING_TOKENS * self.thinking
