"""A trained classifier, run over clips of keypoints."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from h2o_former.apis.estimator import TrainedEstimator
from h2o_former.apis.feed import Feed, check_estimator_feeds
from h2o_former.datasets.clip_augment import ClipAugment
from h2o_former.datasets.clip_dataset import ClipDataset
from h2o_former.datasets.sampling import Sampler
from h2o_former.engine.building import restore_network
from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.engine.compute import Compute
from h2o_former.engine.inference import predict_all
from h2o_former.engine.loading import ordered_loader
from h2o_former.errors import InputError
from h2o_former.models.classifiers.base import Classifier
from h2o_former.registry import construct
from h2o_former.structures.keypoints import Keypoints


def scoring_clips(config: Any) -> Callable[[Sequence[Keypoints]], ClipDataset]:
    """What turns keypoints into a dataset, sampled as the config asks for validation and testing."""
    sampler = construct(Sampler, config["test_sampler"], "test_sampler")
    augment = construct(ClipAugment, config["test_augment"], "test_augment")
    return partial(ClipDataset, actions=None, sampler=sampler, augment=augment)


class TrainedClassifier:
    """Args:
    location: A checkpoint or a work directory.
    config: Gives the sampler, batch size and precision, in place of the checkpoint's own.
    """

    def __init__(self, location: str | Path, device: str = "auto", config: Any = None) -> None:
        self.checkpoint = Checkpoint.load(location, "action")
        self.compute = Compute.choose(device, config["precision"] if config else self.checkpoint.precision)
        self.network: Classifier = self.compute.place(restore_network(self.checkpoint))
        # Faults injected to measure robustness must never reach a real prediction.
        self.config = config or self.checkpoint.config | {"test_augment": {}}
        self._to_dataset = scoring_clips(self.config)

    def check_estimator(self, estimator: TrainedEstimator) -> None:
        check_estimator_feeds(estimator, self.network.inputs, self.checkpoint.labels)
        fed_by = self.checkpoint.origin.get("estimator", {}).get("fingerprint")
        if "features" in self.network.inputs and fed_by != estimator.checkpoint.fingerprint:
            raise InputError(
                f"{self.checkpoint.path}: reads the features of the estimator it was trained with, "
                f"not those of {estimator.checkpoint.path}"
            )

    def check_feed(self, feed: Feed) -> None:
        self.checkpoint.check_labels(feed.reader.labels, feed.reader.root)
        feed.check(self.network.inputs)
        if feed.estimator:
            self.check_estimator(feed.estimator)

    def probabilities(self, clips: Sequence[Keypoints]) -> Tensor:
        """(clips, actions)."""
        seed = self.config["randomness"]["seed"]
        batches = ordered_loader(self._to_dataset(clips), self.config["test_dataloader"], self.compute, seed)
        return predict_all(self.network, batches, self.compute)
