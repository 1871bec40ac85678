"""Fine-tuning the hand tracker on a dataset."""

from dataclasses import dataclass
from pathlib import Path
from typing import cast

import torch
from torch import Tensor

from h2o_former.datasets.caches.frames import FrameCache
from h2o_former.datasets.caches.store import cache_root
from h2o_former.datasets.reader import Reader
from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.engine.config import PoseConfig, RunConfig
from h2o_former.engine.job import Job, Validation
from h2o_former.engine.metadata import Metadata
from h2o_former.errors import InputError
from h2o_former.evaluation.metrics import Metrics
from h2o_former.evaluation.pose import position_metrics
from h2o_former.inference.exporting import export_hands
from h2o_former.inference.extraction import extract_keypoints
from h2o_former.inference.hands.crops import HandCrops, with_hands
from h2o_former.inference.sources.base import KeypointSource
from h2o_former.inference.sources.choice import SourceOptions, load_source
from h2o_former.models.estimators.hands.estimator import HandsEstimator
from h2o_former.models.estimators.hands.weights import fetch_weights, load_tflite
from h2o_former.registry import TASKS
from h2o_former.structures.index import Frame, Split
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.takes import frames_by_take
from h2o_former.structures.tensor_dataclass import concatenate
from h2o_former.tasks.pose import PoseTask


@TASKS.register_module("hands")
@dataclass(frozen=True)
class HandsTask(PoseTask):
    """The task of a pose config whose model is `HandsEstimator`."""

    def job(self, config: PoseConfig, reader: Reader, source: KeypointSource | None = None) -> Job:
        torch.manual_seed(config.randomness.seed)
        network = cast(HandsEstimator, self.build_network(config, reader.labels, Metadata()))
        read = FrameCache(cache_root(config.cache_dir), network.image_size, config.frame_cache_gb).read
        frames, tracked = self._track(config, reader, "train")
        training = HandCrops(reader, frames, tracked, read, reader.annotations(frames), config.augment)
        if not len(training):
            raise InputError(
                f"{reader.root}: 'hands' finds none of the annotated hands, so there is nothing to learn from"
            )
        validation = None
        if reader.has_frames("val"):
            frames, tracked = self._track(config, reader, "val")
            truth = reader.annotations(frames)

            def score(corrected: Tensor) -> Metrics:
                return position_metrics(
                    with_hands(tracked, corrected).xyz, truth, network.provides, full=False
                )

            validation = Validation(HandCrops(reader, frames, tracked, read), score)
        return Job(network, reader.labels, Metadata(tunes_hands=True), training, validation, self.best_metric)

    def _track(self, config: PoseConfig, reader: Reader, split: Split) -> tuple[list[Frame], Keypoints]:
        takes = list(frames_by_take(self.frames(reader, split)).values())
        tracked = extract_keypoints(load_source(None, SourceOptions.of(config)), reader, takes)
        return [frame for take in takes for frame in take], concatenate(tracked)

    def initialise(self, config: RunConfig, job: Job, has_weights: bool) -> None:
        network, training = cast(HandsEstimator, job.network), cast(HandCrops, job.training)
        if not has_weights:
            load_tflite(
                network.landmarks, fetch_weights(cache_root(config.cache_dir) / "weights").landmark_network
            )
        network.regression.fit(*training.joints(), network.ridge)

    def export(self, checkpoint: Checkpoint, out: Path) -> None:
        export_hands(checkpoint, out)
