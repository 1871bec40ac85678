"""mmengine's Runner, for plain modules and our checkpoints."""

import copy
import logging
import uuid
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from mmengine.config import Config
from mmengine.dist import is_distributed
from mmengine.model import BaseModel, MMDistributedDataParallel
from mmengine.runner import BaseLoop, Runner
from torch import Tensor, nn
from torch.utils.data import DataLoader

from h2o_former.datasets.retouch import retouch_batch
from h2o_former.engine.building import load_weights
from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.engine.compute import Compute
from h2o_former.engine.hooks import AverageHook, HistoryHook, SafeCheckpointHook
from h2o_former.engine.inference import Network, predict_all
from h2o_former.engine.loading import BatchSource, ordered_loader, training_loader
from h2o_former.structures.batches import FrameBatch
from h2o_former.structures.bundle import Bundle
from h2o_former.structures.labels import LabelSet

_CHATTER = (
    "Exp name",
    "Hooks will be executed",
    "paramwise_options",
    "is skipped since",
    "Distributed training is not used",
)


@dataclass(frozen=True)
class Validation:
    """Samples, and what turns the predictions for all of them into metrics."""

    source: BatchSource
    score: Callable[[Any], dict[str, Any]]


@dataclass(frozen=True)
class Job:
    """A network with the data to train it on. `labels` and `origin` go into its checkpoints."""

    network: Network
    labels: LabelSet
    origin: dict[str, Any]
    training: Any
    validation: Validation | None


class _ToDevice(nn.Module):
    def __init__(self, device: torch.device) -> None:
        super().__init__()
        self.device = device

    def forward(self, batch: Bundle, training: bool = False) -> tuple[Bundle]:
        batch = batch.to(self.device)
        return (retouch_batch(batch) if isinstance(batch, FrameBatch) else batch,)


class _Trainable(BaseModel):
    """Autocast is applied here, because mmengine's mixed precision refuses a CPU."""

    def __init__(self, network: Network, compute: Compute) -> None:
        super().__init__(data_preprocessor=_ToDevice(compute.device))
        self.network, self.compute = network, compute

    def init_weights(self) -> None:
        """The network arrives initialised."""

    def forward(self, batch: Any, mode: str = "loss") -> dict[str, Tensor]:  # type: ignore[override]
        with self.compute.autocast():
            return self.network.loss(batch)


class _ScoreLoop(BaseLoop):
    def __init__(
        self, runner: "TrainingRunner", dataloader: DataLoader, evaluator: Callable[[Any], dict]
    ) -> None:
        super().__init__(runner, dataloader)
        self.evaluator = evaluator

    def run(self) -> dict[str, float]:
        runner = self.runner
        runner.call_hook("before_val")
        runner.call_hook("before_val_epoch")
        scores = self.evaluator(predict_all(runner.kept.eval(), self.dataloader, runner.compute))
        metrics = {key: value for key, value in scores.items() if isinstance(value, float)}
        runner.call_hook("after_val_epoch", metrics=metrics)
        runner.call_hook("after_val")
        return metrics


class TrainingRunner(Runner):
    """Trains `job` as `config` says, carrying on from `resumed` if that is given."""

    def __init__(self, config: Config, job: Job, compute: Compute, resumed: Checkpoint | None = None) -> None:
        self.job, self.compute, self.resumed = job, compute, resumed
        self.history = list(resumed.history) if resumed else []
        self.settings = config.to_dict()
        compute.place(job.network)
        # The network that is validated and saved.
        self.kept = copy.deepcopy(job.network) if config.average_weights else job.network
        if config.get("torch_compile"):
            job.network.compile(**config.torch_compile)
        seed = config.randomness.seed
        validation = job.validation and {
            "val_dataloader": ordered_loader(job.validation.source, config.test_dataloader, compute, seed),
            "val_cfg": {"type": _ScoreLoop},
            "val_evaluator": job.validation.score,
        }
        super().__init__(
            model=_Trainable(job.network, compute),
            work_dir=config.work_dir,
            train_dataloader=training_loader(job.training, config.train_dataloader, compute, seed),
            train_cfg={"by_epoch": True, **config.train_cfg},
            optim_wrapper={"type": "AmpOptimWrapper" if compute.dtype == torch.float16 else "OptimWrapper"}
            | config.optim_wrapper,
            param_scheduler=config.param_scheduler or None,
            default_hooks={
                "logger": {"type": "LoggerHook", "ignore_last": False, **config.default_hooks.logger},
                "checkpoint": SafeCheckpointHook(**config.default_hooks.checkpoint),
                "history": HistoryHook(),
                **({"average": AverageHook(config.average_weights)} if config.average_weights else {}),
            },
            custom_hooks=config.custom_hooks,
            visualizer={"type": "Visualizer", **config.visualizer},
            launcher="pytorch" if is_distributed() else "none",
            env_cfg={"cudnn_benchmark": not config.randomness.deterministic},
            randomness=config.randomness,
            # mmengine keeps loggers and their state by this name for the life of the process.
            experiment_name=f"{Path(config.filename).stem}_{uuid.uuid4().hex[:8]}",
            cfg=config,
            **(validation or {}),
        )

    def build_logger(self, *args: Any, **kwargs: Any) -> logging.Logger:
        logger = super().build_logger(*args, **kwargs)
        logger.addFilter(lambda record: not any(part in record.getMessage() for part in _CHATTER))
        return logger

    def _log_env(self, env_cfg: dict) -> None:
        self.logger.info(
            f"Training {self.cfg.filename} on {len(self.job.training):,} samples, on {self.compute}, "
            f"with torch {torch.__version__} and seed {self.seed}, into {self.work_dir}"
        )

    def wrap_model(self, model_wrapper_cfg: Any, model: nn.Module) -> nn.Module:
        if not self.distributed:
            return model
        device = self.compute.device
        return MMDistributedDataParallel(module=model, device_ids=[device] if device.type == "cuda" else None)

    def snapshot(self, resumable: bool) -> Checkpoint:
        training = {
            "weights": self.job.network.state_dict(),
            "optimizer": self.optim_wrapper.state_dict(),
            "iteration": self.iter,
        }
        described = (self.settings, self.job.labels, self.job.origin)
        return Checkpoint(*described, self.kept.state_dict(), self.history, training if resumable else None)

    def load_or_resume(self) -> None:
        if not (self.resumed and self.resumed.training):
            return
        load_weights(self.kept, self.resumed)
        self.job.network.load_state_dict(self.resumed.training["weights"])
        epochs, iterations = len(self.history), self.resumed.training["iteration"]
        # The schedule is replayed, not loaded, so that a run can be resumed with more epochs.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for scheduler in self.param_schedulers or []:
                for _ in range(epochs if scheduler.by_epoch else iterations):
                    scheduler.step()
        state = self.optim_wrapper.state_dict() | {"state": self.resumed.training["optimizer"]["state"]}
        self.optim_wrapper.load_state_dict(state)
        self.train_loop._epoch, self.train_loop._iter = epochs, iterations
        self.logger.info(f"Resumed from {self.resumed.path}")
