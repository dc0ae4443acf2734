"""Networks that pool a bag of cells into class scores, and their training on the bags' labels."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from phenolens.nets.training import Objective, Schedule, train
from phenolens.nets.vectors import seed_weights

_HIDDEN = 32
_TOP_SHARE = 0.1
_BAGS = 8
_SHIFT = 2  # Times the usual difference between bags.


class Pooling(nn.Module):
    """Maps (bags, cells, features) to the (bags, classes) logits."""

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.embed = nn.Sequential(nn.Linear(features, _HIDDEN), nn.ReLU())
        self.classify = nn.Linear(_HIDDEN, classes)

    def score_bag(self, cells: NDArray[np.floating]) -> NDArray[np.float32]:
        """The logits of one bag, less their mean."""
        with torch.inference_mode():
            logits: Tensor = self(torch.from_numpy(cells)[None])[0]
            return (logits - logits.mean()).numpy()

    def score_cells(self, cells: NDArray[np.floating]) -> NDArray[np.float32]:
        """From 0 to 1, how much each cell of one bag speaks for each class."""
        with torch.inference_mode():
            hidden = self.embed(torch.from_numpy(cells))
            logits: Tensor = self.classify(hidden)
            return (logits.softmax(dim=1) * self.heeded(hidden)).numpy()

    def heeded(self, hidden: Tensor) -> Tensor:
        return torch.ones(len(hidden), 1)


class GatedAttention(Pooling):
    """The cells' mean, weighted by how much attention each one draws (Ilse et al. 2018)."""

    def __init__(self, features: int, classes: int, seed: int = 0) -> None:
        super().__init__(features, classes)
        self.gates, self.attend = nn.Linear(_HIDDEN, 2 * _HIDDEN), nn.Linear(_HIDDEN, 1)
        seed_weights(self, seed)
        for last in (self.attend, self.classify):
            nn.init.zeros_(last.weight)

    def forward(self, bags: Tensor) -> Tensor:
        hidden = self.embed(bags)
        logits: Tensor = self.classify((self._attention(hidden) * hidden).sum(dim=1))
        return logits

    def heeded(self, hidden: Tensor) -> Tensor:
        """A cell that gets less than an even share of the attention counts for that much less."""
        return (self._attention(hidden) * len(hidden)).clamp(max=1)

    def _attention(self, hidden: Tensor) -> Tensor:
        signal, gate = self.gates(hidden).chunk(2, dim=-1)
        drawn: Tensor = self.attend(signal.tanh() * gate.sigmoid())
        return drawn.softmax(dim=-2)


class TopCells(Pooling):
    """For each class, the mean score of the top k cells. k is a tenth of the bag, so that its size does not count."""

    def __init__(self, features: int, classes: int, seed: int = 0) -> None:
        super().__init__(features, classes)
        seed_weights(self, seed)
        nn.init.zeros_(self.classify.weight)

    def forward(self, bags: Tensor) -> Tensor:
        logits: Tensor = self.classify(self.embed(bags))
        return logits.topk(math.ceil(_TOP_SHARE * bags.shape[1]), dim=1).values.mean(dim=1)


def train_on_bags(
    net: nn.Module,
    bags: Sequence[NDArray[Any]],
    classes: NDArray[np.intp],
    schedule: Schedule,
    cells: int,
    *,
    shifts: NDArray[np.floating] | None = None,
    progress: Callable[[int, float], None] = lambda steps, share: None,
) -> int:
    """Train on bags that are drawn evenly from the classes, and return the steps taken.

    Each is thinned or repeated to the same number of `cells`. With `shifts`, rows of how bags of one class differ,
    each is also moved by a random mixture of those, so that the network cannot learn the bags by heart.
    """
    chances = 1 / np.bincount(classes)[classes]
    cells = min(cells, max(map(len, bags)))

    def draw(rng: np.random.Generator) -> list[NDArray[Any]]:
        drawn = rng.choice(len(bags), _BAGS, p=chances / chances.sum())
        batch = np.stack([bags[at][np.resize(rng.permutation(len(bags[at])), cells)] for at in drawn])
        if shifts is not None:
            batch += rng.normal(0, _SHIFT / np.sqrt(len(shifts)), (_BAGS, 1, len(shifts))) @ shifts
        return [batch, classes[drawn]]

    def loss(batch: Tensor, truth: Tensor) -> Tensor:
        return functional.cross_entropy(net(batch), truth, label_smoothing=0.1)

    return len(train([Objective(net, loss)], draw, schedule, progress=progress).losses)
