"""From parsed arguments to the jobs in `apis`, and from their results to the terminal."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from mmengine.config import DictAction
from mmengine.dist import is_main_process

from h2o_former.apis import demo as demo_api
from h2o_former.apis import predict as predict_api
from h2o_former.apis import submit as submit_api
from h2o_former.apis import train as train_api
from h2o_former.apis.evaluate import evaluate
from h2o_former.engine.config import load_config, shipped_configs
from h2o_former.engine.distributed import join_processes
from h2o_former.errors import InputError
from h2o_former.evaluation.metrics import Metrics
from h2o_former.files import write_json


def _overrides(options: Namespace, flags: dict[str, Any] | None = None) -> dict[str, Any]:
    """`--cfg-options` as OpenMMLab reads them, then the flags that were given."""
    parsed = Namespace()
    try:
        DictAction([], "values")(ArgumentParser(), parsed, options.cfg_options)
    except (ValueError, AssertionError):
        raise InputError(
            f"--cfg-options: expected KEY=VALUE, found {' '.join(options.cfg_options)}"
        ) from None
    given = {"data_root": options.data_root, **(flags or {})}
    return parsed.values | {
        key: str(value) if isinstance(value, Path) else value
        for key, value in given.items()
        if value is not None
    }


def _show(metrics: Metrics, out: Path | None = None) -> None:
    if out:
        write_json(out, metrics)
    for key, value in metrics.items():
        if not isinstance(value, list):
            print(f"{key:<40}{value:.2f}" if isinstance(value, float) else f"{key:<40}{value}")


def demo(options: Namespace) -> None:
    metrics = demo_api.demo(options.work_dir, options.seed)
    print("\nOn the unseen synthetic subject:")
    _show({key: metrics[key] for key in demo_api.HEADLINES})
    print(f"Wrote metrics.json, answer.zip and report.html in {options.work_dir}")


def train(options: Namespace) -> None:
    flags = {
        "work_dir": options.work_dir,
        "randomness.seed": options.seed,
        "precision": "mixed" if options.amp else None,
    }
    config = load_config(options.config, _overrides(options, flags))
    if options.tensorboard:
        config.visualizer.vis_backends.append({"type": "TensorboardVisBackend"})
    join_processes(options.launcher)
    work_dir = train_api.train(config, options.pose, options.resume)
    if is_main_process():
        print(f"Checkpoints and report.html are in {work_dir}")


def test(options: Namespace) -> None:
    overrides = _overrides(options)
    config = load_config(options.config, overrides)
    join_processes(options.launcher)
    stated = [key for key in overrides if key.startswith("model.")]
    evaluation = evaluate(config, options.checkpoint, options.split, options.pose, stated)
    if is_main_process():
        if options.report:
            title = f"{config.task}/{Path(config.filename).stem} on the {options.split} split"
            evaluation.write_report(options.report, title)
        _show(evaluation.metrics, options.out)


def submit(options: Namespace) -> None:
    modality = submit_api.submit(
        options.out,
        options.data_root,
        options.pose,
        options.action,
        options.track,
        options.split,
        options.device,
    )
    print(f"Wrote and validated {options.out} ({modality})")


def score(options: Namespace) -> None:
    _show(submit_api.score(options.submission, options.data_root, options.split, options.labels), options.out)


def predict(options: Namespace) -> None:
    result = predict_api.predict(
        options.input, options.out, options.pose, options.action, options.intrinsics, not options.no_video,
        options.device,
    )  # fmt: skip
    if result["camera"]["assumed"]:
        print(
            "No --intrinsics given: assumed fx={fx:.1f}, fy={fy:.1f}, cx={cx:.1f}, cy={cy:.1f}".format(
                **result["camera"]
            )
        )
    for action in result["actions"]:
        print(f"{action['probability']:6.1%}  {action['name']}")
    print(f"Wrote {result['frames']} frames' results to {options.out}")


def configs(options: Namespace) -> None:
    print("\n".join(shipped_configs()))
