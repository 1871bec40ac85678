"""Every shipped config trains and is scored, and every estimator meets every classifier."""

import functools
import math

import numpy as np
import pytest
import torch

from h2o_former.apis import test as test_api
from h2o_former.apis.train import train
from h2o_former.datasets.synthetic.example import write_example
from h2o_former.engine.building import build_estimator, build_reader, restore_network
from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.engine.config_files import load_config, shipped_configs
from h2o_former.errors import InputError
from h2o_former.inference.classifier import TrainedClassifier
from h2o_former.inference.sources import hands
from h2o_former.io.images import read_image, resize
from h2o_former.structures.batches import FrameBatch
from h2o_former.tasks.base import ScoringRequest
from tests import layouts
from tests.running import TINY
from tests.stand_in_tracker import StandInTracker
from tests.test_paper_configs import FORMER_NAMES


@pytest.fixture(scope="module")
def tiny(h2o_root, fpha_root, tmp_path_factory):
    roots = {
        "H2O": h2o_root,
        "FPHA": fpha_root,
        "EgoDex": layouts.write_egodex(tmp_path_factory.mktemp("e"), frames=5),
        "SynthHands": layouts.write_synthhands(tmp_path_factory.mktemp("s")),
    }

    write_example(roots.setdefault("Custom", tmp_path_factory.mktemp("own") / "data"), repeats=1)

    def config(name, **options):
        shipped = load_config(name)
        paths = {
            "data_root": str(roots[shipped.dataset["type"]]),
            "work_dir": str(tmp_path_factory.mktemp("run")),
        }
        return load_config(name, TINY[shipped.model["type"]] | paths | options)

    return config


@pytest.fixture(scope="module")
def estimator(tiny):
    return functools.cache(lambda name, **options: train(tiny(name, **options), report=False))


def evaluate(config, checkpoint, pose=None):
    return test_api.evaluate(config, ScoringRequest(checkpoint, pose=pose))


def names(task):
    elsewhere = [*FORMER_NAMES, "action/fast_videos"]  # test_videos.py trains that one.
    return [name for name in shipped_configs() if name.startswith(task) and name not in elsewhere]


@pytest.mark.parametrize("name", names("pose/"))
def test_estimator_config(name, tiny, estimator, tmp_path, request):
    if "hands_" in name:
        request.getfixturevalue("cached_hand_weights")
        request.getfixturevalue("monkeypatch").setattr(
            hands, "HandTracker", lambda *_: StandInTracker(None, [])
        )
    config = tiny(name)
    if config.test_dataset:
        root = str(layouts.write_egodexter(tmp_path))
        config = tiny(name, data_root=root, **{"test_dataset.object_poses": "object_poses.txt"})
    metrics = evaluate(config, estimator(name)).metrics
    slots = config.model.get("slots", ["left", "right"] if "hands_" in name else ["left", "right", "object"])
    assert {slot for slot in ("left", "right", "object") if f"pose/{slot}_mm" in metrics} == set(slots)
    assert math.isfinite(metrics["pose/mean_mm"])


@pytest.mark.parametrize("name", names("action/"))
def test_classifier_config(name, tiny, estimator):
    config = tiny(name)
    data = config.dataset["type"].lower() + "-ho" * (config.dataset.get("subset") == "hand-object")
    pose = (
        estimator("pose/fast_custom" if data == "custom" else f"pose/grid_{data}")
        if config.keypoints_from == "estimator"
        else None
    )
    metrics = evaluate(config, train(config, pose, report=False)).metrics
    assert metrics["action/clips"] == {"h2o": 5, "fpha": 36, "fpha-ho": 24, "custom": 8}[data]
    assert sum(map(sum, metrics["action/confusion"])) == metrics["action/clips"]


