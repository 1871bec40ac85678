"""What every classifier does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from torch import Tensor, nn

from h2o_former.errors import InputError
from h2o_former.registry import ConfigError, check_choice
from h2o_former.structures.batches import ClipBatch
from h2o_former.structures.keypoints import INPUTS
from h2o_former.structures.skeleton import SLOTS


class Classifier(nn.Module, ABC):
    """Keypoints over time to an action.

    A subclass is built with `labels: LabelSet`, `feature_width: int` (that of the estimator's
    appearance features, or 0) and its config's settings.

    Attributes:
        inputs: Which of `INPUTS` it reads. The rest of a batch has no effect on it.
        slots: The indices of the slots among them.
    """

    def __init__(self, inputs: Sequence[str]) -> None:
        super().__init__()
        if not inputs or isinstance(inputs, str):
            raise ConfigError(f"model.inputs is {inputs!r}; give a list of some of {', '.join(INPUTS)}")
        for name in inputs:
            check_choice(name, INPUTS, "model.inputs")
        self.inputs = tuple(name for name in INPUTS if name in inputs)
        self.slots = [slot for slot, name in enumerate(SLOTS) if name in inputs]

    @abstractmethod
    def loss(self, batch: ClipBatch) -> dict[str, Tensor]:
        """Weighted terms, each named `loss_...`, whose sum is minimised."""

    @abstractmethod
    def predict(self, batch: ClipBatch) -> Tensor:
        """(B, actions) probabilities, in fp32."""

    @staticmethod
    def targets(batch: ClipBatch) -> Tensor:
        """(B,): the true actions of a training batch."""
        if batch.actions is None:
            raise InputError("cannot train on clips that have no action labels")
        return batch.actions
