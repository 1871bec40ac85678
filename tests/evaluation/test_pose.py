import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from pytest import approx
from scipy.spatial import procrustes
from scipy.spatial.transform import Rotation

from h2o_former.errors import InputError
from h2o_former.evaluation.pose import pose_metrics
from h2o_former.geometry.cuboid import box_points
from h2o_former.structures.keypoints import PoseLabels
from tests.evaluation.scenes import ALL, CAMERA, SIZE, guess, intrinsics, truth


def score(predicted, labels, slots=ALL, **options):
    metrics = pose_metrics(predicted, labels, intrinsics(labels), slots, **options)
    assert json.loads(json.dumps(metrics, allow_nan=False)) == metrics
    return metrics


def test_a_shift_is_all_absolute_error():
    labels = truth(5)
    metrics = score(guess(labels, (0.009, 0, 0.012)), labels)
    for slot in ALL:
        assert metrics[f"pose/{slot}_mm"] == approx(15, abs=1e-3)
        assert metrics[f"pose/{slot}_root_relative_mm"] == approx(0, abs=1e-3)
        assert metrics[f"pose/{slot}_aligned_mm"] == approx(0, abs=1e-3)
        assert metrics[f"pose/{slot}_pck_by_joint"] == [100 * (t > 15) for t in metrics["pose/thresholds"]]
        assert metrics[f"pose/{slot}_pck_by_frame_auc"] == approx(85, abs=1e-3)
    assert metrics["pose/procrustes_add_mm"] == approx(15, abs=1e-2)
    assert metrics["pose/pnp_add_mm"] == approx(15, abs=1e-2)
    assert metrics["pose/object_model"] == "box points"


def test_pck_by_joint_and_by_frame_differ():
    labels = truth(1)
    predicted = guess(labels)
    predicted.xyz[0, 0, 4, 0] += 0.231
    metrics = score(predicted, labels)
    at_10 = metrics["pose/thresholds"].index(10)
    assert metrics["pose/left_mm"] == approx(11)
    assert metrics["pose/mean_mm"] == approx(11 / 3)
    assert metrics["pose/left_pck_by_joint"][at_10] == approx(2000 / 21)
    assert metrics["pose/left_pck_by_frame"][at_10 : at_10 + 2] == [0, 100]


def test_aligned_error_matches_scipy():
    labels = truth(1)
    predicted = guess(labels, noise=0.005)
    true = labels.keypoints.xyz[0, 1].numpy()
    a, b, _ = procrustes(true, predicted.xyz[0, 1].numpy())
    expected = np.linalg.norm(a - b, axis=1).mean() * np.linalg.norm(true - true.mean(0)) * 1000
    assert score(predicted, labels)["pose/right_aligned_mm"] == approx(expected, rel=1e-4)


def test_missed_hands_count_and_unannotated_ones_do_not():
    labels = truth(5)
    predicted = guess(labels)
    predicted.scores[[0, 3], 0] = 0.1
    predicted.xyz[0, 0, :, 2] += 0.04
    labels.keypoints.scores[2:, 0] = 0
    labels.known[4, 0] = False
    predicted.xyz[2:, 0] += 1
    metrics = score(predicted, labels)
    assert metrics["pose/left_mm"] == approx(20, abs=1e-3)
    assert (metrics["pose/frames"], metrics["pose/left_frames"]) == (5, 2)
    assert metrics["pose/left_missed"] == metrics["pose/left_false_presence"] == 50
    assert "pose/right_false_presence" not in metrics


def test_fingertips_alone_have_no_root_or_alignment():
    labels = truth(2)
    labels.known[:] = False
    labels.known[0, 0, [4, 8, 12]] = labels.known[1, 0, 4] = True
    predicted = guess(labels, (0, 0, 0.001))
    predicted.xyz[1, 0, :, 2] += 0.02
    predicted.xyz[:, 0, 0] += 1
    metrics = score(predicted, labels)
    assert metrics["pose/left_mm"] == metrics["pose/mean_mm"] == approx(6, abs=1e-3)
    assert metrics["pose/left_pck_by_frame_auc"] == approx(89, abs=1e-3)
    assert not [key for key in metrics if any(word in key for word in ("root", "aligned", "add"))]


def test_classes_and_the_cheap_subset():
    labels = truth(4)
    predicted = replace(guess(labels, noise=0.01), verb_probs=torch.eye(4))
    predicted.object_probs[0, 5] = 2
    labels.keypoints.object_probs[3] = 0
    labels.verb[:2] = 1
    cheap = score(predicted, labels, ["right"], full=False)
    assert cheap.pop("pose/object_class_accuracy") == approx(200 / 3)
    assert cheap.pop("pose/verb_accuracy") == 50
    assert set(cheap) == {"pose/frames", "pose/right_mm", "pose/mean_mm"}
    assert cheap.items() <= score(predicted, labels, ["right"]).items()


@pytest.mark.parametrize("frames", [0, 3])
def test_nothing_annotated_gives_no_figures(frames):
    labels = PoseLabels.blank(frames, 8)
    assert score(labels.keypoints, labels) == {"pose/frames": frames}


def test_mesh_errors_match_scipy_and_opencv():
    labels = truth(6)
    labels.keypoints.object_probs[5] = torch.eye(8)[0]
    predicted = guess(labels, noise=0.01)
    mesh = np.random.default_rng(0).uniform(-0.05, 0.05, (30000, 3))
    box = box_points(SIZE).double().numpy()
    add, pixels = [], []
    for frame in range(6):
        posed, model = [], mesh if frame < 5 else box
        for source in (labels.keypoints, predicted):
            points = source.xyz[frame, 2].double().numpy()
            posed.append(
                Rotation.align_vectors(points - points.mean(0), box)[0].apply(model) + points.mean(0)
            )
        uv = [cv2.convertPointsFromHomogeneous(points @ CAMERA.matrix.T) for points in posed]
        add.append(np.linalg.norm(posed[0] - posed[1], axis=-1).mean() * 1000)
        pixels.append(np.linalg.norm(uv[0] - uv[1], axis=-1).mean())
    metrics = score(predicted, labels, meshes={2: torch.tensor(mesh)})
    assert metrics["pose/procrustes_add_mm"] == approx(np.mean(add), rel=1e-3)
    assert metrics["pose/procrustes_projection_px"] == approx(np.mean(pixels), rel=1e-3)
    assert metrics["pose/object_model"] == "box points and mesh vertices"


def test_pnp_ignores_depth():
    labels = truth(3)
    predicted = guess(labels)
    predicted.xyz[:] *= 1.1
    metrics = score(predicted, labels)
    assert metrics["pose/procrustes_add_mm"] == approx(50, abs=0.01)
    assert metrics["pose/pnp_add_mm"] == approx(0, abs=0.01)


def test_collapsed_points_are_scored_as_failures():
    labels = truth(3)
    predicted = guess(labels)
    predicted.xyz[0] = 0
    metrics = score(predicted, labels)
    assert metrics["pose/pnp_unsolved_frames"] == 1
    assert metrics["pose/pnp_add_curve"][-1] == approx(200 / 3)


def test_nan_is_refused():
    labels = truth(1)
    with pytest.raises(InputError, match="diverged"):
        score(guess(labels, (torch.nan, 0, 0)), labels)
