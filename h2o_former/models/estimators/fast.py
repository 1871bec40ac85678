"""Our estimator: a few queries over a small backbone, read out through heatmaps."""

from collections.abc import Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from h2o_former.geometry.camera import project
from h2o_former.geometry.cuboid import box_size, nearest_box
from h2o_former.models.estimators.backbone import Backbone
from h2o_former.models.estimators.masking import batch_mean, masked_mean
from h2o_former.models.estimators.queries import QueryEstimator, gather_queries
from h2o_former.models.estimators.readout import HeatmapReadout, Lifter
from h2o_former.models.estimators.transformer import QueryTransformer
from h2o_former.registry import ESTIMATORS
from h2o_former.structures.batches import FrameBatch
from h2o_former.structures.keypoints import PRESENT_FROM, Keypoints, PoseLabels
from h2o_former.structures.labels import LabelSet
from h2o_former.structures.skeleton import OBJECT, SLOTS


def _convolution(inputs: int, outputs: int, kernel: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, padding=kernel // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class _Upsample(nn.Module):
    """Merges a coarse map into the backbone's next finer one."""

    def __init__(self, coarse: int, fine: int, width: int) -> None:
        super().__init__()
        self.coarse, self.fine = _convolution(coarse, width, 1), _convolution(fine, width, 1)
        self.merge = _convolution(width, width, 3)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        fine = self.fine(fine)
        coarse = F.interpolate(self.coarse(coarse), fine.shape[-2:], mode="nearest")
        return self.merge((fine + coarse).relu_()).relu_()


@ESTIMATORS.register_module()
class FastEstimator(QueryEstimator):
    """Queries find the entities, and heatmaps their points.

    Args:
        pretrained: Start the backbone from timm's weights.
        frozen_stride: The pretrained layers down to this stride stay as they are. They hold few
            weights, but their large maps take a third of a training step.
        map_width: Channels of the stride-8 map that the heatmaps are read from.
    """

    box_sizes: Tensor

    def __init__(
        self,
        labels: LabelSet,
        image_size: Sequence[int] = (512, 288),
        backbone: str = "mobilenetv4_conv_small.e2400_r224_in1k",
        pretrained: bool = True,
        frozen_stride: int = 4,
        slots: Sequence[str] = SLOTS,
        width: int = 128,
        map_width: int = 64,
        encoder_layers: int = 0,
        decoder_layers: int = 2,
        queries: int = 6,
    ) -> None:
        super().__init__(labels, image_size, slots, width, queries, no_object_weight=0.5)
        self.pretrained = pretrained
        self.backbone = Backbone(backbone, [8, 16, 32], frozen_stride=frozen_stride * pretrained)
        fine, middle, coarse = self.backbone.channels
        self.project = _convolution(coarse, width, 1)
        self.transformer = QueryTransformer(width, 4, 2 * width, 0.0, encoder_layers, decoder_layers, queries)
        self.to_stride_16 = _Upsample(width, middle, 3 * map_width // 2)
        self.to_stride_8 = _Upsample(3 * map_width // 2, fine, map_width)
        self.locate = nn.Linear(width, 2)
        self.heatmaps = HeatmapReadout(width, map_width, self.image_size)
        self.lift = Lifter(width, map_width)
        # Each object's edge lengths, copied from the training labels; zero until it has been seen.
        self.register_buffer("box_sizes", torch.zeros(len(labels.objects), 3))

    def load_pretrained(self) -> None:
        if self.pretrained:
            self.backbone.load_pretrained()

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Every decoder layer's queries (L, B, Q, width), and the stride-8 map."""
        fine, middle, coarse = self.backbone(images)
        coarse = self.project(coarse)
        queries, encoded = self.transformer(coarse)
        return queries.float(), self.to_stride_8(self.to_stride_16(encoded, middle), fine).float()

    def loss(self, batch: FrameBatch) -> dict[str, Tensor]:
        labels, (queries, feature_map) = batch.require_labels(), self(batch.images)
        with torch.autocast(queries.device.type, enabled=False):
            self._remember_box_sizes(labels)
            truth, located = labels.keypoints.xyz, self.located(labels)
            pixels = project(truth, batch.intrinsics)
            # Matching looks only at an entity's middle, so spare queries need no heatmaps.
            fractions = (pixels / pixels.new_tensor(self.image_size)).clamp(0, 1)
            middles = masked_mean(fractions, located[..., None], dim=-2)
            distance = (self.locate(queries).sigmoid()[:, :, None] - middles[:, :, None]).abs().sum(-1)
            logits = self.classify(queries)
            chosen, class_loss = self.match_and_classify(logits, distance, labels)
            matched = distance.gather(-1, chosen.clamp(min=0)[..., None])[..., 0]

            # An entity out of view is still scored, so its best guess is trained too, gently.
            read = torch.where(chosen[-1] >= 0, chosen[-1], self.most_probable(logits[-1])[1])
            weights = labels.known * (labels.keypoints.scores * self.learnt_slots)[..., None]
            embeddings = gather_queries(queries[-1], read)
            heatmaps = self.heatmaps(embeddings, feature_map)
            steps = torch.stack(self.lift(embeddings, heatmaps, batch.intrinsics, located.any(-1)))
            return {
                "loss_class": 0.5 * class_loss,
                "loss_middle": batch_mean(matched.sum(0), located.any(-1)),
                "loss_heatmap": batch_mean(self.heatmaps.cross_entropy(heatmaps.log_probs, pixels), weights),
                "loss_xyz": 30 * batch_mean((steps - truth).norm(dim=-1), weights),
            }

    def _remember_box_sizes(self, labels: PoseLabels) -> None:
        boxes = labels.keypoints.object_probs * labels.located[:, OBJECT].all(-1, keepdim=True)
        counts = boxes.sum(0)[:, None]
        sizes = boxes.T @ box_size(labels.keypoints.xyz[:, OBJECT]) / counts.clamp(min=1)
        self.box_sizes.copy_(torch.where(counts > 0, sizes, self.box_sizes))

    def decode(self, outputs: Sequence[Tensor], intrinsics: Tensor) -> Keypoints:
        queries, feature_map = outputs[0][-1], outputs[1]
        logits = self.classify(queries)
        scores, chosen = self.most_probable(logits)
        embeddings = gather_queries(queries, chosen)
        xyz = self.lift(
            embeddings, self.heatmaps(embeddings, feature_map), intrinsics, scores >= PRESENT_FROM
        )[-1]
        keypoints = self.keypoints(xyz, scores, gather_queries(logits, chosen), embeddings)
        size = self.box_sizes[keypoints.object_probs.argmax(-1)]
        box = nearest_box(xyz[:, OBJECT], torch.where(size > 0, size, box_size(xyz[:, OBJECT])))
        return replace(keypoints, xyz=torch.cat([xyz[:, :OBJECT], box[:, None]], dim=1))
