"""Parts that several classifiers share."""

from functools import partial
from typing import Any

import torch
from timm.models.vision_transformer import Block
from torch import Tensor, nn
from torch.nn import functional

from h2o_former.registry import ConfigError


def check_sizes(**sizes: object) -> None:
    for name, size in sizes.items():
        if type(size) is not int or size < 1:
            raise ConfigError(f"model.{name} is {size!r}; give a whole number from 1 up")


def check_shares(**shares: object) -> None:
    for name, share in shares.items():
        if not isinstance(share, int | float) or not 0 <= share <= 1:
            raise ConfigError(f"model.{name} is {share!r}; give a number from 0 to 1")


class Standardise(nn.Module):
    """Zero mean and unit variance for each channel, by running figures over the valid training values.

    Unlike batch norm it skips absent values, and works on a batch of one frame.
    """

    MOMENTUM = 0.02
    mean: Tensor
    square: Tensor
    weight: Tensor

    def __init__(self, width: int, least_deviation: float) -> None:
        super().__init__()
        self.least_variance = least_deviation**2
        for name in ("mean", "square", "weight"):
            self.register_buffer(name, torch.zeros(width))

    def forward(self, values: Tensor, valid: Tensor) -> Tensor:
        """Both are (B, N, width). The result is 0 where `valid` is 0."""
        if self.training:
            kept = values.detach() * valid
            self.mean.lerp_(kept.mean((0, 1)), self.MOMENTUM)
            self.square.lerp_(kept.square().mean((0, 1)), self.MOMENTUM)
            self.weight.lerp_(valid.mean((0, 1)), self.MOMENTUM)
        weight = self.weight.clamp(min=1e-12)
        mean = self.mean / weight
        variance = (self.square / weight - mean.square()).clamp(min=self.least_variance)
        # A channel that training never saw has untrained weights, so it stays silent.
        return (values - mean) * (variance.rsqrt() * (self.weight > 0)) * valid


class ActionEncoder(nn.Module):
    """A pre-norm transformer over a learnable action token and a clip's tokens.

    Args:
        affine: Whether it has biases and norm gains. Without them every parameter is a matrix.
    """

    def __init__(
        self, width: int, layers: int, heads: int, mlp_ratio: float, drop_path: float = 0, affine: bool = True
    ) -> None:
        super().__init__()
        if width % heads:
            raise ConfigError(f"model.width is {width}, which model.heads ({heads}) does not divide")
        norm = partial(nn.LayerNorm, elementwise_affine=affine)
        settings: dict[str, Any] = dict(qkv_bias=affine, proj_bias=affine, norm_layer=norm)
        self.token = nn.Parameter(0.02 * torch.randn(1, width))
        self.blocks = nn.ModuleList(
            Block(width, heads, mlp_ratio, drop_path=drop_path, **settings) for _ in range(layers)
        )
        self.norm = norm(width)

    def forward(self, tokens: Tensor, real: Tensor) -> Tensor:
        """Tokens (B, N, width), of which `real` (B, N) are not padding, to the action token (B, width)."""
        tokens = torch.cat([self.token.expand(tokens.shape[0], -1, -1), tokens], dim=1)
        mask = functional.pad(real, (1, 0), value=True)[:, None, None]
        for block in self.blocks:
            tokens = block(tokens, attn_mask=mask)
        return self.norm(tokens[:, 0])
