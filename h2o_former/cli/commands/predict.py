"""The `predict` command."""

import re
import sys
from argparse import Namespace
from pathlib import Path

from h2o_former.apis.predict import Predictor, output_folders
from h2o_former.apis.record import record
from h2o_former.errors import InputError
from h2o_former.inference.cameras import CameraOptions
from h2o_former.inference.given_keypoints import is_keypoint_file
from h2o_former.inference.inferencer import Inferencer
from h2o_former.inference.result import Result
from h2o_former.inference.result_files import notes


def predict(options: Namespace) -> None:
    camera = vars(CameraOptions(options.intrinsics, options.fov, options.distortion, options.fisheye))
    inferencer = Inferencer(
        options.pose, options.action, options.device, options.precision, options.hand_length, options.flip
    )
    settings = {"fps": options.fps, "smooth": options.smooth, "every_frame": options.every_frame, **camera}
    predictor = Predictor(inferencer, not options.no_video, settings)
    inputs = options.inputs
    if len(inputs) == 1 and (attached := re.fullmatch(r"camera:(\d+)", str(inputs[0]))):
        inputs = [options.out / "recording.mp4"]
        record(int(attached[1]), options.seconds, inferencer.stream(**camera), inputs[0])
    folders = output_folders(inputs, options.out)
    if not all(map(is_keypoint_file, folders)):
        inferencer.pipeline.sources  # noqa: B018  (a fault in a model must not be blamed on each input)
    if list(folders.values()) != [options.out]:
        _predict_many(predictor, folders, options.out)
    elif result := predictor.predict(inputs[0], options.out):
        print(*_assumptions(result), sep="\n")
        if result.actions:
            print("As one clip:", ", ".join(f"{each.name} {each.probability:.0%}" for each in result.actions))
        for segment in result.timeline or ():
            print(f"{segment.start_s:8.2f} to {segment.end_s:.2f} s  {segment.name}")
        print(f"Wrote the results of {len(result.times_s)} frames to {options.out}")


def _assumptions(result: Result) -> list[str]:
    lines = notes(result)
    if result.camera_assumed and result.source is not None:
        numbers = ",".join(f"{value:.1f}" for value in result.camera.intrinsics.tolist())
        lines.append(f"No --intrinsics or --fov given: assumed {numbers}")
    return lines


def _predict_many(predictor: Predictor, folders: dict[Path, Path], out: Path) -> None:
    failures, said = [], set()
    for count, (source, folder) in enumerate(folders.items(), 1):
        outcome = "already done"
        try:
            if result := predictor.predict(source, folder, resume=True):
                for line in _assumptions(result):
                    if line not in said:
                        said.add(line)
                        print(line)
                outcome = f"{len(result.times_s):,} frames"
                outcome += "".join(f", {each.name} {each.probability:.0%}" for each in result.actions[:1])
        except InputError as error:
            failures.append(str(error))
            outcome = "failed"
        print(f"[{count}/{len(folders)}] {source}: {outcome}", flush=True)
    print(f"The results of {len(folders) - len(failures)} of {len(folders)} inputs are in {out}")
    for failure in failures[1:]:
        print(failure, file=sys.stderr)
    if failures:
        raise InputError(f"{len(failures)} of {len(folders)} inputs failed, first {failures[0]}")
