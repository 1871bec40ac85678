"""A trained classifier, run over clips of keypoints."""

import math
from collections.abc import Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor

from h2o_former.datasets.clips.augmentation import build_clip_augmentation
from h2o_former.datasets.clips.dataset import ClipDataset
from h2o_former.datasets.clips.samplers import build_sampler
from h2o_former.datasets.clips.untrimmed import SlidingWindows
from h2o_former.datasets.clips.windows import CoveringWindows
from h2o_former.engine.config import ActionConfig
from h2o_former.engine.loading import SeededIndex, ordered_loader, ordered_samples
from h2o_former.engine.prediction import gather_predictions, predict_each
from h2o_former.errors import InputError
from h2o_former.evaluation.timeline import viterbi
from h2o_former.inference.loading import ModelLocation, load_classifier
from h2o_former.inference.sources.base import KeypointSource
from h2o_former.structures.batches import ClipBatch
from h2o_former.structures.index import DATASET_FPS
from h2o_former.structures.keypoints import Keypoints, PoseLabels
from h2o_former.structures.labels import LabelSet
from h2o_former.structures.skeleton import OBJECT

# The sliding window moves by its own length in this many steps.
_STEPS_PER_WINDOW = 16
# What a change of action costs in Viterbi decoding, in log probability, for each frame of a sliding window.
_SWITCH_COST_PER_FRAME = 0.2
_LEAST_PROBABILITY = 1e-6


def without_background(probabilities: Tensor, labels: LabelSet) -> Tensor:
    """Drop any column for "no action" and renormalise, since a trimmed clip is known to hold an action."""
    return torch.nn.functional.normalize(probabilities[:, : len(labels.actions)], p=1)


def pooled(frame_probabilities: Tensor) -> Tensor:
    """A clip's probabilities from those of its frames (T, actions): their geometric mean."""
    return frame_probabilities.clamp(min=_LEAST_PROBABILITY).log().mean(0).softmax(-1)


class _SameDraws:
    def __init__(self, dataset: ClipDataset, seed: int) -> None:
        self.dataset, ((_, self.seed),) = dataset, ordered_samples(1, seed)

    def __len__(self) -> int:
        return len(self.dataset)

    def __getitems__(self, samples: Sequence[SeededIndex]) -> ClipBatch:
        return self.dataset.__getitems__([(index, self.seed) for index, _ in samples])


