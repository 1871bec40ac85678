"""Running an estimator on only some of a video's frames, and interpolating while little moves."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import torch
from torch import Tensor

from h2o_former.datasets.takes import CameraFrame
from h2o_former.geometry.cuboid import box_size, nearest_box
from h2o_former.structures.index import LONGEST_SKIP_S
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.skeleton import OBJECT
from h2o_former.structures.tensor_dataclass import concatenate

# If a slot's points move less than this on average, a straight line describes the movement well.
_STEADY_M = 0.03
_LONGEST_STRETCH = 8
_BATCH_BYTES = 128 * 2**20

Estimate = Callable[[Sequence[CameraFrame]], Keypoints]
Stretch = list[CameraFrame]


def estimate_with_skips(
    frames: Iterable[CameraFrame], estimate: Estimate, batch_size: int
) -> Iterator[Keypoints]:
    """Every frame's keypoints, a piece at a time.

    The last frame of each short stretch is estimated. The others are too if its keypoints are not like those
    of the stretch before.
    """
    last, last_s = None, 0.0
    for stretches in _batches(_stretches(frames), batch_size):
        ends = estimate([stretch[-1] for stretch in stretches])
        starts = concatenate([last or ends[:1], ends[:-1]])
        rows: list[int] = []
        shares: list[float] = []
        doubtful: dict[int, CameraFrame] = {}
        for row, (stretch, steady) in enumerate(zip(stretches, _is_steady(starts, ends), strict=True)):
            *between, end = stretch
            if not steady:
                doubtful |= dict(enumerate(between, len(rows)))
            rows += [row] * len(stretch)
            shares += [*((each.time_s - last_s) / (end.time_s - last_s) for each in between), 1.0]
            last_s = end.time_s
        keypoints = _interpolated(starts[rows], ends[rows], torch.tensor(shares).float())
        if doubtful:
            estimated = estimate(list(doubtful.values()))
            for whole, part in zip(keypoints.tensors(), estimated.tensors(), strict=True):
                whole[list(doubtful)] = part
        last = ends[-1:]
        yield keypoints


def _stretches(frames: Iterable[CameraFrame]) -> Iterator[Stretch]:
    """Each ends at most LONGEST_SKIP_S after the one before, unless it is a single frame."""
    stretch: Stretch = []
    last_s = -torch.inf
    for frame in frames:
        if stretch and (frame.time_s - last_s > LONGEST_SKIP_S or len(stretch) == _LONGEST_STRETCH):
            yield stretch
            stretch, last_s = [], stretch[-1].time_s
        stretch.append(frame)
    if stretch:
        yield stretch


def _batches(stretches: Iterable[Stretch], size: int) -> Iterator[list[Stretch]]:
    batch: list[Stretch] = []
    for stretch in stretches:
        batch.append(stretch)
        if len(batch) == size or sum(map(len, batch)) * stretch[0].image.nbytes > _BATCH_BYTES:
            yield batch
            batch = []
    if batch:
        yield batch


def _is_steady(start: Keypoints, end: Keypoints) -> Tensor:
    near = (end.xyz - start.xyz).norm(dim=-1).mean(-1) < _STEADY_M
    return ((start.present == end.present) & (near | ~end.present)).all(-1)


def _interpolated(start: Keypoints, end: Keypoints, shares: Tensor) -> Keypoints:
    blend = start.map(torch.clone)
    for values, ends in zip(blend.tensors(), end.tensors(), strict=True):
        values.lerp_(ends, shares.view(-1, *[1] * (values.ndim - 1)))
    # Points between two boxes at different angles are not quite a box.
    between = shares < 1
    size = box_size(start.xyz[:, OBJECT]).lerp(box_size(end.xyz[:, OBJECT]), shares[:, None])
    blend.xyz[between, OBJECT] = nearest_box(blend.xyz[between, OBJECT], size[between])
    return blend
