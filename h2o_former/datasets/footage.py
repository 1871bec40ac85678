"""Users' own frames: a video, an image or a folder of images, read one frame at a time."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from h2o_former.datasets.images import IMAGE_SUFFIXES, read_image
from h2o_former.errors import InputError

# H2O's rate, for frames that come without one.
DEFAULT_FPS = 30.0


def _natural_order(path: Path) -> list[str | int]:
    """So that frame2 comes before frame10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", path.name.lower()))]


class _Images:
    fps = DEFAULT_FPS

    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths

    def __len__(self) -> int:
        return len(self.paths)

    def __iter__(self) -> Iterator[np.ndarray]:
        shape = None
        for path in self.paths:
            image = read_image(path)
            shape = shape or image.shape
            if image.shape != shape:
                found, first = (f"{width}x{height}" for height, width, _ in (image.shape, shape))
                raise InputError(f"{path}: is {found}, but the first frame is {first}")
            yield image


class _Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        reader = self._open()
        self.count, self.fps = len(reader), reader.get_avg_fps()

    def _open(self) -> Any:
        import decord  # Imported before torch, it can hang or crash.

        try:
            return decord.VideoReader(str(self.path))
        except (RuntimeError, decord.DECORDError):
            raise InputError(f"{self.path}: not a video, or cut off") from None

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[np.ndarray]:
        import decord

        # Seeking makes decord hold on to memory, so each pass opens the file afresh.
        reader = self._open()
        for number in range(self.count):
            try:
                yield reader.next().asnumpy()
            except (StopIteration, RuntimeError, decord.DECORDError):
                raise InputError(
                    f"{self.path}: damaged or cut off at frame {number} of {self.count}"
                ) from None


Footage = _Images | _Video


def open_footage(path: Path) -> Footage:
    """RGB frames that can be counted and read again, with their rate as `fps`."""
    if path.is_dir():
        images = [
            p for p in path.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and not p.name.startswith(".")
        ]
        if not images:
            raise InputError(f"{path}: holds no images ({', '.join(IMAGE_SUFFIXES)})")
        return _Images(sorted(images, key=_natural_order))
    if not path.is_file():
        raise InputError(f"{path}: no such file or folder")
    return _Images([path]) if path.suffix.lower() in IMAGE_SUFFIXES else _Video(path)
