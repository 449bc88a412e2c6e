"""Joins a Ray cluster, or starts a private one, and shares its GPUs and cores among the workers."""

import os
import sys
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

import torch

from whitebear.engine.model.residual import patched
from whitebear.errors import InputError, WhitebearError

LOOPBACK = "127.0.0.1"


def connect(address: str | None) -> Any:
    """Gives the `ray` module. A Ray that the program has already joined is used as it is."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    # Under `uv run`, Ray would otherwise send the working directory, runs and all, to every worker.
    ships = os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0") != "0"
    private = address is None or address.startswith(f"{LOOPBACK}:")
    if private:
        # Despite its name, this keeps Ray on loopback everywhere. It then looks for no route to the outside.
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    import ray

    if ray.is_initialized():
        return ray
    # If ray was imported earlier, it has read the environment already.
    if private:
        _internal("ray_constants").ENABLE_RAY_CLUSTER = False
    if not ships:
        _internal("ray_constants").RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    quiet: dict[str, Any] = {"log_to_driver": False, "logging_level": "error"}
    if address:
        try:
            ray.init(address, **quiet)
        except (OSError, ValueError, RuntimeError) as error:
            cause = " ".join(str(error).split())[:160]
            raise InputError(
                f"cannot join Ray at {address!r}: {cause} Expected auto, or the HOST:PORT that `ray start` printed."
            ) from error
        return ray
    # Even with the dashboard and the usage reports off, the dashboard's process asks for cloud metadata.
    services = _internal("services")
    if not hasattr(services, "start_api_server"):
        raise WhitebearError(
            f"Ray {ray.__version__} cannot be started so that it contacts no other address. "
            "Run `ray start --head` yourself, and pass --ray-address auto."
        )
    with patched(services, "start_api_server", lambda *_, **__: ("", None)):
        ray.init(
            "local",
            _node_ip_address=LOOPBACK,
            include_dashboard=False,
            num_cpus=0,
            num_gpus=torch.cuda.device_count(),
            resources={"TPU": 0},  # so does the search for TPUs
            **quiet,
        )
    return ray


def _internal(name: str) -> Any:
    """A module that is private to Ray. If a release has moved it, what we set on it does nothing."""
    return sys.modules.get(f"ray._private.{name}", SimpleNamespace())


def share(nodes: Sequence[float], workers: int) -> int:
    """The most that every worker can have of what each node has. A worker lives on one node."""
    sizes = range(int(max(nodes, default=0)), 0, -1)
    return next((size for size in sizes if sum(node // size for node in nodes) >= workers), 0)


def places(nodes: Sequence[dict[str, float]], workers: int | None, device: str) -> tuple[int, dict[str, int]]:
    """How many workers, and what each reserves. By default one for each GPU, or else for each node."""
    gpus = [0 if device == "cpu" else node.get("GPU", 0) for node in nodes]
    workers = workers or int(sum(gpus)) or len(nodes)
    if not any(gpus) and device != "cuda":
        return workers, {"num_cpus": share([node.get("CPU", 0) for node in nodes], workers)}
    if workers > sum(gpus):
        raise InputError(
            f"{workers} workers need a GPU each, but Ray has {sum(gpus):g}. Lower --workers, or use --device cpu."
        )
    return workers, {"num_cpus": 0, "num_gpus": share(gpus, workers)}
