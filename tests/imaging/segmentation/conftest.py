import cv2
import numpy as np
import pytest
import tifffile


@pytest.fixture(scope="session")
def planted():
    """Draws discs of (x, y, diameter) and gives the noisy image and the true labels."""

    def draw(discs, shape=(200, 260), contrast=1000, noise=20):
        y, x = np.indices(shape)
        truth = np.zeros(shape, np.uint32)
        for label, (across, down, diameter) in enumerate(discs, 1):
            truth[np.hypot(x - across, y - down) <= diameter / 2] = label
        light = cv2.GaussianBlur(contrast * (truth > 0).astype(float), (0, 0), 0.7)
        return np.random.default_rng(0).normal(500 + light, noise).astype(np.uint16), truth

    return draw


@pytest.fixture(scope="session")
def dense_tissue(data):
    """Hoechst and CD4 of a lymphoid tissue whose nuclei form one sheet."""
    return tifffile.imread(data / "tissue/mif-5plex-dense/image.ome.tif")[:2]
