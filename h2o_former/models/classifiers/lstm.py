"""H+O's temporal model: an optional interaction MLP, then an LSTM."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from h2o_former.models.classifiers.base import Classifier
from h2o_former.models.classifiers.inputs import join, raw_parts, raw_width, real_frames
from h2o_former.models.classifiers.layers import Standardise
from h2o_former.models.settings import check_sizes
from h2o_former.registry import CLASSIFIERS
from h2o_former.structures.batches import ClipBatch
from h2o_former.structures.labels import LabelSet
from h2o_former.structures.skeleton import POINTS, SLOTS


@CLASSIFIERS.register_module()
class LSTMClassifier(Classifier):
    """Names the action from the LSTM's output at a clip's last frame.

    Args:
        interaction: Pass each frame through a hidden layer of `width` ReLUs first.
        normalise: Measure each slot's points from its wrist or centre, and standardise all inputs.
            The paper does not do this.
    """

    def __init__(
        self,
        labels: LabelSet,
        feature_width: int,
        inputs: Sequence[str] = SLOTS,
        interaction: bool = True,
        normalise: bool = False,
        width: int = 512,
        layers: int = 2,
    ) -> None:
        super().__init__(inputs)
        check_sizes(width=width, layers=layers)
        channels = raw_width(self.inputs, labels, feature_width)
        self.standardise = Standardise(channels, min_std=0.005) if normalise else None
        self.interaction = nn.Linear(channels, width) if interaction else None
        self.lstm = nn.LSTM(width if interaction else channels, width, layers, batch_first=True)
        self.head = nn.Linear(width, len(labels.actions))

    def loss(self, batch: ClipBatch) -> dict[str, Tensor]:
        return {"loss_action": functional.cross_entropy(self(batch), self.targets(batch))}

    def predict(self, batch: ClipBatch) -> Tensor:
        return self(batch).softmax(-1)

    @torch.no_grad()
    def input_importance(self) -> Tensor:
        """(3, 21): each point's fraction of the first layer's absolute weights. 0 for unread slots."""
        weight = self.get_parameter("lstm.weight_ih_l0" if self.interaction is None else "interaction.weight")
        # A frame's input starts with the slots' points, in the order of SLOTS.
        columns = weight.abs().sum(0)[: len(self.slots) * POINTS * 3]
        importance = weight.new_zeros(len(SLOTS), POINTS)
        importance[self.slots] = columns.view(len(self.slots), POINTS, 3).sum(-1) / columns.sum()
        return importance

    def _rows(self, batch: ClipBatch) -> Tensor:
        keypoints, real = batch.keypoints, real_frames(batch)
        if self.standardise is None:
            return join(raw_parts(keypoints, self.inputs, real))[0]
        roots = keypoints.xyz[..., :1, :]
        rooted = replace(keypoints, xyz=torch.cat([roots, keypoints.xyz[..., 1:, :] - roots], dim=-2))
        return self.standardise(*join(raw_parts(rooted, self.inputs, real)))

    def forward(self, batch: ClipBatch) -> Tensor:
        """(B, actions) logits."""
        rows = self._rows(batch)
        if self.interaction is not None:
            with torch.autocast(rows.device.type, enabled=False):
                rows = self.interaction(rows).relu()
        # cuDNN's LSTM would autocast to fp16 even under bf16, where no loss scaling protects its gradients.
        # oneDNN has no bf16 LSTM at all for processors without those instructions.
        keeps_autocast = rows.is_cpu and torch.cpu._is_avx512_bf16_supported()
        with (
            nullcontext()
            if keeps_autocast
            else torch.autocast("cuda" if rows.is_cuda else "cpu", enabled=False)
        ):
            last = self._last_outputs(rows, batch.counts)
        return self.head(last).float()

    def _last_outputs(self, rows: Tensor, counts: Tensor) -> Tensor:
        """(B, width): the output at each clip's last frame, for rows (B, T, C) padded after `counts`."""
        if not (self.training and rows.is_cpu):
            outputs, _ = self.lstm(rows)
            return outputs.gather(1, (counts - 1)[:, None, None].expand(-1, 1, outputs.shape[-1]))[:, 0]
        # Most of a batch is padding, and torch's packed sequences are slow on a CPU. So the batch runs in
        # stretches of time, each until the shorter half of the remaining clips has ended.
        counts, order = counts.sort(descending=True)
        rows, ends, state, pieces = rows[order], counts.tolist(), None, []
        running, start = len(rows), 0
        while running:
            end = ends[running // 2]
            outputs, state = self.lstm(rows[:running, start:end], state)
            longer = sum(count > end for count in ends)
            pieces.append(outputs[torch.arange(longer, running), counts[longer:running] - 1 - start])
            running, start, state = longer, end, (state[0][:, :longer], state[1][:, :longer])
        return torch.cat(pieces[::-1])[order.argsort()]
