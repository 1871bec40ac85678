"""Running a training job in a work directory: afresh, or from where it stopped."""

from pathlib import Path

from mmengine.config import Config
from mmengine.dist import barrier, is_main_process

from h2o_former.engine.building import load_fitting_weights
from h2o_former.engine.checkpoint import BEST_NAME, Checkpoint, epoch_checkpoints
from h2o_former.engine.compute import Compute
from h2o_former.engine.runner import Job, TrainingRunner
from h2o_former.errors import InputError
from h2o_former.models.estimators.base import Estimator

# A resumed run may have more epochs or another machine, but must learn the same thing the same way.
_FIXED_ON_RESUME = (
    "task", "dataset", "model", "augment", "train_sampler", "keypoints_from", "out_of_fold", "timeline",
    "optim_wrapper",
    "param_scheduler", "average_weights", "randomness",
)  # fmt: skip


def stopped_run(config: Config, resume: bool) -> Checkpoint | None:
    """The checkpoint to carry on from, if any. Without `resume`, a used directory is refused."""
    work_dir = Path(config.work_dir)
    saved = epoch_checkpoints(work_dir)
    if not resume and (saved or (work_dir / BEST_NAME).exists()):
        raise InputError(f"{work_dir}: holds an earlier run; pass --resume, or choose another --work-dir")
    if not saved:
        return None
    checkpoint, settings = Checkpoint.load(saved[-1]), config.to_dict()
    for key in _FIXED_ON_RESUME:
        if checkpoint.config.get(key) != settings.get(key):
            raise InputError(
                f"{checkpoint.path}: cannot resume, as it was trained with {key}={checkpoint.config.get(key)}"
            )
    return checkpoint


def fit(config: Config, job: Job, resumed: Checkpoint | None) -> None:
    compute = Compute.choose(config.device, config.precision)
    if resumed is None and config.load_from:
        start = Checkpoint.load(config.load_from, config.task)
        dropped = load_fitting_weights(job.network, job.labels, start)
        if is_main_process():
            print(f"Starting from {start.path}; dropped as not fitting: {', '.join(dropped) or 'nothing'}")
    elif resumed is None and isinstance(job.network, Estimator):
        job.network.load_pretrained()

    if any(parameter.requires_grad for parameter in job.network.parameters()):
        TrainingRunner(config, job, compute, resumed).train()
    elif is_main_process():  # A rule with nothing to learn.
        checkpoint = Checkpoint(config.to_dict(), job.labels, job.origin, job.network.state_dict(), [])
        checkpoint.save(Path(config.work_dir, "epoch_0.pth"))
    barrier()
