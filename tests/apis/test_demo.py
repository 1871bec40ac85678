import json

from h2o_former.apis import demo
from tests.running import TINY, run


def test_demo_writes_everything_and_can_be_run_again(tmp_path, monkeypatch):
    load_config = demo.load_config
    tiny = {"pose": TINY["FastEstimator"], "action": TINY["FastClassifier"]}
    monkeypatch.setattr(
        demo, "load_config", lambda name, options: load_config(name, options | tiny[name.split("/")[0]])
    )
    monkeypatch.setattr(
        demo, "DATA", dict(actions=[0, 8], train_repeats=2, clip_frames=(3, 4), image_size=(96, 54))
    )
    run("demo", work_dir=tmp_path)
    first = json.loads((tmp_path / "metrics.json").read_text())
    assert {"data", "pose", "action", "answer.zip", "report.html"} <= {
        path.name for path in tmp_path.iterdir()
    }
    assert set(demo.HEADLINES) <= set(first)
    run("demo", work_dir=tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_text()) == first
