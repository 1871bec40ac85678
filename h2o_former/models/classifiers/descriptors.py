"""Geometry that a small training set cannot teach: shapes, motions and contacts, frame by frame.

Points are (B, N, 21, 3), in metres. Lengths come out in decimetres or hand sizes, so all are near 1.
"""

from collections.abc import Sequence
from itertools import combinations

import torch
from torch import Tensor
from torch.nn.functional import normalize

from h2o_former.geometry.cuboid import UNIT_BOX
from h2o_former.models.classifiers.inputs import Part, real_frames
from h2o_former.structures.batches import ClipBatch
from h2o_former.structures.skeleton import FINGER_JOINTS, FINGERTIPS, HAND_BONES, OBJECT

_DM = 0.1
_ANCHORS = [0, *FINGERTIPS]
_KNUCKLES = [joints[0] for joints in FINGER_JOINTS[1:]]
_BONE_STARTS, _BONE_ENDS = map(list, zip(*HAND_BONES, strict=True))
_SPAN_STARTS, _SPAN_ENDS = map(list, zip(*combinations(_ANCHORS, 2), strict=True))
# The least-squares map from a box's points to its three edge vectors.
_TO_EDGES = (UNIT_BOX / UNIT_BOX.square().sum(0)).T
_SMOOTHING_FRAMES = 1.5
_FRAME_RATE = 30


def describe(batch: ClipBatch, slots: Sequence[int]) -> list[Part]:
    """Each of `slots` alone, then each pair of them. Coordinates of absent slots have no effect."""
    real = real_frames(batch)
    points, seen, parts = {}, {}, []
    for slot in slots:
        present = batch.keypoints.present[..., slot] & real
        seen[slot] = present.any(1, keepdim=True) & real
        points[slot] = _smooth(batch.keypoints.xyz[:, :, slot], present, batch.times)
        alone = _box if slot == OBJECT else _hand
        parts += [(_flat(alone(points[slot], present, batch)), seen[slot]), (present[..., None] * 1.0, real)]
    for first, second in combinations(slots, 2):
        pair = _hand_to_box if second == OBJECT else _hand_to_hand
        parts.append((_flat(pair(points[first], points[second])), seen[first] & seen[second]))
    return parts


def _flat(tensors: Sequence[Tensor]) -> Tensor:
    return torch.cat([tensor.flatten(2) for tensor in tensors], dim=-1)


def _smooth(points: Tensor, present: Tensor, times: Tensor) -> Tensor:
    """A Gaussian mean over present frames, which damps jitter and fills gaps. Zeros if there are none."""
    closeness = -0.5 * ((times[:, :, None] - times[:, None]) / _SMOOTHING_FRAMES).square()
    weights = torch.where(present[:, None], closeness, -1e30).softmax(-1)
    return (weights @ (points.flatten(2) * present[..., None])).view_as(points)


def _clip_mean(values: Tensor, present: Tensor) -> Tensor:
    """(B, N, C) to (B, 1, C)."""
    weights = present[..., None].to(values)
    return (values * weights).sum(1, keepdim=True) / weights.sum(1, keepdim=True).clamp(min=1)


def _change(values: Tensor) -> Tensor:
    """The next frame's values less the previous frame's."""
    padded = torch.cat([values[:, :1], values, values[:, -1:]], dim=1)
    return padded[:, 2:] - padded[:, :-2]


def _motion(values: Tensor, present: Tensor, batch: ClipBatch) -> list[Tensor]:
    """How values (B, N, C) differ from their mean over the clip, and how fast they change."""
    per_frame = _change(values) / _change(batch.times).clamp(min=1)[..., None]
    return [_compress(2 * (values - _clip_mean(values, present))), _compress(_FRAME_RATE * per_frame)]


def _compress(values: Tensor) -> Tensor:
    """Linear near 0 and a square root far from it, so that jumps do not drown small movements."""
    return values * (0.25 + values.abs()).rsqrt()


def _length(vectors: Tensor) -> Tensor:
    return torch.linalg.vector_norm(vectors, dim=-1)


def _palm_axes(joints: Tensor) -> Tensor:
    """(B, N, 3, 3): the rows point along, across and out of the palm. `joints` are from the wrist."""
    index, middle, ring, little = joints[:, :, _KNUCKLES].unbind(2)
    along = normalize(index + middle + ring + little, dim=-1, eps=1e-4)
    out = normalize(torch.linalg.cross(along, 3 * (index - little) + middle - ring), dim=-1, eps=1e-4)
    return torch.stack([along, torch.linalg.cross(out, along), out], dim=2)


def _hand(points: Tensor, present: Tensor, batch: ClipBatch) -> list[Tensor]:
    joints = points - points[:, :, :1]
    size = _clip_mean(_length(joints[:, :, _KNUCKLES]).mean(-1, keepdim=True), present)
    joints = joints / size.clamp(min=0.01)[..., None]
    axes = _palm_axes(joints)
    local = joints @ axes.mT
    bones = normalize(local[:, :, _BONE_ENDS] - local[:, :, _BONE_STARTS], dim=-1, eps=1e-4)
    spans = _length(joints[:, :, _SPAN_ENDS] - joints[:, :, _SPAN_STARTS])
    moving = _flat([points[:, :, _ANCHORS] / _DM, axes, local[:, :, FINGERTIPS], spans])
    return [
        points[:, :, 0] / _DM,
        axes,
        joints[:, :, 1:],
        local[:, :, 1:],
        bones,
        spans,
        *_motion(moving, present, batch),
    ]


def _edges(box: Tensor) -> Tensor:
    return _TO_EDGES.to(box) @ box


def _box(points: Tensor, present: Tensor, batch: ClipBatch) -> list[Tensor]:
    edges = _edges(points)
    pose = _flat([points[:, :, 0] / _DM, normalize(edges, dim=-1, eps=1e-4)])
    return [pose, _length(edges) / _DM, *_motion(pose, present, batch)]


def _hand_to_box(hand: Tensor, box: Tensor) -> list[Tensor]:
    edges, offsets = _edges(box) / _DM, (hand - box[:, :, :1]) / _DM
    local = offsets @ normalize(edges, dim=-1, eps=1e-4).mT
    gaps = _length((local.abs() - _length(edges)[:, :, None] / 2).clamp(min=0))
    return [offsets[:, :, _ANCHORS], local[:, :, _ANCHORS], _compress(gaps)]


def _hand_to_hand(left: Tensor, right: Tensor) -> list[Tensor]:
    offsets = (left[:, :, _ANCHORS, None] - right[:, :, None, _ANCHORS]) / _DM
    return [offsets[:, :, 0, 0], _compress(_length(offsets))]
