"""Each command's arguments."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

from h2o_former import __version__

_SEVERAL: dict[str, Any] = {"nargs": "+", "action": "extend"}
_CKPT = "a checkpoint, or a work directory for its best one"


def _numbers(text: str) -> tuple[float, ...]:
    return tuple(map(float, text.split(",")))


class _Command(NamedTuple):
    """`module` is in `cli.commands`. `changes` adjust entries of `_ARGUMENTS` for this command."""

    module: str
    purpose: str
    arguments: str
    changes: dict[str, dict[str, Any]]


def _intrinsics(text: str) -> tuple[float, ...] | Path:
    try:
        return _numbers(text)
    except ValueError:
        return Path(text)


_ARGUMENTS: dict[str, dict[str, Any]] = {
    "config": dict(metavar="CONFIG", help="a path, or a shipped config's name such as pose/fast_h2o"),
    "checkpoint": dict(metavar="CKPT", type=Path, help=_CKPT),
    "input": dict(
        metavar="INPUT",
        type=Path,
        nargs="?",
        help="a video or a file of keypoints (default: the dataset's split)",
    ),
    "submission": dict(metavar="FILE", type=Path, help="a challenge zip, or the JSON file inside one"),
    "--data-root": dict(metavar="R", type=Path, help="the dataset's folder"),
    "--work-dir": dict(metavar="D", type=Path, help="where the run's files go"),
    "models": dict(
        metavar="[CONFIG] CKPT",
        nargs="+",
        help=f"{_CKPT}; several act as one. Without CONFIG, its own is used",
    ),
    "inputs": dict(
        metavar="INPUT",
        type=Path,
        nargs="+",
        help="videos, images, folders of either, keypoints.npz or .csv, or camera:0",
    ),
    "--pose": dict(
        metavar="CKPT",
        **_SEVERAL,
        help=f"the estimator: hands (needs no training), {_CKPT}; several act as one",
    ),
    "--action": dict(metavar="CKPT", **_SEVERAL, help=f"the classifier: {_CKPT}; several act as one"),
    "--flip": dict(
        action="store_true", help="also run models that were trained with flips on the mirror image"
    ),
    "--predictions": dict(
        metavar="F", type=Path, help="write each clip's or frame's answer to this CSV file"
    ),
    "--hand-length": dict(
        metavar="MM", type=float, help="for hands: from the wrist's crease to the middle finger's tip"
    ),
    "--distortion": dict(
        metavar="k1,k2,...", type=_numbers, help="the lens's coefficients, in OpenCV's order"
    ),
    "--fisheye": dict(action=BooleanOptionalAction, help="whether the lens follows OpenCV's fisheye model"),
    "--baseline": dict(
        metavar="NAME|K=V", nargs="+", action="extend", default=[], help="the row to test the others against"
    ),
    "--clip": dict(metavar="ID", help="explain this clip of the split, in place of their average"),
    "--target": dict(metavar="ACTION", help="the action to explain (default: the likeliest)"),
    "--videos": dict(action="store_true", help="write labelled videos in place of frames and keypoints"),
    "--seed": dict(metavar="S", type=int, help="the random seed (default 0)"),
    "--resume": dict(action="store_true", help="carry on from the work directory's last checkpoint, if any"),
    "--amp": dict(action="store_true", help="use mixed precision even where it is not the default"),
    "--tensorboard": dict(action="store_true", help="also log for TensorBoard"),
    "--launcher": dict(
        choices=["none", "pytorch", "slurm"], default="none", help="what started the processes"
    ),
    "--cfg-options": dict(metavar="K=V", nargs="+", action="extend", default=[], help="override settings"),
    "--split": dict(choices=["val", "test"], default="test", help="default: test"),
    "--out": dict(metavar="F", type=Path, help="write the metrics to this JSON file"),
    "--report": dict(metavar="F", type=Path, help="write an HTML report to this file"),
    "--track": dict(choices=["action", "hand"], help="default: action if --action is given, else hand"),
    "--labels": dict(metavar="F", type=Path, help="the test clips' labels, as a list like action_train.txt"),
    "--intrinsics": dict(
        metavar="fx,fy,cx,cy", type=_intrinsics, help="in the input's pixels, or a file that holds them"
    ),
    "--fov": dict(
        metavar="DEGREES", type=float, help="the horizontal field of view, in place of --intrinsics"
    ),
    "--fps": dict(type=float, default=30.0, help="the rate of a folder's frames (default 30)"),
    "--seconds": dict(type=float, help="how long to film with a camera (default: until Ctrl-C)"),
    "--every-frame": dict(action="store_true", help="estimate even the frames in which little moves"),
    "--smooth": dict(action="store_true", help="smooth the keypoints over time"),
    "--show-dir": dict(metavar="D", type=Path, help="draw the worst predictions beside the truth here"),
    "--count": dict(metavar="N", type=int, default=24, help="how many samples (default 24)"),
    "root": dict(metavar="R", type=Path, help="the dataset's folder"),
    "--no-video": dict(action="store_true", help="write neither overlay.mp4 nor index.html"),
    "runs": dict(metavar="CKPT", type=Path, nargs="+", help=f"each is {_CKPT}"),
    "--seeds": dict(metavar="S", type=int, nargs="+", action="extend", help="in place of the sweep's own"),
    "--epochs": dict(metavar="E", type=int, help="for every run, in place of its config's"),
    "--grid": dict(metavar="K=V,V", nargs="+", action="extend", default=[], help="more keys to vary"),
    "--submit": dict(action="store_true", help="also write each cell's file for the H2O challenge"),
    "--jobs": dict(metavar="N", type=int, help="runs at a time (default: one for each GPU, or core)"),
    "--slurm": dict(
        metavar="K=V", nargs="*", action="extend", help="run on Slurm, with these parameters for submitit"
    ),
    "--allow-seen": dict(
        action="store_true", help="go ahead on frames that a model was trained on, and mark the result"
    ),
    "--dry-run": dict(action="store_true", help="list the cells and stop"),
    "--precision": dict(choices=["auto", "fp32", "bf16"], help="default: bf16 where the hardware has it"),
    "rows": dict(
        metavar="ROW",
        nargs="*",
        help="fast, detr, predict, hands, image, loading, index, step, epoch or detr-step (default: all)",
    ),
    "--device": dict(default="auto", help="such as cpu or cuda:1 (default: a GPU if there is one)"),
}
_REQUIRED = {"required": True}
_OUT_FOLDER: dict[str, Any] = {"metavar": "D", "help": "the folder to write to"}
_COMMANDS: dict[str, _Command] = {
    "demo": _Command(
        "models",
        "run the whole pipeline on synthetic data",
        "--work-dir --seed",
        {"--work-dir": {"default": Path("work_dirs/demo")}, "--seed": {"default": 0}},
    ),
    "train": _Command(
        "models",
        "train an estimator or a classifier",
        "config --data-root --work-dir --pose --seed --resume --amp --tensorboard --launcher --cfg-options "
        "--dry-run",
        {"--dry-run": {"help": "print every setting in force and the data's counts, and stop"}},
    ),
    "test": _Command(
        "models",
        "score a checkpoint",
        "models --data-root --split --pose --out --report --predictions --show-dir --flip --smooth "
        "--allow-seen --launcher --cfg-options",
        {},
    ),
    "submit": _Command(
        "models",
        "write a file for the H2O challenge",
        "--pose --action --data-root --track --split --out --flip --smooth --allow-seen --device --launcher",
        {"--data-root": _REQUIRED, "--out": {"default": Path("answer.zip"), "help": "default: answer.zip"}},
    ),
    "score": _Command(
        "models",
        "score a challenge file against labels that you hold",
        "submission --data-root --split --labels --out",
        {"--data-root": _REQUIRED},
    ),
    "predict": _Command(
        "predict",
        "estimate keypoints and the action in your own frames",
        "inputs --pose --action --intrinsics --fov --distortion --fisheye --hand-length --fps --seconds "
        "--smooth --flip --every-frame --no-video --out --device --precision",
        {"--out": _REQUIRED | _OUT_FOLDER},
    ),
    "explain": _Command(
        "explain",
        "show which moments and joints decided an action",
        "input --action --pose --target --intrinsics --fov --distortion --fisheye --hand-length --fps "
        "--data-root --split --clip --out --device",
        {"--action": _REQUIRED, "--out": _OUT_FOLDER | {"default": Path("work_dirs/explain")}},
    ),
    "sweep": _Command(
        "sweeps",
        "train and score many variants of a config",
        "config --data-root --pose --work-dir --seeds --epochs --grid --split --submit --jobs --slurm "
        "--baseline --allow-seen --dry-run --cfg-options",
        {"--split": {"default": None, "help": "default: the sweep's own, or val"}},
    ),
    "compare": _Command(
        "sweeps",
        "write a sweep's report for finished runs",
        "runs --data-root --split --out --baseline --allow-seen",
        {
            "--baseline": dict(metavar="CKPT", type=Path, nargs=None, action="store", default=None),
            "--split": {"default": "val", "help": "default: val"},
            "--out": {
                "default": Path("work_dirs/comparison"),
                "metavar": "D",
                "help": "the folder to write to",
            },
        },
    ),
    "example": _Command(
        "data", "write a small synthetic dataset in the layout for your own data", "root --videos", {}
    ),
    "check": _Command("data", "count a dataset and list its problems", "root", {}),
    "browse": _Command(
        "data",
        "draw training samples with their labels",
        "config --data-root --out --count --seed --cfg-options",
        {"--out": {"default": Path("work_dirs/browse"), "metavar": "D", "help": "the folder to write to"}},
    ),
    "export": _Command(
        "models",
        "write a checkpoint as an ONNX file",
        "checkpoint --out",
        {"--out": _REQUIRED | {"help": "the file to write, ending in .onnx"}},
    ),
    "pack": _Command(
        "models",
        "write a run, with its estimator, as one file to hand on",
        "checkpoint --out",
        {"--out": _REQUIRED | {"help": "the file to write, ending in .zip"}},
    ),
    "benchmark": _Command(
        "benchmark",
        "time each job beside its peer",
        "rows --out --device",
        {"--out": {"help": "also write JSON"}},
    ),
    "configs": _Command("data", "list the shipped configs", "", {}),
}


def _make_parser() -> tuple[ArgumentParser, dict[str, ArgumentParser]]:
    """The whole parser, and each command's own."""
    parser = ArgumentParser(
        prog="h2o-former", description="Hands, objects and actions in first-person video."
    )
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module, purpose, arguments, changes) in _COMMANDS.items():
        command = commands.add_parser(name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.")
        command.set_defaults(module=module, command=name)
        for argument in arguments.split():
            command.add_argument(argument, **_ARGUMENTS[argument] | changes.get(argument, {}))
    return parser, commands.choices


def parse_arguments(words: Sequence[str]) -> Namespace:
    parser, commands = _make_parser()
    if not words or words[0] not in commands:
        return parser.parse_args(words)
    command, *rest = words
    # argparse would take a list that starts with a negative number for a flag.
    rest = _with_values_attached(rest, ["--distortion"])
    if _lacks_positional(command, list(takewhile(lambda word: not word.startswith("-"), rest))):
        # As in `train --pose P CONFIG`, where CONFIG is not a second estimator.
        rest = _with_values_attached(rest, ["--pose", "--action"])
    return commands[command].parse_intermixed_args(rest)


def _lacks_positional(command: str, before_flags: Sequence[str]) -> bool:
    if command == "test" and len(before_flags) == 1:  # It may be a config, whose checkpoint comes later.
        name = before_flags[0].removesuffix(":hands").removesuffix(":object")
        return name.endswith(".py") or not Path(name).exists()
    return not before_flags and command in ("train", "test", "predict", "sweep")


def _with_values_attached(words: Sequence[str], flags: Sequence[str]) -> list[str]:
    rest = iter(words)
    return [f"{word}={next(rest, '')}" if word in flags else word for word in rest]
