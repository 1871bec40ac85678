"""Frozen image features of what is around the hands, which tell a spoon from a knife."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import lru_cache

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from h2o_former.datasets.takes import CameraFrame, Take
from h2o_former.engine.accelerator import Accelerator
from h2o_former.engine.code_fingerprint import ESTIMATING_CODE, code_fingerprint
from h2o_former.engine.prediction import join_predictions, predict_each
from h2o_former.inference.sources.base import KeypointSource, WrappedSource
from h2o_former.io.hashing import digest
from h2o_former.io.images import resize
from h2o_former.models.estimators.backbone import Backbone
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.skeleton import FINGERTIPS, OBJECT
from h2o_former.structures.takes import nearest
from h2o_former.structures.tensor_dataclass import TensorDataclass, in_batches

# What is in the hands changes slowly, so the frames in between take the nearest one's features.
_PER_SECOND = 7.5
_CROP_SIZE, _CELL_SIZE = 126, 14
# A crop's side is this many times the hands' extent, within these shares of the picture's shorter side.
_MARGIN, _SIDES = 1.3, (0.7, 1.3)
# The standard deviation of the Gaussian around each grasp, as a share of the crop's side.
_GRASP_SIGMA = 0.14
_GREY = (110, 110, 110)
_BATCH_SIZE = 16


@dataclass(frozen=True, eq=False)
class _Crops(TensorDataclass):
    """`images` (B, size, size, 3), and `weights` (B, cells, cells) that sum to 1 and peak at the grasps."""

    images: Tensor
    weights: Tensor


def crop_hands(frame: CameraFrame, xyz: np.ndarray, present: np.ndarray) -> _Crops:
    """One frame's crop, given its keypoints. With no hand, it is the middle of the picture."""
    height, width = frame.image.shape[:2]
    centre, side = np.array([width, height]) / 2, float(min(width, height))
    grasps = centre[None]
    if present[:OBJECT].any():
        pixels = frame.camera.to_pixels(xyz[:OBJECT][present[:OBJECT]]).clip(0, (width, height))
        low, high = pixels.min((0, 1)), pixels.max((0, 1))
        centre, side = (
            (low + high) / 2,
            np.clip(_MARGIN * (high - low).max(), _SIDES[0] * side, _SIDES[1] * side),
        )
        grasps = pixels[:, FINGERTIPS[:3]].mean(1)
    # A warp does not average, so it makes the crop at nearly the picture's own scale, which is then shrunk.
    size = _CROP_SIZE * max(1, round(side / _CROP_SIZE / 2))
    to_image = np.column_stack([np.eye(2) * side / size, centre - side / 2])
    crop = cv2.warpAffine(
        frame.image, to_image, (size, size), flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderValue=_GREY
    )
    along = (np.arange(_CROP_SIZE // _CELL_SIZE) + 0.5) * _CELL_SIZE / _CROP_SIZE - 0.5
    offsets = np.stack(np.meshgrid(along, along), axis=-1)[:, :, None] - (grasps - centre) / side
    weights = np.exp(-0.5 * np.square(offsets / _GRASP_SIGMA).sum(-1)).max(-1) + 1e-6
    return _Crops(
        torch.from_numpy(resize(crop, (_CROP_SIZE, _CROP_SIZE))),
        torch.from_numpy(weights / weights.sum()).float(),
    )


class AppearanceExtractor:
    """A frame's features are those at the grasps minus those of its whole crop.

    The room and the light are in both, so the difference is mostly about the hands and what they hold.
    """

    def __init__(self, backbone: str, accelerator: Accelerator) -> None:
        with torch.random.fork_rng(devices=[]):
            self.backbone = Backbone(backbone, (_CROP_SIZE, _CROP_SIZE), [_CELL_SIZE])
            self.backbone.load_pretrained()
        self.accelerator, self.width = accelerator, self.backbone.channels[0]
        accelerator.place(self.backbone).eval()

    def predict(self, batch: _Crops) -> Tensor:
        cells = functional.layer_norm(self.backbone(batch.images)[0].float().movedim(1, -1), [self.width])
        return ((cells * batch.weights[..., None]).sum((1, 2)) - cells.mean((1, 2))).half()

    def _features(self, frames: Iterable[CameraFrame], keypoints: Keypoints) -> Tensor:
        crops = map(crop_hands, frames, keypoints.xyz.numpy(), keypoints.present.numpy())
        return join_predictions(predict_each(self, in_batches(crops, _BATCH_SIZE), self.accelerator))

    def add_to(self, keypoints: Keypoints, take: Take) -> Keypoints:
        """For a take that has been gone through once, and its keypoints."""
        times_s = take.times_s
        ticks = times_s[0] + np.arange(math.floor((times_s[-1] - times_s[0]) * _PER_SECOND) + 1) / _PER_SECOND
        places = np.unique(nearest(times_s, ticks))
        features = self._features(
            take.again(places.tolist()).map(lambda frame: frame, threads=1), keypoints[places]
        )
        return replace(keypoints, appearance=features[nearest(times_s[places], times_s)])

    def stream(self) -> Callable[[Keypoints, CameraFrame], Keypoints]:
        """The same for frames as they arrive."""
        last_s, features = -math.inf, torch.zeros(0)

        def step(keypoints: Keypoints, frame: CameraFrame) -> Keypoints:
            nonlocal last_s, features
            if frame.time_s - last_s > 0.99 / _PER_SECOND:
                last_s, features = frame.time_s, self._features([frame], keypoints[None])[0]
            return replace(keypoints, appearance=features)

        return step


# Every fold of a sweep, and every member of an ensemble, asks for the same one.
appearance_extractor = lru_cache(maxsize=1)(AppearanceExtractor)


class AppearanceSource(WrappedSource):
    """Another source's keypoints, with appearance features."""

    def __init__(self, source: KeypointSource, extractor: AppearanceExtractor) -> None:
        super().__init__(source)
        self.extractor = extractor
        self.info = replace(source.info, feature_width=extractor.width, needs_whole_take=True)

    @property
    def fingerprint(self) -> str:
        runtime = [self.extractor.backbone.name, str(self.extractor.accelerator.dtype)]
        return digest([self.source.fingerprint, runtime, code_fingerprint(ESTIMATING_CODE, [])])

    def keypoints(self, take: Take) -> Keypoints:
        return self.extractor.add_to(replace(self.source.keypoints(take), features=None), take)
