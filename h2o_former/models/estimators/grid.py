"""H+O's single-frame network (Tekin, Bogo and Pollefeys 2019)."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn

from h2o_former.models.estimators.backbone import Backbone
from h2o_former.models.estimators.base import Estimator
from h2o_former.models.estimators.darknet import Darknet19
from h2o_former.models.estimators.grid_codec import CELL_PX, GridCodec
from h2o_former.models.estimators.grid_head import CONFIDENCE, GridHead
from h2o_former.models.estimators.masking import masked_mean
from h2o_former.registry import ESTIMATORS, ConfigError
from h2o_former.structures.batches import FrameBatch
from h2o_former.structures.keypoints import PRESENT_FROM, Keypoints
from h2o_former.structures.labels import LabelSet
from h2o_former.structures.skeleton import POINTS, SLOTS

DARKNET = "darknet19"
TAKEN_CELL_WEIGHT = 5.0
EMPTY_CELL_WEIGHT = 0.1
# Eq. 7 names no unit. In metres the other terms would drown it.
POSE_UNIT_M = 0.1


class _Reading(NamedTuple):
    """What one cell for each slot says. Shapes start with (B, S)."""

    offsets: Tensor
    xyz: Tensor
    confidence_logits: Tensor
    verb_logits: Tensor
    noun_logits: Tensor


@ESTIMATORS.register_module()
class GridEstimator(Estimator):
    """A pose and a confidence in each cell of a 3D grid.

    Args:
        backbone: 'darknet19', or a timm model with maps at strides 16 and 32.
        pretrained: Start from timm's weights or, for Darknet, from the file `darknet_weights`.
        frozen_stride: A pretrained timm backbone's layers down to this stride stay as they are.
        slots: Which of left, right and object it estimates.
        classes: Whether it also learns the verb and the noun.
        width: The head's channels.
        present_confidence: The confidence that becomes a score of 0.5.
    """

    is_hand: Tensor

    def __init__(
        self,
        labels: LabelSet,
        image_size: Sequence[int] = (416, 416),
        backbone: str = DARKNET,
        pretrained: bool = True,
        darknet_weights: str | None = None,
        frozen_stride: int = 0,
        slots: Sequence[str] = SLOTS,
        classes: bool = True,
        width: int = 1024,
        present_confidence: float = 0.1,
    ) -> None:
        _check_settings(image_size, slots, width, present_confidence)
        if darknet_weights is not None and backbone != DARKNET:
            raise ConfigError(f"model.darknet_weights fits only {DARKNET}; set it to None for {backbone}")
        verbs, nouns = (len(labels.verbs), len(labels.objects)) if classes else (0, 0)
        learnt = [name for name, count in (("verb", verbs), ("object_class", nouns)) if count]
        super().__init__(image_size, [*slots, *learnt])
        self.verbs, self.nouns, self.objects = verbs, nouns, len(labels.objects)
        self.slots = [index for index, name in enumerate(SLOTS) if name in slots]
        self.register_buffer("is_hand", torch.tensor([SLOTS[s] != "object" for s in self.slots]), False)
        self.pretrained, self.darknet_weights = pretrained, darknet_weights
        self.present_logit = math.log(present_confidence / (1 - present_confidence))
        self.codec = GridCodec(image_size)
        self.backbone = (
            Darknet19()
            if backbone == DARKNET
            else Backbone(backbone, (16, 32), frozen_stride=frozen_stride * pretrained)
        )
        self.head = GridHead(self.backbone.channels, width, len(self.slots), verbs + nouns)

    def load_pretrained(self) -> None:
        if not self.pretrained:
            return
        if isinstance(self.backbone, Backbone):
            self.backbone.load_pretrained()
        elif self.darknet_weights is None:
            raise ConfigError(
                "set model.darknet_weights to the path of darknet19_448.conv.23, or model.pretrained=False"
            )
        else:
            self.backbone.load_weights(Path(self.darknet_weights).expanduser())

    def forward(self, images: Tensor) -> tuple[Tensor]:
        """RGB bytes (B, H, W, 3) to each slot's vector in each cell, (B, S, cells, channels)."""
        fine, coarse = self.backbone(images)
        rows, columns = self.codec.rows, self.codec.columns
        grid = self.head(_fitted(fine, (2 * rows, 2 * columns)), _fitted(coarse, (rows, columns)))
        return (rearrange(grid, "b s z v u c -> b s (z v u) c"),)

    def loss(self, batch: FrameBatch) -> dict[str, Tensor]:
        labels = batch.require_labels()
        (grid,) = self(batch.images)
        xyz, located = labels.keypoints.xyz[:, self.slots], labels.located[:, self.slots]
        present = located.any(-1)
        cells, true_offsets = self.codec.encode(xyz, located, batch.intrinsics)
        # A slot with no pose has no cell of its own, so it takes the one that `predict` would read.
        index = torch.where(present, self.codec.flat_index(cells), grid[..., CONFIDENCE].argmax(-1))
        reading = self._read(grid, index, batch.intrinsics)

        squared_error = ((reading.xyz - xyz) / POSE_UNIT_M).square().sum(-1)
        taken = nn.functional.one_hot(index, grid.shape[2]) * present[..., None]
        quality = self.codec.confidence(reading.offsets.detach(), true_offsets, located)
        weights = torch.where(taken > 0, TAKEN_CELL_WEIGHT, EMPTY_CELL_WEIGHT)
        confidence_error = weights * (grid[..., CONFIDENCE].sigmoid() - taken * quality[..., None]).square()
        sums = {
            "loss_pose": (squared_error * located).sum(),
            "loss_confidence": (confidence_error.sum(-1) * labels.annotated[:, self.slots]).sum(),
        }
        usable = present | ~self.is_hand
        if self.verbs:
            sums["loss_verb"] = _cross_entropy(reading.verb_logits, labels.verb, usable & self._verb_slots())
        if self.nouns:
            carriers = usable & self._noun_slots(present)
            sums["loss_noun"] = _cross_entropy(reading.noun_logits, labels.object_class, carriers)
        return {name: total / len(grid) for name, total in sums.items()}

    def decode(self, outputs: Sequence[Tensor], intrinsics: Tensor) -> Keypoints:
        (grid,) = outputs
        reading = self._read(grid, grid[..., CONFIDENCE].argmax(-1), intrinsics)
        scores = (reading.confidence_logits - self.present_logit).sigmoid()
        object_probs, verb_probs = scores.new_zeros(scores.shape[0], self.objects), None
        if self.nouns:
            object_probs = _pooled(reading.noun_logits, scores * self._noun_slots(scores >= PRESENT_FROM))
        if self.verbs:
            verb_probs = _pooled(reading.verb_logits, scores * self._verb_slots())
        return Keypoints(self._all_slots(reading.xyz), self._all_slots(scores), object_probs, verb_probs)

    def _read(self, grid: Tensor, index: Tensor, intrinsics: Tensor) -> _Reading:
        vectors = grid.gather(2, index[..., None, None].expand(-1, -1, 1, grid.shape[-1]))[:, :, 0]
        cells = self.codec.cell_at(index)
        offsets = self.codec.activate(cells, vectors[..., :CONFIDENCE].unflatten(-1, (POINTS, 3)))
        xyz = self.codec.decode(cells, offsets, intrinsics)
        classes = vectors[..., CONFIDENCE + 1 :]
        verbs, nouns = classes[..., : self.verbs], classes[..., self.verbs :]
        return _Reading(offsets, xyz, vectors[..., CONFIDENCE], verbs, nouns)

    def _verb_slots(self) -> Tensor:
        """(S,): the hands, or the object in a model that has no hand."""
        return self.is_hand | ~self.is_hand.any()

    def _noun_slots(self, present: Tensor) -> Tensor:
        """(B, S): the object, and the hands too where it has no pose."""
        return ~self.is_hand | ~(present & ~self.is_hand).any(-1, keepdim=True)

    def _all_slots(self, values: Tensor) -> Tensor:
        """(B, S, ...) to (B, 3, ...), with zeros in the slots that the model lacks."""
        own = dict(zip(self.slots, values.unbind(1), strict=True))
        return torch.stack([own.get(slot, torch.zeros_like(values[:, 0])) for slot in range(len(SLOTS))], 1)


