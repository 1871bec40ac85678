"""Building the optimiser, with one parameter group for each distinct setting.

mmengine would make a group for each tensor, and a fused optimiser launches its kernels once for each group.
"""

from collections import defaultdict
from typing import Any

import torch
from mmengine.optim import AmpOptimWrapper, OptimWrapper
from mmengine.registry import OPTIMIZERS
from torch import Tensor, nn

from h2o_former.engine.config import OptimWrapperConfig, ParamwiseConfig
from h2o_former.engine.muon import quickest_precision

_NORMS = (nn.modules.batchnorm._NormBase, nn.GroupNorm, nn.LayerNorm)


class Optimizer(OptimWrapper):
    """Keeps the gradients' norm on the device, and saves its state in the order of `parameters`."""

    def __init__(self, parameters: list[nn.Parameter], **settings: Any) -> None:
        super().__init__(**settings)
        self.parameters = parameters
        self.grad_norm: Tensor | None = None

    def step(self, **settings: Any) -> None:
        with quickest_precision(self.optimizer, self.parameters[0].device):
            super().step(**settings)

    def _clip_grad(self) -> None:
        self.grad_norm = nn.utils.clip_grad_norm_(self.parameters, **self.clip_grad_kwargs or {})

    def _stored_indices(self) -> list[int]:
        """For each parameter as the optimiser numbers them, group by group, its place in `parameters`."""
        places = {parameter: place for place, parameter in enumerate(self.parameters)}
        return [places[parameter] for group in self.optimizer.param_groups for parameter in group["params"]]

    def resumable_state(self) -> dict[str, Any]:
        """The rates are left out, because the schedule is replayed."""
        saved, stored = self.state_dict(), self._stored_indices()
        state = {"state": {stored[index]: value for index, value in saved["state"].items()}}
        return state | {key: saved[key] for key in ["loss_scaler"] if key in saved}

    def resume(self, saved: dict[str, Any]) -> None:
        current, stored = self.state_dict(), enumerate(self._stored_indices())
        current["state"] = {
            index: saved["state"][place] for index, place in stored if place in saved["state"]
        }
        self.load_state_dict(
            current | {key: saved[key] for key in ["loss_scaler"] if key in saved and key in current}
        )


class LossScalingOptimizer(Optimizer, AmpOptimWrapper):
    """For fp16, whose small gradients would otherwise round to zero."""


def build_optimizer(network: nn.Module, config: OptimWrapperConfig, dtype: torch.dtype) -> Optimizer:
    settings = {key: value for key, value in config.to_dict().items() if value}
    parameters = list(network.parameters())
    groups: list[dict[str, Any]] = [{"params": parameters}]
    if settings.pop("paramwise_cfg", None) and config.paramwise_cfg:
        parameters = [parameter for parameter in parameters if parameter.requires_grad]
        groups = parameter_groups(network, config.optimizer, config.paramwise_cfg)
    settings["optimizer"] = OPTIMIZERS.build({**config.optimizer, "params": groups})
    return (LossScalingOptimizer if dtype == torch.float16 else Optimizer)(parameters, **settings)


def parameter_groups(
    network: nn.Module, optimizer: dict[str, Any], rules: ParamwiseConfig
) -> list[dict[str, Any]]:
    """As mmengine reads `paramwise_cfg`, but a match in `custom_keys` replaces only the factors it gives."""
    groups = defaultdict(list)
    custom_keys = rules.custom_keys or {}
    longest_first = sorted(sorted(custom_keys), key=len, reverse=True)
    for name, parameter in network.named_parameters():
        if not parameter.requires_grad:
            continue
        owner, _, own_name = name.rpartition(".")
        settings = _factors(network.get_submodule(owner), own_name, parameter, rules)
        settings |= next((custom_keys[key] for key in longest_first if key in f"network.{name}"), {})
        settings.setdefault("lr", optimizer["lr"] * settings["lr_mult"])
        if "weight_decay" in optimizer:
            settings.setdefault("weight_decay", optimizer["weight_decay"] * settings["decay_mult"])
        groups[tuple(sorted(settings.items()))].append(parameter)
    return [{"params": parameters, **dict(settings)} for settings, parameters in groups.items()]


def _factors(owner: nn.Module, name: str, parameter: Tensor, rules: ParamwiseConfig) -> dict[str, float]:
    is_norm, is_bias = isinstance(owner, _NORMS), name == "bias"
    is_depthwise = isinstance(owner, nn.Conv2d) and owner.in_channels == owner.groups
    decays = [
        (is_norm, rules.norm_decay_mult),
        (is_bias, rules.bias_decay_mult),
        (is_depthwise, rules.dwconv_decay_mult),
        (parameter.ndim == 1, rules.flat_decay_mult),
    ]
    scales_rate = is_bias and not is_norm and rules.bias_lr_mult is not None
    return {
        "lr_mult": (rules.bias_lr_mult or 0.0) if scales_rate else 1.0,
        "decay_mult": next((factor for applies, factor in decays if applies and factor is not None), 1.0),
    }
