"""Windows over untrimmed takes, for a classifier that names each frame."""

from collections.abc import Sequence

import torch
from torch import Tensor

from h2o_former.datasets.clips.augmentation import ClipAugment
from h2o_former.datasets.clips.dataset import ClipDataset, Spans
from h2o_former.datasets.clips.random import BatchRandomGenerator
from h2o_former.datasets.clips.samplers import Sampler, SegmentRandomSampler, UniformSampler
from h2o_former.errors import ConfigError
from h2o_former.structures.batches import ClipBatch
from h2o_former.structures.keypoints import Keypoints

# So that even a few short videos get enough steps.
_LEAST_WINDOWS_PER_EPOCH = 512
_WINDOWS_OVER_A_FRAME = 4


class _Windows(ClipDataset):
    """Beyond the ends of its run, a window has no hands and no labels."""

    def __init__(
        self, runs: Sequence[Keypoints], window: int, sampler: Sampler, augment: ClipAugment
    ) -> None:
        if type(sampler) not in (UniformSampler, SegmentRandomSampler) or sampler.observed < 1:
            raise ConfigError(
                "a model that names each frame needs whole windows from the sampler uniform or segment-random"
            )
        # A blank frame is stored after the runs, and belongs to none.
        blank = [run[:1].map(torch.zeros_like) for run in runs[:1]]
        super().__init__([*runs, *blank], None, sampler, augment)
        self.window, self._lengths, self._starts = window, self._lengths[:-1], self._starts[:-1]

    def _rows(self, runs: Tensor, frames: Tensor) -> Tensor:
        inside = (frames >= 0) & (frames < self._lengths[runs, None])
        return (self._starts[runs, None] + frames).where(inside, len(self._frames) - 1)


class TrainingWindows(_Windows):
    """Random windows, with the action of each sampled frame.

    Args:
        run_actions: For each run, each frame's action.
        speed: A window holds up to 1 + `speed` times more or fewer frames than `window`.
    """

    def __init__(
        self,
        runs: Sequence[Keypoints],
        run_actions: Sequence[Tensor],
        window: int,
        sampler: Sampler,
        augment: ClipAugment,
        speed: float,
    ) -> None:
        super().__init__(runs, window, sampler, augment)
        self.speed, self.frame_actions = speed, torch.cat([*run_actions, torch.tensor([-1])])
        # Each action and each pause is as likely to be in the middle as any other, however short it is.
        self.segment_lengths = torch.cat(
            [actions.unique_consecutive(return_counts=True)[1] for actions in run_actions]
        )
        self.segment_starts = self.segment_lengths.cumsum(0) - self.segment_lengths

    def __len__(self) -> int:
        return max(
            _LEAST_WINDOWS_PER_EPOCH, len(self.segment_lengths), len(self.frame_actions) // self.window
        )

    def _spans(self, indices: Tensor, rng: BatchRandomGenerator) -> Spans:
        segments = (rng.uniform().double() * len(self.segment_lengths)).long()
        rows = (
            self.segment_starts[segments] + (rng.uniform().double() * self.segment_lengths[segments]).long()
        )
        runs = torch.searchsorted(self._starts, rows, right=True) - 1
        lengths = (self.window * (1 + self.speed) ** rng.signed_uniform()).round().long()
        return Spans(runs, rows - self._starts[runs] - lengths // 2, lengths, None)

    def __getitems__(self, draws: Sequence[tuple[int, int]]) -> ClipBatch:
        spans, (frames, counts), rng = self._sample(draws)
        rows = self._with_neighbours(spans.clips, spans.firsts[:, None] + frames, rng)
        times = frames * (self.window / spans.lengths[:, None])
        durations = torch.full((len(draws),), float(self.window))
        batch = ClipBatch(
            self._frames[rows], times, durations, counts, frame_actions=self.frame_actions[rows]
        )
        return self.augment(batch, frames, rng)

    def _with_neighbours(self, runs: Tensor, frames: Tensor, rng: BatchRandomGenerator) -> Tensor:
        """Half of the time other runs come before and after, so that even trimmed clips show changes."""
        before, after = (rng.uniform(2).double() * len(self._lengths)).long().unbind(1)
        outside = torch.where(
            frames < 0,
            self._rows(before, frames + self._lengths[before, None]),
            self._rows(after, frames - self._lengths[runs, None]),
        )
        own = self._rows(runs, frames)
        return torch.where((own == len(self._frames) - 1) & (rng.uniform(1) < 0.5), outside, own)


class CoveringWindows(_Windows):
    """Overlapping windows that cover every frame of the runs."""

    def __init__(
        self, runs: Sequence[Keypoints], window: int, sampler: Sampler, augment: ClipAugment
    ) -> None:
        super().__init__(runs, window, sampler, augment)
        hop = max(1, window // _WINDOWS_OVER_A_FRAME)
        middles = [torch.arange(0, len(run) + hop // 2, hop) for run in runs]
        self.runs = torch.arange(len(runs)).repeat_interleave(torch.tensor(list(map(len, middles))))
        self.firsts = torch.cat(middles) - window // 2

    def __len__(self) -> int:
        return len(self.runs)

    def _spans(self, indices: Tensor, rng: BatchRandomGenerator) -> Spans:
        return Spans(self.runs[indices], self.firsts[indices], torch.full_like(indices, self.window), None)

    def frame_probabilities(self, by_window: Tensor) -> list[Tensor]:
        """Each run's (frames, actions), from (windows, N, actions). A window's middle counts most."""
        offsets = torch.arange(self.window)
        weights = (offsets + 1).minimum(self.window - offsets).float()[:, None]
        sums = torch.zeros(len(self._frames), by_window.shape[-1])
        for run, first, answers in zip(self.runs, self.firsts, by_window, strict=True):
            rows = self._rows(run[None], (first + offsets)[None])[0]
            sums.index_add_(0, rows, weights * answers[offsets * len(answers) // self.window])
        return list(torch.nn.functional.normalize(sums[:-1], p=1).split(self._lengths.tolist()))
