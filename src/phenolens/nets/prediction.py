"""Running a U-Net over an image of any size, in blocks and without seams."""

import numpy as np
import torch
from numpy.typing import NDArray

from phenolens.imaging.tiling import Box, tiles
from phenolens.nets.unet import UNet

BLOCK = 1152  # Pixels. With the default layout, a block needs about 250 MB.


def predict(net: UNet, image: NDArray[np.float32], *, threads: int = 1, block: int = BLOCK) -> NDArray[np.float32]:
    """The (outputs, y, x) of a trained network for an (inputs, y, x) image, on the network's device.

    Each block is given all the surroundings that bear on it, so `block` changes the result only by float32
    rounding. The image is mirrored at its right and bottom edges, up to a multiple of the network's step.
    """
    layout, device = net.layout, next(net.parameters()).device
    _, height, width = image.shape
    lacking = (0, 0), (0, -height % layout.step), (0, -width % layout.step)
    padded = np.pad(image, lacking, "symmetric") if np.any(lacking) else np.require(image, requirements=["C", "W"])
    bounds = Box(0, 0, padded.shape[2], padded.shape[1])
    outputs = np.empty((layout.outputs, bounds.height, bounds.width), np.float32)
    torch.set_num_threads(threads)
    net.eval()
    with torch.inference_mode():
        for core in tiles(bounds, block + -block % layout.step):
            box = core.padded(layout.reach).clipped(bounds)
            result = net(torch.from_numpy(padded[None, :, *box.slices()]).to(device))
            outputs[:, *core.slices()] = result[0, :, *core.slices(box)].cpu().numpy()
    return outputs[:, :height, :width]
