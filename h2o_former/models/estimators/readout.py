"""From a query to its 21 points: heatmaps place them in the image, and their layout gives depth."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from einops import einsum, rearrange
from einops.layers.torch import EinMix
from torch import Tensor, nn

from h2o_former.geometry.camera import rays
from h2o_former.structures.skeleton import POINTS, SLOTS

_SIGMA_CELLS = 0.8
# How far the points of a hand or a held object typically lie from their middle.
_TYPICAL_SPREAD_M = 0.055
_TYPICAL_DEPTH_M = 0.45
_POINT_FEATURES = 16


class Heatmaps(NamedTuple):
    """What is read from the heatmaps.

    Attributes:
        log_probs: (B, 3, 21, H, W).
        pixels: (B, 3, 21, 2), the soft-argmax.
        blur: (B, 3, 21, 1), the log of each heatmap's variance in cells.
        features: (B, 3, 21, C), the feature map under each heatmap.
    """

    log_probs: Tensor
    pixels: Tensor
    blur: Tensor
    features: Tensor


class HeatmapReadout(nn.Module):
    """Each slot's query gives 21 kernels, and each kernel a heatmap over the feature map."""

    def __init__(self, width: int, map_width: int, image_size: tuple[int, int]) -> None:
        super().__init__()
        self.image_size = image_size
        # A fixed part for each slot lets the heatmaps learn before the matching has settled.
        self.slot_kernels = nn.Parameter(torch.randn(len(SLOTS), POINTS, map_width) * 0.02)
        self.query_kernels = nn.Linear(width, POINTS * map_width)
        nn.init.normal_(self.query_kernels.weight, std=1e-3)

    def _cells(self, maps: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The maps' column and row numbers, and a cell's size in pixels."""
        rows, columns = maps.shape[-2:]
        size = maps.new_tensor([self.image_size[0] / columns, self.image_size[1] / rows])
        return torch.arange(columns).to(maps), torch.arange(rows).to(maps), size

    def forward(self, embeddings: Tensor, feature_map: Tensor) -> Heatmaps:
        kernels = self.slot_kernels + 0.2 * self.query_kernels(embeddings).unflatten(-1, (POINTS, -1))
        flat_map = rearrange(feature_map, "b c h w -> b (h w) c")
        log_probs = (kernels.flatten(1, 2) @ flat_map.mT).log_softmax(-1)
        columns, rows, cell_size = self._cells(feature_map)
        cells = torch.stack(torch.meshgrid(columns, rows, indexing="xy"), dim=-1).flatten(0, 1)
        # One product gives each heatmap's mean, its second moment and the features under it.
        moments = torch.cat([cells, cells.square().sum(-1, keepdim=True)], dim=-1)
        probs = log_probs.clamp(min=-30).exp()  # Denormal numbers are very slow on some CPUs.
        expected = probs @ torch.cat([moments.expand(flat_map.shape[0], -1, -1), flat_map], dim=-1)
        mean, square, features = expected.unflatten(1, (len(SLOTS), POINTS)).tensor_split([2, 3], dim=-1)
        blur = (square - mean.square().sum(-1, keepdim=True)).detach().clamp(min=0.1).log()
        log_probs = rearrange(log_probs, "b (s p) (h w) -> b s p h w", p=POINTS, h=feature_map.shape[-2])
        return Heatmaps(log_probs, (mean + 0.5) * cell_size - 0.5, blur, features)

    def cross_entropy(self, log_probs: Tensor, pixels: Tensor) -> Tensor:
        """(B, 3, 21), against Gaussians at `pixels`. One outside the image lands on the nearest edge."""
        columns, rows, cell_size = self._cells(log_probs)
        centre = (pixels + 0.5) / cell_size - 0.5
        across, down = (
            (-0.5 * ((cells - centre[..., axis, None]) / _SIGMA_CELLS).square()).softmax(-1)
            for axis, cells in enumerate((columns, rows))
        )
        return -einsum((log_probs * across[..., None, :]).sum(-1), down, "b s p h, b s p h -> b s p")


def _per_slot_linear(inputs: int, outputs: int) -> nn.Module:
    return EinMix("b s i -> b s o", weight_shape="s i o", bias_shape="s o", s=len(SLOTS), i=inputs, o=outputs)


class Lifter(nn.Module):
    """Heatmap points to metres.

    It works on rays, not pixels, and predicts an entity's size, not its distance: distance is that
    size over the angle that the entity spans. So any zoom or camera gives the same metres. It also
    moves each point sideways, since a soft-argmax cannot leave the image.

    A large hand far away looks like a small one near by, so a second step rescales each entity
    in view of where the others are: a hand is at the depth of the object that it holds.
    """

    def __init__(self, width: int, map_width: int, hidden: int = 256) -> None:
        super().__init__()
        self.compress = nn.Linear(map_width, _POINT_FEATURES)
        self.embed = _per_slot_linear(width + POINTS * (_POINT_FEATURES + 3) + 2, hidden)
        self.mix = _per_slot_linear(hidden, hidden)
        self.out = _per_slot_linear(hidden, POINTS * 3 + 1)
        self.rescale = nn.Sequential(
            _per_slot_linear(hidden + len(SLOTS) * 4, hidden // 4),
            nn.SiLU(),
            _per_slot_linear(hidden // 4, 1),
        )
        for parameter in (*self.out.parameters(), *self.rescale[-1].parameters()):
            nn.init.zeros_(parameter)

    def forward(
        self, embeddings: Tensor, heatmaps: Heatmaps, intrinsics: Tensor, present: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Points (B, 3, 21, 3) before and after the second step, which heeds the `present` (B, 3) slots."""
        directions = rays(heatmaps.pixels, intrinsics)
        middle = directions.mean(-2, keepdim=True)
        spread = ((directions - middle).square().sum(-1, keepdim=True).mean(-2, keepdim=True) + 1e-3).sqrt()
        layout = 2 * (directions - middle) / spread
        points = torch.cat([layout.detach(), 0.3 * heatmaps.blur, self.compress(heatmaps.features)], dim=-1)
        place = 2 * middle.detach()
        hidden = F.silu(
            self.embed(torch.cat([0.5 * embeddings, points.flatten(2), place.flatten(2)], dim=-1))
        )
        hidden = hidden + F.silu(self.mix(hidden))
        out = self.out(hidden)
        offsets = out[..., 1:].unflatten(-1, (POINTS, 3))
        size = (math.log(_TYPICAL_SPREAD_M) + 0.1 * out[..., :1, None]).clamp(max=0).exp()
        depth = size / spread.detach() + 0.02 * offsets[..., 2:]
        alone = torch.cat([(directions + 0.02 * offsets[..., :2]) * depth, depth], dim=-1)

        centres = (alone.detach().mean(-2) - alone.new_tensor([0, 0, _TYPICAL_DEPTH_M])) / 0.03
        scene = (F.pad(centres, (0, 1), value=1) * present[..., None]).flatten(1)
        factor = self.rescale(torch.cat([hidden, scene[:, None].expand(-1, len(SLOTS), -1)], dim=-1))
        # Damped but not bounded: a tanh can saturate in the first steps, and never recover.
        return alone, alone * (0.3 * (factor / 3).asinh()).exp()[..., None]
