"""A small network that squeezes profiles through a few numbers and restores them."""

from typing import ClassVar

import numpy as np

from phenolens.profiling.steps.projections import Reduction
from phenolens.profiling.steps.step import Context, Count, State
from phenolens.profiling.table import Floats, Profiles

_BATCH = 64
_DROPPED_INPUTS = 0.1


class Autoencoder(Reduction):
    """A denoising autoencoder (Vincent et al. 2008) with one layer of `hidden` units on each side of its code."""

    name: ClassVar[str] = "autoencoder"
    prefix: ClassVar[str] = "Code"
    components: Count = 32
    hidden: Count = 128
    steps: Count = 1000

    def learn(self, values: Floats, data: Profiles, context: Context) -> State:
        import torch
        from torch import nn

        from phenolens.nets.training import Objective, Schedule, train

        torch.manual_seed(context.seed)
        width, rows = values.shape[1], np.ascontiguousarray(values, np.float32)
        layers = {"inner": nn.Linear(width, self.hidden), "outer": nn.Linear(self.hidden, self.components)}
        decoder = nn.Linear(self.components, self.hidden), nn.ReLU(), nn.Linear(self.hidden, width)
        net = nn.Sequential(nn.Dropout(_DROPPED_INPUTS), layers["inner"], nn.ReLU(), layers["outer"], *decoder)
        train(
            [Objective(net, lambda batch: nn.functional.smooth_l1_loss(net(batch).float(), batch))],
            lambda rng: [rows[rng.integers(len(rows), size=_BATCH)]],
            Schedule(steps=self.steps, seed=context.seed),
        )
        state = {
            f"{name}_{kind}": array.numpy().astype(np.float64)
            for name, layer in layers.items()
            for kind, array in layer.state_dict().items()
        }
        # Centred codes suit the cosine, as centred features do.
        state["outer_bias"] -= self.project(values, state).mean(axis=0)
        return state

    def project(self, values: Floats, state: State) -> Floats:
        hidden = np.maximum(values @ state["inner_weight"].T + state["inner_bias"], 0)
        return np.asarray(hidden @ state["outer_weight"].T + state["outer_bias"])
