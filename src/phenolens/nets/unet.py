"""A U-Net (Ronneberger et al. 2015) for any number of channels in and out."""

from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils import fuse_conv_bn_eval


@dataclass(frozen=True)
class Layout:
    """`widths` are the channels of each level, finest first; each level halves the resolution.

    `fold` x `fold` pixels enter as the channels of one, and leave in the same way. Nothing is lost, and
    the work falls by the square of `fold`.

    >>> layout = Layout(1, 2, widths=(8, 16, 32), fold=2)
    >>> layout.step, layout.reach
    (8, 48)
    """

    inputs: int
    outputs: int
    widths: tuple[int, ...] = (32, 48, 80, 128)
    fold: int = 2

    @property
    def step(self) -> int:
        """Heights and widths are multiples of this, and moving the input by it only moves the output."""
        return self.fold << (len(self.widths) - 1)

    @property
    def reach(self) -> int:
        """An output pixel depends on no input further than this, in x or in y. A multiple of `step`."""
        # The convolutions reach under four steps on the way down and one on the way up; pooling adds one.
        return 6 * self.step


class UNet(nn.Module):
    """Maps (batch, inputs, y, x) to (batch, outputs, y, x), with no activation at the end.

    Batch normalisation is fixed after training, so an output does not depend on what else is in its tile.
    Skip connections are added, which costs a third of what joining them as channels does. `seed` chooses
    the first weights.

    >>> tuple(UNet(Layout(3, 2, widths=(4, 8)))(torch.zeros(1, 3, 8, 12)).shape)
    (1, 2, 8, 12)
    """

    def __init__(self, layout: Layout, seed: int = 0) -> None:
        super().__init__()
        self.layout = layout
        widths, folded = layout.widths, layout.fold**2
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            self.down = nn.ModuleList(
                nn.Sequential(*_convolution(before, width), *_convolution(width, width))
                for before, width in pairwise((layout.inputs * folded, *widths))
            )
            self.narrow = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for coarse, fine in pairwise(widths[::-1]))
            self.up = nn.ModuleList(nn.Sequential(*_convolution(width, width)) for width in widths[-2::-1])
            self.head = nn.Conv2d(widths[0], layout.outputs * folded, 1)

    def forward(self, images: Tensor) -> Tensor:
        # With channels last, convolutions on a CPU need no reordering of memory.
        maps = functional.pixel_unshuffle(images, self.layout.fold).contiguous(memory_format=torch.channels_last)
        skips: list[Tensor] = []
        for level in self.down:
            maps = level(functional.max_pool2d(maps, 2) if skips else maps)
            skips.append(maps)
        skips.pop()
        for narrow, level in zip(self.narrow, self.up, strict=True):
            maps = level(functional.interpolate(narrow(maps), scale_factor=2).add_(skips.pop()))
        return functional.pixel_shuffle(self.head(maps), self.layout.fold)

    def frozen(self) -> "UNet":
        """A copy that predicts a fifth faster, with each normalisation merged into its convolution. Not for saving."""
        net = deepcopy(self).eval().requires_grad_(False)
        for level in [module for module in net.modules() if isinstance(module, nn.Sequential)]:
            for index, (first, second) in enumerate(pairwise(list(level))):
                if isinstance(first, nn.Conv2d) and isinstance(second, nn.BatchNorm2d):
                    level[index], level[index + 1] = fuse_conv_bn_eval(first, second), nn.Identity()
        return net


def _convolution(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
