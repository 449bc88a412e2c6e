"""An experiment plans trials and turns them into claims and figures. Each built-in one is a folder with its wording.

It is a module with a docstring whose first line is its title, `run(lab) -> Analysis`, and `ARMS`, which maps each arm
to the presets that run it. One from outside the package keeps its wording in `WORDING`. See docs/extending.md.
"""

import runpy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from whitebear.analysis import Analysis
from whitebear.errors import InputError, unknown
from whitebear.files import read_yaml
from whitebear.findings import Advice
from whitebear.lab import Lab
from whitebear.settings import Settings
from whitebear.settings.presets import BUILTIN, DEFAULT, WITH_CONCEPTS
from whitebear.traces import TRACE

__all__ = [
    "BUILTIN",
    "DEFAULT",
    "WITH_CONCEPTS",
    "Analysis",
    "Experiment",
    "load_experiment",
    "load_experiments",
    "wording_of",
]


@dataclass(frozen=True)
class Experiment:
    name: str
    title: str
    arms: Mapping[str, Sequence[str]]
    wording: Mapping[str, Any]
    run: Callable[[Lab], Analysis]


@cache
def wording_of(name: str) -> dict[str, Any]:
    """A built-in experiment's wording, or that of the `instrument`."""
    folder = "controls" if name == "instrument" else name.replace("-", "_")
    return read_yaml(Path(__file__).with_name(folder) / "wording.yaml")


def only(name: str) -> Advice:
    """To run this experiment alone. One from outside is named by its file, so it gets no such advice."""
    return {"experiments": name} if name in BUILTIN else {}


def load_experiments(names: Sequence[str], settings: Settings) -> list[Experiment]:
    """Also checks that the settings' cells and arms are theirs."""
    experiments = [load_experiment(name) for name in names]
    for experiment in experiments:
        if sum(each.name == experiment.name for each in experiments) > 1:
            raise InputError(f"two experiments are called {experiment.name}. Rename one of their files.")
        if settings.cells and experiment.name not in settings.cells:
            others = ", ".join(settings.cells)
            raise InputError(f"there is no cell to confirm for {experiment.name}; there are for {others}.")
    arms = dict.fromkeys(arm for experiment in experiments for arm in experiment.arms)
    for arm in settings.arms or ():
        if arm not in arms:
            raise unknown("arm", arm, arms)
    return experiments


def load_experiment(name: str) -> Experiment:
    """A built-in one by name, or the user's by the path of its .py file."""
    if name in BUILTIN:
        module: dict[str, Any] = vars(import_module(f"{__name__}.{name.replace('-', '_')}")) | {
            "WORDING": wording_of(name)
        }
    elif not name.endswith(".py"):
        raise unknown("experiment", name, BUILTIN)
    elif not Path(name).is_file():
        raise InputError(f"there is no experiment file {name}.")
    else:
        module, name = runpy.run_path(name), Path(name).stem.replace("_", "-")
        if name in (*BUILTIN, "instrument", TRACE) or not {"run", "ARMS"} <= set(module):
            raise InputError(
                f"the experiment {name} needs a name of its own, `ARMS` and `run(lab)`. See docs/extending.md."
            )
    title = (module.get("__doc__") or name).strip().splitlines()[0]
    return Experiment(name, title, module["ARMS"], module.get("WORDING", {}), module["run"])
