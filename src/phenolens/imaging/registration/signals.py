"""What two stains have in common, as one plane each that can be correlated."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.imaging.tissue import TissueMask

Planes = NDArray[np.float32]

SURROUND = 6.0
"""Detail is what differs from a blur this wide, in pixels."""
_GRAIN = 0.8
_SAMPLE = 60_000


def amounts(pixels: NDArray[Any], tissue: TissueMask) -> Planes:
    """How much stain `tissue.channels` show, 0 on glass: optical density, or the root of fluorescence.

    The root keeps a few bright cells from outweighing the rest.
    """
    planes = np.nan_to_num(pixels.astype(np.float32), posinf=0, neginf=0)
    background = np.array(tissue.background, np.float32)[:, None, None]
    if not tissue.brightfield:
        return np.asarray(np.sqrt(np.maximum(planes - background, 0)))
    light = planes / background
    unscanned = light.max(axis=0) < 0.02
    return np.where(unscanned, np.float32(0), -np.log10(np.clip(light, 0.05, 1)))


def blurred(plane: Planes, sigma: float) -> Planes:
    import cv2

    return np.asarray(cv2.GaussianBlur(plane, (int(5 * sigma) | 1,) * 2, sigma))


def detail(plane: Planes) -> Planes:
    """Without noise and without what changes slowly, such as the strength of a stain."""
    return blurred(plane, _GRAIN) - blurred(plane, SURROUND)


def evened(details: Planes) -> Planes:
    """Details of spread 1 with their contrast capped, so that no dark clump or fold decides a match."""
    return np.asarray(details / np.sqrt(blurred(details**2, SURROUND) + 1))


def mixed(planes: Planes, weights: NDArray[np.float64]) -> Planes:
    return np.asarray(np.einsum("c,cyx->yx", weights.astype(np.float32), planes))


def plain_weights(details: Planes) -> NDArray[np.float64]:
    """Weights that give each channel of (channel, ...) details the same say, and their sum a spread of 1."""
    values = _sample(details)
    spread = values.std(axis=1)
    weights = np.divide(1, spread, out=np.zeros(len(spread)), where=spread > 0)
    return np.asarray(weights / ((weights @ values).std() or 1))


def shared_weights(fixed: Planes, moving: Planes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """The mixtures of two aligned sets of (channel, ...) details that correlate best, each with a spread of 1.

    This is the first pair of canonical variates (Hotelling 1936). For H&E against DAB or DAPI, it finds the
    nuclei that both show and leaves out the marker, with no stain being named.
    """
    one, other = _sample(fixed), _sample(moving)
    whitening = [_whitening(one), _whitening(other)]
    left, _, right = np.linalg.svd(whitening[0] @ (one @ other.T) @ whitening[1].T)
    first, second = whitening[0].T @ left[:, 0], whitening[1].T @ right[0]
    return first / ((first @ one).std() or 1), second / ((second @ other).std() or 1)


def _sample(details: Planes) -> NDArray[np.float64]:
    values = details.reshape(len(details), -1)
    return values[:, :: max(1, values.shape[1] // _SAMPLE)].astype(np.float64)


def _whitening(values: NDArray[np.float64]) -> NDArray[np.float64]:
    # The ridge keeps faint differences between colours, which are mostly compression's, from being blown up.
    products = values @ values.T
    return np.linalg.inv(np.linalg.cholesky(products + np.diag(0.003 * np.diag(products) + 1e-9)))
