"""Errors of the object's 6D pose, found from its 21 points by Procrustes and by PnP."""

from collections.abc import Iterator, Mapping

import torch
from torch import Tensor

from h2o_former.evaluation.metrics import MM_PER_M, Metrics, curve, mean
from h2o_former.geometry.camera import project
from h2o_former.geometry.cuboid import box_points, box_pose, box_size
from h2o_former.geometry.pnp import solve_pnp
from h2o_former.structures.keypoints import PoseLabels
from h2o_former.structures.skeleton import OBJECT

ROUTES = ("procrustes", "pnp")
# Frames times vertices at a time: few enough to stay in the processor's cache.
_CHUNK_POINTS = 2**16


def object_pose_metrics(
    xyz: Tensor, labels: PoseLabels, intrinsics: Tensor, meshes: Mapping[int, Tensor]
) -> Metrics:
    """ADD and 2D projection error of `xyz` (F, 3, 21, 3), on the frames that have a whole true box."""
    frames = labels.located[:, OBJECT].all(-1)
    if not frames.any():
        return {}
    guess, truth = xyz[frames, OBJECT].float(), labels.keypoints.xyz[frames, OBJECT]
    intrinsics, classes = intrinsics[frames], labels.object_class[frames]
    size = box_size(truth)
    boxes = box_points(size)
    rotation, translation, solved = solve_pnp(boxes, project(guess, intrinsics), intrinsics)
    true_then_routes = (box_pose(truth, size), box_pose(guess, size), (rotation, translation))
    poses = torch.stack([torch.cat([r, t[..., None]], dim=-1) for r, t in true_then_routes], dim=1)

    add, projection = errors = poses.new_empty(2, len(poses), len(ROUTES))
    for chunk, model in _models(classes, boxes, meshes):
        errors[:, chunk] = _errors(model, poses[chunk], intrinsics[chunk])

    kinds = {"mesh vertices" if index in meshes else "box points" for index in classes.unique().tolist()}
    metrics: Metrics = {
        "pose/object_model": " and ".join(sorted(kinds)),
        "pose/pnp_unsolved_frames": int((~solved).sum()),
    }
    for route, name in enumerate(ROUTES):
        for measure, unit, values in (("add", "mm", add), ("projection", "px", projection)):
            metrics |= mean(f"pose/{name}_{measure}_{unit}", values[:, route])
            metrics |= curve(f"pose/{name}_{measure}_curve", values[:, route])
    return metrics


def _models(classes: Tensor, boxes: Tensor, meshes: Mapping[int, Tensor]) -> Iterator[tuple[Tensor, Tensor]]:
    """Chunks of frame indices, each with its homogeneous model: (4, V) or (frames, 1, 4, V)."""
    for index in classes.unique().tolist():
        frames = (classes == index).nonzero()[:, 0]
        mesh = _columns(meshes[index].to(boxes)) if index in meshes else None
        points = boxes.shape[1] if mesh is None else mesh.shape[1]
        for chunk in frames.split(max(1, _CHUNK_POINTS // points)):
            yield chunk, _columns(boxes[chunk, None]) if mesh is None else mesh


def _columns(points: Tensor) -> Tensor:
    # With x, y and z each contiguous, the arithmetic below vectorises.
    return torch.nn.functional.pad(points.mT, (0, 0, 0, 1), value=1).contiguous()


def _errors(model: Tensor, poses: Tensor, intrinsics: Tensor) -> Tensor:
    """(2, F, routes): mean mm and pixels between the model at the first of `poses` and at the others."""
    xyz = (poses @ model).mT
    return torch.stack([_mean_distance(xyz) * MM_PER_M, _mean_distance(project(xyz, intrinsics))])


def _mean_distance(points: Tensor) -> Tensor:
    return (points[:, 1:] - points[:, :1]).square_().sum(-1).sqrt_().mean(-1)
