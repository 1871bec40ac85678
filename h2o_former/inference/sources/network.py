"""A trained estimator, from a checkpoint or an export, as a keypoint source."""

import inspect
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path

import torch

from h2o_former.datasets.caches.store import cache_root
from h2o_former.datasets.frames.framing import Framing, focal_range
from h2o_former.datasets.takes import CameraFrame, Take, VideoTake
from h2o_former.engine.checkpoint import Checkpoint, StoredModel
from h2o_former.engine.code_fingerprint import ESTIMATING_CODE, code_fingerprint
from h2o_former.engine.config import LoaderConfig
from h2o_former.engine.metadata import EstimatorReference
from h2o_former.engine.plugins import is_built_in_estimator
from h2o_former.engine.prediction import Predictor, join_predictions, predict_each
from h2o_former.engine.training_data import trained_on
from h2o_former.geometry.camera import Camera
from h2o_former.inference.export_cache import ExportCache
from h2o_former.inference.exported import ExportedEstimator
from h2o_former.inference.loading import ModelLocation, load_estimator
from h2o_former.inference.skipping import estimate_with_skips
from h2o_former.inference.sources.base import KeypointSource, SourceInfo
from h2o_former.inference.sources.ensemble import mean_keypoints
from h2o_former.io.hashing import digest
from h2o_former.structures.batches import FrameBatch
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.skeleton import SLOTS
from h2o_former.structures.tensor_dataclass import in_batches

# Well above what bf16 changes.
_MOST_EXPORT_ERROR_M = 0.002
# A shorter video is over too soon for skipping to matter.
_SKIP_FROM_FRAMES = 150


class NetworkSource(KeypointSource):
    """Args:
    location: A checkpoint, a work directory or an export, or one that is already open.
    precision: By default fp32 if its config asked for that, and otherwise automatic.
    loader: The batch size, and the number of threads that read frames.
    flip: If it was trained with flips, average its answers for each frame and for its mirror image.
    """

    def __init__(
        self,
        location: ModelLocation,
        device: str | int = "auto",
        precision: str | None = None,
        loader: LoaderConfig | None = None,
        flip: bool = False,
        cache_dir: str | Path | None = None,
    ) -> None:
        self.model, self.network, self.accelerator = load_estimator(location, device, precision)
        self.exports, self.on_cpu = None, self.accelerator.device.type == "cpu"
        if self.on_cpu and isinstance(self.model, Checkpoint) and is_built_in_estimator(self.network):
            self.exports = ExportCache(self.model, cache_root(cache_dir), self.accelerator.dtype)
        self.flip = flip and self.model.trained_with_flips
        self.loader = loader or LoaderConfig(batch_size=self.model.config.test_dataloader.batch_size)
        self.framing = _framing(self.model, self.network.image_size)
        reference = EstimatorReference(
            path=str(self.model.path.resolve()),
            fingerprint=self.model.fingerprint,
            slots=[slot for slot in SLOTS if slot in self.network.provides],
        )
        self.info = SourceInfo(
            name=str(self.model.path),
            provides=self.network.provides,
            labels=self.model.labels,
            reference=reference,
            models=[self.model],
            feature_width=self.network.feature_width,
        )

    @cached_property
    def fingerprint(self) -> str:
        modules = filter(None, [inspect.getmodule(type(self.network))])
        runtime = [type(self.network).__name__, str(self.accelerator.dtype)]
        code = code_fingerprint(ESTIMATING_CODE, modules)
        return digest([self.model.fingerprint, vars(self.framing), runtime, code, self.flip])

    def trained_on(self) -> str:
        return str(trained_on(self.model))

    def assumed_camera(self, width: int, height: int) -> Camera:
        """The widest lens whose view fits inside that of the camera that it was trained on."""
        trained_with = self.model.metadata.camera
        assert trained_with is not None
        focal = trained_with.fx * max(width / trained_with.width, height / trained_with.height)
        return Camera(focal, focal, (width - 1) / 2, (height - 1) / 2, width, height)

    def keypoints(self, take: Take) -> Keypoints:
        # A dataset's scores must not depend on shortcuts or on what is in the cache, so it gets neither.
        expected = (take.expected_frames or 0) if isinstance(take, VideoTake) else 0
        estimate = self._quickest(expected)
        if not (self.on_cpu and take.is_video and expected >= _SKIP_FROM_FRAMES) or take.every_frame:
            threads = self.accelerator.loader_workers(self.loader.num_workers)
            return estimate(take.map(self._framed, threads))
        pieces = estimate_with_skips(
            take.map(lambda frame: frame, threads=1),
            lambda frames: estimate(map(self._framed, frames)),
            batch_size=4 * torch.get_num_threads(),
        )
        return join_predictions(pieces)

    def stream(self) -> Callable[[CameraFrame], Keypoints]:
        estimate = self._quickest(math.inf)
        return lambda frame: estimate([self._framed(frame)])[0]

    def _quickest(self, expected_frames: float) -> Callable[[Iterable[FrameBatch]], Keypoints]:
        """A function that runs the export if that pays. Its first frames are used to check the export."""
        network: Predictor | None = None if self.exports and expected_frames else self.network

        def estimate(frames: Iterable[FrameBatch]) -> Keypoints:
            nonlocal network
            batches = in_batches(frames, self.loader.batch_size)
            if network is None:
                assert self.exports
                first = next(batches)
                batches = chain([first], batches)
                export = self.exports.network_for(expected_frames, partial(self._agrees, first[:2]))
                network = export or self.network
            return self._estimate(network, batches)

        return estimate

    def _estimate(self, network: Predictor, batches: Iterator[FrameBatch]) -> Keypoints:
        if not self.flip:
            return join_predictions(predict_each(network, batches, self.accelerator))
        both_ways = chain.from_iterable((each, _mirrored(each)) for each in batches)
        answers = predict_each(network, both_ways, self.accelerator)
        return join_predictions(map(self._mean, answers, answers))

    def _mean(self, plain: Keypoints, of_mirror_image: Keypoints) -> Keypoints:
        mean = mean_keypoints([plain, of_mirror_image.mirrored()], [self.network.provides] * 2)
        return replace(mean, features=plain.features)

    def _agrees(self, batch: FrameBatch, export: ExportedEstimator) -> bool:
        ours, theirs = (
            next(predict_each(each, [batch], self.accelerator)) for each in (self.network, export)
        )
        return bool((ours.xyz - theirs.xyz).norm(dim=-1).median() < _MOST_EXPORT_ERROR_M)

    def _framed(self, frame: CameraFrame) -> FrameBatch:
        return self.framing(frame.image, frame.camera)


def _mirrored(batch: FrameBatch) -> FrameBatch:
    intrinsics = batch.intrinsics.clone()
    intrinsics[:, 2] = batch.images.shape[2] - 1 - intrinsics[:, 2]
    return FrameBatch(batch.images.flip(2), intrinsics)


def _framing(model: StoredModel, size: tuple[int, int]) -> Framing:
    cameras = filter(None, [model.metadata.camera])
    focals = model.metadata.focal_range or focal_range(cameras, size)
    return Framing(size, focals, model.config.augment.get("zoom", 0))
