"""Scoring a checkpoint on a split."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from mmengine.dist import is_main_process

from h2o_former.engine.config import RunConfig
from h2o_former.engine.config_files import configured, load_config, names_a_config
from h2o_former.errors import InputError
from h2o_former.inference.loading import open_model
from h2o_former.inference.sources.choice import means_hand_tracker, split_suffix
from h2o_former.io.files import write_json
from h2o_former.io.outputs import check_picture_folder, check_replaceable, is_metrics_file, starts_like
from h2o_former.io.table_writer import write_rows
from h2o_former.registry import config_errors_from
from h2o_former.structures.choices import HANDS, Models, listed
from h2o_former.tasks.base import ScoringRequest, task_for
from h2o_former.tasks.evaluation import Evaluation
from h2o_former.visualization.page import is_own_page


def config_of(checkpoint: Models, options: Mapping[str, Any]) -> RunConfig:
    """The config of the first of these models, for this machine, with dotted `options` applied."""
    names = [name for name, _ in map(split_suffix, listed(checkpoint)) if not means_hand_tracker(name)]
    if not names:
        raise InputError(
            f"'{HANDS}' has no config to say which data to read; name one first, such as pose/hands_h2o"
        )
    model = open_model(names[0])
    here = {"device": "auto", "precision": model.precision, "cache_dir": None}
    with config_errors_from(model.path):
        return configured(model.config.to_dict() | here, model.path, options)


def config_and_models(names: Sequence[str], options: Mapping[str, Any]) -> tuple[RunConfig, list[str]]:
    """From `CONFIG CKPT...`, or from `CKPT...` alone."""
    has_config = bool(names) and names_a_config(names[0])
    if len(names) == has_config:
        raise InputError("name a checkpoint to score")
    return (
        (load_config(names[0], options), list(names[1:]))
        if has_config
        else (config_of(names, options), list(names))
    )


def evaluate(
    config: RunConfig,
    request: ScoringRequest,
    out: Path | None = None,
    report: Path | None = None,
    predictions: Path | None = None,
) -> Evaluation:
    """Score a model, and write its metrics (`out`) as JSON, `report` as HTML and `predictions` as CSV."""
    outputs = [(out, is_metrics_file), (report, is_own_page), (predictions, _is_predictions_file)]
    taken: set[Path] = set()
    for path, is_own in outputs:
        if path:
            if path.resolve() in taken:
                raise InputError(f"{path}: given for two of the metrics, the report and the predictions")
            taken.add(path.resolve())
            check_replaceable(path, is_own, list(map(Path, listed(request.checkpoint))))
    if request.show_dir:
        check_picture_folder(request.show_dir)
    task = task_for(config)
    with config_errors_from(config.path):
        if request.pose:
            config = task.with_pose(config, request.pose)
        evaluation = task.evaluate(config, replace(request, unlabelled=True) if predictions else request)
    if out and is_main_process():
        write_json(out, evaluation.metrics)
    if report and is_main_process():
        name = config.path if config.path.suffix != ".py" else f"{config.task}/{config.path.stem}"
        members = len(listed(request.checkpoint))
        subject = f"An ensemble of {members} models" if members > 1 else name
        evaluation.write_report(report, f"{subject} on the {request.split} split")
    if predictions and is_main_process():
        write_rows(predictions, evaluation.predictions)
    return evaluation


def _is_predictions_file(path: Path) -> bool:
    return starts_like(path, r"\A(id,truth,.*\n.*,\d[\d.e-]*\n|take,frame,(left|right|object)_mm,)")
