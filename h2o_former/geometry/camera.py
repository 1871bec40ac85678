"""Pinhole cameras: x right, y down, z forward, and pixel centres at whole numbers."""

import math
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

NEAREST_DEPTH_M = 0.02


@dataclass(frozen=True)
class Camera:
    """Intrinsics in pixels, for an image of `width` by `height`."""

    fx: float
    fy: float
    cx: float
    cy: float
    width: int
    height: int

    @classmethod
    def from_field_of_view(cls, horizontal_degrees: float, width: int, height: int) -> "Camera":
        focal = width / 2 / math.tan(math.radians(horizontal_degrees) / 2)
        return cls(focal, focal, (width - 1) / 2, (height - 1) / 2, width, height)

    @property
    def intrinsics(self) -> Tensor:
        """(4,): fx, fy, cx, cy."""
        return torch.tensor([self.fx, self.fy, self.cx, self.cy], dtype=torch.float32)

    @property
    def matrix(self) -> np.ndarray:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]])

    def resized(self, width: int, height: int) -> "Camera":
        """The camera of the same picture stretched to another size."""
        x, y = width / self.width, height / self.height
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return Camera(self.fx * x, self.fy * y, cx, cy, width, height)

    def zoomed(self, factor: float) -> "Camera":
        """Magnified about the principal point, at the same image size."""
        return replace(self, fx=self.fx * factor, fy=self.fy * factor)

    def mirrored(self) -> "Camera":
        """The camera of the picture flipped left to right."""
        return replace(self, cx=self.width - 1 - self.cx)


def _focal_and_centre(intrinsics: Tensor, points: Tensor) -> tuple[Tensor, Tensor]:
    aligned = intrinsics.reshape(*intrinsics.shape[:-1], *[1] * (points.ndim - intrinsics.ndim), 4)
    return aligned[..., :2], aligned[..., 2:]


def project(xyz: Tensor, intrinsics: Tensor) -> Tensor:
    """Points (*B, ..., 3) to pixels (*B, ..., 2), with intrinsics (*B, 4).

    A point nearer than NEAREST_DEPTH_M is taken at that depth, so pixels are always finite.
    """
    focal, centre = _focal_and_centre(intrinsics, xyz)
    return xyz[..., :2] / xyz[..., 2:].clamp(min=NEAREST_DEPTH_M) * focal + centre


def rays(uv: Tensor, intrinsics: Tensor) -> Tensor:
    """Pixels (*B, ..., 2) to (x/z, y/z), with intrinsics (*B, 4)."""
    focal, centre = _focal_and_centre(intrinsics, uv)
    return (uv - centre) / focal


def back_project(uv: Tensor, depth: Tensor, intrinsics: Tensor) -> Tensor:
    """Pixels (*B, ..., 2) at depths (*B, ...) to points (*B, ..., 3), with intrinsics (*B, 4)."""
    return torch.cat([rays(uv, intrinsics) * depth[..., None], depth[..., None]], dim=-1)


def in_view(xyz: Tensor, camera: Camera) -> Tensor:
    """Which of the points (..., 3) fall inside the image."""
    u, v = (project(xyz, camera.intrinsics) + 0.5).unbind(-1)
    inside = (u >= 0) & (u < camera.width) & (v >= 0) & (v < camera.height)
    return inside & (xyz[..., 2] > NEAREST_DEPTH_M)
