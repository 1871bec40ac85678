"""The Python API: frames or keypoints in, keypoints and actions out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from h2o_former.datasets.takes import CameraFrame, VideoTake
from h2o_former.errors import DamagedInputError, InputError
from h2o_former.geometry.camera import Camera
from h2o_former.inference import given_keypoints
from h2o_former.inference.cameras import CameraOptions, Intrinsics
from h2o_former.inference.pipeline import Pipeline
from h2o_former.inference.poses import to_poses
from h2o_former.inference.result import Result
from h2o_former.inference.sources.choice import SourceOptions
from h2o_former.inference.sources.smoothed import smoothed
from h2o_former.inference.stream import Stream
from h2o_former.io.frames import FrameSource, TimedFrame, is_video, open_frames, reread_frames
from h2o_former.structures.choices import Models
from h2o_former.structures.explanation import Explanation
from h2o_former.structures.index import DATASET_FPS, MAX_FPS, MIN_FPS
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.skeleton import OBJECT, SLOTS
from h2o_former.structures.takes import indices_at_dataset_rate

if TYPE_CHECKING:
    from h2o_former.inference.classifier import TrainedClassifier

# Keypoints that come with no frames are drawn as this camera would see them.
_DRAWING_CAMERA = Camera.typical(1280, 720)


class PartialResultError(DamagedInputError):
    """The input is damaged part of the way through. `prediction` covers the frames before the damage."""

    def __init__(self, message: str, prediction: Result) -> None:
        super().__init__(message)
        self.prediction = prediction


class _Recording(NamedTuple):
    """A result that has no actions yet, and the input of each classifier."""

    result: Result
    inputs: list[Keypoints]


class Inferencer:
    """Keypoints and actions from frames, or actions from keypoints.

    Args:
        pose: The estimator: "hands", a checkpoint, a work directory or an export, or a list of them that act
            as one. By default the one that the classifier was trained with, and otherwise "hands".
        action: The classifier, or a list of them.
        device: Such as "cpu" or "cuda:1". By default a GPU if there is one.
        precision: "fp32" or "bf16". By default bf16 where the hardware has it.
        hand_length_mm: For "hands": from the wrist's crease to the tip of the middle finger.
        flip: Also run each model that was trained with flips on the mirror image, and average.
        cache_dir: Where weights and exports are kept. By default $H2O_FORMER_CACHE, or ~/.cache/h2o_former.
    """

    def __init__(
        self,
        pose: Models | None = None,
        action: Models | None = None,
        device: str = "auto",
        precision: str | None = None,
        hand_length_mm: float | None = None,
        flip: bool = False,
        cache_dir: str | Path | None = None,
    ) -> None:
        options = SourceOptions(
            device, precision, cache_dir=cache_dir, hand_length_mm=hand_length_mm, flip=flip
        )
        self.pipeline = Pipeline(pose, action, options)

    @property
    def objects(self) -> Sequence[str]:
        """The names behind `object_probs`."""
        return self.pipeline.sources[0].info.labels.objects

    def __call__(
        self,
        source: FrameSource,
        intrinsics: Intrinsics | None = None,
        fov_degrees: float | None = None,
        fps: float = DATASET_FPS,
        smooth: bool = False,
        progress: bool = False,
        distortion: Sequence[float] | None = None,
        fisheye: bool | None = None,
        every_frame: bool = False,
    ) -> Result:
        """Predict for all the frames of one recording.

        Args:
            source: The path of a video, an image, a folder of images or a file of keypoints; a
                `decord.VideoReader`; or RGB arrays or tensors: one image, a stack, or any iterable of them.
            intrinsics: (fx, fy, cx, cy) in the frames' pixels, a Camera, or a file of intrinsics.
            fov_degrees: The horizontal field of view, in place of `intrinsics`.
            fps: The rate of frames that are not in a video file.
            smooth: Smooth the keypoints over time. Actions are always named from the raw ones.
            progress: Show a progress bar on a terminal.
            distortion: The lens's coefficients, in OpenCV's order.
            fisheye: Whether they are those of OpenCV's fisheye model.
            every_frame: Estimate each frame, where frames with little movement would be interpolated.

        Raises:
            PartialResultError: If only the first part of the input could be decoded.
        """
        recording = self._read(
            source, CameraOptions(intrinsics, fov_degrees, distortion, fisheye), fps, progress, every_frame
        )
        result = self._with_actions(recording)
        if smooth:
            keypoints = smoothed(recording.inputs[0], result.times_s)
            poses = to_poses(keypoints, result.object_names, result.camera, result.camera_assumed)
            result = replace(result, **vars(poses))
        if result.damage:
            raise PartialResultError(result.damage, result)
        return result

    def classify(
        self, keypoints_m: ArrayLike, fps: float = DATASET_FPS, object_name: str | None = None
    ) -> Result:
        """Name the actions in keypoints that came from anywhere.

        Args:
            keypoints_m: (T, 3, 21, 3), in metres in the camera's frame, with NaN for a slot that is absent.
            object_name: The object's class, for a classifier that reads it.
        """
        return self._with_actions(self._from_arrays(keypoints_m, fps, object_name))

    def embed(
        self, keypoints_m: ArrayLike, fps: float = DATASET_FPS, object_name: str | None = None
    ) -> np.ndarray:
        """The clip as the vector that the classifier's last layer reads. Several classifiers' are joined."""
        from h2o_former.inference.actions import at_dataset_rate
        from h2o_former.inference.internals import embedding

        result, inputs = self._from_arrays(keypoints_m, fps, object_name)
        pairs = zip(self.pipeline.classifiers, inputs, strict=True)
        return np.concatenate(
            [embedding(each, at_dataset_rate(each, clip, result.times_s)) for each, clip in pairs]
        )

    def explain(
        self,
        source: str | Path | ArrayLike,
        fps: float = DATASET_FPS,
        object_name: str | None = None,
        action: str | None = None,
        camera: CameraOptions | None = None,
    ) -> Explanation:
        """How much each moment, joint and the object mattered for `action`, by default the likeliest.

        `source` is a path, as in a call, or keypoints, as for `classify`.
        """
        from h2o_former.inference.actions import at_dataset_rate
        from h2o_former.inference.explanation import explain_clip

        self._require_classifier()
        if isinstance(source, str | Path):
            result, inputs = self._read(source, camera or CameraOptions(), fps, progress=False)
        else:
            result, inputs = self._from_arrays(source, fps, object_name)
        if result.damage:
            raise DamagedInputError(result.damage)
        classifiers = self.pipeline.classifiers
        clips = [
            at_dataset_rate(each, clip, result.times_s)
            for each, clip in zip(classifiers, inputs, strict=True)
        ]
        explanation = explain_clip(classifiers, clips, action)
        frames = indices_at_dataset_rate(result.times_s)[explanation.key_frames()]
        drawn = dict(
            zip(np.unique(frames).tolist(), result.overlays(np.unique(frames).tolist()), strict=True)
        )
        return replace(explanation, pictures=[drawn[frame].image for frame in frames.tolist()])

    def stream(
        self,
        intrinsics: Intrinsics | None = None,
        fov_degrees: float | None = None,
        fps: float = DATASET_FPS,
        distortion: Sequence[float] | None = None,
        fisheye: bool | None = None,
    ) -> Stream:
        """A function to call with one frame at a time, such as a live camera's."""
        _check_fps(fps)
        return Stream(self.pipeline, CameraOptions(intrinsics, fov_degrees, distortion, fisheye), fps)

    def _read(
        self,
        source: FrameSource,
        options: CameraOptions,
        fps: float,
        progress: bool,
        every_frame: bool = False,
    ) -> _Recording:
        _check_fps(fps)
        if given_keypoints.is_keypoint_file(source):
            classifiers, path = self._require_classifier(), Path(str(source))
            reads_objects = any("object_class" in each.network.inputs for each in classifiers)
            given = given_keypoints.from_file(path, classifiers[0].model.labels.objects, fps, reads_objects)
            return self._from_keypoints(given, fps, path)
        estimator, is_iterator = self.pipeline.sources[0], isinstance(source, Iterator)
        if is_iterator and self.pipeline.rereads:
            source, is_iterator = [frame.image for frame in open_frames(source, fps).frames], False
        sequence = open_frames(source, fps)
        first = next(sequence.frames, None)
        if first is None:
            raise InputError("there are no frames to predict from")
        camera, damage = options.camera(first.image, estimator), []

        def with_camera(frames: Iterable[TimedFrame]) -> Iterator[CameraFrame]:
            try:
                yield from (CameraFrame(frame.image, camera, frame.time_s) for frame in frames)
            except DamagedInputError as error:
                damage.append(str(error))

        frames = chain([first], sequence.frames)
        with tqdm(
            frames, "Keypoints", sequence.length, leave=False, disable=None if progress else True
        ) as bar:
            take = VideoTake(
                with_camera(bar),
                lambda places: with_camera(reread_frames(source, fps, places)),
                from_file=isinstance(source, str | Path),
                expected_frames=sequence.length,
                is_video=is_video(source),
                every_frame=every_frame,
            )
            inputs = self.pipeline.inputs(take)
        result = Result(
            **vars(to_poses(inputs[0], self.objects, camera, options.assumed)),
            times_s=take.times_s,
            actions=[],
            timeline=None,
            object_names=self.objects,
            trained_on={"estimator": estimator.trained_on()},
            hand_length=estimator.info.hand_length,
            damage=next(iter(damage), None),
            source=None if is_iterator else source,
            fps=fps,
        )
        return _Recording(result, inputs)

    def _require_classifier(self) -> "list[TrainedClassifier]":
        if not self.pipeline.classifiers:
            raise InputError("this needs a classifier; name one with --action, or Inferencer(action=...)")
        return self.pipeline.classifiers

    def _from_arrays(self, keypoints_m: ArrayLike, fps: float, object_name: str | None) -> _Recording:
        _check_fps(fps)
        objects = self._require_classifier()[0].model.labels.objects
        return self._from_keypoints(
            given_keypoints.from_arrays(keypoints_m, objects, object_name, fps), fps, "keypoints_m"
        )

    def _from_keypoints(self, given: given_keypoints.GivenKeypoints, fps: float, name: object) -> _Recording:
        classifiers, keypoints = self.pipeline.classifiers, given.keypoints
        for classifier in classifiers:
            inputs, path = set(classifier.network.inputs), classifier.model.path
            if lacking := inputs - {*SLOTS, "object_class"}:
                raise InputError(
                    f"{path}: reads {min(lacking)}, which needs the frames, but {name} has only keypoints"
                )
            if (
                "object_class" in inputs
                and keypoints.present[:, OBJECT].any()
                and not keypoints.object_probs.any()
            ):
                raise InputError(f"{path}: reads the object's class, which {name} lacks; give object_name")
            read = [slot for slot, each in enumerate(SLOTS) if each in inputs]
            if read and keypoints.present.any() and not keypoints.present[:, read].any():
                wanted = " and ".join(SLOTS[slot] for slot in read)
                raise InputError(
                    f"{path}: reads only the slot {wanted}, which is absent in every frame of {name}"
                )
        objects = classifiers[0].model.labels.objects
        poses = to_poses(keypoints, objects, _DRAWING_CAMERA, camera_assumed=True)
        result = Result(
            **vars(poses), times_s=given.times_s, actions=[], timeline=None, object_names=objects, fps=fps
        )
        return _Recording(result, [keypoints] * len(classifiers))

    def _with_actions(self, recording: _Recording) -> Result:
        (result, inputs), classifiers = recording, self.pipeline.classifiers
        if not classifiers:
            return result
        from h2o_former.inference.actions import name_actions

        times_s = result.times_s
        frame_s = float(np.median(np.diff(times_s))) if len(times_s) > 1 else 1 / result.fps
        actions, timeline = name_actions(classifiers, inputs, times_s, float(times_s[-1]) + frame_s)
        trained_on = result.trained_on | self.pipeline.classifiers_trained_on()
        names = classifiers[0].model.labels.actions
        return replace(result, actions=actions, timeline=timeline, action_names=names, trained_on=trained_on)


def _check_fps(fps: float) -> None:
    if not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"fps must be from {MIN_FPS:g} to {MAX_FPS:,}, found {fps}")
