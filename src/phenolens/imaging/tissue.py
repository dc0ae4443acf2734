"""Where a slide has tissue: one mask for the whole slide, from an overview.

No threshold splits the histogram in two, so a tile may be all tissue or all glass. Tissue is what differs from
the background and has colour or texture too, which uneven lighting has not.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phenolens.imaging.deconvolution import is_brightfield
from phenolens.imaging.resampling import Pyramid, blurred, read_scaled
from phenolens.imaging.stains import nuclear_channel
from phenolens.imaging.tiling import Box

OVERVIEW = 1024
"""The longer side of the overview, at most."""
_MOST_CHANNELS = 8
# In optical density. The first is about 8 of 255 grey levels.
_FAINTEST_STAIN, _FAINTEST_COLOUR, _FAINTEST_TEXTURE = 0.015, 0.012, 0.004
_GAP_MICRONS, _GAP_PIXELS = 30, 40
"""Gaps as narrow as those between nuclei are tissue. The second serves images without a pixel size."""

Plane = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class TissueMask:
    """Positions and boxes are in full-resolution pixels, unless a `scale` is given."""

    mask: NDArray[np.bool_]
    scale: float
    """Full-resolution pixels in one of the mask's."""
    brightfield: bool
    channels: tuple[int, ...]
    """Those that were looked at: up to eight, and of fluorescence the nuclear stain first."""
    overview: NDArray[Any]
    """Those channels at the mask's scale."""
    background: tuple[float, ...]
    """Their values on bare glass."""

    @property
    def is_empty(self) -> bool:
        return not self.mask.any()

    @property
    def is_grey(self) -> bool:
        """If so, `brightfield` is only a guess from how light it is."""
        return _is_grey(self.overview)

    @property
    def area(self) -> float:
        """In full-resolution pixels."""
        return np.count_nonzero(self.mask) * self.scale**2

    def without_overview(self) -> "TissueMask":
        """A quarter of the size, for tasks that only ask where tissue is."""
        return replace(self, overview=self.overview[:, :0].copy())

    def share(self, box: Box, scale: float = 1.0) -> float:
        """How much of a box is tissue, from 0 to 1. It is 0 only if the box touches none."""
        edges = np.array(box) * scale / self.scale
        touched = Box(*np.floor(edges[:2]).astype(int), *np.ceil(edges[2:]).astype(int))
        window = self.mask[touched.clipped(Box(0, 0, *self.mask.shape[::-1])).slices()]
        return float(window.mean()) if window.size else 0.0

    def at(self, x: ArrayLike, y: ArrayLike) -> NDArray[np.bool_]:
        """Whether positions are on tissue. `x` and `y` broadcast. Nothing beyond the image is."""
        rows, columns = (
            np.clip(np.floor((np.asarray(along) + 0.5) / self.scale), -1, size).astype(int) + 1
            for along, size in zip((y, x), self.mask.shape, strict=True)
        )
        return np.asarray(np.pad(self.mask, 1)[rows, columns])


def find_tissue(image: Pyramid, *, brightfield: bool | None = None) -> TissueMask:
    """The tissue of a brightfield or fluorescence image. Which it is, the pixels say unless `brightfield` does."""
    overview, scale, channels = _overview(image)
    white = _full_scale(overview)
    if brightfield is None:
        brightfield = not nuclear_channel(image.channels) and _looks_brightfield(overview, white)
    planes = overview.astype(np.float32)
    if brightfield:
        found, background = _absorbing(planes, white)
    else:
        masks, background = zip(*map(_glowing, planes), strict=True)
        found = np.any(masks, axis=0)
    gap = (_GAP_MICRONS / image.pixel_size if image.pixel_size else _GAP_PIXELS) / scale
    return TissueMask(_tidied(found, gap), scale, brightfield, tuple(channels), overview, tuple(background))


def is_brightfield_image(image: Pyramid) -> bool:
    """What `find_tissue` takes it for, without the work of a mask."""
    if nuclear_channel(image.channels):
        return False
    overview, _, _ = _overview(image)
    return _looks_brightfield(overview, _full_scale(overview))


def _overview(image: Pyramid) -> tuple[NDArray[Any], float, list[int]]:
    """Its pixels, their scale and their channels."""
    scale = max(1.0, max(image.bounds.width, image.bounds.height) / OVERVIEW)
    channels = list(range(len(image.channels)))
    if nuclear := nuclear_channel(image.channels):
        channels.sort(key=lambda index: image.channels[index] != nuclear)
    channels = channels[:_MOST_CHANNELS]
    return np.nan_to_num(read_scaled(image, scale=scale, channels=channels), posinf=0, neginf=0), scale, channels


