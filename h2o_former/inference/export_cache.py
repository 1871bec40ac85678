"""Exports that are made without being asked for, since they run twice as quickly on a CPU."""

import math
from collections.abc import Callable
from pathlib import Path

import torch

from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.engine.code_fingerprint import ESTIMATING_CODE, code_fingerprint
from h2o_former.inference.exported import Export, ExportedEstimator
from h2o_former.io.hashing import digest

# With fewer frames, making an export, or opening one that is already made, would cost more than it saves.
FRAMES_TO_MAKE, FRAMES_TO_OPEN = 1500, 150


class ExportCache:
    def __init__(self, checkpoint: Checkpoint, cache: Path, dtype: torch.dtype) -> None:
        self.checkpoint, self.folder, self.dtype = checkpoint, cache / "exports", dtype
        self._network: ExportedEstimator | None = None
        self._frames, self._failed = 0, False

    def network_for(
        self, frames: float, agrees: Callable[[ExportedEstimator], bool]
    ) -> ExportedEstimator | None:
        """The export, if it pays for these frames and those of earlier calls, and `agrees` with PyTorch.

        A live stream has infinitely many frames, but cannot wait for an export to be made.
        """
        live = math.isinf(frames)
        self._frames += 0 if live else int(frames)
        if self._network or self._failed or (self._frames < FRAMES_TO_OPEN and not live):
            return self._network
        name = digest([self.checkpoint.fingerprint, code_fingerprint(ESTIMATING_CODE, [])])
        path = self.folder / f"{name}.onnx"
        try:
            if not path.exists() and self._frames >= FRAMES_TO_MAKE and not live:
                from h2o_former.inference.exporting import export_estimator

                export_estimator(self.checkpoint, path)
            if path.exists():
                network = ExportedEstimator(Export.load(path), self.dtype)
                self._failed = not agrees(network)
                self._network = None if self._failed else network
        except Exception:  # Not every backbone can be exported, and the cache may be read-only.
            self._failed = True
        return self._network
