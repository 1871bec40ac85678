"""From parsed arguments to the jobs in `apis`, and from their results to the terminal."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.config import DictAction
from mmengine.dist import is_main_process

from h2o_former.apis import compare as compare_api
from h2o_former.apis import demo as demo_api
from h2o_former.apis import predict as predict_api
from h2o_former.apis import submit as submit_api
from h2o_former.apis import train as train_api
from h2o_former.apis.comparison import describe
from h2o_former.apis.evaluate import evaluate
from h2o_former.apis.sweep.plan import read_sweep
from h2o_former.apis.sweep.run import run_sweep
from h2o_former.engine.config import blaming, load_config, shipped_configs
from h2o_former.engine.distributed import join_processes
from h2o_former.errors import InputError
from h2o_former.evaluation.metrics import Metrics
from h2o_former.files import read_text, write_json


def _pairs(words: list[str], flag: str) -> dict[str, Any]:
    """KEY=VALUE words, as OpenMMLab reads them."""
    parsed = Namespace()
    try:
        DictAction([], "values")(ArgumentParser(), parsed, words)
    except (ValueError, AssertionError):
        raise InputError(f"{flag}: expected KEY=VALUE, found {' '.join(words)}") from None
    return parsed.values


def _overrides(options: Namespace, flags: dict[str, Any] | None = None) -> dict[str, Any]:
    """`--cfg-options`, then the flags that were given."""
    given = {"data_root": options.data_root, **(flags or {})}
    return _pairs(options.cfg_options, "--cfg-options") | {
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


def sweep(options: Namespace) -> None:
    plan, name = read_sweep(options.config), Path(options.config).name.removesuffix(".py")
    axes = {
        key: value if isinstance(value, list | tuple) else [value]
        for key, value in _pairs(options.grid, "--grid").items()
    }
    with blaming(options.config):
        plan = replace(
            plan,
            options={**plan.options, **_overrides(options, {"train_cfg.max_epochs": options.epochs})},
            grid={**plan.grid, **axes},
            seeds=options.seeds or plan.seeds,
            split=options.split or plan.split,
            submit=options.submit or plan.submit,
        )
        if options.dry_run:
            print(*plan.expand(), sep="\n")
            return
        work_dir = options.work_dir or Path("work_dirs/sweeps", name)
        slurm = None if options.slurm is None else _pairs(options.slurm, "--slurm")
        results = run_sweep(plan, work_dir, name, options.pose, options.jobs, slurm)
    _show_summary(work_dir)
    if failed := [result for result in results if result.error]:
        first = f"{describe(failed[0].settings, failed[0].seed)}: {failed[0].error}"
        raise InputError(
            f"{work_dir / 'results.csv'}: {len(failed)} of {len(results)} cells failed, first {first}"
        )


def compare(options: Namespace) -> None:
    compare_api.compare(options.runs, options.out, options.split, options.data_root)
    _show_summary(options.out)


def _show_summary(folder: Path) -> None:
    print(read_text(folder / "summary.md"))
    print(f"Wrote results.csv, summary.md, summary.tex and report.html in {folder}")


def configs(options: Namespace) -> None:
    print("\n".join(shipped_configs()))
