"""A trained estimator, run over a dataset's frames and clips."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.dist import barrier, get_dist_info
from tqdm import tqdm

from h2o_former.datasets.frame_dataset import FrameDataset
from h2o_former.datasets.keypoint_cache import KeypointCache, cache_root, read_entry, write_entry
from h2o_former.datasets.reader import Reader
from h2o_former.engine.building import restore_network
from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.engine.compute import Compute
from h2o_former.engine.inference import predict_all, predict_each
from h2o_former.engine.loading import ordered_loader
from h2o_former.errors import InputError
from h2o_former.models.estimators.base import Estimator
from h2o_former.structures.bundle import concatenate
from h2o_former.structures.index import Clip, Frame
from h2o_former.structures.keypoints import Keypoints


def _progress(batches: Iterable[Any]) -> Iterable[Any]:
    return tqdm(batches, desc="Estimating keypoints", unit="batch", disable=None, leave=False)


class TrainedEstimator:
    """Args:
    location: A checkpoint or a work directory.
    precision: By default fp32 if its config asked for that, and otherwise automatic.
    loader: `batch_size` and `num_workers`; by default its config's `test_dataloader`.
    """

    def __init__(
        self, location: str | Path, device: str = "auto", precision: str | None = None,
        cache_dir: str | Path | None = None, loader: Mapping[str, Any] | None = None,
    ) -> None:  # fmt: skip
        self.checkpoint = Checkpoint.load(location, "pose")
        self.compute = Compute.choose(device, precision or self.checkpoint.precision)
        self.network: Estimator = self.compute.place(restore_network(self.checkpoint))
        self.cache_dir = cache_root(cache_dir)
        self.loader = loader or {**self.checkpoint.config["test_dataloader"], "num_workers": "auto"}

    def _batches(self, reader: Reader, frames: Sequence[Frame], shared: bool) -> Iterable[Any]:
        source = FrameDataset(reader, frames, self.network.image_size)
        return _progress(ordered_loader(source, self.loader, self.compute, shared=shared))

    def frame_keypoints(self, reader: Reader, frames: Sequence[Frame]) -> Keypoints:
        return predict_all(self.network, self._batches(reader, frames, shared=True), self.compute)

    def clip_keypoints(self, reader: Reader, clips: Sequence[Clip]) -> list[Keypoints]:
        """Every frame of each clip, from the cache, which is filled a take at a time."""
        needed: dict[str, set[int]] = defaultdict(set)
        for clip in clips:
            needed[clip.take].update(clip.numbers)
        numbers = {take: sorted(found) for take, found in needed.items()}
        frames = {take: [Frame(take, number) for number in found] for take, found in numbers.items()}
        cache = KeypointCache(self.cache_dir, [self.checkpoint.fingerprint, str(self.compute.dtype)])
        paths = {take: cache.entry(reader, frames[take]) for take in frames}

        rank, ranks = get_dist_info()
        takes = {take: read_entry(path) for take, path in paths.items()}
        missing = [take for take in list(takes)[rank::ranks] if takes[take] is None]
        made = self._estimate_runs(reader, [frames[take] for take in missing])
        for take, keypoints in zip(missing, made, strict=True):
            write_entry(paths[take], keypoints)
        barrier()

        def cut(clip: Clip) -> Keypoints:
            whole = takes[clip.take] = takes[clip.take] or read_entry(paths[clip.take])
            if whole is None:
                raise InputError(f"{paths[clip.take]}: gone from the cache, which all processes must share")
            return whole[np.searchsorted(numbers[clip.take], clip.numbers)]

        return list(map(cut, clips))

    def _estimate_runs(self, reader: Reader, runs: Sequence[Sequence[Frame]]) -> Iterator[Keypoints]:
        """One loader serves all the runs, so that workers start once and batches are full."""
        batches = self._batches(reader, [frame for run in runs for frame in run], shared=False)
        predictions = predict_each(self.network, batches, self.compute)
        pending: list[Keypoints] = []
        for run in runs:
            while sum(map(len, pending)) < len(run):
                pending.append(next(predictions))
            joined = concatenate(pending)
            pending = [joined[len(run) :]]
            yield joined[: len(run)]
