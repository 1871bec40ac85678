"""Running a trained network over batches."""

import weakref
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol

import torch
from mmengine.dist import all_gather_object
from torch import Tensor

from h2o_former.engine.accelerator import Accelerator
from h2o_former.engine.cuda_graphs import GraphedFunction
from h2o_former.engine.plugins import is_built_in_estimator
from h2o_former.structures.tensor_dataclass import TensorDataclass, concatenate


class Predictor(Protocol):
    """An estimator or a classifier, in PyTorch or exported."""

    def predict(self, batch: Any) -> Any: ...


_GRAPHS: weakref.WeakKeyDictionary[Predictor, GraphedFunction[Any]] = weakref.WeakKeyDictionary()


def predict_each(
    network: Predictor, batches: Iterable[TensorDataclass], accelerator: Accelerator
) -> Iterator[Any]:
    """Each batch's prediction, on the CPU. The network must be in evaluation mode."""
    if accelerator.device.type != "cuda":
        for batch in batches:
            yield _predict(network, accelerator, batch).to("cpu")
        return
    # The GPU is given the next batch before the host waits for the last one's result.
    started: deque[_Download] = deque()
    for batch in batches:
        with accelerator.in_use():
            started.append(_Download(_gpu_function(network, accelerator)(batch)))
        if len(started) > 1:
            yield started.popleft().result()
    yield from (download.result() for download in started)


def _predict(network: Predictor, accelerator: Accelerator, batch: TensorDataclass) -> Any:
    with torch.no_grad(), accelerator.autocast():
        return network.predict(batch.to(accelerator.device))


def _gpu_function(network: Predictor, accelerator: Accelerator) -> Callable[[TensorDataclass], Any]:
    if not (accelerator.cuda_graphs and is_built_in_estimator(network)):
        return partial(_predict, network, accelerator)
    if network not in _GRAPHS:
        # Through a proxy, or the table would keep the network alive.
        predict = partial(_predict, weakref.proxy(network), accelerator)
        _GRAPHS[network] = GraphedFunction(predict, accelerator.device)
    return _GRAPHS[network]


class _Download:
    """A prediction on its way from the GPU to the host."""

    def __init__(self, prediction: Tensor | TensorDataclass) -> None:
        self.pinned = _map(prediction, lambda tensor: tensor.to("cpu", non_blocking=True))
        self.arrived = torch.cuda.Event()
        self.arrived.record()

    def result(self) -> Any:
        self.arrived.synchronize()
        return _map(self.pinned, torch.clone)  # Pinned memory is scarce, so none is kept.


def _map(prediction: Tensor | TensorDataclass, function: Callable[[Tensor], Tensor]) -> Any:
    return function(prediction) if isinstance(prediction, Tensor) else prediction.map(function)


def _join(parts: Sequence[Any]) -> Any:
    return torch.cat(list(parts)) if isinstance(parts[0], Tensor) else concatenate(parts)


def collect_predictions(parts: Iterable[Any]) -> list[Any]:
    """The batches' predictions in order, joined into a few pieces as they come.

    Each small tensor that is kept pins freed memory around it. That would add up over a long video.
    """
    pieces: list[Any] = []
    for part in parts:
        pieces.append(part)
        while len(pieces) > 1 and len(pieces[-2]) <= len(pieces[-1]):
            pieces[-2:] = [_join(pieces[-2:])]
    return pieces


def join_predictions(parts: Iterable[Any]) -> Any:
    return _join(collect_predictions(parts))


def gather_predictions(parts: Iterable[Any]) -> Any:
    """The predictions of all ranks' batches, joined in order."""
    return _join([piece for share in all_gather_object(collect_predictions(parts)) for piece in share])
