"""The hand tracker, which needs no training, as a keypoint source."""

from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from h2o_former.datasets.caches.store import cache_root
from h2o_former.datasets.takes import CameraFrame, Take
from h2o_former.engine.accelerator import Accelerator
from h2o_former.engine.code_fingerprint import ESTIMATING_CODE, code_fingerprint
from h2o_former.engine.metadata import EstimatorReference
from h2o_former.geometry.camera import Camera
from h2o_former.inference.hands.tracker import HandTracker
from h2o_former.inference.sources.base import KeypointSource, SourceInfo
from h2o_former.io.hashing import digest
from h2o_former.structures.choices import HANDS
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.labels import LabelSet
from h2o_former.structures.prediction import HandLength
from h2o_former.structures.skeleton import OBJECT, SLOTS

# The same in every release, so that a classifier still finds the tracker after the tracker is improved.
HANDS_REFERENCE = EstimatorReference(path=HANDS, fingerprint=HANDS, slots=list(SLOTS[:OBJECT]))


class HandsSource(KeypointSource):
    """Gives the left and the right hand, and no object.

    Args:
        cache_dir: The weights are kept in its folder "weights", and are downloaded on first use.
        hand_length_mm: From the wrist's crease to the tip of the middle finger. By default it is assumed.
    """

    def __init__(
        self,
        device: str | int = "auto",
        precision: str | None = None,
        cache_dir: str | Path | None = None,
        hand_length_mm: float | None = None,
    ) -> None:
        self.accelerator = Accelerator.choose(device, precision or "auto")
        self.tracker = HandTracker(
            cache_root(cache_dir) / "weights", self.accelerator.device, self.accelerator.dtype, hand_length_mm
        )
        self.info = SourceInfo(
            name="the estimator 'hands'",
            provides=frozenset(HANDS_REFERENCE.slots),
            labels=LabelSet((), (), (), (), ()),
            reference=HANDS_REFERENCE,
            needs_whole_take=True,
            hand_length=HandLength(float(self.tracker.hand_length_mm), assumed=hand_length_mm is None),
        )

    @cached_property
    def fingerprint(self) -> str:
        # The code holds the weights' hashes, so it covers them too.
        code = code_fingerprint(ESTIMATING_CODE, [])
        runtime = [self.accelerator.device.type, str(self.accelerator.dtype)]
        return digest([HANDS, float(self.tracker.hand_length_mm), runtime, code])

    def trained_on(self) -> str:
        return "Google's own real and synthetic pictures of hands (it uses MediaPipe's two hand networks)"

    def assumed_camera(self, width: int, height: int) -> Camera:
        return Camera.typical(width, height)

    def keypoints(self, take: Take) -> Keypoints:
        return self.tracker.track(take.map(lambda frame: frame, threads=1), take.every_frame)

    def stream(self) -> Callable[[CameraFrame], Keypoints]:
        step = self.tracker.stream()
        return lambda frame: step(*frame)
