import argparse

import pytest
import torch

from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.errors import InputError
from tests.running import refusal


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2 needs a newer h2o-former"),
        ({"format": None}, "not an h2o-former checkpoint"),
        ({"origin": argparse.Namespace()}, "not a checkpoint of plain data"),
    ],
)
def test_a_foreign_file_is_refused(change, cause, pose_run, tmp_path):
    torch.save(torch.load(pose_run / "best.pth") | change, tmp_path / "other.pth")
    with pytest.raises(InputError, match=f"other.pth: .*{cause}"):
        Checkpoint.load(tmp_path / "other.pth")


def test_a_cut_off_file_is_refused(pose_run, tmp_path):
    (tmp_path / "cut.pth").write_bytes((pose_run / "best.pth").read_bytes()[:5000])
    with pytest.raises(InputError, match=r"cut\.pth: .*cut off"):
        Checkpoint.load(tmp_path / "cut.pth")


def test_a_mismatched_checkpoint_is_named(pose_run, action_run, h2o_root, fpha_root, tmp_path):
    flags = dict(data_root=h2o_root, out=tmp_path / "metrics.json")
    assert "best.pth: holds a model for action" in refusal("test pose/fast_h2o", action_run, **flags)
    assert "model.type=FastEstimator, not DetrEstimator" in refusal("test pose/detr_h2o", pose_run, **flags)
    assert "model.width=32, not 64" in refusal(
        "test pose/fast_h2o", pose_run, cfg_options="model.width=64", **flags
    )
    assert "was trained on H2O" in refusal(
        "test pose/fast_fpha", pose_run, **flags | {"data_root": fpha_root}
    )
    assert "holds no checkpoint" in refusal("test pose/fast_h2o", tmp_path, **flags)
    assert not list(tmp_path.iterdir())
