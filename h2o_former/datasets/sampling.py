"""Which frames of a clip a classifier sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from h2o_former.registry import ConfigError, check_choice

SAMPLER_KINDS = ("uniform", "segment-random", "all", "shuffled")
# Attention and smoothing grow with the square of this.
MAX_SAMPLED = 10_000


class Dice:
    """Random numbers for a batch. Each row depends on its own seed alone, whatever shares the batch."""

    def __init__(self, seeds: Sequence[int]) -> None:
        self._generators = [np.random.default_rng(seed) for seed in seeds]

    def uniform(self, *shape: int) -> Tensor:
        """(B, *shape), from 0 up to but not including 1."""
        return torch.from_numpy(np.stack([each.random(shape, np.float32) for each in self._generators]))

    def within(self, limit: float, *shape: int) -> Tensor:
        """(B, *shape), uniform between -limit and limit."""
        return (2 * self.uniform(*shape) - 1) * limit

    def normal(self, *shape: int) -> Tensor:
        """(B, *shape), standard normal."""
        rows = [each.standard_normal(shape, np.float32) for each in self._generators]
        return torch.from_numpy(np.stack(rows))

    def normal_per_frame(self, frames: Tensor, *shape: int) -> Tensor:
        """(B, N, *shape), standard normal. A frame that `frames` (B, N) repeats gets the same numbers."""
        ordered, order = frames.sort(1)
        ranks = (ordered.diff(dim=1, prepend=ordered[:, :1]) > 0).cumsum(1)
        places, counts = (
            torch.empty_like(ranks).scatter_(1, order, ranks).numpy(),
            (ranks[:, -1] + 1).tolist(),
        )
        values = np.empty((*frames.shape, *shape), np.float32)
        for each, row, count, out in zip(self._generators, places, counts, values, strict=True):
            each.standard_normal((count, *shape), np.float32).take(row, axis=0, out=out, mode="clip")
        return torch.from_numpy(values)


@dataclass(frozen=True)
class Sampler:
    """Cuts a clip into equal spans of time, and takes the frame on show at one instant of each.

    Frame i is on show from time i to i + 1. So a clip with fewer frames than segments repeats its
    frames in order, and is never padded or looped.

    Attributes:
        kind: `uniform` takes the middle of each span and `segment-random` a random instant.
            `shuffled` takes the uniform frames in random order. `all` takes every frame.
        segments: The number of spans. `all` ignores it.
    """

    kind: str = "uniform"
    segments: int = 32

    def __post_init__(self) -> None:
        check_choice(self.kind, SAMPLER_KINDS, "sampler.kind")
        if type(self.segments) is not int or not 1 <= self.segments <= MAX_SAMPLED:
            raise ConfigError(
                f"sampler.segments is {self.segments!r}; give a whole number from 1 to {MAX_SAMPLED:,}"
            )

    def counts(self, lengths: Tensor) -> Tensor:
        """(B,): how many of each clip's indices are not padding."""
        return lengths if self.kind == "all" else torch.full_like(lengths, self.segments)

    def indices(self, lengths: Tensor, dice: Dice) -> Tensor:
        """(B, N) frame indices for clips of `lengths` (B,). `all` pads with each clip's last frame."""
        if self.kind == "all":
            if lengths.max() > MAX_SAMPLED:
                raise ConfigError(
                    f"sampler 'all' takes up to {MAX_SAMPLED:,} frames, not {int(lengths.max()):,}"
                )
            return torch.arange(int(lengths.max())).minimum(lengths[:, None] - 1)
        instants = dice.uniform(self.segments) if self.kind == "segment-random" else 0.5
        spans = torch.arange(self.segments, dtype=torch.float64)
        indices = ((spans + instants) * lengths[:, None] / self.segments).long()
        if self.kind == "shuffled":
            return indices.gather(1, dice.uniform(self.segments).argsort(1))
        return indices
