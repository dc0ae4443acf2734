"""The section of a run's report that shows each illumination function."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from phenolens.imaging.illumination.retrospective import WEAKENED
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
        caption = (
            f"The light over the field. Blue is dimmer than the mean and orange brighter, in bands of {_BAND:.1%}."
        )
        if any("alone" in plate["how"] for plate in plates):
            caption += " Each image has its own functions; these are the first one's."
        blocks.append(Gallery(pictures, caption, columns=5))
    text = "Where the light is corrected, cells are segmented and measured with it divided out." * bool(pictures)
    return Section("Illumination", text, blocks)


def _picture(plate: str | None, function: dict[str, Any]) -> Picture:
    import cv2

    light = np.array(function["light"], np.float32)
    size = _WIDTH, max(1, _WIDTH * light.shape[0] // light.shape[1])
    bands = np.round((cv2.resize(light, size, interpolation=cv2.INTER_LINEAR) - 1) / _BAND)
    colours = [np.interp(bands, (-_BANDS, 0, _BANDS), ends) for ends in zip(_DIM, _EVEN, _BRIGHT, strict=True)]
    said = f"the light is {function['shape']}"
    if light.min() < light.max():
        said = f"{light.min():.2f} to {light.max():.2f} times the mean"
        said += ", weakened as the cells leave it unsure" * function["shape"].endswith(WEAKENED)
        said += f"; camera offset {function['offset']:.3g}" if function["offset"] else ""
    return Picture(
        np.dstack(colours).astype(np.uint8), f"{', '.join(filter(None, (plate, function['channel'])))}: {said}"
    )
