import json
import shutil

import av
import numpy as np
import pytest

from h2o_former.apis.estimator import TrainedEstimator
from h2o_former.datasets.footage import open_footage
from h2o_former.datasets.h2o import H2O
from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.structures.index import Frame
from h2o_former.visualization.video import write_video
from tests.layouts import write_image
from tests.running import refusal, run


@pytest.fixture
def take(h2o_root):
    reader = H2O(h2o_root)
    frame = reader.frames("test")[0]
    return reader, frame.take, reader.image_path(frame).parent


def test_a_folder_gives_the_keypoints_that_the_dataset_gives(take, pose_run, tmp_path):
    reader, name, folder = take
    frames = [Frame(name, int(path.stem)) for path in sorted(folder.iterdir())]
    intrinsics = ",".join(map(str, reader.camera(frames[0]).resized(128, 72).intrinsics.tolist()))
    run("predict --no-video", folder, pose=pose_run, intrinsics=intrinsics, out=tmp_path)
    expected = TrainedEstimator(pose_run).frame_keypoints(reader, frames)
    with np.load(tmp_path / "keypoints.npz") as saved:
        assert saved["keypoints"].shape == (len(frames), 3, 21, 3)
        assert np.allclose(saved["keypoints"], expected.xyz, atol=1e-4)
        assert np.allclose(saved["scores"], expected.scores, atol=1e-4)
    assert json.loads((tmp_path / "result.json").read_text())["camera"]["assumed"] is False
    assert not (tmp_path / "overlay.mp4").exists()


@pytest.mark.parametrize(("hand_bias", "actions"), [(20, 5), (-20, 0)])
def test_a_video_gets_an_action_only_if_it_has_hands(
    hand_bias, actions, take, pose_run, action_run, tmp_path
):
    checkpoint = Checkpoint.load(pose_run)
    checkpoint.state_dict["classify.bias"][0] = hand_bias
    checkpoint.state_dict["classify.bias"][1] = -20
    checkpoint.save(tmp_path / "pose.pth")
    footage, out = open_footage(take[2]), tmp_path / "out"
    write_video(tmp_path / "in.mp4", footage, (128, 72), 25)
    run("predict", tmp_path / "in.mp4", pose=tmp_path / "pose.pth", action=action_run, out=out)
    result = json.loads((out / "result.json").read_text())
    assert (result["frames"], result["fps"], result["camera"]["assumed"]) == (len(footage), 25, True)
    assert len(result["actions"]) == actions
    with av.open(str(out / "overlay.mp4")) as video:
        assert [frame.width for frame in video.decode()] == [128] * len(footage)


def test_frames_are_in_natural_order_and_stray_files_are_ignored(tmp_path):
    for number in (10, 2, 1):
        write_image(tmp_path / f"frame{number}.png", np.full((4, 4, 3), number, np.uint8))
    (tmp_path / "._frame1.png").write_text("resource fork")
    assert [image[0, 0, 0] for image in open_footage(tmp_path)] == [1, 2, 10]


def test_bad_input_writes_nothing(take, pose_run, tmp_path):
    flags = dict(pose=pose_run, out=tmp_path / "out")
    (tmp_path / "notes.mp4").write_text("not a video")
    assert "notes.mp4: not a video" in refusal("predict", tmp_path / "notes.mp4", **flags)
    assert "holds no images" in refusal("predict", tmp_path, **flags)
    assert "not pixels of a 128x72 frame" in refusal(
        "predict", take[2], intrinsics="636,636,635,367", **flags
    )
    folder = shutil.copytree(take[2], tmp_path / "frames")
    write_image(folder / "999999.png", np.zeros((10, 10, 3), np.uint8))
    assert "999999.png: is 10x10" in refusal("predict", folder, **flags)
    assert not flags["out"].exists()
