"""The benchmark's rows for loading data and training."""

import contextlib
import io
import itertools
import shutil
import statistics
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch
from mmengine.hooks import Hook

from h2o_former.benchmark import peers
from h2o_former.benchmark.bench import Bench
from h2o_former.benchmark.timing import Row, median_ms, now_ms
from h2o_former.datasets.frames.image_transforms import transform_batch
from h2o_former.datasets.synthetic import generate
from h2o_former.datasets.takes import check_images
from h2o_former.engine.accelerator import Accelerator
from h2o_former.engine.building import build_reader
from h2o_former.engine.config import RunConfig
from h2o_former.engine.job import Job
from h2o_former.engine.loading import BatchDataset, SeededIndex
from h2o_former.engine.optimizer import build_optimizer
from h2o_former.engine.runner import TrainingRunner
from h2o_former.engine.train_step import trainable
from h2o_former.io.files import write_text
from h2o_former.io.images import read_image
from h2o_former.structures.batches import FrameBatch
from h2o_former.structures.tensor_dataclass import TensorDataclass
from h2o_former.tasks.base import task_for

_H2O_TAKES, _TAKE_FRAMES = 182, 500


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """As in a loader's worker."""
    before = torch.get_num_threads(), cv2.getNumThreads()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        cv2.setNumThreads(before[1])


def _job(config: RunConfig) -> Job:
    task, reader = task_for(config), build_reader(config)
    return task.job(config, reader, task.keypoint_source(config, reader, None))


def loading(bench: Bench) -> Iterator[Row]:
    frames, seeds = bench.h2o.frames("train"), itertools.count()
    samples = _job(bench.config("pose/detr_h2o", {"data_root": str(bench.h2o.root)})).training

    def plainly() -> None:
        for path in map(bench.h2o.image_path, frames):
            read_image(path)
            for folder in ("hand_pose", "obj_pose"):
                np.loadtxt(path.parents[1] / folder / f"{path.stem}.txt")

    def ours() -> None:
        for index in range(len(frames)):
            samples.__getitems__([(index, next(seeds))])

    with _one_thread():
        ms, peer_ms = (total / len(frames) for total in median_ms([ours, plainly], repeats=1, warm_up=1))
    yield Row("loading and augmenting a sample at 960x540", ms, "reading its PNG and text files", peer_ms)


def index(bench: Bench) -> Iterator[Row]:
    root, listed = bench.folder / "large", []
    source = bench.h2o.image_path(bench.h2o.frames("train")[0]).parents[1]
    for take in (f"subject1/h1/{number}/cam4" for number in range(_H2O_TAKES)):
        for folder, suffix in (("hand_pose", "txt"), ("obj_pose", "txt"), ("rgb256", "jpg")):
            (root / take / folder).mkdir(parents=True)
            first = shutil.copy(source / folder / f"000000.{suffix}", root / take / folder)
            for number in range(1, _TAKE_FRAMES):
                (root / take / folder / f"{number:06d}.{suffix}").hardlink_to(first)
        shutil.copy(source / "cam_intrinsics.txt", root / take)
        listed += [f"{take}/rgb/{number:06d}.png\n" for number in range(_TAKE_FRAMES)]
    write_text(root / "label_split/pose_train.txt", "".join(listed))
    config = bench.config("pose/fast_h2o", {"data_root": str(root)})

    def open_dataset() -> None:
        reader = build_reader(config)
        frames = reader.frames("train")
        check_images(reader, frames)
        reader.annotations(frames)

    (first_ms,), (ms,) = median_ms([open_dataset], 1, 1, 0), median_ms([open_dataset], 1, 3, 0)
    yield Row(f"opening {len(listed):,} frames", ms, "the first time, with no index", first_ms)


def _bare_step(loss: Callable[[], Any], optimiser: torch.optim.Optimizer, accelerator: Accelerator) -> None:
    with accelerator.autocast():
        total = loss()
    total.backward()
    optimiser.step()
    optimiser.zero_grad()


class _Stopwatch(Hook):
    """Times each step of the real loop, loading and hooks included, and a bare step after it."""

    def __init__(self, job: Job, accelerator: Accelerator) -> None:
        self.network: Any = job.network
        self.accelerator = accelerator
        self.whole: list[float] = []
        self.bare: list[float] = []
        self.started = now_ms()

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self.whole.append(now_ms() - self.started)
        batch, optimiser = data_batch.to(self.accelerator.device), runner.optim_wrapper
        batch = transform_batch(batch) if isinstance(batch, FrameBatch) else batch
        start = now_ms()
        _bare_step(lambda: sum(self.network.loss(batch).values()), optimiser, self.accelerator)
        self.started = now_ms()
        self.bare.append(self.started - start)


def _train(config: RunConfig, job: Job, accelerator: Accelerator, stopwatch: Hook) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        runner = TrainingRunner(config, replace(job, validation=None), accelerator)
        runner.register_hook(stopwatch, "LOWEST")
        runner.train()


