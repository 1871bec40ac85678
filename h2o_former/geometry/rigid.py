"""Rotations and Procrustes fits. Points are rows, and a pose maps p to R p + t."""

import torch
from torch import Tensor


def transform(points: Tensor, rotation: Tensor, translation: Tensor) -> Tensor:
    """Move points (..., P, 3) by rotations (..., 3, 3) and translations (..., 3)."""
    return points @ rotation.mT + translation[..., None, :]


def rotation_matrix(axis_angle: Tensor) -> Tensor:
    """Rotation vectors (..., 3), in radians, to matrices (..., 3, 3)."""
    x, y, z = axis_angle.unbind(-1)
    zero = torch.zeros_like(x)
    cross = torch.stack([zero, -z, y, z, zero, -x, -y, x, zero], dim=-1).unflatten(-1, (3, 3))
    return torch.linalg.matrix_exp(cross)


def fit_rigid(source: Tensor, target: Tensor) -> tuple[Tensor, Tensor]:
    """The rotation, never a reflection, and translation that best move `source` onto `target`."""
    source_mean, target_mean = source.mean(-2, keepdim=True), target.mean(-2, keepdim=True)
    u, _, vh = torch.linalg.svd((target - target_mean).mT @ (source - source_mean))
    handedness = torch.linalg.det(u @ vh).sign()[..., None, None]
    rotation = torch.cat([u[..., :2], u[..., 2:] * handedness], dim=-1) @ vh
    return rotation, (target_mean - source_mean @ rotation.mT)[..., 0, :]


def align_similarity(source: Tensor, target: Tensor) -> Tensor:
    """`source` (..., P, 3) after the rotation, translation and scale that best fit `target`."""
    target_mean = target.mean(-2, keepdim=True)
    turned = (source - source.mean(-2, keepdim=True)) @ fit_rigid(source, target)[0].mT
    overlap = (turned * (target - target_mean)).sum((-2, -1), keepdim=True)
    return turned * overlap / turned.square().sum((-2, -1), keepdim=True).clamp(min=1e-12) + target_mean
