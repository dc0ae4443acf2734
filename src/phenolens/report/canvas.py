"""The figure that every plot is drawn on. Importing this imports matplotlib."""

from typing import Any

import cv2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

_DPI = 160
# Flat colours pack smaller, and in a third of the time, without the filters that PNG has for photographs.
_FLAT_COLOURS = cv2.IMWRITE_PNG_COMPRESSION, 3, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE


class Canvas(Figure):
    """A matplotlib figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return png_of(self), {"width": round(96 * self.get_figwidth())}


def png_of(figure: Figure) -> bytes:
    """The figure is drawn once, where `savefig` would draw it twice."""
    canvas: Any = FigureCanvasAgg(figure)
    figure.set_dpi(_DPI)
    canvas.draw()
    pixels = cv2.cvtColor(np.asarray(canvas.buffer_rgba()), cv2.COLOR_RGBA2BGR)
    return cv2.imencode(".png", pixels, _FLAT_COLOURS)[1].tobytes()
