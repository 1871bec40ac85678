"""The Muon optimiser (Jordan et al. 2024), which makes each matrix's update orthogonal."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import timm.optim
import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor
from torch.overrides import TorchFunctionMode

from h2o_former.engine.accelerator import has_quick_bf16


@OPTIMIZERS.register_module()
class MuonWithAdamW(timm.optim.Muon):
    """Unlike PyTorch's Muon, it takes any network.

    AdamW trains whatever is not a matrix or a convolution, and each group that sets `use_fallback`.
    """

    def __init__(self, params: Any, momentum: float = 0.9, **settings: Any) -> None:
        super().__init__(params, momentum=momentum, nesterov=True, normalize_spatial=False, **settings)


class _WithoutBfloat16(TorchFunctionMode):
    def __torch_function__(
        self, function: Callable[..., Any], types: Any, arguments: Any = (), named: Any = None
    ) -> Any:
        named = named or {}
        if function is Tensor.bfloat16 or (function is Tensor.to and named.get("dtype") == torch.bfloat16):
            return arguments[0].clone()
        return function(*arguments, **named)


def quickest_precision(optimizer: torch.optim.Optimizer, device: torch.device) -> AbstractContextManager[Any]:
    """Muon computes in bf16. Where the hardware only emulates that, it makes training five times slower."""
    emulated = isinstance(optimizer, torch.optim.Muon | timm.optim.Muon) and not has_quick_bf16(device)
    return _WithoutBfloat16() if emulated else nullcontext()