@pytest.fixture
def check_pair(monkeypatch):
    """Trains and scores a classifier, and checks what it was given and what was made of its answers."""
    calls, probabilities = [], TrainedClassifier.probabilities

    def recorded(classifier, clips):
        calls.append((clips, probabilities(classifier, clips)))
        return calls[-1][1]

    monkeypatch.setattr(TrainedClassifier, "probabilities", recorded)

    def check(config, pose, clip_count):
        metrics = evaluate(config, train(config, pose, report=False), pose=pose).metrics
        reader, ((given, answers),) = build_reader(config), calls
        clips = reader.clips("test")
        assert len(given) == clip_count
        last = clips[-1].frames
        expected = reader.annotations(last).keypoints
        if pose:
            network = restore_network(Checkpoint.load(pose), build_estimator)
            images = np.stack(
                [resize(read_image(reader.image_path(frame)), network.image_size) for frame in last]
            )
            intrinsics = reader.camera(last[0]).resized(*network.image_size).intrinsics.repeat(len(last), 1)
            with torch.no_grad():
                expected = network.predict(FrameBatch(torch.from_numpy(images), intrinsics))
        # A barely trained estimator gives almost the same for each frame, so no fixed tolerance would do.
        assert (given[-1].xyz - expected.xyz).abs().max() < 0.1 * expected.xyz.std(0).max()
        confusion = np.zeros_like(metrics["action/confusion"])
        np.add.at(confusion, ([clip.action for clip in clips], answers.argmax(-1).tolist()), 1)
        assert confusion.tolist() == metrics["action/confusion"]

    return check


CLASSIFIERS = {
    "vit": ("action/vit_h2o", None),
    "lstm": ("action/lstm_h2o", None),
    "fast": ("action/fast_h2o", None),
    "features": ("action/fast_h2o", ["left", "right", "features"]),
    "verb": ("action/lstm_h2o", ["right", "verb", "object_class"]),
}
REFUSED = {("grid", "features"), ("detr", "verb"), ("fast", "verb"), (None, "features"), (None, "verb")}


@pytest.mark.parametrize("source", ["detr", "fast", "grid", None])
@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_pairs(source, classifier, tiny, estimator, check_pair):
    name, inputs = CLASSIFIERS[classifier]
    config = tiny(name, keypoints_from="labels", **({"model.inputs": inputs} if inputs else {}))
    pose = source and estimator(f"pose/{source}_h2o")
    if (source, classifier) in REFUSED:
        with pytest.raises(
            InputError,
            match=f"gives no {classifier}|has '{classifier}', but the keypoints' source gives none",
        ):
            train(config, pose)
    else:
        check_pair(config, pose, clip_count=5)


@pytest.mark.parametrize("source", ["detr", "fast", "grid"])
@pytest.mark.parametrize("name", ["action/vit_fpha-gt", "action/lstm-modified_fpha-gt", "action/fast_fpha"])
def test_pairs_across_subjects_on_fpha(source, name, tiny, estimator, check_pair):
    across = {"dataset.protocol": "cross-subject"}
    config, pose = tiny(name, **across), estimator(f"pose/{source}_fpha", **across)
    check_pair(config, pose, clip_count=36)


@pytest.mark.parametrize(
    ("source", "name", "cause"),
    [
        ("pose/grid-hand_fpha-ho", "action/lstm_fpha-ho", "gives no object,"),
        ("pose/fast_fpha-ho", "action/single-image_fpha-ho", "gives no verb"),
        ("pose/grid_h2o", "action/lstm-hp-ac_fpha", "other verbs"),
        (None, "action/fast_h2o", "name its checkpoint with --pose"),
    ],
)
def test_pairs_that_are_refused(source, name, cause, tiny, estimator):
    with pytest.raises(InputError, match=cause):
        train(tiny(name), source and estimator(source))


def test_a_model_is_never_scored_on_frames_that_another_protocol_trained_it_on(tiny, estimator):
    across, official = {"dataset.protocol": "cross-subject"}, estimator("pose/fast_fpha")
    with pytest.raises(InputError, match="was trained on 60 frames of this test split"):
        evaluate(tiny("pose/fast_fpha", **across), official)
    config = tiny("action/fast_fpha", **across)
    with pytest.raises(InputError, match="was trained on 60 frames of this test split"):
        evaluate(config, train(config, official, report=False))
