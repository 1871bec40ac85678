"""H2O's eight objects, as printed boxes."""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from h2o_former.geometry.cuboid import UNIT_BOX


class Box(NamedTuple):
    """Edge lengths in millimetres along the object's own axes, and two RGB colours."""

    size_mm: tuple[int, int, int]
    paper: tuple[int, int, int]
    ink: tuple[int, int, int]
    lies_flat: bool = False

    @property
    def size(self) -> np.ndarray:
        return np.array(self.size_mm) / 1000

    @property
    def standing(self) -> np.ndarray:
        """Rows are the object's axes when it stands on the table: x faces the subject, or the ceiling."""
        return np.array(
            [[0, 0, 1], [1, 0, 0], [0, 1, 0]] if self.lies_flat else [[0, -1, 0], [1, 0, 0], [0, 0, 1]]
        )

    @property
    def half_extent(self) -> np.ndarray:
        """Half its width, depth and height as it stands."""
        return self.size @ np.abs(self.standing) / 2

    @property
    def points(self) -> np.ndarray:
        """(21, 3), in H2O's order and the object's own frame."""
        return UNIT_BOX.numpy() * self.size


BOXES = {
    "book": Box((39, 211, 232), (35, 75, 190), (245, 220, 90), lies_flat=True),
    "espresso": Box((32, 65, 152), (38, 34, 38), (225, 175, 80)),
    "lotion": Box((38, 62, 205), (240, 105, 185), (255, 245, 250)),
    "spray": Box((46, 51, 202), (25, 195, 210), (15, 50, 90)),
    "milk": Box((73, 78, 202), (245, 246, 250), (40, 110, 220)),
    "cocoa": Box((81, 93, 146), (252, 208, 25), (100, 50, 25)),
    "chips": Box((71, 75, 261), (215, 30, 35), (255, 235, 170)),
    "cappuccino": Box((112, 113, 116), (30, 145, 70), (240, 240, 225)),
}
# For each face: its outward normal, then right and down in its picture, in the object's frame.
FACES = np.array([
    [[1, 0, 0], [0, 1, 0], [0, 0, -1]], [[-1, 0, 0], [0, -1, 0], [0, 0, -1]],
    [[0, 1, 0], [-1, 0, 0], [0, 0, -1]], [[0, -1, 0], [1, 0, 0], [0, 0, -1]],
    [[0, 0, 1], [0, 1, 0], [1, 0, 0]], [[0, 0, -1], [0, 1, 0], [-1, 0, 0]],
])  # fmt: skip
# What each face has printed on it: bands as (top, bottom), and discs as (height, radius).
_BANDS: tuple[list[tuple[float, float]], ...] = (
    [(0.05, 0.12), (0.72, 0.92)], [(0.1, 0.5)], [(0.05, 0.12), (0.5, 0.58), (0.66, 0.74)],
    [(0.05, 0.3)], [], [(0.4, 0.6)],
)  # fmt: skip
_DISCS: tuple[list[tuple[float, float]], ...] = ([(0.42, 0.28)], [], [], [(0.75, 0.2)], [(0.5, 0.36)], [])
_PRINT_PIXELS_PER_M = 2000


@cache
def face_pictures(name: str, pixels_per_m: float) -> list[np.ndarray]:
    """The six faces, all different, so that a picture of the box shows its orientation."""
    box, pictures = BOXES[name], []
    for face, (bands, discs) in enumerate(zip(_BANDS, _DISCS, strict=True)):
        metres = np.abs(FACES[face, 1:]) @ box.size
        width, height = (metres * _PRINT_PIXELS_PER_M).astype(int).tolist()
        picture = np.full((height, width, 3), box.paper, np.uint8)
        for top, bottom in bands:
            picture[int(top * height) : int(bottom * height), width // 12 : -width // 12] = box.ink
        for level, radius in discs:
            cv2.circle(
                picture, (width // 2, int(level * height)), int(radius * min(width, height)), box.ink, -1
            )
        if face == 0:
            (text_width, text_height), _ = cv2.getTextSize(name.upper(), cv2.FONT_HERSHEY_DUPLEX, 2, 4)
            text = np.full((2 * text_height, text_width + 20, 3), box.ink, np.uint8)
            cv2.putText(
                text, name.upper(), (10, text_height * 3 // 2), cv2.FONT_HERSHEY_DUPLEX, 2, box.paper, 4
            )
            label = picture[int(0.74 * height) : int(0.9 * height), width // 8 : -width // 8]
            label[:] = cv2.resize(text, label.shape[1::-1], interpolation=cv2.INTER_AREA)
        shape = (metres * pixels_per_m).astype(int).clip(2).tolist()
        pictures.append(cv2.resize(picture, shape, interpolation=cv2.INTER_AREA))
    return pictures
