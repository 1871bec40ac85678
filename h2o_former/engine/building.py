"""From settings or a checkpoint to readers and networks."""

from collections.abc import Mapping
from typing import Any

from h2o_former.datasets import egodexter, fpha, h2o, synthhands  # noqa: F401  (importing registers them)
from h2o_former.datasets.reader import Reader
from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.engine.config import blaming
from h2o_former.errors import InputError
from h2o_former.models.classifiers import fast as fast_classifier  # noqa: F401
from h2o_former.models.classifiers import lstm, single_image, vit  # noqa: F401
from h2o_former.models.estimators import detr, fast, grid  # noqa: F401
from h2o_former.registry import CLASSIFIERS, ESTIMATORS, READERS, build
from h2o_former.structures.index import Split
from h2o_former.structures.labels import LabelSet


def build_reader(config: Any, split: Split = "train") -> Reader:
    """A config may test on another dataset than it trains on."""
    section = "test_dataset" if split == "test" and config.get("test_dataset") else "dataset"
    return build(READERS, config[section], section, root=str(config["data_root"]))


def build_network(config: Any, labels: LabelSet, origin: Mapping[str, Any]) -> Any:
    """An estimator or a classifier, by the config's task, with random weights."""
    if config["task"] == "pose":
        return build(ESTIMATORS, config["model"], "model", labels=labels)
    return build(CLASSIFIERS, config["model"], "model", labels=labels, feature_width=origin["feature_width"])


def load_weights(network: Any, checkpoint: Checkpoint) -> None:
    ours, theirs = (
        {name: t.shape for name, t in state.items()}
        for state in (network.state_dict(), checkpoint.state_dict)
    )
    if differing := sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)):
        raise InputError(
            f"{checkpoint.path}: {len(differing)} weights do not fit the model, first {differing[0]}"
        )
    network.load_state_dict(checkpoint.state_dict)


def restore_network(checkpoint: Checkpoint) -> Any:
    with blaming(checkpoint.path):
        network = build_network(checkpoint.config, checkpoint.labels, checkpoint.origin)
    load_weights(network, checkpoint)
    return network.eval()
