"""The hand tracker, corrected by a network that was trained on a dataset."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property

from h2o_former.datasets.takes import CameraFrame, Take
from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.engine.metadata import EstimatorReference
from h2o_former.engine.prediction import join_predictions, predict_each
from h2o_former.engine.training_data import trained_on
from h2o_former.inference.exported import Export
from h2o_former.inference.hands.crops import crop_hand, with_hands
from h2o_former.inference.hands.frame import Frame
from h2o_former.inference.loading import load_hands
from h2o_former.inference.sources.base import KeypointSource, WrappedSource
from h2o_former.io.hashing import digest
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.skeleton import LEFT, RIGHT, SLOTS
from h2o_former.structures.tensor_dataclass import in_batches

_BATCH_SIZE = 16


class TunedHandsSource(WrappedSource):
    """Which hands are found is up to the tracker alone. A second pass over the frames then corrects them."""

    def __init__(
        self, model: Checkpoint | Export, tracker: KeypointSource, device: str | int, precision: str | None
    ) -> None:
        super().__init__(tracker)
        self.model, self.network, self.accelerator = load_hands(model, device, precision)
        slots = [SLOTS[LEFT], SLOTS[RIGHT]]
        reference = EstimatorReference(
            path=str(model.path.resolve()), fingerprint=model.fingerprint, slots=slots
        )
        self.info = replace(
            tracker.info,
            name=str(model.path),
            reference=reference,
            models=[model],
            hand_length=None,
            rereads=True,
        )

    @cached_property
    def fingerprint(self) -> str:
        return digest([self.source.fingerprint, self.model.fingerprint, type(self.network).__name__])

    def trained_on(self) -> str:
        return f"{self.source.trained_on()}, then {trained_on(self.model)}"

    def keypoints(self, take: Take) -> Keypoints:
        tracked = self.source.keypoints(take)
        return self._corrected(tracked, take.again(range(len(tracked))).map(lambda frame: frame, threads=1))

    def stream(self) -> Callable[[CameraFrame], Keypoints]:
        track = self.source.stream()
        return lambda frame: self._corrected(track(frame)[None], [frame])[0]

    def _corrected(self, tracked: Keypoints, frames: Iterable[CameraFrame]) -> Keypoints:
        pictures = (Frame(*frame) for frame in frames)
        hands = (
            crop_hand(picture, tracked[row], side)
            for row, picture in enumerate(pictures)
            for side in (LEFT, RIGHT)
        )
        corrected = predict_each(self.network, in_batches(hands, _BATCH_SIZE), self.accelerator)
        return with_hands(tracked, join_predictions(corrected))
