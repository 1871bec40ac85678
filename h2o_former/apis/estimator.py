"""A trained estimator, run over a dataset's frames and clips."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from mmengine.dist import barrier, get_dist_info
from tqdm import tqdm

from h2o_former.datasets.cache import cache_root
from h2o_former.datasets.frame_dataset import FrameDataset
from h2o_former.datasets.keypoint_cache import CachedTake
from h2o_former.datasets.reader import Reader
from h2o_former.engine.building import load_trained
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
    location: A checkpoint, a work directory or an export.
    precision: By default fp32 if its config asked for that, and otherwise automatic.
    loader: `batch_size` and `num_workers`; by default its config's `test_dataloader`.
    """

    def __init__(
        self, location: str | Path, device: str = "auto", precision: str | None = None,
        cache_dir: str | Path | None = None, loader: Mapping[str, Any] | None = None,
    ) -> None:  # fmt: skip
        self.network: Estimator
        self.checkpoint, self.network, self.compute = load_trained(location, "pose", device, precision)
        self.cache_dir = cache_root(cache_dir)
        self.loader = loader or {**self.checkpoint.config["test_dataloader"], "num_workers": "auto"}

    def _batches(self, reader: Reader, frames: Sequence[Frame], shared: bool) -> Iterable[Any]:
        source = FrameDataset(reader, frames, self.network.image_size)
        return _progress(ordered_loader(source, self.loader, self.compute, shared=shared))

    def frame_keypoints(self, reader: Reader, frames: Sequence[Frame]) -> Keypoints:
        return predict_all(self.network, self._batches(reader, frames, shared=True), self.compute)

    def clip_keypoints(self, reader: Reader, clips: Sequence[Clip]) -> list[Keypoints]:
        """Every frame of each clip, from the cache, which is filled a take at a time."""
        needed: dict[str, set[Frame]] = defaultdict(set)
        for clip in clips:
            needed[clip.take].update(clip.frames)
        made_by = [self.checkpoint.fingerprint, type(self.checkpoint).__name__, str(self.compute.dtype)]
        takes = {
            take: CachedTake(self.cache_dir, made_by, reader, sorted(frames))
            for take, frames in needed.items()
        }

        rank, ranks = get_dist_info()
        ours = [(take, missing) for take in list(takes.values())[rank::ranks] if (missing := take.missing())]
        made = self._estimate_runs(reader, [missing for _, missing in ours])
        for (take, missing), keypoints in zip(ours, made, strict=True):
            take.add(missing, keypoints)
        barrier()
        for take in takes.values():
            if take.missing():
                take.read()  # Another rank has filled it.
                if take.missing():
                    raise InputError(
                        f"{take.path}: lacks frames; all processes must share the cache's folder"
                    )
        return [takes[clip.take].select(clip.numbers) for clip in clips]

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