def _fitted(maps: Tensor, size: tuple[int, int]) -> Tensor:
    """Backbones that do not pad, such as Inception, give maps a little smaller than the grid."""
    return maps if maps.shape[-2:] == size else nn.functional.interpolate(maps, size, mode="bilinear")


def _cross_entropy(logits: Tensor, target: Tensor, carriers: Tensor) -> Tensor:
    """Summed over the frames whose target (B,) is not -1, and averaged over `carriers` (B, S)."""
    targets = target[:, None].expand_as(carriers)
    terms = nn.functional.cross_entropy(logits.mT, targets, ignore_index=-1, reduction="none")
    return masked_mean(terms, carriers, dim=1).sum()


def _pooled(logits: Tensor, weights: Tensor) -> Tensor:
    """The slots' logits (B, S, classes) to one distribution for each frame."""
    return masked_mean(logits, weights[..., None], dim=1).softmax(-1)


def _check_settings(size: Sequence[int], slots: Sequence[str], width: int, confidence: float) -> None:
    sides = size if isinstance(size, list | tuple) else ()
    if len(sides) != 2 or any(not isinstance(side, int) or side <= 0 or side % CELL_PX for side in sides):
        raise ConfigError(f"model.image_size is {size!r}; give a width and height in multiples of {CELL_PX}")
    if not isinstance(slots, list | tuple) or not slots or any(slot not in SLOTS for slot in slots):
        raise ConfigError(f"model.slots is {slots!r}; give a list of one or more of {', '.join(SLOTS)}")
    if not isinstance(width, int) or width < 16:
        raise ConfigError(f"model.width is {width!r}; give a whole number from 16 up")
    if not isinstance(confidence, float) or not 0 < confidence < 1:
        raise ConfigError(f"model.present_confidence is {confidence!r}; give a number between 0 and 1")
