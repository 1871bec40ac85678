"""A take as a keypoint source receives it: frames in order, each with its camera and its time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple, TypeVar

import numpy as np

from h2o_former.datasets.reader import Reader
from h2o_former.geometry.camera import Camera
from h2o_former.io.hashing import file_stamp
from h2o_former.io.prefetch import map_ahead, read_ahead
from h2o_former.io.video import Video
from h2o_former.structures.index import Frame

T = TypeVar("T")
# Frames of a video that lie further apart than this, on average, are quicker to seek than to decode in turn.
_SEEK_FROM_GAP = 24


class CameraFrame(NamedTuple):
    """An RGB image, the camera at that image's size, and seconds since the take began."""

    image: np.ndarray
    camera: Camera
    time_s: float


class Take(ABC):
    """The frames of one recording, or some of them.

    Attributes:
        is_video: Whether they come from a user's video file. Other frames may be unrelated pictures.
        every_frame: Whether the user asks that an estimator skip none.
    """

    is_video = every_frame = False

    @abstractmethod
    def __iter__(self) -> Iterator[CameraFrame]: ...

    @abstractmethod
    def map(self, function: Callable[[CameraFrame], T], threads: int) -> Iterator[T]:
        """`function` of each frame, in order. With `threads`, frames are read while the caller works."""

    @property
    @abstractmethod
    def times_s(self) -> np.ndarray:
        """Those of all its frames, once they have been gone through."""

    @abstractmethod
    def again(self, places: Sequence[int]) -> "Take":
        """Some of the frames that have been gone through once, by their places in rising order."""


class VideoTake(Take):
    """Frames that belong to no dataset. Unless they are a list, `reread` gives some of them once more."""

    def __init__(
        self,
        frames: Iterable[CameraFrame],
        reread: Callable[[Sequence[int]], Iterable[CameraFrame]] | None = None,
        from_file: bool = False,
        expected_frames: int | None = None,
        is_video: bool = False,
        every_frame: bool = False,
    ) -> None:
        self.expected_frames, self.is_video, self.every_frame = expected_frames, is_video, every_frame
        self.frames, self.reread, self.from_file = frames, reread, from_file
        self._times_s: list[float] = []

    def __iter__(self) -> Iterator[CameraFrame]:
        self._times_s = []
        for frame in self.frames:
            self._times_s.append(frame.time_s)
            yield frame

    def map(self, function: Callable[[CameraFrame], T], threads: int) -> Iterator[T]:
        # A caller's own iterator may not be safe to use from another thread.
        if threads and self.from_file:
            return (
                read_ahead(map(function, self))
                if threads == 1
                else map_ahead(function, read_ahead(iter(self)), threads)
            )
        return map(function, self)

    @property
    def times_s(self) -> np.ndarray:
        return np.array(self._times_s)

    def again(self, places: Sequence[int]) -> "VideoTake":
        if reread := self.reread:
            return VideoTake(
                reread(places),
                lambda inner: reread([places[place] for place in inner]),
                self.from_file,
                len(places),
                self.is_video,
                self.every_frame,
            )
        assert isinstance(self.frames, Sequence)
        return VideoTake([self.frames[place] for place in places])


@dataclass(frozen=True)
class DatasetTake(Take):
    """Frames of one of a dataset's takes, in rising order.

    Attributes:
        on_frame: Called as each frame is handed out.
        assumed_camera: From a picture's width and height, the camera of a take that has none.
    """

    reader: Reader
    frames: Sequence[Frame]
    on_frame: Callable[[], object] = lambda: None
    assumed_camera: Callable[[int, int], Camera] | None = None

    @property
    def name(self) -> str:
        return self.frames[0].take

    @property
    def times_s(self) -> np.ndarray:
        return self.reader.times_s(self.name, [frame.number for frame in self.frames])

    def __iter__(self) -> Iterator[CameraFrame]:
        return self.map(lambda frame: frame, threads=0)

    def map(self, function: Callable[[CameraFrame], T], threads: int) -> Iterator[T]:
        numbers = [frame.number for frame in self.frames]
        decoded: Iterator[np.ndarray | None] = repeat(None, len(numbers))
        if self.reader.in_videos and numbers[-1] < _SEEK_FROM_GAP * len(numbers):
            decoded = (each.image for each in Video(self.reader.image_path(self.frames[0])).frames(numbers))
            decoded = read_ahead(decoded) if threads else decoded

        def load(item: tuple[Frame, np.ndarray | None, float]) -> T:
            frame, image, time_s = item
            image = self.reader.image(frame) if image is None else image
            return function(CameraFrame(image, self._camera(frame, image), time_s))

        for result in map_ahead(load, zip(self.frames, decoded, self.times_s.tolist(), strict=True), threads):
            self.on_frame()
            yield result

    def again(self, places: Sequence[int]) -> "DatasetTake":
        return replace(self, frames=[self.frames[place] for place in places], on_frame=lambda: None)

    def _camera(self, frame: Frame, image: np.ndarray) -> Camera:
        size = image.shape[1], image.shape[0]
        if self.assumed_camera and not self.reader.has_camera(frame.take):
            return self.assumed_camera(*size)
        return self.reader.camera(frame).resized(*size)


def check_images(reader: Reader, frames: Sequence[Frame]) -> None:
    """Stop now for a missing image or camera, not hours into a job."""
    if reader.in_videos:
        frames = list({frame.take: frame for frame in frames}.values())
    for frame, path in zip(frames, reader.image_paths(frames), strict=True):
        file_stamp(path)
        reader.camera(frame)
