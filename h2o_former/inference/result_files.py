"""The folder that holds one input's results. docs/formats.md describes each file."""

import contextlib
import json
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from h2o_former.datasets.readers.intrinsics import INTRINSICS_FILE, camera_table
from h2o_former.datasets.readers.keypoint_table import KEYPOINTS_FILE, write_keypoint_table
from h2o_former.errors import InputError
from h2o_former.inference.result import Result
from h2o_former.io.files import atomic_path, write_json, write_text
from h2o_former.io.hashing import file_sha256
from h2o_former.io.outputs import check_replaceable, is_among, json_keys, starts_like
from h2o_former.io.prefetch import read_ahead
from h2o_former.io.subtitles import write_subtitles
from h2o_former.io.table_writer import write_rows
from h2o_former.io.video import VIDEO_SUFFIXES
from h2o_former.io.video_writer import is_own_video, write_video
from h2o_former.structures.prediction import Segment
from h2o_former.structures.skeleton import SLOTS
from h2o_former.visualization.page import is_own_page
from h2o_former.visualization.viewer import write_viewer

VERSION = 1
ARRAYS, SUMMARY, OVERLAY, PAGE = "keypoints.npz", "result.json", "overlay.mp4", "index.html"
TIMELINE, SUBTITLES, ELAN = "timeline.csv", "timeline.srt", "timeline.eaf"
# Users correct these by hand, so one counts as ours only while it has the checksum in the summary.
_EDITABLE = (KEYPOINTS_FILE, INTRINSICS_FILE, TIMELINE, SUBTITLES, ELAN)


def holds_results(folder: Path) -> bool:
    return _is_own_summary(folder / SUMMARY)


@dataclass(frozen=True)
class ResultFolder:
    """Attributes:
    source: The input's path, if it has one.
    video: Whether the overlay and the page are wanted.
    other_inputs: Other files that the command reads, such as the camera's.
    """

    folder: Path
    source: Path | None
    video: bool = True
    other_inputs: Sequence[Path] = ()

    def check(self, timeline: bool, frames: bool) -> list[str]:
        """The names of the files to write. It is an error if one of them would replace a user's file."""
        names = [ARRAYS, KEYPOINTS_FILE]
        if frames and not ((self.folder / INTRINSICS_FILE).exists() and self._is_input(INTRINSICS_FILE)):
            names.append(INTRINSICS_FILE)
        names += [TIMELINE, SUBTITLES, ELAN] if timeline else []
        names += ([OVERLAY, PAGE] if frames else [PAGE]) if self.video else []
        names.append(SUMMARY)
        for name in names:
            path = self.folder / name
            if name in self._stored().get("checksums", {}) and path.is_file() and not self._is_own(path):
                raise InputError(
                    f"{path}: has been edited, and would be replaced; move it, or write somewhere else"
                )
            check_replaceable(path, self._is_own, self._inputs)
        return names

    def is_finished(self, job: str) -> bool:
        """Whether it holds the whole result of the job with that fingerprint."""
        stored = self._stored()
        is_whole = all((self.folder / name).exists() for name in stored.get("files", ()))
        return stored.get("job") == job and not stored["partial"] and is_whole

    def write(self, result: Result, job: str | None = None, truth: Sequence[Segment] | None = None) -> None:
        """Files take their names only once all are written. An earlier run's other files are removed."""
        names = self.check(result.timeline is not None, frames=result.source is not None)
        others = [self.folder / name for name in (*_RECOGNISERS, *_EDITABLE) if name not in names]
        outdated = [
            path for path in others if path.is_file() and self._is_own(path) and not self._is_input(path.name)
        ]
        with contextlib.ExitStack() as stack:
            # They are renamed in the reverse order, so the summary comes last.
            paths = {name: stack.enter_context(atomic_path(self.folder / name)) for name in reversed(names)}
            _write_keypoints(paths, result)
            if result.timeline is not None:
                self._write_timeline(paths, result.timeline, result.action_names)
            if OVERLAY in paths:
                frames = read_ahead(result.overlays(range(len(result.times_s))))
                write_video(
                    paths[OVERLAY],
                    tqdm(frames, "Drawing", len(result.times_s), leave=False, disable=None),
                    quick=True,
                )
            if PAGE in paths:
                title = (
                    "/".join(self.source.absolute().parts[-2 if self.source.is_dir() else -1 :])
                    if self.source
                    else "Result"
                )
                write_viewer(
                    paths[PAGE], title, OVERLAY if OVERLAY in paths else None, result, notes(result), truth
                )
            checksums = {name: file_sha256(paths[name]) for name in _EDITABLE if name in paths}
            record = {"files": names, "checksums": checksums, "job": job}
            write_json(paths[SUMMARY], _summary(self.source, result) | record)
        for path in outdated:
            path.unlink()

    def _write_timeline(
        self, paths: dict[str, Path], timeline: list[Segment], actions: Sequence[str]
    ) -> None:
        from h2o_former.datasets.annotations.elan import write_elan

        rows = [
            [round(each.start_s, 3), round(each.end_s, 3), each.name, round(each.probability, 4)]
            for each in timeline
        ]
        write_rows(paths[TIMELINE], [["start", "end", "action", "probability"], *rows])
        write_subtitles(paths[SUBTITLES], timeline)
        is_video = self.source is not None and self.source.suffix.lower() in VIDEO_SUFFIXES
        write_elan(paths[ELAN], timeline, self.source if is_video else None, actions)

    @property
    def _inputs(self) -> list[Path]:
        return [*filter(None, [self.source]), *self.other_inputs]

    def _is_input(self, name: str) -> bool:
        return is_among(self.folder / name, self._inputs)

    def _stored(self) -> dict[str, Any]:
        return json.loads((self.folder / SUMMARY).read_bytes()) if holds_results(self.folder) else {}

    def _is_own(self, path: Path) -> bool:
        if path.name in _EDITABLE:
            return self._stored().get("checksums", {}).get(path.name) == file_sha256(path)
        return _RECOGNISERS[path.name](path)


