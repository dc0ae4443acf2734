"""A small network's parameters: drawn from a seed, and kept as one array."""

import math
from typing import TypeVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

Net = TypeVar("Net", bound=nn.Module)


def seed_weights(net: nn.Module, seed: int) -> None:
    """He's first weights, from a generator of their own, since all threads share torch's."""
    generator = torch.Generator().manual_seed(seed)
    for parameter in net.parameters():
        if parameter.ndim > 1:
            nn.init.normal_(parameter, std=math.sqrt(2 / parameter[0].numel()), generator=generator)
        else:
            nn.init.zeros_(parameter)


def as_vector(net: nn.Module) -> NDArray[np.float32]:
    return torch.cat([each.detach().flatten() for each in net.parameters()]).numpy()


def with_vector(net: Net, vector: NDArray[np.floating]) -> Net:
    """The network with the parameters that `as_vector` gave, ready to predict."""
    nn.utils.vector_to_parameters(torch.tensor(vector), net.parameters())
    return net.eval()
