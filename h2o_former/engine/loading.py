"""Data loaders whose every random choice follows from the seed, the epoch and the sample."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Protocol

import numpy as np
import torch
from mmengine.dist import get_dist_info
from torch.utils.data import DataLoader

from h2o_former.engine.compute import Compute
from h2o_former.errors import InputError
from h2o_former.structures.bundle import Bundle

Draw = tuple[int, int]


class BatchSource(Protocol):
    """A dataset that makes a whole batch from (index, seed) pairs."""

    def __len__(self) -> int: ...

    def __getitems__(self, draws: Sequence[Draw]) -> Bundle: ...


class _TrainingDraws:
    """A shuffle for each epoch, in batches of one size, shared between the ranks."""

    def __init__(self, samples: int, batch_size: int, seed: int) -> None:
        self.samples, self.seed, self.epoch = samples, seed, 0
        self.rank, self.ranks = get_dist_info()
        self.batch_size = min(batch_size, math.ceil(samples / self.ranks))

    def set_epoch(self, epoch: int) -> None:
        self.epoch = epoch

    def __len__(self) -> int:
        return math.ceil(self.samples / (self.batch_size * self.ranks))

    def __iter__(self) -> Iterator[list[Draw]]:
        rng = np.random.default_rng([self.seed, self.epoch])
        # The last batch is filled from the first, since a short one upsets batch norm.
        order = np.resize(rng.permutation(self.samples), (len(self), self.ranks, self.batch_size))
        seeds = rng.integers(np.full_like(order, 2**62))
        for indices, batch_seeds in zip(
            order[:, self.rank].tolist(), seeds[:, self.rank].tolist(), strict=True
        ):
            yield list(zip(indices, batch_seeds, strict=True))


class _Batches:
    """Hands a worker's InputError back as a value, which DataLoader would bury in a traceback."""

    def __init__(self, source: BatchSource) -> None:
        self.source = source
        self.metainfo: dict[str, Any] = {}  # mmengine warns of a dataset that has none.

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, draws: Sequence[Draw]) -> Bundle | InputError:
        try:
            return self.source.__getitems__(draws)
        except InputError as error:
            return error


class _Loader(DataLoader):
    def __init__(
        self, source: BatchSource, draws: Any, settings: Mapping[str, Any], compute: Compute, reused: bool
    ) -> None:
        workers = min(compute.loader_workers(settings["num_workers"]), len(draws))
        super().__init__(
            _Batches(source),  # type: ignore[arg-type]
            batch_size=None,
            sampler=draws,
            num_workers=workers,
            persistent_workers=reused and workers > 0,
            generator=torch.Generator(),  # Or it would draw from the global one.
            pin_memory=compute.device.type == "cuda",
        )

    def __iter__(self) -> Iterator[Bundle]:  # type: ignore[override]
        for batch in super().__iter__():
            if isinstance(batch, InputError):
                raise batch
            yield batch


def training_loader(
    source: BatchSource, settings: Mapping[str, Any], compute: Compute, seed: int
) -> DataLoader:
    return _Loader(source, _TrainingDraws(len(source), settings["batch_size"], seed), settings, compute, True)


def ordered_loader(
    source: BatchSource, settings: Mapping[str, Any], compute: Compute, seed: int = 0, shared: bool = True
) -> DataLoader:
    """Every sample once, in order. If `shared`, each rank takes its own run of the batches."""
    draws = list(enumerate(np.random.default_rng(seed).integers(2**62, size=len(source)).tolist()))
    size = settings["batch_size"]
    batches = [draws[start : start + size] for start in range(0, len(draws), size)]
    rank, ranks = get_dist_info() if shared else (0, 1)
    share = batches[len(batches) * rank // ranks : len(batches) * (rank + 1) // ranks]
    return _Loader(source, share, settings, compute, False)
