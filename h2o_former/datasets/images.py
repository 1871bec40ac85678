"""Image files to arrays."""

from pathlib import Path

import cv2
import numpy as np

from h2o_former.errors import InputError
from h2o_former.files import atomic_path

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".webp", ".tif", ".tiff")


def read_image(path: Path) -> np.ndarray:
    """(height, width, 3) RGB bytes."""
    try:
        encoded = np.fromfile(path, dtype=np.uint8)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    image = cv2.imdecode(encoded, cv2.IMREAD_COLOR_RGB) if encoded.size else None
    if image is None:
        raise InputError(f"{path}: not an image, or cut off")
    return image


def resize(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """To (width, height), averaging pixels when shrinking so that fine patterns do not alias."""
    if image.shape[1::-1] == size:
        return image
    shrinking = image.shape[1] >= size[0] and image.shape[0] >= size[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def write_image(path: Path, image: np.ndarray) -> None:
    with atomic_path(path) as partial:
        cv2.imencode(path.suffix, cv2.cvtColor(image, cv2.COLOR_RGB2BGR))[1].tofile(partial)
