"""How the frames and clips of a dataset are identified."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")
MAX_CLIP_FRAMES = 100_000
# The frame rate of H2O and FPHA. Keypoints at any other rate are resampled to it for a classifier.
DATASET_FPS = 30.0
MIN_FPS, MAX_FPS = 0.1, 10_000
# While little moves, the frames that an estimator sees may be this far apart.
LONGEST_SKIP_S = 0.11


class Frame(NamedTuple):
    """One frame of a take. A take is one recording."""

    take: str
    number: int


@dataclass(frozen=True)
class Clip:
    """Consecutive frames of one take.

    `action` is an index into the label set's actions, or None if the clip's label is not known.
    """

    id: str
    take: str
    numbers: Sequence[int]
    action: int | None

    @property
    def frames(self) -> list[Frame]:
        return [Frame(self.take, number) for number in self.numbers]
