"""Cho and Baek's estimator: DETR, with keypoints in place of boxes."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from h2o_former.geometry.camera import back_project, project
from h2o_former.models.estimators.backbone import Backbone
from h2o_former.models.estimators.detr_weights import load_detr_weights
from h2o_former.models.estimators.masking import batch_mean, masked_mean
from h2o_former.models.estimators.queries import QueryEstimator, gather_queries
from h2o_former.models.estimators.transformer import QueryTransformer
from h2o_former.registry import ESTIMATORS
from h2o_former.structures.batches import FrameBatch
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.labels import LabelSet
from h2o_former.structures.skeleton import POINTS, SLOTS


class UvdCodec:
    """Points as u and v in fractions of the image, and depth.

    Depth is in metres for a 90 degree lens, as H2O's nearly is, and scales with the focal length:
    a zoomed view looks nearer, and the network is told nothing else about the camera.
    """

    def __init__(self, image_size: tuple[int, int]) -> None:
        self.image_size = image_size

    def _zoom(self, intrinsics: Tensor) -> Tensor:
        return 2 * intrinsics[:, 0, None, None] / self.image_size[0]

    def encode(self, xyz: Tensor, intrinsics: Tensor) -> Tensor:
        uv = (project(xyz, intrinsics) + 0.5) / xyz.new_tensor(self.image_size)
        return torch.cat([uv, (xyz[..., 2] / self._zoom(intrinsics))[..., None]], dim=-1)

    def decode(self, uvd: Tensor, intrinsics: Tensor) -> Tensor:
        pixels = uvd[..., :2] * uvd.new_tensor(self.image_size) - 0.5
        return back_project(pixels, uvd[..., 2] * self._zoom(intrinsics), intrinsics)


@ESTIMATORS.register_module()
class DetrEstimator(QueryEstimator):
    """Each query regresses its class and its 21 points.

    Args:
        pretrained: Start the backbone from timm's weights.
        detr_weights: Start backbone and transformer from a `transformers` DETR instead: a name on
            the Hugging Face hub, such as "facebook/detr-resnet-50", or a folder.
        keypoint_weight: Of the L1 distance, in both the matching cost and the loss.
    """

    def __init__(
        self,
        labels: LabelSet,
        image_size: Sequence[int] = (960, 540),
        backbone: str = "resnet50.a1_in1k",
        pretrained: bool = True,
        detr_weights: str | None = None,
        frozen_stride: int = 4,
        slots: Sequence[str] = SLOTS,
        width: int = 256,
        heads: int = 8,
        hidden: int = 2048,
        encoder_layers: int = 6,
        decoder_layers: int = 6,
        queries: int = 100,
        dropout: float = 0.1,
        keypoint_weight: float = 5.0,
        no_object_weight: float = 0.1,
    ) -> None:
        super().__init__(labels, image_size, slots, width, queries, no_object_weight)
        self.pretrained, self.detr_weights, self.keypoint_weight = pretrained, detr_weights, keypoint_weight
        self.codec = UvdCodec(self.image_size)
        # Freezing keeps what pretraining learnt; random layers have nothing to keep.
        self.backbone = Backbone(backbone, [32], frozen_norm=True, frozen_stride=frozen_stride * pretrained)
        self.project = nn.Conv2d(self.backbone.channels[0], width, 1)
        self.transformer = QueryTransformer(
            width, heads, hidden, dropout, encoder_layers, decoder_layers, queries
        )
        # No sigmoid, unlike DETR's boxes: keypoints can lie outside the image.
        last = nn.Linear(width, POINTS * 3)
        nn.init.constant_(last.bias, 0.5)
        nn.init.normal_(last.weight, std=1e-3)
        self.regress = nn.Sequential(
            nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU(), last
        )

    def load_pretrained(self) -> None:
        if self.pretrained and self.detr_weights:
            load_detr_weights(self, self.detr_weights)
        elif self.pretrained:
            self.backbone.load_pretrained()

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """Every decoder layer's queries, (L, B, Q, width)."""
        return (self.transformer(self.project(self.backbone(images)[0]))[0].float(),)

    def loss(self, batch: FrameBatch) -> dict[str, Tensor]:
        labels, (queries,) = batch.require_labels(), self(batch.images)
        with torch.autocast(queries.device.type, enabled=False):
            located = self.located(labels)
            target = self.codec.encode(labels.keypoints.xyz, batch.intrinsics)
            uvd = self.regress(queries).unflatten(-1, (POINTS, 3))
            errors = (uvd[:, :, None] - target[:, :, None]).abs().sum(-1)
            distance = self.keypoint_weight * masked_mean(errors, located[:, :, None], dim=-1)
            chosen, class_loss = self.match_and_classify(self.classify(queries), distance, labels)
            matched = distance.gather(-1, chosen.clamp(min=0)[..., None])[..., 0]
            return {"loss_class": class_loss, "loss_keypoints": batch_mean(matched.sum(0), located.any(-1))}

    def decode(self, outputs: Sequence[Tensor], intrinsics: Tensor) -> Keypoints:
        queries = outputs[0][-1]
        logits = self.classify(queries)
        scores, chosen = self.most_probable(logits)
        embeddings = gather_queries(queries, chosen)
        xyz = self.codec.decode(self.regress(embeddings).unflatten(-1, (POINTS, 3)), intrinsics)
        return self.keypoints(xyz, scores, gather_queries(logits, chosen), embeddings)
