"""The trained part of the fine-tuned `hands`, which corrects the tracker's joints."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from h2o_former.errors import ConfigError
from h2o_former.models.estimators.hands.landmark_network import LandmarkNetwork
from h2o_former.models.estimators.hands.regression import HandRegression
from h2o_former.models.estimators.masking import batch_mean
from h2o_former.registry import ESTIMATORS
from h2o_former.structures.batches import HandBatch
from h2o_former.structures.labels import LabelSet
from h2o_former.structures.skeleton import OBJECT, POINTS, SLOTS

_LOSS_WEIGHT = 30


@ESTIMATORS.register_module()
class HandsEstimator(nn.Module):
    """Adds two corrections to a tracked hand. The tracker itself is not trained, so it forgets nothing.

    A regression on the tracked joints learns where the dataset puts each joint, and how far away its hands
    are. A copy of the landmark network then learns the rest from the crop.

    Args:
        image_size: Larger frames are shrunk to this for training.
        trained_layers: How many of the copy's last layers are trained, of its 23.
        ridge: How strongly the regression is held to no correction of the joints.
    """

    task = "hands"
    provides = frozenset(SLOTS[:OBJECT])

    def __init__(
        self,
        labels: LabelSet,
        image_size: Sequence[int] = (1280, 720),
        trained_layers: int = 23,
        ridge: float = 0.1,
        dropout: float = 0.2,
    ) -> None:
        super().__init__()
        self.image_size, self.ridge = (image_size[0], image_size[1]), ridge
        self.landmarks = LandmarkNetwork().requires_grad_(False)
        layers = self.landmarks.backbone
        if trained_layers not in range(len(layers) + 1) or ridge <= 0:
            raise ConfigError(
                f"model.trained_layers must be from 0 to {len(layers)}, and model.ridge above 0"
            )
        layers[len(layers) - trained_layers :].requires_grad_(True)
        self.dropout = nn.Dropout(dropout)
        self.head = nn.Linear(self.landmarks.presence.in_features, 1 + 3 * POINTS)
        for parameter in self.head.parameters():
            nn.init.zeros_(parameter)
        self.regression = HandRegression()

    def predict(self, batch: HandBatch) -> Tensor:
        """(B, 21, 3), in metres."""
        features = self.landmarks.backbone(batch.crops.permute(0, 3, 1, 2) / 255).mean((2, 3))
        with torch.autocast(features.device.type, enabled=False):
            xyz = self.regression(batch.tracked)
            out = self.head(self.dropout(features.float())) * batch.found[:, None]
            # The first output moves the whole hand along its line of sight.
            offsets = 0.01 * out[:, 1:].unflatten(1, (POINTS, 3)) @ batch.axes
            return xyz + 0.03 * out[:, :1, None] * xyz.mean(1, keepdim=True) + offsets

    def loss(self, batch: HandBatch) -> dict[str, Tensor]:
        assert batch.truth is not None and batch.known is not None
        return {
            "loss_xyz": _LOSS_WEIGHT
            * batch_mean((self.predict(batch) - batch.truth).norm(dim=-1), batch.known)
        }
