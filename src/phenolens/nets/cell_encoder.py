"""A small convolutional encoder of cells, trained as an autoencoder or end to end on bags' labels."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from phenolens.nets.devices import best_device
from phenolens.nets.pooling import Pooling, train_on_bags
from phenolens.nets.training import Objective, Schedule, train
from phenolens.nets.vectors import seed_weights

Pictures = NDArray[np.uint8]
Progress = Callable[[int, float], None]

_WIDTHS = (16, 32, 32)
CODE = 2 * _WIDTHS[-1]
_BATCH = 32
_CELLS_OF_A_BAG = 48
_AT_ONCE = 256


class CellEncoder(nn.Module):
    """Maps 8-bit (..., channel, y, x), whose sides are multiples of 8, to codes.

    A code is the mean and the peak of each of the last maps, so it hardly matters where in a cell something lies.
    """

    def __init__(self, channels: int, seed: int = 0) -> None:
        super().__init__()
        halvings = [nn.Conv2d(wide, wider, 4, 2, 1) for wide, wider in pairwise((channels, *_WIDTHS))]
        self.maps = nn.Sequential(*(layer for halving in halvings for layer in (halving, nn.GELU())))
        seed_weights(self, seed)

    def forward(self, pictures: Tensor) -> Tensor:
        maps = self.maps(_centred(pictures.flatten(0, -4)))
        return torch.cat([maps.mean(dim=(2, 3)), maps.amax(dim=(2, 3))], dim=1).reshape(*pictures.shape[:-3], CODE)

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
        return functional.mse_loss(whole(_centred(batch)).float(), _centred(batch))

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


def _centred(pictures: Tensor) -> Tensor:
    return (pictures.float() / 64 - 2).contiguous(memory_format=torch.channels_last)
