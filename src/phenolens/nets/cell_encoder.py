"""A small convolutional encoder of cells, trained as an autoencoder or end to end on bags' labels."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from phenolens.nets.devices import best_device
from phenolens.nets.pooling import Pooling, train_on_bags
from phenolens.nets.training import Objective, Schedule, train
from phenolens.nets.vectors import seed_weights

Pictures = NDArray[np.uint8]
Progress = Callable[[int, float], None]

_WIDTHS = (16, 32, 32)
CODE = 2 * sum(_WIDTHS)
_EDGES = 4  # The weight of differences between neighbouring pixels, without which only colour and size are learned.
_BATCH = 32
_CELLS_OF_A_BAG = 48
_AT_ONCE = 256


class CellEncoder(nn.Module):
    """Maps 8-bit (..., channel, y, x), whose sides are multiples of 8 from 32, to codes.

    A code is the mean and the spread of each map over the picture's middle, so it hardly matters how a cell lies.
    """

    def __init__(self, channels: int, seed: int = 0) -> None:
        super().__init__()
        halvings = [nn.Conv2d(wide, wider, 4, 2, 1) for wide, wider in pairwise((channels, *_WIDTHS))]
        self.maps = nn.Sequential(*(nn.Sequential(halving, nn.GELU()) for halving in halvings))
        seed_weights(self, seed)

    def forward(self, pictures: Tensor) -> Tensor:
        maps, parts = _standardised(pictures.flatten(0, -4)), []
        for level in self.maps:
            maps = level(maps)
            margin = maps.shape[-1] // 4
            middle = maps[..., margin:-margin, margin:-margin].float()
            parts += [middle.mean(dim=(2, 3)), (middle.var(dim=(2, 3)) + 1e-6).sqrt()]
        return torch.cat(parts, dim=1).reshape(*pictures.shape[:-3], CODE)

    def encode(self, pictures: Pictures) -> NDArray[np.float32]:
        """A row for each picture. Uses one thread, or a GPU."""
        torch.set_num_threads(1)
        device = best_device()
        self.to(device)
        with torch.inference_mode():
            parts = torch.split(torch.tensor(pictures), _AT_ONCE)
            return torch.cat([self(part.to(device)).cpu() for part in parts]).numpy()


def train_autoencoder(pictures: Pictures, schedule: Schedule, progress: Progress) -> tuple[CellEncoder, int]:
    """The encoder whose maps best give back the pictures, and the steps that it took."""
    channels = pictures.shape[1]
    encoder = CellEncoder(channels, schedule.seed)
    doublings = [
        (nn.Conv2d(wider, 4 * wide, 3, padding=1), nn.PixelShuffle(2), nn.GELU())
        for wider, wide in pairwise((*_WIDTHS[::-1], channels))
    ]
    decoder = nn.Sequential(*[layer for doubling in doublings for layer in doubling][:-1])
    seed_weights(decoder, schedule.seed + 1)
    whole = nn.Sequential(encoder.maps, decoder)

    def draw(rng: np.random.Generator) -> list[NDArray[Any]]:
        return [np.rot90(pictures[rng.integers(len(pictures), size=_BATCH)], int(rng.integers(4)), (2, 3)).copy()]

    def loss(batch: Tensor) -> Tensor:
        errors: Tensor = whole(wanted := _standardised(batch)).float() - wanted
        return errors.square().mean() + _EDGES * sum(errors.diff(dim=axis).square().mean() for axis in (2, 3))

    return encoder, len(train([Objective(whole, loss)], draw, schedule, progress=progress).losses)


def train_end_to_end(
    bags: Sequence[Pictures], classes: NDArray[np.intp], pooling: Pooling, schedule: Schedule, progress: Progress
) -> tuple[CellEncoder, int]:
    """The encoder under which `pooling` best tells the bags' classes, and the steps that it took."""
    encoder = CellEncoder(bags[0].shape[1], schedule.seed)
    whole = nn.Sequential(_Turning(), encoder, pooling)
    return encoder, train_on_bags(whole, bags, classes, schedule, _CELLS_OF_A_BAG, progress=progress)


class _Turning(nn.Module):
    """Lays each batch in the next of the eight ways to lay a square."""

    turn = 0

    def forward(self, pictures: Tensor) -> Tensor:
        self.turn = (self.turn + 1) % 8
        return (pictures.flip(-1) if self.turn > 3 else pictures).rot90(self.turn, (-2, -1))


def _standardised(pictures: Tensor) -> Tensor:
    """Each channel of each picture on a scale of its own, which takes most of a stain away."""
    deviations, means = torch.std_mean(pictures.float(), dim=(2, 3), keepdim=True)
    return ((pictures - means) / (deviations + 1)).contiguous(memory_format=torch.channels_last)
