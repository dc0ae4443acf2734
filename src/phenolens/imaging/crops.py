"""Pictures of single cells: bringing them to one size, and finding the cell in each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.tiling import Box

_SMOOTHING = 1 / 64  # Of the crop's side.
_NEAR = 1 / 6  # The same.


def background(crop: NDArray[Any]) -> NDArray[Any]:
    """Each channel's median along the edge of a (channel, y, x) crop."""
    edge = np.concatenate([crop[:, 0], crop[:, -1], crop[:, :, 0], crop[:, :, -1]], axis=1)
    return np.asarray(np.sort(edge)[:, edge.shape[1] // 2])


def centred(crop: NDArray[Any], side: int, fill: NDArray[Any] | int | None = None) -> NDArray[Any]:
    """The middle of a (channel, y, x) crop as a square, at the same scale, padded with `fill` or its background.

    >>> centred(np.array([[[1, 1, 7, 1, 1]]]), 3)[0].tolist()
    [[1, 1, 1], [1, 7, 1], [1, 1, 1]]
    """
    channels, height, width = crop.shape
    if height == width == side:
        return crop
    left, top = -((side - width) // 2), -((side - height) // 2)
    frame = Box(left, top, left + side, top + side)
    shared = frame.clipped(Box(0, 0, width, height))
    square = np.empty((channels, side, side), crop.dtype)
    square[...] = np.reshape(background(crop) if fill is None else fill, (-1, 1, 1))
    square[:, *shared.slices(frame)] = crop[:, *shared.slices()]
    return square


def central_object(crop: NDArray[Any]) -> NDArray[np.bool_]:
    """The (y, x) pixels of the cell that a crop was cut around, whether it is bright, dark or coloured.

    Otsu's threshold is laid on the distance from the background's colour. The piece nearest the middle counts, and so
    does any whose centre is within a sixth of the side of it, as a nucleus may be in fragments. Holes are filled.
    A blank crop is all cell.
    """
    import cv2

    _, height, width = crop.shape
    side, middle = max(height, width), np.array([width - 1, height - 1]) / 2
    pixels = np.nan_to_num(crop.astype(np.float32), posinf=0, neginf=0)
    contrast = np.linalg.norm(pixels - background(pixels)[:, None, None], axis=0)
    smooth = cv2.GaussianBlur(contrast, (0, 0), side * _SMOOTHING)
    # A far brighter neighbour must not lift the threshold above the cell.
    peak = smooth[height // 4 : height - height // 4, width // 4 : width - width // 4].max()
    if peak <= 0:
        return np.ones((height, width), np.bool_)
    grey = (np.minimum(smooth / peak, 1) * 255).astype(np.uint8)
    above = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1]
    _, pieces, _, centres = cv2.connectedComponentsWithStats(above)
    kept = np.hypot(*(centres - middle).T) < side * _NEAR
    y, x = np.nonzero(pieces)
    kept[pieces[y, x][np.hypot(x - middle[0], y - middle[1]).argmin()]] = True
    kept[0] = False
    found = kept[pieces].astype(np.uint8)
    outlines = cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return np.asarray(cv2.drawContours(found, outlines, -1, 1, cv2.FILLED) > 0)
