"""Means over what is annotated."""

from torch import Tensor, distributed


def masked_mean(values: Tensor, weights: Tensor, dim: int) -> Tensor:
    """A weighted mean. It is 0 where there is no weight."""
    weights = weights.expand_as(values)
    return (values * weights).sum(dim) / weights.sum(dim).float().clamp(min=1e-12)


def batch_mean(values: Tensor, weights: Tensor) -> Tensor:
    """This rank's share of the weighted mean over all ranks, so gradients are those of one large batch."""
    weights = weights.expand_as(values)
    total = weights.sum().float()
    if distributed.is_available() and distributed.is_initialized():
        distributed.all_reduce(total)
        total = total / distributed.get_world_size()
    return (values * weights).sum() / total.clamp(min=1e-12)
