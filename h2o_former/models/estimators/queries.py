"""What the query estimators share: the classes of a query, its loss, and reading slots from queries.

A query's classes are left hand, right hand, each object, and last "nothing".
"""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from h2o_former.models.estimators.base import Estimator
from h2o_former.models.estimators.masking import batch_mean
from h2o_former.models.estimators.matcher import match
from h2o_former.registry import ConfigError, check_choice
from h2o_former.structures.keypoints import Keypoints, PoseLabels
from h2o_former.structures.labels import LabelSet
from h2o_former.structures.skeleton import OBJECT, SLOTS


def gather_queries(values: Tensor, chosen: Tensor) -> Tensor:
    """(..., Q, C) at the indices (..., slots). Index -1 gives query 0, for the caller to mask."""
    return values.gather(-2, chosen.clamp(min=0)[..., None].expand(*chosen.shape, values.shape[-1]))


class QueryEstimator(Estimator):
    slot_classes: Tensor
    learnt_slots: Tensor

    def __init__(
        self,
        labels: LabelSet,
        image_size: Sequence[int],
        slots: Sequence[str],
        width: int,
        queries: int,
        no_object_weight: float,
    ) -> None:
        for slot in slots:
            check_choice(slot, SLOTS, "model.slots")
        if queries <= len(SLOTS):
            raise ConfigError(f"model.queries must be more than {len(SLOTS)}, found {queries}")
        super().__init__(image_size, [*slots, "features", *["object_class"] * ("object" in slots)])
        self.feature_width = width
        self.no_object_weight = no_object_weight
        slot_of_class = torch.tensor([*range(OBJECT), *[OBJECT] * len(labels.objects), -1])
        self.classify = nn.Linear(width, len(slot_of_class))
        self.register_buffer("slot_classes", slot_of_class == torch.arange(3)[:, None], persistent=False)
        self.register_buffer(
            "learnt_slots", torch.tensor([slot in slots for slot in SLOTS]), persistent=False
        )

    def located(self, labels: PoseLabels) -> Tensor:
        """(B, 3, 21): the points to learn from."""
        return labels.located & self.learnt_slots[:, None]

    def match_and_classify(
        self, logits: Tensor, distance: Tensor, labels: PoseLabels
    ) -> tuple[Tensor, Tensor]:
        """Each layer's matched queries (L, B, 3), and the cross-entropy summed over layers.

        Args:
            logits: (L, B, Q, classes).
            distance: (L, B, 3, Q), the keypoints' part of the matching cost.
        """
        wanted = self.slot_classes.repeat(len(labels), 1, 1)
        named = labels.keypoints.object_probs > 0
        wanted[:, OBJECT, OBJECT:-1] = named | ~named.any(-1, keepdim=True)
        chosen = match(distance - wanted.float() @ logits.softmax(-1).mT, self.located(labels).any(-1))

        # A spare query may also name what nobody annotated: that is neither right nor wrong.
        spare = (self.slot_classes & ~labels.annotated[..., None]).any(-2)
        spare[:, -1] = True
        assigned = F.one_hot(chosen + 1, logits.shape[-2] + 1)[..., 1:].mT.float()
        matched = assigned.any(-1)
        allowed = torch.where(matched[..., None], assigned @ wanted.float() > 0, spare[:, None])
        entropy = -logits.log_softmax(-1).masked_fill(~allowed, -torch.inf).logsumexp(-1)
        weights = torch.where(matched, 1.0, self.no_object_weight)
        return chosen, len(logits) * batch_mean(entropy, weights)

    def most_probable(self, logits: Tensor) -> tuple[Tensor, Tensor]:
        """The score (B, 3) and index (B, 3) of each slot's best query, from logits (B, Q, classes)."""
        scores, chosen = (self.slot_classes.float() @ logits.softmax(-1).mT).max(-1)
        return scores.clamp(max=1) * self.learnt_slots, chosen

    def keypoints(self, xyz: Tensor, scores: Tensor, logits: Tensor, embeddings: Tensor) -> Keypoints:
        """From each slot's points, score, logits (B, 3, classes) and embedding (B, 3, width)."""
        return Keypoints(xyz, scores, logits[:, OBJECT, OBJECT:-1].softmax(-1), features=embeddings)
