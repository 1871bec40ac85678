"""A learning-rate schedule that stretches to any number of epochs."""

import math

from mmengine.optim import OptimWrapper
from mmengine.optim.scheduler import _ParamScheduler
from mmengine.registry import PARAM_SCHEDULERS


@PARAM_SCHEDULERS.register_module()
class WarmupCosineLR(_ParamScheduler):
    """Rises linearly over the first `warmup` share of the steps, then falls to zero along a cosine."""

    def __init__(
        self, optimizer: OptimWrapper, end: int, warmup: float = 0.05, by_epoch: bool = False
    ) -> None:
        self.warmup = warmup
        super().__init__(optimizer, "lr", end=end, by_epoch=by_epoch)

    def _get_value(self) -> list[float]:
        rise = min(1, (self.last_step + 1) / max(1, self.warmup * self.end))
        fall = (1 + math.cos(math.pi * self.last_step / self.end)) / 2
        return [base * rise * fall for base in self.base_values]
