"""Lays a figure out in inches from the top down, for a wide page or for a phone."""

import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import Affine2D, Bbox, TransformedBbox

from assay.tables.output.provenance import Provenance

INK, GREY, RULE, PALE = "#1c2430", "#5a6575", "#c5ccd6", "#eef1f5"
BLUE, SKY, ORANGE, GREEN = "#1d5fa8", "#9cc4e8", "#b8500f", "#177a5e"

LINE = 0.19
CHARACTER = 0.072
"""A line's height and a character's usual width, in inches."""
_MARGIN = 0.05
_LONGEST_BESIDE = 60

_STYLE = {
    "text.parse_math": False,  # names are text, whatever dollar signs they hold
    "svg.fonttype": "none",
    "svg.hashsalt": "assay",
    "pdf.fonttype": 42,  # slower than the default, which many publishers refuse
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],  # matplotlib ships the first
    "text.color": INK,
    "axes.edgecolor": RULE,
    "axes.labelcolor": GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": PALE,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "hatch.linewidth": 0.6,
}
_NO_DATES = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None}}


@contextmanager
def house_style() -> Iterator[None]:
    """Apply the report's style over the defaults, so that no matplotlibrc changes a result."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def plain(text: str) -> str:
    """Replace control characters, which XML cannot hold, with spaces."""
    return "".join(each if each.isprintable() else " " for each in text)


def clip(text: str, most: int) -> str:
    """Cut the middle out of a long name, since names that start alike differ at the end."""
    half = max(1, (most - 1) // 2)
    return plain(text if len(text) <= most else f"{text[:half]}…{text[-half:]}")


class Canvas:
    """A figure that grows downwards as text and axes are added."""

    def __init__(self, source: Provenance, *, narrow: bool) -> None:
        self.narrow = narrow
        self.width = 3.7 if narrow else 10.0
        self.notes: list[str] = []
        self._source = source
        self._figure = Figure()
        self._top = self._bottom = 0.0
        # Inches from the top left corner, wherever the figure's final height puts that.
        self._shift = Affine2D()
        self._inches = self._shift + self._figure.dpi_scale_trans
        self._boxes: dict[Axes, Bbox] = {}

    @property
    def empty(self) -> bool:
        return not self._boxes

    def write(self, text: str, **style: Any) -> None:
        """Add a paragraph at the bottom."""
        self._bottom = self._paragraph(text, self._bottom, **style)

    def axes(
        self, height: float, left: float = 0.55, right: float = 0.15, below: float = 0.55
    ) -> Axes:
        """Add axes at the bottom. The height and the margins are in inches."""
        axes = self._figure.add_axes((0, 0, 1, 1))
        top = self._bottom + 0.08
        self._boxes[axes] = Bbox.from_extents(left, -top - height, self.width - right, -top)
        self._bottom = top + height + below
        return axes

    def rows(self, names: Sequence[str], values: Sequence[str], axis: str) -> Axes:
        """Add axes with row n at y = n, between its name and its value, or under them."""
        longest, widest = max(map(len, names)), max(map(len, values))
        stacked = self.narrow or longest > _LONGEST_BESIDE
        left = 0.15 if stacked else longest * CHARACTER + 0.2
        right = 0.2 if self.narrow else widest * CHARACTER + 0.25
        pitch = 0.62 if self.narrow else 0.42 if stacked else 0.26
        above = 0.65 if stacked else 0.5
        axes = self.axes(pitch * (len(names) - 0.5 + above), left, right)
        axes.set(ylim=(len(names) - 0.5, -above), yticks=[], xlabel=axis)
        axes.xaxis.set_major_locator(MaxNLocator(4 if self.narrow else 6, steps=[1, 2, 5, 10]))
        axes.spines["left"].set_visible(False)
        axes.grid(axis="x")
        across = axes.get_yaxis_transform()
        axes.hlines(range(len(names)), 0, 1, color=PALE, linewidth=0.8, transform=across, zorder=0)
        box, most = self._boxes[axes], int((self.width - right) / CHARACTER) - 2
        for row, (name, value) in enumerate(zip(names, values, strict=True)):
            y = -box.y1 + (row + above) * pitch
            if self.narrow:
                self._text(left, y - 0.32, clip(name, most), backdrop=True)
                self._text(left, y - 0.17, value, color=GREY, size=8, backdrop=True)
            else:
                x = left if stacked else _MARGIN
                self._text(x, y - 0.18 * stacked, clip(name, most), backdrop=stacked)
                self._text(box.x1 + 0.15, y, value, color=GREY)
        return axes

    def height_of(self, axes: Axes) -> float:
        return self._boxes[axes].height

    def legend(self, handles: Sequence[Artist]) -> None:
        columns = 2 if self.narrow else len(handles)
        self._figure.legend(
            handles=handles,
            loc="upper left",
            bbox_to_anchor=(0, -self._bottom),
            bbox_transform=self._inches,
            ncols=columns,
            frameon=False,
            borderaxespad=0,
        )
        self._bottom += (len(handles) + columns - 1) // columns * LINE + 0.15

    def stand_alone(self, title: str) -> None:
        """Add the title, the notes and the hashes, for a file that is seen without the page."""
        source = self._source
        self._top = -0.4
        self._text(_MARGIN, -0.22, f"{title}: {plain(source.study)}", size=12, weight="bold")
        for note in self.notes:
            self.write(note, color=GREY)
        self.write(
            f"Plan {source.plan_hash[:16]}, ledger head {source.ledger_head[:16]}.", color=GREY
        )

    def save(self, suffix: str) -> bytes:
        """Render the figure with its provenance label, which then goes wherever it is pasted."""
        figure, source, file = self._figure, self._source, io.BytesIO()
        unlabelled = len(figure.texts)
        label = f"Label: {source.label}; {source.analysis}"
        bottom = self._paragraph(label, self._bottom, size=8) + _MARGIN
        figure.set_size_inches(self.width, bottom - self._top)
        self._shift.clear().translate(0, bottom)
        for axes, box in self._boxes.items():
            axes.set_position(TransformedBbox(box, self._inches - figure.transFigure).frozen())
        figure.savefig(file, format=suffix, metadata=_NO_DATES[suffix])
        for text in figure.texts[unlabelled:]:
            text.remove()
        return file.getvalue()

    def _paragraph(self, text: str, top: float, **style: Any) -> float:
        character = CHARACTER * (1.12 if "weight" in style else 1)
        for line in textwrap.wrap(plain(text), int((self.width - 2 * _MARGIN) / character)):
            self._text(_MARGIN, top + LINE / 2, line, **style)
            top += LINE
        return top

    def _text(self, x: float, y: float, text: str, *, backdrop: bool = False, **style: Any) -> None:
        box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5} if backdrop else None
        self._figure.text(x, -y, text, transform=self._inches, va="center", bbox=box, **style)
