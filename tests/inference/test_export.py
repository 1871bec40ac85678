import gc
import json
import signal
import sys

import numpy as np
import onnx
import pytest
import torch

from h2o_former import Inferencer
from h2o_former.datasets.readers.h2o import H2O
from h2o_former.datasets.takes import DatasetTake
from h2o_former.engine.stopping import StopRequest
from h2o_former.inference import export_cache, exporting
from h2o_former.inference.classifier import TrainedClassifier
from h2o_former.inference.exported import FORMAT, ExportedEstimator
from h2o_former.inference.extraction import clip_keypoints
from h2o_former.inference.sources.network import NetworkSource
from tests.running import TINY, refusal, run


def exported(checkpoint, folder):
    run("export", checkpoint, out=folder / "model.onnx")
    return folder / "model.onnx"


@pytest.fixture(scope="module")
def pose_export(pose_run, tmp_path_factory):
    return exported(pose_run, tmp_path_factory.mktemp("export"))


def assert_same_keypoints(checkpoint, export, root):
    reader = H2O(root)
    ours, theirs = (
        NetworkSource(path, "cpu", "fp32").keypoints(DatasetTake(reader, reader.frames("val")))
        for path in (checkpoint, export)
    )
    assert (ours.xyz - theirs.xyz).norm(dim=-1).max() < 1e-4
    for name in ("scores", "object_probs", "verb_probs", "features"):
        torch.testing.assert_close(getattr(theirs, name), getattr(ours, name), atol=1e-3, rtol=0)
    assert onnx.load(export).graph.input[0].type.tensor_type.shape.dim[0].dim_param == "batch"


def test_fast_agrees_with_pytorch_and_reports_nothing(pose_run, pose_export, h2o_root):
    assert_same_keypoints(pose_run, pose_export, h2o_root)
    assert "openvino_telemetry" not in sys.modules
    assert b"site-packages" not in pose_export.read_bytes()
    assert b'"command"' not in pose_export.read_bytes()


@pytest.mark.slow
@pytest.mark.parametrize(("name", "kind"), [("detr", "DetrEstimator"), ("grid", "GridEstimator")])
def test_the_papers_estimators_agree_with_pytorch(name, kind, h2o_root, tmp_path):
    shallow = {"model.encoder_layers": 1, "model.decoder_layers": 2} if name == "detr" else {}
    run(f"train pose/{name}_h2o", data_root=h2o_root, work_dir=tmp_path, cfg_options=TINY[kind] | shallow)
    assert_same_keypoints(tmp_path, exported(tmp_path, tmp_path), h2o_root)


@pytest.mark.parametrize(
    ("name", "kind"), [("vit", "ViTClassifier"), ("lstm", "LSTMClassifier"), ("fast", "FastClassifier")]
)
def test_classifiers_agree_with_pytorch(name, kind, pose_run, pose_export, h2o_root, tmp_path):
    options = TINY[kind] | {"model.inputs": "[right,object,features]"}
    run(f"train action/{name}_h2o", data_root=h2o_root, work_dir=tmp_path, pose=pose_run, cfg_options=options)
    export, reader = exported(tmp_path, tmp_path), H2O(h2o_root)
    clips = clip_keypoints(NetworkSource(pose_run), reader, reader.clips("val"), ["features"])
    for chosen in (clips, [clips[0][:1]]):
        ours, theirs = (TrainedClassifier(path, "cpu").probabilities(chosen) for path in (tmp_path, export))
        assert torch.allclose(ours, theirs, atol=1e-5)
    run("submit", pose=pose_export, action=export, data_root=h2o_root, out=tmp_path / "answer.zip")


def test_predict_takes_an_export(pose_run, pose_export, h2o_root, tmp_path):
    frames = next(h2o_root.glob("subject4/*/*/cam4/rgb256"))
    for name, model in (("a", pose_run), ("b", pose_export)):
        run("predict --no-video --precision fp32", frames, pose=model, out=tmp_path / name)
    ours, theirs = (np.load(tmp_path / name / "keypoints.npz")["keypoints"] for name in "ab")
    assert np.abs(ours - theirs).max() < 1e-4


def test_ctrl_c_still_works_after_an_export_is_dropped(pose_export):
    Inferencer(pose_export)(np.zeros((72, 128, 3), np.uint8))
    gc.collect()
    with pytest.raises(KeyboardInterrupt), StopRequest():
        signal.raise_signal(signal.SIGINT)


def test_a_wrong_export_is_refused(pose_export, h2o_root, tmp_path):
    def refused(model):
        onnx.save(model, tmp_path / "other.onnx")
        return refusal("test pose/fast_h2o", tmp_path / "other.onnx", data_root=h2o_root)

    assert "one for action is needed" in refusal(
        "submit", action=pose_export, data_root=h2o_root, out=tmp_path / "a.zip"
    )
    model = onnx.load(pose_export)
    weight = model.graph.initializer[0]
    onnx.external_data_helper.set_external_data(weight, "secret.txt")
    weight.ClearField("raw_data")
    assert "refers to other files" in refused(model)
    onnx.helper.set_model_props(model, {FORMAT: json.dumps({"version": 2})})
    assert "needs a newer" in refused(model)
    onnx.helper.set_model_props(model, {})
    assert "not an h2o-former export" in refused(model)


def test_a_long_input_is_exported_once_and_a_short_one_never(pose_run, tmp_path, monkeypatch):
    monkeypatch.setattr(export_cache, "FRAMES_TO_MAKE", 6)
    monkeypatch.setattr(export_cache, "FRAMES_TO_OPEN", 3)
    images = np.random.default_rng(0).integers(256, size=(6, 72, 128, 3), dtype=np.uint8)

    def keypoints(count):
        return Inferencer(pose_run, precision="fp32", cache_dir=tmp_path)(images[:count]).keypoints_m[:3]

    expected = keypoints(3)
    Inferencer(pose_run, precision="fp32", cache_dir=tmp_path).stream()(images[0])
    assert not (tmp_path / "exports").exists()
    assert np.allclose(keypoints(6), expected, atol=1e-4)
    calls, predict = [], ExportedEstimator.predict
    monkeypatch.setattr(exporting, "export_estimator", None)
    monkeypatch.setattr(
        ExportedEstimator, "predict", lambda *given: calls.append(len(given[1])) or predict(*given)
    )
    assert np.allclose(keypoints(3), expected, atol=1e-4)
    assert calls == [2, 3]
    live = Inferencer(pose_run, precision="fp32", cache_dir=tmp_path).stream()
    assert np.allclose([live(image).keypoints_m for image in images[:3]], expected, atol=1e-4)
    assert calls == [2, 3, 1, 1, 1, 1]
    monkeypatch.setattr(ExportedEstimator, "predict", lambda *given: predict(*given).map(torch.zeros_like))
    assert np.array_equal(keypoints(3), expected)
