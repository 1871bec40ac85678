"""An estimator's keypoints on disk, so that no frame is estimated twice."""

import hashlib
import json
import os
import zipfile
from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path

import numpy as np
import torch

from h2o_former.datasets.images import image_status
from h2o_former.datasets.reader import Reader
from h2o_former.files import atomic_path
from h2o_former.structures.index import Frame
from h2o_former.structures.keypoints import Keypoints

VERSION = 1


def cache_root(setting: str | Path | None) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "h2o_former")
    return Path(setting or os.environ.get("H2O_FORMER_CACHE") or default).expanduser()


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def data_digest(reader: Reader, frames: Sequence[Frame], *more: object) -> str:
    """Changes when any of the frames' image files or cameras does, or anything in `more`."""
    described = []
    for frame in frames:
        # Copying can keep a file's modification time, but never its change time.
        status = image_status(reader.image_path(frame))
        described.append([frame, status.st_size, status.st_mtime_ns, status.st_ctime_ns])
    cameras = [astuple(camera) for camera in dict.fromkeys(map(reader.camera, frames))]
    return digest([str(reader.image_path(frames[0]).resolve()), cameras, described, more])


class KeypointCache:
    """One file for each run of frames, named after everything that its keypoints depend on.

    A change to the weights, the settings, an image or its camera changes the name, so a stale
    entry is never found.
    """

    def __init__(self, root: Path, estimator: Sequence[str]) -> None:
        self.folder = root / "keypoints" / digest([VERSION, *estimator])

    def entry(self, reader: Reader, frames: Sequence[Frame]) -> Path:
        return self.folder / f"{data_digest(reader, frames)}.npz"


def read_entry(path: Path) -> Keypoints | None:
    """None if it is missing or damaged, since it can be made again."""
    try:
        with np.load(path) as arrays:
            return Keypoints(**{name: torch.from_numpy(array) for name, array in arrays.items()})
    except (OSError, ValueError, EOFError, TypeError, zipfile.BadZipFile):
        return None


def write_entry(path: Path, keypoints: Keypoints) -> None:
    tensors = {field.name: getattr(keypoints, field.name) for field in fields(keypoints)}
    with atomic_path(path) as partial:
        np.savez(partial, **{name: tensor.numpy() for name, tensor in tensors.items() if tensor is not None})
