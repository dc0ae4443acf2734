"""The patch discriminator of pix2pix (Isola et al. 2017)."""

from itertools import pairwise

import torch
from torch import Tensor, nn


class PatchDiscriminator(nn.Module):
    """Maps (batch, inputs, y, x) to one verdict for every 8 pixels, each on a patch 54 pixels wide.

    It has no normalisation, so a verdict does not depend on whether the rest of its batch is real.

    >>> tuple(PatchDiscriminator(6, width=4)(torch.zeros(1, 6, 32, 64)).shape)
    (1, 1, 4, 8)
    """

    def __init__(self, inputs: int, width: int, seed: int = 0) -> None:
        super().__init__()
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            halving = [nn.Conv2d(*widths, 4, 2, 1) for widths in pairwise((inputs, width, 2 * width, 4 * width))]
            hidden = [*halving, nn.Conv2d(4 * width, 4 * width, 3, padding=1)]
            self.layers = nn.Sequential(
                *(layer for convolution in hidden for layer in (convolution, nn.LeakyReLU(0.2, inplace=True))),
                nn.Conv2d(4 * width, 1, 3, padding=1),
            )

    def forward(self, images: Tensor) -> Tensor:
        verdicts: Tensor = self.layers(images.contiguous(memory_format=torch.channels_last))
        return verdicts