class TrainedClassifier:
    """A classifier, loaded and ready to run.

    Args:
        config: Gives the sampler, test augmentation, batch size and precision, in place of the model's own.
        flip: If it was trained with flips, average its answers for each clip and for its mirror image.
    """

    def __init__(
        self,
        location: ModelLocation,
        device: str | int = "auto",
        config: ActionConfig | None = None,
        flip: bool = False,
    ) -> None:
        precision = config.precision if config else None
        self.model, self.network, self.accelerator = load_classifier(location, device, precision)
        # Faults injected to measure robustness must never reach a real prediction.
        self.config = config or cast(ActionConfig, self.model.config).replace(test_augment={})
        self.sampler = build_sampler(self.config.test_sampler, "test_sampler")
        self.augment = build_clip_augmentation(self.config.test_augment, "test_augment")
        self.flip = flip and self.model.trained_with_flips
        self.window_frames = self.model.metadata.window_frames or 0
        self.names_each_frame = bool(self.model.metadata.names_each_frame)
        self.reads_features = "features" in self.network.inputs

    def check_source(self, source: KeypointSource) -> None:
        source.check_provides(self.network.inputs, self.model.labels)
        trained_with, given = self.model.metadata.estimator, source.info.reference
        if self.reads_features and trained_with and given and trained_with.fingerprint != given.fingerprint:
            raise InputError(
                f"{self.model.path}: reads the features of the estimator it was trained with, "
                f"not those of {source.info.name}"
            )

    def _predict(self, clips: ClipDataset, view: int = 0, same_draws: bool = False) -> Tensor:
        seed = self.config.randomness.seed + view
        batches = ordered_loader(
            _SameDraws(clips, seed) if same_draws else clips,
            self.config.test_dataloader,
            self.accelerator,
            seed,
        )
        return gather_predictions(predict_each(self.network, batches, self.accelerator))

    def _sides(self, clips: Sequence[Keypoints]) -> list[Sequence[Keypoints]]:
        return [clips, [clip.mirrored() for clip in clips]] if self.flip else [clips]

    def probabilities(
        self,
        clips: Sequence[Keypoints],
        with_background: bool = False,
        same_draws: bool = False,
        by_frame: Sequence[Tensor] | None = None,
    ) -> Tensor:
        """(clips, actions).

        Args:
            with_background: Keep the last column, for no action, if the model has one.
            same_draws: Give every clip the first one's random numbers, so that only their content differs.
            by_frame: The clips' `frame_probabilities`, if they are known already.
        """
        if self.names_each_frame:
            probabilities = torch.stack(list(map(pooled, by_frame or self.frame_probabilities(clips))))
        else:
            answers = [
                self._predict(ClipDataset(side, None, sampler, self.augment), view, same_draws)
                for side in self._sides(clips)
                for view, sampler in enumerate(self.sampler.views())
            ]
            probabilities = torch.stack(answers).mean(0)
        return probabilities if with_background else without_background(probabilities, self.model.labels)

    def sampled_frames(self, clips: Sequence[Keypoints]) -> list[np.ndarray]:
        """For each clip, the indices of the frames that `probabilities` reads, in rising order."""
        if self.names_each_frame:
            return [np.arange(len(clip)) for clip in clips]
        views = [
            ClipDataset(clips, None, sampler, self.augment).sampled_frames(
                ordered_samples(len(clips), self.config.randomness.seed + view)
            )
            for view, sampler in enumerate(self.sampler.views())
        ]
        return list(map(np.unique, torch.cat(views, dim=1).numpy()))

    def needed_frames(self, lengths: Sequence[int]) -> list[np.ndarray]:
        """For clips of these lengths, the frames whose keypoints must be known before `probabilities`."""
        if self.sampler.reads_keypoints:
            return list(map(np.arange, lengths))
        blank = PoseLabels.blank(max(lengths), 0).keypoints
        return self.sampled_frames([blank[:length] for length in lengths])

    def frame_probabilities(self, runs: Sequence[Keypoints]) -> list[Tensor]:
        """For a model with a timeline, each run's (frames, actions), with no action last."""
        by_side = map(self._each_frame if self.names_each_frame else self._slide_window, self._sides(runs))
        return [torch.stack(sides).mean(0) for sides in zip(*by_side, strict=True)]

    def _each_frame(self, runs: Sequence[Keypoints]) -> list[Tensor]:
        windows = CoveringWindows(runs, self.window_frames, self.sampler, self.augment)
        return windows.frame_probabilities(self._predict(windows))

    def _slide_window(self, runs: Sequence[Keypoints]) -> list[Tensor]:
        stride, answers = max(1, self.window_frames // _STEPS_PER_WINDOW), []
        for run in runs:
            middles = torch.arange(0, len(run), stride) + stride // 2
            by_window = self._predict(SlidingWindows(run, middles, self.window_frames, self.sampler))
            answers.append(by_window.repeat_interleave(stride, 0)[: len(run)])
        return answers

    def decode_timeline(self, probabilities: Tensor, run: Keypoints) -> list[int]:
        """Each frame's action, from `frame_probabilities`. The index for no action is one past the last."""
        scores = probabilities.clamp(min=_LEAST_PROBABILITY).log()
        has_hand = run.present[:, :OBJECT].any(-1)
        if self.names_each_frame:  # It has learnt what happens when the hands are lost for a moment.
            reach = 2 * int(DATASET_FPS) + 1
            has_hand = torch.nn.functional.max_pool1d(has_hand[None].float(), reach, 1, reach // 2)[0] > 0
        # In a frame with no hand every action scores below "no action", so only a brief gap is bridged.
        scores[~has_hand, :-1] = math.log(_LEAST_PROBABILITY) - 1
        cost = self.model.metadata.switch_cost or _SWITCH_COST_PER_FRAME * self.window_frames
        return viterbi(scores.numpy(), cost).tolist()
