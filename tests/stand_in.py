"""A simulated second device. Its tensors really live on the CPU, but it keeps CUDA's rules on mixing devices.

It counts each copy to or from the host, since any of them would make a GPU wait. It says nothing of speed or rounding.
"""

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE, HOST = torch.device("cuda:0"), torch.device("cpu")
READS = {"tolist", "item", "__bool__", "__float__", "__int__", "__index__"}


def is_there(x):
    return isinstance(x, Tensor) and vars(x).get("is_there", False)


def put(x):
    for leaf in tree_leaves(x):
        if isinstance(leaf, Tensor):
            leaf.is_there = True
    return x


def is_on_host(x):
    """A single number goes with the kernel, and needs no copy."""
    return isinstance(x, list | np.ndarray) or (isinstance(x, Tensor) and x.ndim > 0 and not is_there(x))


class StandIn(TorchFunctionMode):
    def __init__(self, model):
        super().__init__()
        self.transfers = 0
        put([*model.parameters(), *model.buffers()])

    def __torch_function__(self, func, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), func.__name__
        tensors = [x for x in tree_leaves([args, kwargs]) if isinstance(x, Tensor)]
        there = any(map(is_there, tensors))
        if func == Tensor.device.__get__:
            return DEVICE if there else HOST
        if name in ("to", "cpu"):
            return self._moved(*args, **kwargs) if name == "to" else self._moved(args[0], HOST)
        if name in ("__getitem__", "__setitem__"):
            self._check_index(*args)
        elif there and name in ("numpy", "__array__"):
            raise TypeError("a tensor on the device cannot be read by numpy")
        elif there and name != "type_as" and any(map(is_on_host, tensors)):
            raise RuntimeError(f"{name} was given tensors on two devices")
        if kwargs.get("device") is not None:
            there, kwargs["device"] = torch.device(kwargs["device"]) == DEVICE, HOST
        self.transfers += there and name in (*READS, "tensor", "as_tensor", "new_tensor")
        result = func(*args, **kwargs)
        return put(result) if there else result

    def _moved(self, x, *args, device=None, dtype=None, **_):
        there = is_there(x) if device is None else torch.device(device) == DEVICE
        for given in args:
            if isinstance(given, Tensor):
                there, dtype = is_there(given), given.dtype
            elif isinstance(given, torch.dtype):
                dtype = given
            elif isinstance(given, str | torch.device):
                there = torch.device(given) == DEVICE
        crosses = there != is_there(x)
        self.transfers += crosses
        result = x.to(dtype or x.dtype, copy=crosses)
        return put(result) if there else result

    def _check_index(self, x, index, value=None):
        parts = index if isinstance(index, tuple) else (index,)
        if not is_there(x) and any(map(is_there, (*parts, value))):
            raise RuntimeError("a tensor on the host was indexed or filled from the device")
        if is_there(x) and is_on_host(value):
            raise RuntimeError("a tensor on the device was filled from the host")
        self.transfers += is_there(x) * sum(map(is_on_host, parts))
