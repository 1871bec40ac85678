"""Naming actions with one classifier, or with several that act as one."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import cast

import numpy as np
import torch
from torch import Tensor

from h2o_former.engine.config import ActionConfig
from h2o_former.errors import InputError
from h2o_former.evaluation.timeline import spans
from h2o_former.inference.classifier import TrainedClassifier
from h2o_former.inference.loading import open_model
from h2o_former.structures.choices import Models, listed
from h2o_former.structures.index import DATASET_FPS
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.prediction import Action, Segment
from h2o_former.structures.skeleton import OBJECT
from h2o_former.structures.takes import indices_at_dataset_rate

_TOP_ACTIONS = 5
_Inputs = Mapping[TrainedClassifier, Sequence[Keypoints]]


def load_classifiers(
    locations: Models,
    device: str | int,
    config: ActionConfig | None = None,
    flip: bool = False,
    own_samplers: bool = True,
) -> list[TrainedClassifier]:
    """With several, each keeps its own source of keypoints and, with `own_samplers`, its own sampler."""
    models, classifiers = list(map(open_model, listed(locations))), []
    for model in models:
        model.check_task("action")
        if different := set(model.labels.actions) ^ set(models[0].labels.actions):
            raise InputError(
                f"{model.path}: has other classes than {models[0].path}, such as {min(different)!r}"
            )
        if model.labels != models[0].labels:
            raise InputError(
                f"{model.path}: has other objects, or another order of classes, than {models[0].path}"
            )
        own, settings = cast(ActionConfig, model.config), config
        if config and len(models) > 1:
            sampler = (own if own_samplers else config).test_sampler
            settings = config.replace(keypoints_from=own.keypoints_from, test_sampler=sampler)
        classifiers.append(TrainedClassifier(model, device, settings, flip))
    return classifiers


def timelines(
    classifiers: Sequence[TrainedClassifier], runs_of: Sequence[Sequence[Keypoints]]
) -> list[tuple[list[int], Tensor]]:
    """For each run, each frame's action and all its probabilities. `runs_of` has each classifier's input."""
    inputs = dict(zip(classifiers, runs_of, strict=True))
    return _decoded(_frame_answers(inputs), inputs)


def _frame_answers(inputs: _Inputs) -> dict[TrainedClassifier, list[Tensor]]:
    return {each: each.frame_probabilities(runs) for each, runs in inputs.items() if each.window_frames}


def _decoded(
    answers: Mapping[TrainedClassifier, list[Tensor]], inputs: _Inputs
) -> list[tuple[list[int], Tensor]]:
    if not answers:
        return []
    first, means = (
        next(iter(answers)),
        (torch.stack(run).mean(0) for run in zip(*answers.values(), strict=True)),
    )
    return [(first.decode_timeline(mean, run), mean) for mean, run in zip(means, inputs[first], strict=True)]


def at_dataset_rate(classifier: TrainedClassifier, keypoints: Keypoints, times_s: np.ndarray) -> Keypoints:
    kept = keypoints if classifier.reads_features else replace(keypoints, features=None)
    return kept[indices_at_dataset_rate(times_s)]


def name_actions(
    classifiers: Sequence[TrainedClassifier], inputs: Sequence[Keypoints], times_s: np.ndarray, end_s: float
) -> tuple[list[Action], list[Segment] | None]:
    """A recording's likeliest actions as one clip, and its timeline. `inputs` has each classifier's."""
    clips = {
        each: [at_dataset_rate(each, keypoints, times_s)]
        for each, keypoints in zip(classifiers, inputs, strict=True)
    }
    answers = _frame_answers(clips)
    names, timeline = classifiers[0].model.labels.actions, None
    for actions, by_frame in _decoded(answers, clips):
        timeline = [
            Segment(
                names[action],
                by_frame[frames.start : frames.stop, action].mean().item(),
                frames.start / DATASET_FPS,
                min(end_s, frames.stop / DATASET_FPS),
            )
            for action, frames in spans(actions, len(names))
        ]
    if not any(keypoints.present[:, :OBJECT].any() for keypoints in inputs):
        return [], timeline
    probabilities = torch.cat(
        [each.probabilities(clip, by_frame=answers.get(each)) for each, clip in clips.items()]
    ).mean(0)
    ranking = probabilities.argsort(descending=True, stable=True)[:_TOP_ACTIONS].tolist()
    return [Action(names[index], probabilities[index].item()) for index in ranking], timeline
