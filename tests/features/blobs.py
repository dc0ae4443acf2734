import numpy as np
from scipy import ndimage


def blobs(seed, shape=(23, 31)):
    """Labels from smooth to speckled, with holes, several pieces and contact with the border."""
    rng = np.random.default_rng(seed)
    noise = ndimage.gaussian_filter(rng.normal(size=shape), rng.uniform(0.2, 3))
    pieces, count = ndimage.label(noise > np.quantile(noise, rng.uniform(0.1, 0.9)))
    return np.r_[0, rng.integers(1, 9, count)][pieces]