def notes(result: Result) -> list[str]:
    """What a reader must know to judge the result."""
    lines = [f"This is a partial result: {result.damage}."] if result.damage else []
    lines += [f"The {model} was trained on {data}." for model, data in result.trained_on.items()]
    if result.hand_length and result.hand_length.assumed:
        lines.append(
            f"Distances assume a hand {result.hand_length.mm:g} mm long; give yours with --hand-length."
        )
    return lines


def _is_own_summary(path: Path) -> bool:
    return {"version", "camera", "frames_present"} <= json_keys(path)


def _is_own_arrays(path: Path) -> bool:
    """An .npz file is a zip, whose first member's name comes near its start."""
    return starts_like(path, r"\APK(?s:.{28})version\.npy") and starts_like(path, r"keypoints\.npy")


def _is_own_overlay(path: Path) -> bool:
    """Release 0.1 did not tag its videos, so one is known by that release's page beside it."""
    page = path.with_name(PAGE)
    from_first_release = page.is_file() and is_own_page(page) and not starts_like(page, 'name="generator"')
    return is_own_video(path) or (from_first_release and starts_like(page, f'<video src="{OVERLAY}"'))


_RECOGNISERS: dict[str, Callable[[Path], bool]] = {
    ARRAYS: _is_own_arrays,
    SUMMARY: _is_own_summary,
    OVERLAY: _is_own_overlay,
    PAGE: is_own_page,
}


def _write_keypoints(paths: dict[str, Path], result: Result) -> None:
    object_names = np.array(result.object_names, dtype=str)
    np.savez(
        paths[ARRAYS],
        version=VERSION,
        keypoints=result.keypoints_m,
        pixels=result.pixels,
        scores=result.scores,
        times=result.times_s,
        object_probs=result.object_probs,
        object_names=object_names,
        object_pose=result.object_pose,
        partial=result.damage is not None,
    )
    by_frame = object_names[result.object_probs.argmax(-1)].tolist() if len(object_names) else None
    write_keypoint_table(paths[KEYPOINTS_FILE], result.keypoints_m, result.present, by_frame)
    if INTRINSICS_FILE in paths:
        write_text(paths[INTRINSICS_FILE], camera_table(result.camera))


def _summary(source: Path | None, result: Result) -> dict[str, Any]:
    return {
        "version": VERSION,
        "input": source and str(source),
        "frames": len(result.times_s),
        "partial": result.damage is not None,
        "damage": result.damage,
        "trained_on": result.trained_on,
        "camera": result.camera.to_dict() | {"assumed": result.camera_assumed},
        "hand_length": result.hand_length and asdict(result.hand_length),
        "frames_present": dict(zip(SLOTS, result.present.sum(0).tolist(), strict=True)),
        "object": result.object_name,
        "actions": list(map(asdict, result.actions)),
        "timeline": result.timeline and list(map(asdict, result.timeline)),
    }