def _step_row(name: str, config: RunConfig, job: Job, warm_up: int) -> Row:
    # The bare steps in between would free the gradients that a CUDA graph writes into.
    accelerator = Accelerator.choose(config.device, config.precision)
    stopwatch = _Stopwatch(job, accelerator)
    _train(config, job, accelerator, stopwatch)
    whole, bare = (statistics.mean(times[warm_up:]) for times in (stopwatch.whole, stopwatch.bare))
    work = f"a training step of {name}, batch {config.train_dataloader.batch_size}"
    if accelerator.device.type == "cuda":
        work += ", without CUDA graphs"
    return Row(work, whole, "forward, backward and optimiser alone", bare)


def step(bench: Bench) -> Iterator[Row]:
    short = {"train_cfg.max_epochs": 4, "default_hooks.checkpoint.interval": 100}
    options = {"data_root": str(bench.h2o.root), "train_dataloader.batch_size": 8}
    config = bench.config("pose/fast_h2o", short | options)
    job = _job(config)
    yield _step_row("pose/fast_h2o", config, job, warm_up=len(job.training) // 8 + 1)

    generate(
        bench.folder / "clips",
        train_repeats=16,
        val_repeats=1,
        test_repeats=0,
        image_size=(32, 18),
        clip_frames=(4, 6),
    )
    config = bench.config("action/fast_h2o-gt", short | {"data_root": str(bench.folder / "clips")})
    yield _step_row("action/fast_h2o", config, _job(config), warm_up=5)


class _Repeated:
    """A small dataset's samples, over and over."""

    def __init__(self, dataset: BatchDataset, length: int) -> None:
        self.dataset, self.length = dataset, length

    def __len__(self) -> int:
        return self.length

    def __getitems__(self, samples: Sequence[SeededIndex]) -> TensorDataclass:
        return self.dataset.__getitems__([(index % len(self.dataset), seed) for index, seed in samples])


class _EpochStopwatch(Hook):
    def before_train_epoch(self, runner: Any) -> None:
        self.started = now_ms()

    def after_train_epoch(self, runner: Any) -> None:
        self.last_epoch_ms = now_ms() - self.started


def epoch(bench: Bench) -> Iterator[Row]:
    """The second of two epochs, with the real loader and hooks, and nothing that interrupts the GPU."""
    size, steps = (64, 150) if bench.on_gpu else (8, 10)
    options = {
        "data_root": str(bench.h2o.root),
        "train_cfg.max_epochs": 2,
        "train_dataloader.batch_size": size,
    }
    config = bench.config("pose/fast_h2o", options | {"work_dir": str(bench.folder / "epochs")})
    job, accelerator, stopwatch = _job(config), bench.accelerator, _EpochStopwatch()
    samples = _Repeated(job.training, size * steps)
    _train(config, replace(job, training=samples), accelerator, stopwatch)
    on_host: Any = samples.__getitems__([(index, index) for index in range(size)])
    batch, optimiser = transform_batch(on_host.to(accelerator.device)), _adamw(job.network)
    network: Any = job.network
    (bare,) = median_ms(
        [lambda: _bare_step(lambda: sum(network.loss(batch).values()), optimiser, accelerator)]
    )
    ms = stopwatch.last_epoch_ms / steps
    work = f"a step in an epoch of pose/fast_h2o, batch {size} ({1000 * size / ms:,.0f} images a second)"
    yield Row(work, ms, "forward, backward and optimiser in plain PyTorch", bare)


def _adamw(network: torch.nn.Module) -> torch.optim.Optimizer:
    return torch.optim.AdamW(network.parameters(), 1e-6, fused=True)


def detr_step(bench: Bench) -> Iterator[Row]:
    """Both have a loss on every decoder layer, and the same precision and optimiser."""
    config = bench.config("pose/detr_h2o", {"data_root": str(bench.h2o.root)})
    job, accelerator = _job(config), bench.accelerator
    ours = trainable(accelerator.place(job.network).train(), config, accelerator)
    our_optimiser = build_optimizer(job.network, config.optim_wrapper, accelerator.dtype)
    theirs = accelerator.place(peers.detr_r50(with_loss=True)).train()
    for name, parameter in theirs.model.backbone.named_parameters():
        # It would freeze this whole backbone. DETR trains all but the first stage, as we do.
        parameter.requires_grad = any(f"stages.{stage}." in name for stage in (1, 2, 3))
    their_optimiser = _adamw(theirs)

    def row(size: int) -> Row:
        on_host: Any = job.training.__getitems__([(index, index) for index in range(size)])
        batch = transform_batch(on_host.to(accelerator.device))
        pixels = batch.images.permute(0, 3, 1, 2) / 255
        boxes = [{"class_labels": pixels.new_zeros(3).long(), "boxes": pixels.new_full((3, 4), 0.4)}] * size
        calls = [
            lambda: ours.train_step(batch, our_optimiser),
            lambda: _bare_step(
                lambda: theirs(pixel_values=pixels, labels=boxes).loss, their_optimiser, accelerator
            ),
        ]
        with accelerator.in_use():
            ms, peer_ms = (
                median_ms(calls) if bench.on_gpu else median_ms(calls, rounds=1, repeats=3, warm_up=1)
            )
        return Row(f"a training step of detr, 960x540, batch {size}", ms, "DETR-R50's", peer_ms)

    yield from map(row, [1, 8] if bench.on_gpu else [1])
