"""The page beside a prediction's video: a timeline to click and a 3D view to turn."""

import base64
import colorsys
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from h2o_former.structures.prediction import FRAMES_AT_ONCE, Prediction, Segment
from h2o_former.structures.skeleton import SLOT_EDGES
from h2o_former.visualization.page import render
from h2o_former.visualization.palette import COLOURS

_GOLDEN_RATIO = 0.618


def write_viewer(
    path: Path,
    title: str,
    video_name: str | None,
    prediction: Prediction,
    notes: Sequence[str] = (),
    truth: Sequence[Segment] | None = None,
) -> None:
    """`truth` is the input's own labels, if it has any."""
    tracks = {"Predicted": prediction.timeline, "Truth": truth}
    known = {name: segments for name, segments in tracks.items() if segments is not None}
    actions = _actions(known)
    data = {
        "present": base64.b64encode(prediction.present.tobytes()).decode(),
        "times": prediction.times_s.round(4).tolist(),
        "tracks": [
            {"name": name, "segments": list(map(asdict, segments))} for name, segments in known.items()
        ],
        "actionColours": [[action["name"], action["colour"]] for action in actions],
        "edges": SLOT_EDGES,
        "colours": COLOURS,
    }
    values = {"prediction": prediction, "data": data, "notes": notes, "tracks": known, "actions": actions}
    render(path, "viewer.html", title=title, video=video_name, millimetres=_millimetres(prediction), **values)


def _millimetres(prediction: Prediction) -> Iterator[str]:
    """The keypoints as 16-bit integers in base64. The parts join, since a point's 6 bytes need no padding."""
    for start in range(0, len(prediction.keypoints_m), FRAMES_AT_ONCE):
        part = (prediction.keypoints_m[start : start + FRAMES_AT_ONCE] * 1000).round().clip(-32768, 32767)
        yield base64.b64encode(part.astype("<i2").tobytes()).decode()


def _actions(tracks: dict[str, Sequence[Segment]]) -> list[dict[str, Any]]:
    """Each action's name and colour, and in each track its count and its total seconds."""
    actions = []
    for place, name in enumerate(sorted({segment.name for track in tracks.values() for segment in track})):
        lengths = [
            [each.end_s - each.start_s for each in track if each.name == name] for track in tracks.values()
        ]
        # Light enough for dark text. Hues that come close to each other differ in lightness.
        rgb = colorsys.hls_to_rgb((0.56 + _GOLDEN_RATIO * place) % 1, (0.72, 0.6, 0.83)[place % 3], 0.65)
        colour = f"#{bytes(round(255 * part) for part in rgb).hex()}"
        actions.append(
            {"name": name, "colour": colour, "totals": [(len(each), sum(each)) for each in lengths]}
        )
    return actions
