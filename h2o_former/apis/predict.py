"""Keypoints and the action for a user's own frames."""

import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm import tqdm

from h2o_former.apis.classifier import TrainedClassifier
from h2o_former.apis.estimator import TrainedEstimator
from h2o_former.datasets.footage import Footage, open_footage
from h2o_former.datasets.frame_dataset import letterboxed_input
from h2o_former.engine.inference import predict_each
from h2o_former.errors import InputError
from h2o_former.files import atomic_path, write_json
from h2o_former.geometry.camera import Camera
from h2o_former.geometry.cuboid import box_pose
from h2o_former.structures.batches import FrameBatch
from h2o_former.structures.bundle import concatenate, stack
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.skeleton import OBJECT, SLOTS
from h2o_former.visualization.overlay import draw_keypoints
from h2o_former.visualization.video import write_video

VERSION = 1
_TOP_ACTIONS = 5


def predict(
    source: Path,
    out: Path,
    pose: str | Path,
    action: str | Path | None = None,
    intrinsics: Sequence[float] | None = None,
    video: bool = True,
    device: str = "auto",
) -> dict[str, Any]:
    """Write `keypoints.npz`, `result.json` and `overlay.mp4` in `out`, and return the second's content."""
    estimator = TrainedEstimator(pose, device)
    classifier = TrainedClassifier(action, device) if action else None
    if classifier:
        classifier.check_estimator(estimator)
    footage = open_footage(source)
    height, width = next(iter(footage)).shape[:2]
    trained_with = Camera(**estimator.checkpoint.origin["camera"])
    camera = (
        _given_camera(intrinsics, width, height)
        if intrinsics
        else _assumed_camera(trained_with, width, height)
    )

    batches = _batches(
        footage, camera, trained_with.resized(*estimator.network.image_size), estimator.loader["batch_size"]
    )
    keypoints = concatenate(list(predict_each(estimator.network, batches, estimator.compute)))
    present, objects = keypoints.present, estimator.checkpoint.labels.objects
    names_object = "object_class" in estimator.network.provides and bool(present[:, OBJECT].any())
    result: dict[str, Any] = {
        "version": VERSION,
        "input": str(source),
        "frames": len(keypoints),
        "fps": footage.fps,
        "camera": asdict(camera) | {"assumed": not intrinsics},
        "frames_present": dict(zip(SLOTS, present.sum(0).tolist(), strict=True)),
        "object": objects[int(keypoints.object_probs[present[:, OBJECT]].sum(0).argmax())]
        if names_object
        else None,
        "actions": _top_actions(classifier, keypoints) if classifier and present[:, :OBJECT].any() else [],
    }

    # Each file takes its name only once all are written.
    with ExitStack() as files:
        _write_keypoints(files.enter_context(atomic_path(out / "keypoints.npz")), keypoints, objects)
        write_json(files.enter_context(atomic_path(out / "result.json")), result)
        if video:
            caption = result["actions"][0]["name"] if result["actions"] else ""
            drawn = (
                draw_keypoints(image, keypoints[i], camera, caption=caption)
                for i, image in enumerate(tqdm(footage, desc="Drawing", disable=None, leave=False))
            )
            write_video(
                files.enter_context(atomic_path(out / "overlay.mp4")), drawn, (width, height), footage.fps
            )
    return result


def _given_camera(intrinsics: Sequence[float], width: int, height: int) -> Camera:
    fx, fy, cx, cy = intrinsics
    if not (1 < fx < math.inf and 1 < fy < math.inf and 0 <= cx < width and 0 <= cy < height):
        raise InputError(f"--intrinsics {fx:g},{fy:g},{cx:g},{cy:g}: not pixels of a {width}x{height} frame")
    return Camera(fx, fy, cx, cy, width, height)


def _assumed_camera(trained_with: Camera, width: int, height: int) -> Camera:
    """The training camera's field of view, along the frame's longer side."""
    focal = trained_with.fx * max(width, height) / trained_with.width
    return Camera(focal, focal, (width - 1) / 2, (height - 1) / 2, width, height)


def _batches(footage: Footage, camera: Camera, familiar: Camera, size: int) -> Iterator[FrameBatch]:
    progress = tqdm(footage, desc="Estimating keypoints", disable=None, leave=False)
    inputs = (letterboxed_input(image, camera, familiar) for image in progress)
    while batch := list(islice(inputs, size)):
        yield stack(batch)


def _top_actions(classifier: TrainedClassifier, keypoints: Keypoints) -> list[dict[str, Any]]:
    probabilities, names = classifier.probabilities([keypoints])[0], classifier.checkpoint.labels.actions
    ranking = probabilities.argsort(descending=True)[:_TOP_ACTIONS].tolist()
    return [{"name": names[i], "probability": probabilities[i].item()} for i in ranking]


def _write_keypoints(path: Path, keypoints: Keypoints, objects: Sequence[str]) -> None:
    poses = torch.eye(4).repeat(len(keypoints), 1, 1)
    poses[:, :3, :3], poses[:, :3, 3] = box_pose(keypoints.xyz[:, OBJECT])
    np.savez(
        path,
        version=VERSION,
        keypoints=keypoints.xyz.numpy(),
        scores=keypoints.scores.numpy(),
        object_probs=keypoints.object_probs.numpy(),
        object_names=np.array(objects),
        object_pose=poses.numpy(),
    )
