"""Users' own frames, from files, from memory or from a camera, read one frame at a time."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from torch import Tensor

from h2o_former.errors import DamagedInputError, InputError
from h2o_former.io.arrays import DecordReader, checked_image, decord_frames
from h2o_former.io.images import IMAGE_SUFFIXES, read_image
from h2o_former.io.video import VIDEO_SUFFIXES, TimedFrame, Video
from h2o_former.structures.index import DATASET_FPS

FrameSource = str | Path | DecordReader | Tensor | Iterable[np.ndarray | Tensor]


class FrameSequence(NamedTuple):
    """`length` is the expected number of frames, for a progress bar. It is None where that is unknown."""

    frames: Iterator[TimedFrame]
    length: int | None


def natural_order(path: Path | str) -> list[str | int]:
    """A key for sorting by which frame2 comes before frame10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(path).lower()))]


def image_files(folder: Path) -> list[Path]:
    """The folder's images in natural order, without hidden files."""
    return sorted((p for p in folder.glob("[!.]*") if p.suffix.lower() in IMAGE_SUFFIXES), key=natural_order)


def video_files(folder: Path, skip: Callable[[Path], bool] = lambda _: False) -> list[Path]:
    """The videos at any depth in natural order, without hidden ones or those in the folders to `skip`."""
    found, visited = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        visited.add(Path(parent).resolve())  # A link may lead back to a folder above it.
        inside = (Path(parent, name) for name in folders if not name.startswith("."))
        folders[:] = [path.name for path in inside if path.resolve() not in visited and not skip(path)]
        found += [
            Path(parent, n) for n in names if n.lower().endswith(VIDEO_SUFFIXES) and not n.startswith(".")
        ]
    return sorted(found, key=natural_order)


def read_picture(path: Path, number: int | None = None) -> np.ndarray:
    """An image file or, with `number`, that frame of a video."""
    return read_image(path) if number is None else Video(path).frame(number)


def _evenly_timed(named_images: Iterable[tuple[object, object]], fps: float) -> Iterator[TimedFrame]:
    last = None
    for number, (name, image) in enumerate(named_images):
        last = checked_image(image, name, last)
        yield TimedFrame(number / fps, last)


def _read_files(files: list[Path]) -> Iterator[tuple[Path, np.ndarray]]:
    try:
        yield from ((file, read_image(file)) for file in files)
    except InputError as error:
        raise DamagedInputError(str(error)) from None


def reread_frames(source: FrameSource, fps: float, places: Sequence[int]) -> Iterator[TimedFrame]:
    """Some of the frames of a source that is not an iterator, by their places in rising order."""
    if is_video(source):
        return Video(Path(str(source))).frames(places)
    wanted = set(places)
    frames = islice(open_frames(source, fps).frames, places[-1] + 1)
    return (frame for place, frame in enumerate(frames) if place in wanted)


def is_video(source: FrameSource) -> bool:
    if not isinstance(source, str | Path):
        return False
    return Path(source).is_file() and Path(source).suffix.lower() not in IMAGE_SUFFIXES


def open_frames(source: FrameSource, fps: float = DATASET_FPS) -> FrameSequence:
    """The frames of a video, an image file, a folder of images, or frames in memory.

    Frames in memory are one image, a stack or an iterable of images (see `checked_image`), or a
    `decord.VideoReader`. A video has its own times, and other frames are timed by `fps`.

    At a frame that cannot be read from its file, the iterator raises `DamagedInputError`. The frames
    before that one were intact.
    """
    if isinstance(source, DecordReader):
        return FrameSequence(decord_frames(source), len(source))
    if not isinstance(source, str | Path):
        is_one_image = isinstance(source, np.ndarray | Tensor) and source.ndim < 4
        images = [source] if is_one_image or not isinstance(source, Iterable) else source
        frames = _evenly_timed(((f"frame {number}", image) for number, image in enumerate(images)), fps)
        # Copies, because frames are kept for a while, and a generator may fill one array again and again.
        copies = (TimedFrame(time_s, image.copy()) for time_s, image in frames)
        return FrameSequence(copies, len(images) if isinstance(images, Sized) else None)
    path = Path(source)
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    if is_video(path):
        video = Video(path)
        return FrameSequence(video.frames(), video.stated_frame_count)
    files = image_files(path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{path}: holds no images ({', '.join(IMAGE_SUFFIXES)})")
    return FrameSequence(_evenly_timed(_read_files(files), fps), len(files))


def camera_frames(index: int, seconds: float | None) -> Iterator[TimedFrame]:
    """Frames from an attached camera, until `seconds` have passed or the camera stops."""
    device, start = cv2.VideoCapture(index), None
    try:
        while (picture := device.read()[1]) is not None:
            now = time.monotonic()
            start = start or now
            if seconds is not None and now - start > seconds:
                break
            yield TimedFrame(now - start, cv2.cvtColor(picture, cv2.COLOR_BGR2RGB))
    finally:
        device.release()
    if start is None:
        raise InputError(f"camera:{index}: no such camera, or it is in use")
