"""What every dataset's reader gives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from torch import Tensor

from h2o_former.datasets.images import read_image
from h2o_former.errors import InputError
from h2o_former.geometry.camera import Camera
from h2o_former.structures.index import Clip, Frame, Split
from h2o_former.structures.keypoints import PoseLabels
from h2o_former.structures.labels import LabelSet


class Reader(ABC):
    """A dataset on disk. Nothing is read until it is asked for.

    Attributes:
        labels: Its objects, verbs and actions.
        provides: Which of `INPUTS` its ground truth may feed to a classifier.
    """

    labels: LabelSet
    provides: frozenset[str]

    def __init__(self, root: str | Path) -> None:
        self.root = Path(root).expanduser()
        if not self.root.is_dir():
            raise InputError(f"{self.root}: no such folder; give the dataset's with --data-root")

    @abstractmethod
    def has_frames(self, split: Split) -> bool: ...

    @abstractmethod
    def frames(self, split: Split) -> list[Frame]:
        """The frames that estimators train on or are scored on."""

    def has_clips(self, split: Split) -> bool:
        return False

    def clips(self, split: Split) -> list[Clip]:
        raise InputError(f"{self.root}: {type(self).__name__} has no action clips")

    @abstractmethod
    def image_path(self, frame: Frame) -> Path: ...

    @abstractmethod
    def camera(self, frame: Frame) -> Camera:
        """The frame's camera. Its size may be a multiple of the image file's."""

    @abstractmethod
    def annotations(self, frames: Sequence[Frame]) -> PoseLabels:
        """Ground truth, with leading shape (len(frames),)."""

    def training_sample(
        self, frame: Frame, labels: PoseLabels, rng: np.random.Generator
    ) -> tuple[np.ndarray, PoseLabels]:
        """The image to learn from and its labels. A reader that composes scenes changes both."""
        return read_image(self.image_path(frame)), labels

    def benchmark(self, task: str, split: Split) -> str | None:
        """The published benchmark that this is, if its splits are whole and its protocol the same."""
        return None

    def mesh_vertices(self) -> dict[int, Tensor]:
        """By object index, (V, 3) metres in the box's own centred frame, for the meshes at hand."""
        return {}
