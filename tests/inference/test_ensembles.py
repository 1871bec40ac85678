import json
import shutil
import zipfile

import numpy as np
import pandas as pd
import pytest

import h2o_former
from h2o_former.datasets.readers.h2o import H2O
from h2o_former.inference.sources.ensemble import mean_keypoints
from h2o_former.inference.sources.network import NetworkSource
from h2o_former.structures.skeleton import SLOTS
from tests.random_clips import random_clip
from tests.running import TINY, refusal, run


@pytest.fixture(scope="module")
def other_pose(h2o_root, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pose")
    return h2o_former.train(
        "pose/fast_h2o", data_root=h2o_root, work_dir=folder, seed=1, cfg_options=TINY["FastEstimator"]
    )


@pytest.fixture(scope="module")
def on_labels(h2o_root, tmp_path_factory):
    options = TINY["FastClassifier"] | {"test_sampler.segments": 3}
    return h2o_former.train(
        "action/fast_h2o-gt", data_root=h2o_root, work_dir=tmp_path_factory.mktemp("a"), cfg_options=options
    )


@pytest.fixture
def frames(h2o_root):
    return next(h2o_root.glob("subject4/*/*/cam4/rgb256"))


def test_members_are_weighted_by_their_scores():
    near, far = random_clip(1), random_clip(1)
    far.xyz[..., 2] += 0.4
    near.scores[:], far.scores[:] = 0.9, 0.3
    mean = mean_keypoints([near, far], [SLOTS, SLOTS[:2]])
    assert (mean.xyz - near.xyz)[0, :, 0, 2].tolist() == pytest.approx([0.1, 0.1, 0], abs=1e-4)
    assert mean.scores[0].tolist() == pytest.approx([0.6, 0.6, 0.9])


def test_hands_from_one_estimator_join_the_object_from_another(pose_run, other_pose, frames):
    first, second = (h2o_former.Inferencer(each)(frames).keypoints_m for each in (pose_run, other_pose))
    joined = h2o_former.Inferencer([f"{pose_run}:hands", f"{other_pose.checkpoint}:object"])(frames)
    assert np.allclose(joined.keypoints_m[:, :2], first[:, :2])
    assert np.allclose(joined.keypoints_m[:, 2], second[:, 2])
    assert not np.allclose(first, second)


def test_classifiers_are_averaged_each_with_its_own_sampler_and_source(
    action_run, on_labels, h2o_root, tmp_path
):
    def probabilities(*models):
        run("test", *models, data_root=h2o_root, split="val", predictions=tmp_path / "p.csv")
        return pd.read_csv(tmp_path / "p.csv").select_dtypes(float).to_numpy()

    both, first, second = (
        probabilities(action_run, on_labels.checkpoint),
        probabilities(action_run),
        probabilities(on_labels.checkpoint),
    )
    assert np.allclose(both, (first + second) / 2, atol=1e-4)
    assert not np.allclose(first, second, atol=1e-3)


def test_an_ensembles_report_is_not_named_after_one_member(action_run, on_labels, h2o_root, tmp_path):
    run("test", action_run, on_labels.checkpoint, data_root=h2o_root, split="val", report=tmp_path / "r.html")
    assert "<title>An ensemble of 2 models on the val split" in (tmp_path / "r.html").read_text()


def test_one_member_that_reads_labels_makes_the_entry_say_so(action_run, on_labels, h2o_root, tmp_path):
    def modality(*models):
        out = tmp_path / f"{len(models)}.zip"
        run("submit", *(f"--action={model}" for model in models), data_root=h2o_root, out=out)
        return json.loads(zipfile.ZipFile(out).read("action_labels.json"))["modality"]

    assert "RGB" in modality(action_run)
    assert modality(action_run, on_labels.checkpoint) != modality(action_run)


def test_members_with_other_classes_are_refused_by_name(action_run, fpha_root, frames, tmp_path):
    run(
        "train action/fast_fpha-gt",
        data_root=fpha_root,
        work_dir=tmp_path,
        cfg_options=TINY["FastClassifier"],
    )
    message = refusal("predict", frames, "--action", action_run, tmp_path, out=tmp_path / "out")
    assert f"{tmp_path}" in message
    assert "has other classes than" in message


def test_with_flips_a_mirrored_picture_gives_mirrored_hands(pose_run):
    image = np.random.default_rng(0).integers(256, size=(72, 128, 3), dtype=np.uint8)

    def mismatch(flip):
        inferencer = h2o_former.Inferencer(pose_run, flip=flip, precision="fp32")
        plain, mirrored = (inferencer(each).keypoints_m[0] for each in (image, image[:, ::-1]))
        return np.abs(plain[:2] - mirrored[1::-1] * [-1, 1, 1]).max()

    assert mismatch(flip=True) < 1e-4 < mismatch(flip=False)


def test_only_the_sampled_frames_are_estimated_and_the_answers_stay(
    action_run, h2o_root, tmp_path, monkeypatch
):
    seen, estimate = [], NetworkSource.keypoints
    monkeypatch.setattr(
        NetworkSource, "keypoints", lambda source, take: seen.extend(take.frames) or estimate(source, take)
    )
    options = {"test_sampler.segments": 2, "cache_dir": tmp_path / "cache", "timeline": False}
    root = shutil.copytree(h2o_root, tmp_path / "data")
    scored = h2o_former.test(action_run, data_root=root, split="val", cfg_options=options)
    assert len(seen) == 2 * len(H2O(root).clips("val"))
    assert scored.metrics["action/frames_per_clip"] == 2

    monkeypatch.setattr(
        "h2o_former.inference.classifier.TrainedClassifier.needed_frames",
        lambda _, lengths: list(map(np.arange, lengths)),
    )
    from_all = h2o_former.test(action_run, data_root=root, split="val", cfg_options=options)
    assert len(seen) > 2 * len(H2O(root).clips("val"))
    pd.testing.assert_frame_equal(scored.predictions, from_all.predictions, atol=1e-4)
