"""What every estimator does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from h2o_former.registry import ConfigError
from h2o_former.structures.batches import FrameBatch
from h2o_former.structures.keypoints import Keypoints


class Estimator(nn.Module, ABC):
    """Frames to keypoints. A subclass is built with `labels: LabelSet` and its config's settings.

    Building reads no weights: `load_pretrained` does, when a fresh training run starts. Callers
    may use autocast; coordinates and losses stay in fp32 regardless.

    Attributes:
        image_size: The (width, height) that it takes.
        provides: Which of `INPUTS` its keypoints hold.
        feature_width: The width of its appearance features, or 0.
    """

    feature_width = 0

    def __init__(self, image_size: Sequence[int], provides: Sequence[str]) -> None:
        super().__init__()
        if len(image_size) != 2 or not all(
            isinstance(side, int) and 32 <= side <= 4096 for side in image_size
        ):
            raise ConfigError(f"model.image_size is {image_size!r}; give a width and height from 32 to 4096")
        self.image_size = (image_size[0], image_size[1])
        self.provides = frozenset(provides)

    @abstractmethod
    def load_pretrained(self) -> None:
        """Load the starting weights that the config names, if any."""

    @abstractmethod
    def loss(self, batch: FrameBatch) -> dict[str, Tensor]:
        """Weighted terms, each named `loss_...`, whose sum is minimised."""

    @abstractmethod
    def forward(self, images: Tensor) -> tuple[Tensor, ...]:
        """The heavy part, which can run in lower precision. It takes RGB bytes and returns fp32."""

    @abstractmethod
    def decode(self, outputs: Sequence[Tensor], intrinsics: Tensor) -> Keypoints:
        """The light part, which needs fp32."""

    def predict(self, batch: FrameBatch) -> Keypoints:
        outputs = self(batch.images)
        with torch.autocast(batch.images.device.type, enabled=False):
            return self.decode(outputs, batch.intrinsics)
