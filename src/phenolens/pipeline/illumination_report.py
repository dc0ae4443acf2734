"""The section of a run's report that shows each illumination function."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phenolens.report import Block, Gallery, Picture, Section, Table

_BAND, _BANDS = 0.025, 12
_DIM, _EVEN, _BRIGHT = (33, 82, 150), (244, 244, 240), (200, 95, 10)
_WIDTH = 240


def illumination_section(plates: Sequence[dict[str, Any]]) -> Section:
    """`plates` are the descriptions that `illuminated` gives."""
    if not plates:
        return Section("Illumination")
    rows = [(plate["plate"] or "No plate", plate["fields"], plate["how"]) for plate in plates]
    blocks: list[Block] = [Table(["Plate", "Fields", "Correction"], rows)]
    pictures = [_picture(plate["plate"], function) for plate in plates for function in plate["functions"]]
    if pictures:
        caption = f"Light over the field: blue is less than the mean and orange more, in bands of {_BAND:.1%}."
        if any("alone" in plate["how"] for plate in plates):
            caption += " Each image has its own functions; these are the first one's."
        blocks.append(Gallery(pictures, caption, columns=5))
    text = "Where there is a correction, cells are segmented and measured with the light divided out."
    return Section("Illumination", text, blocks)


def _picture(plate: str | None, function: dict[str, Any]) -> Picture:
    import cv2

    light = np.array(function["light"], np.float32)
    size = _WIDTH, max(1, _WIDTH * light.shape[0] // light.shape[1])
    bands = np.round((cv2.resize(light, size, interpolation=cv2.INTER_LINEAR) - 1) / _BAND)
    colours = [np.interp(bands, (-_BANDS, 0, _BANDS), ends) for ends in zip(_DIM, _EVEN, _BRIGHT, strict=True)]
    said = function["shape"]
    if light.min() < light.max():
        said = f"{light.min():.2f} to {light.max():.2f}; its shape is {said}"
        said += f"; offset {function['offset']:.3g}" if function["offset"] else ""
    return Picture(
        np.dstack(colours).astype(np.uint8), f"{', '.join(filter(None, (plate, function['channel'])))}: {said}"
    )
