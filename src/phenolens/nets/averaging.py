"""A running mean of a network's weights, which is better than any one step's while the learning rate is high."""

from copy import deepcopy

import torch
from torch import Tensor

from phenolens.nets.training import Objective
from phenolens.nets.unet import UNet

_SPAN = 1 / 20  # The share of the steps so far that the mean spans.
_LONGEST_SPAN = 400  # Steps. Over many more, the mean weights no longer fit the mean statistics of normalisation.


def following(net: UNet) -> tuple[UNet, Objective]:
    """A copy of `net`, and the objective that keeps it at the mean. As an objective, it is in every checkpoint."""
    mean = deepcopy(net)

    @torch.no_grad()
    def follow(*_: Tensor) -> None:
        pairs = list(zip(mean.state_dict().values(), net.state_dict().values(), strict=True))
        # The only whole numbers in a network's state are the batches that its normalisations have seen.
        steps = next(int(latest) for _, latest in pairs if not latest.is_floating_point())
        for kept, latest in pairs:
            if kept.is_floating_point():
                kept.lerp_(latest, 1 / (1 + min(_SPAN * steps, _LONGEST_SPAN)))

    return mean, Objective(mean, follow)
