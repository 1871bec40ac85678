"""The parts of a self-contained HTML page, and the writing of one. Every text is escaped."""

import base64
import io
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from h2o_former.io.files import atomic_path
from h2o_former.io.outputs import starts_like
from h2o_former.visualization import palette

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SLOT_LEGEND = "Left hand in blue, right hand in orange, object in green."
_WIDEST_PHOTO = 960


class Headline(NamedTuple):
    name: str
    value: str
    unit: str


class Table(NamedTuple):
    """The first cell of each row names it. With `prose_last`, the last column holds sentences."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    prose_last: bool = False


class Picture(NamedTuple):
    """`width` is a plot's own, in pixels. In a much narrower window it scrolls, and does not shrink."""

    caption: str
    uri: str
    width: int = 0

    @classmethod
    def from_figure(cls, caption: str, figure: "Figure") -> "Picture":
        import matplotlib  # Slow to import, and a prediction's page has no plots.

        svg = io.BytesIO()
        # Text stays text, so the browser finds a font for it even if this machine has none.
        with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from")
            figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
        return cls(caption, _data_uri("image/svg+xml", svg.getvalue()), round(96 * figure.get_figwidth()))

    @classmethod
    def from_image(cls, caption: str, rgb: np.ndarray) -> "Picture":
        height, width = rgb.shape[:2]
        if width > _WIDEST_PHOTO:
            size = (_WIDEST_PHOTO, max(1, height * _WIDEST_PHOTO // width))
            rgb = cv2.resize(rgb, size, interpolation=cv2.INTER_AREA)
        _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))
        return cls(caption, _data_uri("image/jpeg", jpeg.tobytes()))


@dataclass(frozen=True)
class Section:
    """Facts under their headings, then tables, then a grid of photos, then plots across the page."""

    title: str
    text: str = ""
    tables: Sequence[Table] = ()
    photos: Sequence[Picture] = ()
    plots: Sequence[Picture] = ()
    facts: Mapping[str, str] = field(default_factory=dict)


def is_own_page(path: Path) -> bool:
    """The pages of release 0.1 name no generator, and are known by their style sheet."""
    return starts_like(path, r'<meta name="generator" content="h2o-former">|:root \{ --ink: #1c2430;')


def _data_uri(media_type: str, data: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(data).decode()}"


def write_page(
    path: Path,
    title: str,
    sections: Sequence[Section],
    headlines: Sequence[Headline] = (),
    notes: Sequence[str] = (),
) -> None:
    """Write the page atomically, without the sections that have nothing to show."""
    shown = [each for each in sections if each.facts or each.tables or each.photos or each.plots]
    render(path, "page.html", title=title, sections=shown, headlines=headlines, notes=notes)


def render(path: Path, template: str, **values: object) -> None:
    import jinja2  # Here, so that a command that writes no page starts sooner.

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("h2o_former.visualization"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    with atomic_path(path) as partial:
        environment.get_template(template).stream(palette=palette, **values).dump(str(partial), "utf-8")
