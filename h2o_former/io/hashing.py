"""Short values that change whenever a setting or a file does."""

import hashlib
import json
import os
from pathlib import Path

from h2o_former.errors import InputError

_HASHED_WHOLE_BYTES, _SAMPLE_BYTES = 65_536, 4096
_UNCOMPRESSED = (".bmp", ".tif", ".tiff")


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def file_sha256(path: Path) -> str:
    content = hashlib.sha256()
    with path.open("rb") as file:
        while part := file.read(2**20):
            content.update(part)
    return content.hexdigest()


def file_stamp(path: str | Path) -> tuple[int, int, int]:
    """Changes whenever the file does. Copying can keep its modification time, but never its change time."""
    try:
        status = os.stat(path)  # noqa: PTH116  (a Path for each of H2O's files would double the time)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def quick_file_hash(path: str | Path) -> int:
    """64 bits that identify a file by its content. Checkpoints store them, so the rule must not change.

    Of a large compressed file only the size, the middle and the end are hashed, since reading all of H2O's
    images would take minutes.
    """
    try:
        with open(path, "rb", buffering=0) as file:  # noqa: PTH123
            size = os.fstat(file.fileno()).st_size
            if size <= _HASHED_WHOLE_BYTES or str(path).lower().endswith(_UNCOMPRESSED):
                content = file.read()
            else:
                content = str(size).encode()
                for start in (size // 2, size - _SAMPLE_BYTES):
                    file.seek(start)
                    content += file.read(_SAMPLE_BYTES)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little")
