"""Exported models, which stand in for checkpoints and run through OpenVINO."""

import json
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from h2o_former.engine.checkpoint import Checkpoint
from h2o_former.engine.compute import Compute
from h2o_former.errors import InputError
from h2o_former.extras import require_extra
from h2o_former.structures.batches import ClipBatch, FrameBatch
from h2o_former.structures.keypoints import Keypoints
from h2o_former.structures.labels import LabelSet

FORMAT = "h2o-former export"
VERSION = 1
TRUNK = "trunk_"


def clip_tensors(batch: ClipBatch) -> dict[str, Tensor]:
    """An exported classifier's inputs, by name."""
    tensors = vars(batch.keypoints) | {
        "times": batch.times,
        "durations": batch.durations,
        "counts": batch.counts,
    }
    return {name: tensor for name, tensor in tensors.items() if tensor is not None}


@dataclass(frozen=True)
class Export(Checkpoint):
    """A checkpoint whose weights are in an ONNX graph."""

    graph: Any = None
    described: Any = None

    @cached_property
    def fingerprint(self) -> str:
        return self.described["fingerprint"]

    @classmethod
    def read(cls, path: Path) -> "Export":
        require_extra("openvino", "export", path)
        import onnx

        try:
            # Weights in other files are never followed, so a stranger's export reads nothing else.
            graph = onnx.load_model_from_string(path.read_bytes())
            described = json.loads(next(entry.value for entry in graph.metadata_props if entry.key == FORMAT))
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None
        except Exception as error:  # Damage shows as one of many errors, depending on where it is.
            raise InputError(f"{path}: not an h2o-former export, or cut off") from error
        if described["version"] > VERSION:
            raise InputError(f"{path}: export version {described['version']} needs a newer h2o-former")
        if any(
            map(
                onnx.external_data_helper.uses_external_data,
                onnx.external_data_helper._get_all_tensors(graph),
            )
        ):
            raise InputError(f"{path}: refers to other files, which an h2o-former export never does")
        labels = LabelSet.from_dict(described["labels"])
        return cls(
            described["config"],
            labels,
            described["origin"],
            {},
            described["history"],
            None,
            path,
            graph,
            described,
        )

    def network(self, compute: Compute) -> Any:
        return (ExportedEstimator if self.config["task"] == "pose" else ExportedClassifier)(self, compute)


@cache
def _core() -> Any:
    """Kept for good: freeing one leaves a dangling signal stack, and Ctrl-C then crashes."""
    # Its model converter reports usage over the network when imported. It does without that part.
    sys.modules.setdefault("openvino.tools.ovc", None)  # type: ignore[arg-type]
    import openvino

    return openvino.Core()


class _Graph:
    """Compiled for each shape that it meets, since fixed shapes run much more quickly."""

    def __init__(self, graph: Any, dtype: torch.dtype) -> None:
        self.model = _core().read_model(graph.SerializeToString())
        self.inputs = [port.any_name for port in self.model.inputs]
        self.outputs = [output.name for output in graph.graph.output]
        self.settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if dtype == torch.bfloat16 else "f32",
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,
        }
        self.compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, given: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        arrays = [np.ascontiguousarray(given[name]) for name in self.inputs]
        shapes = tuple(array.shape for array in arrays)
        if shapes not in self.compiled:
            self.model.reshape(dict(enumerate(map(list, shapes))))
            self.compiled[shapes] = _core().compile_model(self.model, "CPU", self.settings)
        return dict(
            zip(self.outputs, self.compiled[shapes](arrays, share_inputs=True).to_tuple(), strict=True)
        )


class ExportedEstimator:
    def __init__(self, export: Export, compute: Compute) -> None:
        import onnx

        network = export.described["network"]
        self.image_size, self.feature_width = tuple(network["image_size"]), network["feature_width"]
        self.provides = frozenset(network["provides"])
        outputs = [output.name for output in export.graph.graph.output]
        trunk = [name for name in outputs if name.startswith(TRUNK)]
        cut = onnx.utils.Extractor(export.graph).extract_model
        self.trunk = _Graph(cut(["images"], trunk), compute.dtype)
        self.head = _Graph(
            cut(["images", "intrinsics", *trunk], [n for n in outputs if n not in trunk]), torch.float32
        )

    def predict(self, batch: FrameBatch) -> Keypoints:
        # A frame at a time: its maps stay in the processor's cache, and one shape is compiled.
        frames = []
        for image, intrinsics in zip(batch.images.numpy(), batch.intrinsics.numpy(), strict=True):
            given = {"images": image[None], "intrinsics": intrinsics[None]}
            frames.append(self.head(given | self.trunk(given)))
        return Keypoints(
            **{name: torch.from_numpy(np.concatenate([f[name] for f in frames])) for name in frames[0]}
        )


class ExportedClassifier:
    def __init__(self, export: Export, compute: Compute) -> None:
        self.inputs: Sequence[str] = tuple(export.described["network"]["inputs"])
        self.graph = _Graph(export.graph, torch.float32)

    def predict(self, batch: ClipBatch) -> Tensor:
        given = {name: tensor.numpy() for name, tensor in clip_tensors(batch).items()}
        return torch.from_numpy(self.graph(given)["probabilities"])
