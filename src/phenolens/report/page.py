"""Filling the one report template."""

import base64
import itertools
import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import resources
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import counted
from phenolens.files import PathLike, atomic_path
from phenolens.report.blocks import Block, Plot, Section
from phenolens.report.summary import summary_json
from phenolens.version import __version__

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PAGE, SUMMARY = "report.html", "summary.json"
MISSING = "–"
SIMULATED = "These images are simulated. Nothing here comes from an experiment."
_TYPED = re.compile(r"`(phenolens [^`]+)`|(?<![\w-])(--[a-z][a-z-]*)")


@dataclass(frozen=True, kw_only=True)
class Report:
    title: str
    lead: str
    """The first sentence: what was found."""
    sections: Sequence[Section]
    summary: Mapping[str, object]
    notices: Sequence[str] = ()
    """What the reader must know before trusting it."""

    def write(self, folder: PathLike) -> Path:
        """Write `report.html`, which stands alone, and `summary.json`; return the path of the first."""
        folder, summary = Path(folder), summary_json(self.summary)
        write_text(folder / PAGE, self._page())
        write_text(folder / SUMMARY, summary)
        return folder / PAGE

    def figures(self) -> dict[str, "Figure"]:
        """The plots in order, each under its own title or else its section's. Repeated titles are numbered."""
        figures, seen = {}, Counter[str]()
        for section in self.sections:
            for figure in (block.figure for block in section.blocks if isinstance(block, Plot)):
                title = figure.get_suptitle() or figure.axes[0].get_title("left") or section.title
                seen[title] += 1
                figures[title if seen[title] == 1 else f"{title} ({seen[title]})"] = figure
        return figures

    def _page(self) -> str:
        import jinja2

        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        environment.filters.update(
            shown=shown,
            counted=counted,
            with_code=_with_code,
            runs=_runs,
            numeric=_numeric,
            plot_uri=plot_uri,
            picture_uri=picture_uri,
        )
        assets = resources.files("phenolens.report")
        template = environment.from_string((assets / "report.html.jinja").read_text("utf-8"))
        return template.render(vars(self), version=__version__, style=(assets / "report.css").read_text("utf-8"))


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(text, "utf-8", errors="backslashreplace")


def shown(value: object) -> str:
    """A value as a report prints it: whole numbers in full, others to at least three digits, text as it is.

    >>> [shown(value) for value in (18250, 0.61803, 1234.56, 2e-7, math.nan, True, "00123")]
    ['18,250', '0.618', '1,235', '2e-07', '–', 'yes', '00123']
    """
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{int(value):,}"
    if isinstance(value, Real):
        number = float(value)
        if not math.isfinite(number):
            return MISSING
        return f"{number:,.0f}" if 100 <= abs(number) < 1e15 else f"{number:.3g}"
    return MISSING if value is None else str(value)


def _with_code(escaped: str) -> str:
    """Commands and options are set as code, so that they do not break at their hyphens."""
    return _TYPED.sub(lambda found: f"<code>{found[1] or found[2]}</code>", escaped)


def _runs(blocks: Sequence[Block]) -> list[tuple[str, list[Block]]]:
    """Neighbouring blocks of one kind, under the kind's name."""
    return [(kind.__name__, list(run)) for kind, run in itertools.groupby(blocks, type)]


def _numeric(rows: Sequence[Sequence[object]]) -> list[bool]:
    """Which columns hold only numbers, and so align to the right."""
    return [
        all(value is None or (isinstance(value, Real) and not isinstance(value, bool)) for value in column)
        for column in zip(*rows, strict=True)
    ]


def plot_uri(figure: "Figure") -> str:
    from phenolens.report.canvas import png_of

    return _png_uri(png_of(figure))


def picture_uri(rgb: NDArray[np.uint8]) -> str:
    import cv2

    # PNG, because JPEG smears outlines that are one pixel wide.
    return _png_uri(cv2.imencode(".png", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))[1].tobytes())


def _png_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode("ascii")