def _full_scale(pixels: NDArray[Any]) -> float:
    """The top of the range in use: 8 bits, 12 or 16, or 1 for floats that stay near it."""
    highest = float(pixels.max())
    if pixels.dtype.kind == "f" and highest < 1.5:
        return 1.0
    return next((top for top in (255.0, 4095.0, 65535.0) if highest <= top), highest)


def _is_grey(pixels: NDArray[Any]) -> bool:
    """One channel, though it may have been saved as colour."""
    return bool((pixels == pixels[0]).all())


def _looks_brightfield(pixels: NDArray[Any], white: float) -> bool:
    scanned = pixels.max(axis=0)[pixels.any(axis=0)]
    if len(pixels) not in (1, 3) or scanned.size < 0.02 * pixels[0].size:
        return False
    if _is_grey(pixels):
        # A camera's offset can fill half of a deeper range too, but then what stands out from it is bright.
        usual = np.median(scanned)
        return bool(usual > 0.55 * white and (pixels.dtype == np.uint8 or scanned.mean() < usual))
    # Dense tissue is dark in green, and a bright marker's background is not light in all three colours.
    lightest, darkest = np.median(scanned) / white, np.median(pixels.min(axis=0)) / white
    dense = darkest > 0.15 and (lightest > 0.5 or lightest - darkest > 0.1)
    return bool(dense) or is_brightfield(pixels / np.float32(white))


def _texture(plane: Plane) -> Plane:
    """The local spread about the local mean, which a smooth slope does not have."""
    return np.sqrt(blurred((plane - blurred(plane, 3)) ** 2, 2))


def _absorbing(planes: Plane, white: float) -> tuple[NDArray[np.bool_], tuple[float, ...]]:
    # Scanners fill what they did not scan with black.
    unscanned = blurred((planes.max(axis=0) < 0.02 * white).astype(np.float32), 4) > 0.05
    density = np.stack([blurred(-np.log10(np.maximum(plane / white, 0.01)), 1) for plane in planes])
    textured = _texture(density.mean(axis=0)) > _FAINTEST_TEXTURE
    bare = ~textured & (density.max(axis=0) < 0.2) & (np.ptp(density, axis=0) < 0.04)
    if bare.mean() > 0.005:
        glass = np.median(density[:, bare], axis=1)
    else:
        glass = np.full(len(planes), np.clip(np.quantile(density.max(axis=0), 0.001), 0, 0.03))
    density -= glass[:, None, None]
    found = (density.max(axis=0) > _FAINTEST_STAIN) & (textured | (np.ptp(density, axis=0) > _FAINTEST_COLOUR))
    return found & ~unscanned, tuple((white * 10.0**-glass).tolist())


def _glowing(plane: Plane) -> tuple[NDArray[np.bool_], float]:
    smooth = blurred(plane, 1)
    scanned = smooth > 0 if plane.min() == 0 else np.ones(plane.shape, bool)
    if not scanned.any():
        return scanned, 0.0
    floor, dim, top = np.quantile(smooth[scanned], [0.05, 0.25, 0.999])
    # Blurring leaves about a third as much of the noise as it takes away.
    noise = float(np.abs(plane - smooth)[scanned & (smooth <= dim)].mean()) * 0.4
    bright = smooth - floor > max(6 * noise, 0.03 * (top - floor))
    return bright & (_texture(smooth) > 2 * noise), float(floor)


def _tidied(found: NDArray[np.bool_], gap: float) -> NDArray[np.bool_]:
    """Close narrow gaps, and drop specks that are smaller than a nucleus."""
    import cv2

    side = int(np.clip(gap, 5, 61)) | 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side))
    _, pieces, facts, _ = cv2.connectedComponentsWithStats(found.astype(np.uint8))
    kept = found & (facts[:, cv2.CC_STAT_AREA] >= (gap / 8) ** 2)[np.asarray(pieces, np.int32)]
    # Without a margin, the gap between tissue and the image's edge would be closed too.
    closed = cv2.morphologyEx(np.pad(kept, side, mode="edge").astype(np.uint8), cv2.MORPH_CLOSE, disc)
    return np.asarray(closed[side:-side, side:-side], bool)
