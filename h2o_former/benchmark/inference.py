"""The benchmark's rows for running a model."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import torch

from h2o_former.apis.predict import Predictor
from h2o_former.benchmark import peers
from h2o_former.benchmark.bench import Bench
from h2o_former.benchmark.timing import Call, Row, median_ms
from h2o_former.datasets.synthetic.writer import HEAD_CAMERA
from h2o_former.engine.accelerator import Accelerator
from h2o_former.engine.prediction import predict_each
from h2o_former.inference.inferencer import Inferencer
from h2o_former.inference.loading import load_estimator
from h2o_former.io.frames import open_frames
from h2o_former.structures.batches import FrameBatch

_VIDEO_FRAMES = 1800
_STREAM_FRAMES = 200


def _one_frame(path: Path, device: str, precision: str) -> Call:
    """From bytes on the host to keypoints on the host, which is more than a peer is timed for."""
    return _frames_one_by_one(path, device, precision, 1)


def _frames_one_by_one(path: Path, device: str, precision: str, count: int) -> Call:
    _, network, accelerator = load_estimator(path, device, precision)
    width, height = network.image_size
    image = torch.randint(256, (1, height, width, 3), dtype=torch.uint8)
    batch = FrameBatch(image, HEAD_CAMERA.resized(width, height).intrinsics[None])
    return lambda: deque(predict_each(network, [batch] * count, accelerator), 0)


def _precisions(bench: Bench) -> dict[str, Accelerator]:
    quick = Accelerator.choose(bench.device).dtype != torch.float32
    return {
        name: Accelerator.choose(bench.device, name) for name in ["fp32", "bf16"] if quick or name == "fp32"
    }


def _runtimes(bench: Bench, name: str) -> dict[str, Path]:
    return {"PyTorch": bench.checkpoint(name)} | ({} if bench.on_gpu else {"exported": bench.exported(name)})


def fast(bench: Bench) -> Iterator[Row]:
    theirs = [
        peers.one_frame(peers.d_fine_n(), (512, 288), c.device, c.dtype) for c in _precisions(bench).values()
    ]
    runtimes = _runtimes(bench, "pose/fast_h2o")
    times = median_ms([_one_frame(path, bench.device, "auto") for path in runtimes.values()] + theirs, 5, 10)
    for runtime, ms in zip(runtimes, times, strict=False):
        yield Row(
            f"fast, 512x288, {runtime}", ms, "D-FINE-N in its quicker precision", min(times[len(runtimes) :])
        )
    if bench.on_gpu:
        (ms,) = median_ms([_frames_one_by_one(runtimes["PyTorch"], bench.device, "auto", _STREAM_FRAMES)])
        yield Row(
            "fast, a frame of a stream at batch 1", ms / _STREAM_FRAMES, "the same peer", min(times[1:])
        )


def detr(bench: Bench) -> Iterator[Row]:
    runtimes = _runtimes(bench, "pose/detr_h2o")
    for precision, accelerator in _precisions(bench).items():
        theirs = peers.one_frame(peers.detr_r50(), (960, 540), accelerator.device, accelerator.dtype)
        ours = [_one_frame(path, bench.device, precision) for path in runtimes.values()]
        peer_ms, *times = median_ms([theirs, *ours], repeats=10 if bench.on_gpu else 2, warm_up=1)
        for runtime, ms in zip(runtimes, times, strict=True):
            yield Row(f"detr, 960x540, {runtime}, {precision}", ms, f"DETR-R50, {precision}", peer_ms)


def video(bench: Bench) -> Iterator[Row]:
    path = bench.video(_VIDEO_FRAMES)
    models = bench.checkpoint("pose/fast_h2o"), bench.checkpoint("action/fast_h2o")

    def predict(every_frame: bool) -> None:
        inferencer = Inferencer(*models, device=bench.device, cache_dir=bench.cache_dir)
        Predictor(inferencer, False, {"every_frame": every_frame}).predict(path, bench.folder / "out")

    predict(False)  # On a CPU, this leaves an export in the cache.
    calls: list[Call] = [
        partial(predict, False),
        partial(predict, True),
        lambda: deque(open_frames(path).frames, 0),
    ]
    *ours, decoding = (ms / _VIDEO_FRAMES for ms in median_ms(calls, rounds=1, repeats=1, warm_up=0))
    # Random weights give nearly the same points for any frame, so as many frames are skipped as can be.
    for flags, ms in zip(["with steady hands", "--every-frame"], ours, strict=True):
        yield Row(
            f"predict --no-video with fast, {flags}, a frame of a 1-minute 720p video",
            ms,
            "decoding alone",
            decoding,
        )
