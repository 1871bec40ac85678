"""What the caches share: where they lie, and how their entries are named and stored."""

import contextlib
import hashlib
import json
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from h2o_former.errors import InputError
from h2o_former.files import atomic_path


def cache_root(setting: str | Path | None) -> Path:
    default = Path(os.environ.get("XDG_CACHE_HOME", "~/.cache"), "h2o_former")
    return Path(setting or os.environ.get("H2O_FORMER_CACHE") or default).expanduser()


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def file_stamp(path: str | Path) -> tuple[int, int, int]:
    """Changes whenever the file does. Copying can keep its modification time, but never its change time."""
    try:
        status = os.stat(path)  # noqa: PTH116  (a Path for each of H2O's files would double the time)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def read_arrays(path: Path) -> dict[str, np.ndarray] | None:
    """None if the entry is missing or damaged, since it can be made again."""
    try:
        with np.load(path) as arrays:
            return dict(arrays)
    except (OSError, ValueError, EOFError, zipfile.BadZipFile):
        return None


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    with atomic_path(path) as partial:
        np.savez(partial, allow_pickle=False, **arrays)


def optional() -> contextlib.suppress:
    """Around a write that only saves time, which a full or read-only disk must not turn into a failure."""
    return contextlib.suppress(OSError, InputError)
