"""The cell classifier of Facetto (Krueger et al. 2020): a U-Net classifies pixels, and each cell pools its own.

A cell's probabilities are the geometric mean of its pixels', scaled to a sum of 1. The loss is on those, since a
label is true of a cell and not of each of its pixels.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from phenolens.nets.devices import best_device
from phenolens.nets.training import Objective, Schedule, train
from phenolens.nets.unet import Layout, UNet

WIDTHS = (24, 48, 64)
JITTER = 4
"""Tiles are wider than what the network trains on by this many of its `fold`, so that it can be moved about."""
_BATCH = 16
_MOSTLY = 0.8  # The share of a neighbour that must be in the window for it to count.
_LINEAR_WITHIN = 3  # Standard deviations.
_MOVING = threading.Lock()
_SEEDING = threading.Lock()  # A network's first weights come from a generator that all threads share.

Pictures = NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class CellNet:
    net: UNet
    means: list[float]
    deviations: list[float]
    """Of each channel, over the pixels of the cells that it was trained on."""

    def scaled(self, pictures: Pictures) -> Pictures:
        means, deviations = (np.array(each, np.float32)[:, None, None] for each in (self.means, self.deviations))
        return np.asarray(np.arcsinh((pictures - means) / (deviations * _LINEAR_WITHIN)) * _LINEAR_WITHIN)

    def probabilities(self, pictures: Pictures, owners: NDArray[np.intp], cells: int) -> Pictures:
        """(cells, classes) from (tile, channel, y, x), whose sides are multiples of the layout's step.

        `owners` gives each (tile, y, x) pixel's cell, or -1. A cell with no pixel gets NaN. Uses one thread.
        """
        torch.set_num_threads(1)
        device = best_device()
        with _MOVING:
            self.net.to(device)
        with torch.inference_mode():
            scores = self.net(torch.from_numpy(self.scaled(pictures)).to(device))
            return _pooled(scores, torch.from_numpy(owners).to(device), cells).softmax(dim=1).cpu().numpy()


def train_cell_net(
    tiles: Pictures,
    owners: NDArray[np.int32],
    classes: NDArray[np.intp],
    weights: NDArray[np.float64],
    schedule: Schedule,
    *,
    fold: int = 1,
    progress: Callable[[int, float], None] = lambda steps, share: None,
) -> tuple[CellNet, int]:
    """The network, and the steps that it took. Tile `i` of (tile, channel, y, x) is centred on cell `i`.

    `owners` gives each (tile, y, x) pixel's cell, or -1, so that labelled neighbours teach too. A cell of weight 0
    takes no part. The others' classes are numbered from 0.
    """
    seen = np.flatnonzero(weights)
    own = owners == np.arange(len(tiles))[:, None, None]
    areas = own.sum(axis=(1, 2))
    inside = np.concatenate([tiles[cell][:, own[cell]] for cell in seen], axis=1, dtype=np.float64)
    deviations = inside.std(axis=1)
    with _SEEDING:
        net = UNet(Layout(tiles.shape[1], int(classes[seen].max()) + 1, WIDTHS, fold), schedule.seed)
    model = CellNet(net, inside.mean(axis=1).tolist(), np.where(deviations > 0, deviations, 1).tolist())
    shift = JITTER * fold
    side = tiles.shape[2] - shift

    def draw(rng: np.random.Generator) -> list[NDArray[Any]]:
        chosen = rng.choice(len(tiles), _BATCH, p=weights / weights.sum())
        moves = zip(chosen, *rng.integers(shift + 1, size=(2, _BATCH)), rng.integers(8, size=_BATCH), strict=True)
        windows = [
            [_turned(array[cell, ..., y : y + side, x : x + side], turn) for array in (tiles, owners)]
            for cell, y, x, turn in moves
        ]
        pictures, cells = (np.stack(each) for each in zip(*windows, strict=True))
        # A cell that is in two windows counts once in each.
        keys = np.where(cells < 0, -1, cells + len(tiles) * np.arange(_BATCH)[:, None, None])
        present, places, counts = np.unique(keys, return_inverse=True, return_counts=True)
        cell = present % len(tiles)
        counted = (present >= 0) & ((counts >= _MOSTLY * areas[cell]) | (cell == chosen[present // len(tiles)]))
        importance = (weights[cell] * counted).astype(np.float32)
        return [model.scaled(pictures), places, np.where(importance > 0, classes[cell], 0), importance]

    def loss(pictures: Tensor, places: Tensor, truth: Tensor, importance: Tensor) -> Tensor:
        losses = functional.cross_entropy(_pooled(net(pictures), places, len(truth)), truth, reduction="none")
        return (losses * importance).sum() / importance.sum().clamp(min=1e-6)

    return model, len(train([Objective(net, loss)], draw, schedule, progress=progress).losses)


def _pooled(scores: Tensor, owners: Tensor, cells: int) -> Tensor:
    """The mean of each cell's (tile, class, y, x) scores. Their softmax is the geometric mean of the pixels'."""
    places, pixels = owners.flatten() + 1, scores.permute(0, 2, 3, 1).flatten(0, 2).float()
    sums = pixels.new_zeros(cells + 1, pixels.shape[1]).index_add(0, places, pixels)
    return sums[1:] / torch.bincount(places, minlength=cells + 1)[1:, None]


def _turned(array: NDArray[Any], turn: int) -> NDArray[Any]:
    """One of the eight ways to lay a square."""
    return np.rot90(array[..., ::-1] if turn > 3 else array, turn, (-2, -1))
