"""The figure that every plot is drawn on. Importing this imports matplotlib."""

import io

from matplotlib.figure import Figure

_DPI = 160


class Canvas(Figure):
    """A matplotlib figure that a notebook shows without pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        return png_of(self), {"width": round(96 * self.get_figwidth())}


def png_of(figure: Figure) -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", dpi=_DPI, metadata={"Software": None}, pil_kwargs={"compress_level": 3})
    return png.getvalue()
