"""Training and validation loops that can stop, and carry on, in the middle of an epoch."""

from collections.abc import Callable
from itertools import takewhile
from typing import Any

import torch
from mmengine.runner import BaseLoop, EpochBasedTrainLoop
from torch.utils.data import DataLoader

from h2o_former.engine.prediction import collect_predictions, gather_predictions, predict_each


class ResumableLoop(EpochBasedTrainLoop):
    def run_epoch(self) -> None:
        runner, batches = self.runner, self.dataloader.sampler
        runner.call_hook("before_train_epoch")
        runner.model.train()
        done = self._iter - self._epoch * len(batches)
        batches.start(self._epoch, done)
        for index, batch in enumerate(self.dataloader, done):
            # Seeding each step makes a resumed run repeat an unbroken one.
            seed = hash((runner.seed, self._iter, runner.rank))
            torch.default_generator.manual_seed(seed)
            if runner.accelerator.device.type == "cuda":
                torch.cuda.manual_seed(seed)
            self.run_iter(index, batch)
            runner.stop_if_asked(self._epoch)
        runner.call_hook("after_train_epoch")
        self._epoch += 1


class ValidationLoop(BaseLoop):
    def __init__(self, runner: Any, dataloader: DataLoader, evaluator: Callable[[Any], dict]) -> None:
        super().__init__(runner, dataloader)
        self.evaluator = evaluator

    def run(self) -> dict[str, float]:
        runner = self.runner
        runner.call_hook("before_val")
        runner.call_hook("before_val_epoch")
        batches = takewhile(lambda _: not runner.stop_request.number, self.dataloader)
        parts = collect_predictions(predict_each(runner.final_network.eval(), batches, runner.accelerator))
        runner.stop_if_asked(runner.epoch - 1)  # An epoch is not finished until it is validated.
        metrics = {
            key: value
            for key, value in self.evaluator(gather_predictions(parts)).items()
            if isinstance(value, float)
        }
        runner.call_hook("after_val_epoch", metrics=metrics)
        runner.call_hook("after_val")
        return metrics
