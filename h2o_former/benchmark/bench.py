"""The models and data that the benchmark's rows share, each made when first needed."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from h2o_former.apis.export import export
from h2o_former.datasets.readers.h2o import H2O
from h2o_former.datasets.synthetic import generate
from h2o_former.datasets.synthetic.writer import HEAD_CAMERA
from h2o_former.engine.accelerator import Accelerator
from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.engine.config import RunConfig
from h2o_former.engine.config_files import load_config
from h2o_former.engine.metadata import Metadata
from h2o_former.io.images import read_image
from h2o_former.io.video_writer import write_video
from h2o_former.structures.labels import H2O_LABELS
from h2o_former.tasks.base import task_for


class Bench:
    def __init__(self, folder: Path, device: str) -> None:
        self.folder, self.device, self.cache_dir = folder, device, folder / "cache"
        chosen = Accelerator.choose(device)
        self.on_gpu = chosen.device.type == "cuda"
        self.accelerator = replace(chosen, cuda_graphs=self.on_gpu)

    def config(self, name: str, options: Mapping[str, Any] | None = None) -> RunConfig:
        here = {
            "cache_dir": str(self.cache_dir),
            "work_dir": str(self.folder / name),
            "device": self.device,
            "cuda_graphs": self.on_gpu,
        }
        return load_config(name, here | dict(options or {}))

    def checkpoint(self, name: str) -> Path:
        """A shipped model with random weights, which take as long to run as any."""
        path = self.folder / f"{name}.pth"
        if not path.exists():
            # Random weights give flat heatmaps, which would count as no hand.
            config = self.config(name, {"model.max_spread": None} if name.startswith("pose/fast") else {})
            window = 80 if config.task_name == "timeline" else None  # About H2O's median clip.
            metadata = Metadata(camera=HEAD_CAMERA, window_frames=window)
            torch.manual_seed(0)
            weights = task_for(config).build_network(config, H2O_LABELS, metadata).state_dict()
            if "classify.bias" in weights:
                weights["classify.bias"][0] = 10  # It sees a hand, so `predict` goes on to name an action.
            Checkpoint(
                config=config, labels=H2O_LABELS, metadata=metadata, history=[], state_dict=weights
            ).save(path)
        return path

    def exported(self, name: str) -> Path:
        path = self.folder / f"{name}.onnx"
        if not path.exists():
            export(self.checkpoint(name), path)
        return path

    def video(self, frames: int) -> Path:
        """That take over and over."""
        path = self.folder / f"{frames}.mp4"
        images = [read_image(self.h2o.image_path(frame)) for frame in self.h2o.frames("train")]
        write_video(path, ((number / 30, images[number % len(images)]) for number in range(frames)))
        return path

    @cached_property
    def h2o(self) -> H2O:
        """A synthetic take as 720p PNGs, with a sensor's noise so that they are as large as real ones."""
        root, rng = self.folder / "h2o", np.random.default_rng(0)
        generate(
            root,
            actions=[0, 17, 22, 32],
            train_repeats=1,
            val_repeats=0,
            test_repeats=0,
            image_size=(1280, 720),
        )
        for path in sorted(root.glob("*/*/*/*/rgb256/*.jpg")):
            image = read_image(path)
            noisy = cv2.add(image, rng.integers(6, size=image.shape, dtype=np.uint8))
            (path.parents[1] / "rgb").mkdir(exist_ok=True)
            cv2.imwrite(str(path.parents[1] / f"rgb/{path.stem}.png"), noisy[..., ::-1])
        return H2O(root)
