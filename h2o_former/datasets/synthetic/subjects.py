"""The people: how they look and move."""

from typing import NamedTuple


class Subject(NamedTuple):
    """Colours are RGB. `cuff` is metres of bare forearm; `reach` and `sway` scale hand and head motion."""

    hand_scale: float
    skin: tuple[int, int, int]
    sleeve: tuple[int, int, int]
    cuff: float
    reach: float
    sway: float


SUBJECTS = {
    1: Subject(0.92, (240, 196, 170), (60, 90, 150), 0.06, 0.90, 0.8),
    2: Subject(1.08, (150, 102, 72), (205, 205, 200), 0.16, 1.10, 1.2),
    3: Subject(1.00, (218, 166, 128), (150, 55, 55), 0.10, 1.00, 1.0),
    4: Subject(1.02, (205, 150, 118), (62, 104, 112), 0.09, 1.04, 1.1),
    5: Subject(0.96, (112, 76, 56), (200, 165, 70), 0.05, 1.15, 0.7),
    6: Subject(1.05, (232, 178, 156), (50, 52, 58), 0.20, 0.85, 1.3),
    7: Subject(0.94, (190, 140, 98), (75, 125, 85), 0.08, 0.95, 1.4),
    8: Subject(1.04, (176, 124, 100), (110, 85, 140), 0.12, 1.08, 0.9),
    9: Subject(0.98, (226, 182, 138), (115, 135, 150), 0.04, 0.92, 1.1),
}
# As in H2O, subject 3 both trains and validates, and subject 4 is only ever tested.
SPLIT_SUBJECTS = {"train": (3, 1, 2, 5, 6, 7, 8, 9), "val": (3,), "test": (4,)}
