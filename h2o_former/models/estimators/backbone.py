"""A timm network as a source of feature maps."""

from collections.abc import Sequence

import timm
import torch
from einops import rearrange
from timm.layers import freeze_batch_norm_2d
from torch import Tensor, nn

from h2o_former.errors import InputError
from h2o_former.registry import ConfigError


class Backbone(nn.Module):
    """RGB bytes (B, H, W, 3) to the network's last feature map at each of `strides`."""

    mean: Tensor
    std: Tensor

    def __init__(self, name: str, strides: Sequence[int], frozen_norm: bool = False) -> None:
        super().__init__()
        # timm also takes hub addresses and folders, which a stranger's checkpoint must not choose.
        if ":" in name or not timm.is_model(name):
            raise ConfigError(f"model.backbone: timm has no model named {name!r}")
        self.name = name
        network = timm.create_model(name, features_only=True)
        last_at = {stride: level for level, stride in enumerate(network.feature_info.reduction())}
        if not set(strides) <= set(last_at):
            raise ConfigError(f"model.backbone: {name} has strides {list(last_at)}, not {list(strides)}")
        self.levels = [last_at[stride] for stride in strides]
        self.channels = [network.feature_info.channels()[level] for level in self.levels]
        self.channels_last_maps = getattr(network, "output_fmt", "NCHW") == "NHWC"
        self.network = freeze_batch_norm_2d(network) if frozen_norm else network
        for key in ("mean", "std"):
            values = 255 * torch.tensor(network.pretrained_cfg[key])
            self.register_buffer(key, values, persistent=False)

    def load_pretrained(self) -> None:
        try:
            source = timm.create_model(self.name, features_only=True, pretrained=True)
        except (OSError, RuntimeError) as error:
            raise InputError(
                f"{self.name}: could not get its weights ({type(error).__name__}); "
                "connect to huggingface.co, or set model.pretrained=False"
            ) from error
        self.network.load_state_dict(source.state_dict())

    def forward(self, images: Tensor) -> list[Tensor]:
        maps = self.network(rearrange((images - self.mean) / self.std, "b h w c -> b c h w"))
        chosen = [maps[level] for level in self.levels]
        return [rearrange(m, "b h w c -> b c h w") for m in chosen] if self.channels_last_maps else chosen
