"""Errors of keypoints against ground truth. docs/metrics.md defines each key."""

from collections.abc import Collection, Mapping
from statistics import fmean

from torch import Tensor

from h2o_former.errors import InputError
from h2o_former.evaluation.metrics import MM_PER_M, Metrics, curve, mean, percent
from h2o_former.evaluation.object_pose import object_pose_metrics
from h2o_former.geometry.rigid import align_similarity
from h2o_former.structures.keypoints import Keypoints, PoseLabels
from h2o_former.structures.skeleton import SLOTS


def pose_metrics(
    predicted: Keypoints,
    labels: PoseLabels,
    intrinsics: Tensor,
    slots: Collection[str],
    meshes: Mapping[int, Tensor] = {},
    *,
    full: bool = True,
) -> Metrics:
    """Score F frames. A slot that the estimator missed still counts, with its best guess.

    Args:
        predicted: Leading shape (F,).
        labels: Leading shape (F,).
        intrinsics: (F, 4), at the image size in which pixel errors are to be measured.
        slots: The slots that the estimator provides. Other names are ignored.
        meshes: By object index, (V, 3) metres in the box's own centred frame.
        full: False gives only the mean errors and the class accuracies, which are cheap.
    """
    if not predicted.xyz.isfinite().all():
        raise InputError("the estimator's keypoints hold NaN or infinity: its training has diverged")
    metrics = position_metrics(predicted.xyz, labels, slots, full=full)
    metrics |= _accuracy("pose/object_class_accuracy", predicted.object_probs, labels.object_class)
    metrics |= _accuracy("pose/verb_accuracy", predicted.verb_probs, labels.verb)
    if full:
        metrics |= _presence_metrics(predicted, labels, slots)
        if "object" in slots:
            metrics |= object_pose_metrics(predicted.xyz, labels, intrinsics, meshes)
    return metrics


def position_metrics(
    xyz: Tensor, labels: PoseLabels, slots: Collection[str], *, full: bool = True
) -> Metrics:
    """The part of `pose_metrics` that needs only the points, `xyz` (F, slots, 21, 3)."""
    metrics: Metrics = {"pose/frames": len(labels)}
    slot_means = []
    for slot, name in enumerate(SLOTS):
        located = labels.located[:, slot]
        frames = located.any(-1)
        if name not in slots or not frames.any():
            continue
        guess, truth, located = xyz[frames, slot].float(), labels.keypoints.xyz[frames, slot], located[frames]
        metrics |= mean(f"pose/{name}_mm", _distance_mm(guess, truth)[located])
        slot_means.append(metrics[f"pose/{name}_mm"])
        if full:
            metrics |= _slot_details(f"pose/{name}", guess, truth, located)
    return metrics | ({"pose/mean_mm": fmean(slot_means)} if slot_means else {})


def _distance_mm(guess: Tensor, truth: Tensor) -> Tensor:
    return (guess - truth).norm(dim=-1) * MM_PER_M


def _slot_details(prefix: str, guess: Tensor, truth: Tensor, located: Tensor) -> Metrics:
    errors = _distance_mm(guess, truth)
    root_relative = _distance_mm(guess - guess[:, :1], truth - truth[:, :1])
    # A few fingertips can be aligned almost exactly, whatever the guess.
    whole = located.all(-1)
    aligned = _distance_mm(align_similarity(guess[whole], truth[whole]), truth[whole])
    return {
        f"{prefix}_frames": len(errors),
        **mean(f"{prefix}_root_relative_mm", root_relative[located & located[:, :1]]),
        **mean(f"{prefix}_aligned_mm", aligned),
        **curve(f"{prefix}_pck_by_joint", errors[located]),
        **curve(f"{prefix}_pck_by_frame", errors.where(located, 0).sum(-1) / located.sum(-1)),
    }


def _presence_metrics(predicted: Keypoints, labels: PoseLabels, slots: Collection[str]) -> Metrics:
    found, present = predicted.present, labels.keypoints.present
    absent = labels.annotated & ~present
    metrics: Metrics = {}
    for slot, name in enumerate(SLOTS):
        if name in slots:
            metrics |= percent(f"pose/{name}_missed", ~found[present[:, slot], slot])
            metrics |= percent(f"pose/{name}_false_presence", found[absent[:, slot], slot])
    return metrics


def _accuracy(key: str, probabilities: Tensor | None, classes: Tensor) -> Metrics:
    if probabilities is None or not probabilities.any():
        return {}
    best, index = probabilities.max(-1)
    return percent(key, ((index == classes) & (best > 0))[classes >= 0])
