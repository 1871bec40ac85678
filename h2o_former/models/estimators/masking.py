"""Means over what is annotated."""

from torch import Tensor


def masked_mean(values: Tensor, weights: Tensor, dim: int | None = None) -> Tensor:
    """A weighted mean. With no weight it is 0 but still in the graph, which keeps ranks in step."""
    weights = weights.expand_as(values)
    return (values * weights).sum(dim) / weights.sum(dim).float().clamp(min=1e-12)
