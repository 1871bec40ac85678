import numpy as np
import pytest
import torch

from h2o_former import Inferencer
from h2o_former.datasets.takes import CameraFrame
from h2o_former.geometry.camera import Camera
from h2o_former.geometry.cuboid import box_points, box_size
from h2o_former.geometry.rigid import rotation_matrix
from h2o_former.inference.skipping import estimate_with_skips
from h2o_former.io.video import Video
from h2o_former.io.video_writer import write_video
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.tensor_dataclass import concatenate

SIZE = torch.tensor([0.1, 0.2, 0.05])


def scene(x, present=None):
    """Both hands and a box, at these places along x."""
    x = torch.as_tensor(x, dtype=torch.float32)
    xyz = box_points(SIZE).repeat(len(x), 3, 1, 1)
    xyz[..., 0] += x[:, None, None]
    scores = torch.ones(len(x), 3)
    if present is not None:
        scores[:, 0] = torch.as_tensor(present)
    return Keypoints(xyz, scores, torch.ones(len(x), 1), features=x[:, None, None].repeat(1, 3, 2))


def skipped(truth, times, batch_size=4):
    """The result, and the numbers of the frames that were estimated."""
    seen = []

    def estimate(frames):
        seen.extend(numbers := [int(frame.image) for frame in frames])
        return truth[numbers]

    frames = (CameraFrame(np.array(number), Camera.typical(4, 4), time) for number, time in enumerate(times))
    return concatenate(list(estimate_with_skips(frames, estimate, batch_size))), sorted(seen)


@pytest.mark.parametrize(
    ("fps", "expected"),
    [(30, [0, 3, 6, 9, 10]), (60, [0, 6, 10]), (15, list(range(11))), (1000, [0, 8, 10])],
)
def test_slow_movement_is_interpolated(fps, expected):
    truth = scene(np.arange(11) * 0.002)
    result, seen = skipped(truth, np.arange(11) / fps)
    assert seen == expected
    torch.testing.assert_close(list(result.tensors()), list(truth.tensors()))


def test_interpolation_follows_the_frames_own_times():
    result, seen = skipped(scene([0, 9, 9, 0.02]), [0, 0.01, 0.075, 0.1])
    assert seen == [0, 3]
    assert result.xyz[:, 0, 0, 0].tolist() == pytest.approx([0, 0.002, 0.015, 0.02])


def test_frames_around_a_jump_or_a_hands_arrival_are_all_estimated():
    truth = scene([0, 0, 0, 0, 0, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1], present=[0] * 11 + [1] * 2)
    result, seen = skipped(truth, np.arange(13) / 30)
    assert seen == [0, 3, 4, 5, 6, 9, 10, 11, 12]
    torch.testing.assert_close(list(result.tensors()), list(truth.tensors()))


def test_a_turning_box_keeps_its_size():
    truth = scene(np.zeros(4))
    truth.xyz[3, 2] = truth.xyz[3, 2] @ rotation_matrix(torch.tensor([0, 0, 0.25]))
    result, seen = skipped(truth, np.arange(4) / 30)
    assert seen == [0, 3]
    torch.testing.assert_close(box_size(result.xyz[:, 2]), SIZE.expand(4, 3))


@pytest.mark.parametrize("seed", range(10))
def test_the_batch_size_changes_nothing_and_estimates_are_kept(seed):
    rng = np.random.default_rng(seed)
    count = rng.integers(1, 60)
    truth = scene(rng.normal(0, 0.012, count).cumsum(), present=rng.random(count) > 0.1)
    times = rng.uniform(0.005, 0.08, count).cumsum()
    (one, seen), (many, seen_in_batches) = (skipped(truth, times, size) for size in (1, 7))
    assert seen == seen_in_batches == sorted(set(seen))
    torch.testing.assert_close(list(one.tensors()), list(many.tensors()))
    torch.testing.assert_close(one.xyz[seen], truth.xyz[seen])
    assert np.diff(times[seen]).max(initial=0) <= 0.11


def test_only_a_video_file_is_skipped_and_only_if_allowed(pose_run, tmp_path, monkeypatch):
    write_video(
        tmp_path / "still.mp4", [(number / 30, np.full((36, 64, 3), 99, np.uint8)) for number in range(151)]
    )
    inferencer, counts = Inferencer(pose_run, device="cpu", cache_dir=tmp_path), []
    network = inferencer.pipeline.sources[0].source.network
    network.register_forward_hook(lambda _, given, out: counts.append(len(given[0])))

    def estimated(source, **settings):
        counts.clear()
        assert len(inferencer(source, **settings).times_s) == 151
        return sum(counts)

    assert estimated(tmp_path / "still.mp4") == 51
    assert estimated(tmp_path / "still.mp4", every_frame=True) == 151
    assert estimated([frame.image for frame in Video(tmp_path / "still.mp4").frames()]) == 151
