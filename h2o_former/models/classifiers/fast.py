"""Our classifier: geometric descriptors, a temporal convolution and a small transformer."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from h2o_former.models.classifiers.base import Classifier
from h2o_former.models.classifiers.descriptors import describe
from h2o_former.models.classifiers.inputs import join, progress, raw_parts, raw_width, real_frames
from h2o_former.models.classifiers.layers import ActionEncoder, Standardise, check_shares, check_sizes
from h2o_former.registry import CLASSIFIERS
from h2o_former.structures.batches import ClipBatch
from h2o_former.structures.keypoints import PoseLabels
from h2o_former.structures.labels import LabelSet
from h2o_former.structures.skeleton import SLOTS

_TIME_WAVES = 8


@CLASSIFIERS.register_module()
class FastClassifier(Classifier):
    """Every parameter is a matrix, so `torch.optim.Muon` can train all of it.

    Args:
        stride: Sampled frames to a token.
        input_dropout: The chance that a channel is hidden throughout a training clip.
        mixup: The parameter of the Beta distribution that blends pairs of training clips, or 0.
        auxiliary_weight: That of the verb's loss, and of the object's.
    """

    action_verbs: Tensor
    action_objects: Tensor

    def __init__(
        self,
        labels: LabelSet,
        feature_width: int,
        inputs: Sequence[str] = (*SLOTS, "object_class"),
        width: int = 128,
        layers: int = 2,
        heads: int = 4,
        stride: int = 2,
        input_dropout: float = 0.1,
        drop_path: float = 0.1,
        mixup: float = 0.4,
        label_smoothing: float = 0.1,
        auxiliary_weight: float = 0.3,
    ) -> None:
        super().__init__(inputs)
        check_sizes(width=width, layers=layers, heads=heads, stride=stride)
        check_shares(
            input_dropout=input_dropout,
            drop_path=drop_path,
            mixup=mixup,
            label_smoothing=label_smoothing,
            auxiliary_weight=auxiliary_weight,
        )
        self.extras = [name for name in self.inputs if name not in SLOTS]
        self.stride, self.mixup = stride, mixup
        self.label_smoothing, self.auxiliary_weight = label_smoothing, auxiliary_weight
        channels = _descriptor_width(self.slots) + raw_width(self.extras, labels, feature_width)
        self.standardise = Standardise(channels, least_deviation=0.1)
        self.dropout = nn.Dropout(input_dropout)
        self.embed = nn.Linear(channels + _TIME_WAVES + 1, width, bias=False)
        self.merge = nn.Linear((2 * stride + 1) * width, width, bias=False)
        self.encoder = ActionEncoder(width, layers, heads, mlp_ratio=2, drop_path=drop_path, affine=False)
        self.classes = [len(labels.actions), len(labels.verbs), len(labels.objects)]
        self.head = nn.Linear(width, sum(self.classes), bias=False)
        self.register_buffer("action_verbs", torch.tensor(labels.action_verbs), persistent=False)
        self.register_buffer("action_objects", torch.tensor(labels.action_objects), persistent=False)

    def loss(self, batch: ClipBatch) -> dict[str, Tensor]:
        rows, real = self._rows(batch), real_frames(batch)
        share = float(torch.distributions.Beta(self.mixup, self.mixup).sample()) if self.mixup else 0.0
        if self.mixup:
            rows, real = rows.lerp(rows.roll(1, 0), share), real | real.roll(1, 0)
        action, verb, thing = self._logits(rows, real)

        def entropy(logits: Tensor, targets: Tensor) -> Tensor:
            # A target of -1 asks for no class in particular.
            wanted = (targets[:, None] == torch.arange(logits.shape[1], device=targets.device)).float()
            wanted = wanted.lerp(wanted.roll(1, 0), share)
            return functional.cross_entropy(logits, wanted, label_smoothing=self.label_smoothing)

        actions = self.targets(batch)
        return {
            "loss_action": entropy(action, actions),
            "loss_verb": self.auxiliary_weight * entropy(verb, self.action_verbs[actions]),
            "loss_object": self.auxiliary_weight * entropy(thing, self.action_objects[actions]),
        }

    def predict(self, batch: ClipBatch) -> Tensor:
        return self._logits(self._rows(batch), real_frames(batch))[0].softmax(-1)

    def _rows(self, batch: ClipBatch) -> Tensor:
        """(B, N, channels): what each frame shows, and when."""
        with torch.autocast(batch.times.device.type, enabled=False):
            parts = describe(batch, self.slots) + raw_parts(batch.keypoints, self.extras, real_frames(batch))
            rows = self.standardise(*join(parts))
        # A channel is dropped for a whole clip, or the next frame would give it away.
        rows = rows * self.dropout(torch.ones_like(rows[:, :1]))
        return torch.cat([rows, _clock(batch)], dim=-1)

    def _logits(self, rows: Tensor, real: Tensor) -> Sequence[Tensor]:
        """For the action, its verb and its object."""
        frames = functional.gelu(self.embed(rows)) * real[..., None]
        token = self.encoder(self.merge(_windows(frames, self.stride)), real[:, :: self.stride])
        return self.head(token).float().split(self.classes, dim=-1)


def _windows(frames: Tensor, stride: int) -> Tensor:
    """Every `stride`-th frame beside its `stride` neighbours on each side: a convolution's input."""
    padded = functional.pad(frames, (0, 0, stride, stride))
    count = frames.shape[1]
    return torch.cat([padded[:, start : start + count : stride] for start in range(2 * stride + 1)], dim=-1)


def _clock(batch: ClipBatch) -> Tensor:
    """(B, N, waves + 1): each frame's place in its clip, and the clip's duration."""
    waves = torch.arange(1, _TIME_WAVES + 1, device=batch.times.device)
    duration = torch.log(batch.durations / 64)[:, None].expand_as(batch.times)
    return 2 * torch.cat([torch.cos(math.pi * waves * progress(batch)[..., None]), duration[..., None]], -1)


def _descriptor_width(slots: Sequence[int]) -> int:
    frame = PoseLabels.blank(frames=1, objects=1).keypoints[None]
    batch = ClipBatch(frame, torch.zeros(1, 1), torch.ones(1), torch.ones(1))
    return sum(values.shape[-1] for values, _ in describe(batch, slots))
