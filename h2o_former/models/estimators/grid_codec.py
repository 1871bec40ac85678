"""H+O's grid: points as offsets from the cell that holds their root, and back (Eq. 1 to 5)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from h2o_former.geometry.camera import NEAREST_DEPTH_M, back_project, project
from h2o_former.models.estimators.masking import masked_mean

CELL_PX = 32
CELL_DEPTH_M = 0.15
DEPTH_CELLS = 5
SHARPNESS = 2.0
CUT_OFF_PX = 75.0
CUT_OFF_M = 0.075


class GridCodec:
    """Cells (B, S, 3) are whole (u, v, z) indices, and offsets (B, S, 21, 3) are measured in cells.

    Point 0 is the root. A root beyond the grid belongs to the nearest border cell.
    """

    def __init__(self, image_size: Sequence[int]) -> None:
        self.columns, self.rows = image_size[0] // CELL_PX, image_size[1] // CELL_PX

    def _last_cell(self, like: Tensor) -> Tensor:
        return like.new_tensor([self.columns - 1, self.rows - 1, DEPTH_CELLS - 1])

    def flat_index(self, cells: Tensor) -> Tensor:
        """Cells (..., 3) to their places (...) in a grid flattened from (z, v, u)."""
        u, v, z = cells.unbind(-1)
        return (z * self.rows + v) * self.columns + u

    def cell_at(self, index: Tensor) -> Tensor:
        """The inverse of `flat_index`."""
        row = index // self.columns
        return torch.stack([index % self.columns, row % self.rows, row // self.rows], dim=-1)

    def encode(self, xyz: Tensor, located: Tensor, intrinsics: Tensor) -> tuple[Tensor, Tensor]:
        """Points (B, S, 21, 3) to cells and offsets.

        Where the root is not among the `located` points (B, S, 21), their mean chooses the cell.
        """
        # The first cell starts at the image's edge, half a pixel before the first pixel's centre.
        uv = (project(xyz, intrinsics) + 0.5) / CELL_PX
        points = torch.cat([uv, xyz[..., 2:] / CELL_DEPTH_M], dim=-1)
        mean = masked_mean(points, located[..., None], dim=-2)
        root = torch.where(located[..., :1], points[..., 0, :], mean)
        cells = root.floor().clamp(min=0).minimum(self._last_cell(root))
        return cells.long(), points - cells[..., None, :]

    def decode(self, cells: Tensor, offsets: Tensor, intrinsics: Tensor) -> Tensor:
        """Cells and offsets to points (B, S, 21, 3), in metres."""
        points = cells[..., None, :] + offsets
        depth = points[..., 2] * CELL_DEPTH_M
        # `project` takes very near points at NEAREST_DEPTH_M, so its inverse must too.
        xyz = back_project(points[..., :2] * CELL_PX - 0.5, depth.clamp(min=NEAREST_DEPTH_M), intrinsics)
        return torch.cat([xyz[..., :2], depth[..., None]], dim=-1)

    def activate(self, cells: Tensor, outputs: Tensor) -> Tensor:
        """The network's outputs (B, S, 21, 3) to offsets: a sigmoid keeps the root in its cell.

        In a border cell the sigmoid's outer half gives way to its tangent, which has no bound.
        """
        root = outputs[..., 0, :]
        outward = torch.where(root < 0, cells == 0, cells == self._last_cell(cells))
        root = torch.where(outward, 0.5 + root / 4, root.sigmoid())
        return torch.cat([root[..., None, :], outputs[..., 1:, :]], dim=-2)

    def confidence(self, offsets: Tensor, true_offsets: Tensor, located: Tensor) -> Tensor:
        """(B, S), from 0 to 1: how near the `located` points are, in the image and in depth."""
        error = offsets - true_offsets
        in_image = _closeness(error[..., :2].norm(dim=-1) * CELL_PX / CUT_OFF_PX)
        in_depth = _closeness(error[..., 2].abs() * CELL_DEPTH_M / CUT_OFF_M)
        return masked_mean((in_image + in_depth) / 2, located, dim=-1)


def _closeness(share_of_cut_off: Tensor) -> Tensor:
    """Eq. 5, rescaled to run from 1 at no distance to 0 at the cut-off."""
    return torch.expm1(SHARPNESS * (1 - share_of_cut_off).clamp(min=0)) / math.expm1(SHARPNESS)
