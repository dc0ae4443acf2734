"""The training loop: AdamW with a warm-up and a cosine decay, for so many steps or minutes."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from phenolens.errors import InputError
from phenolens.nets.checkpoints import State
from phenolens.nets.devices import best_device, mixed_precision
from phenolens.nets.optimiser import AdamW

WARM_UP = 0.03  # The share of the schedule over which the learning rate rises.
LONGEST_GRADIENT = 1.0
CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class Schedule:
    """Give `steps` or `minutes`. With `steps`, the same seed and `threads` on one CPU give the same weights."""

    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    learning_rate: float = 2e-3
    weight_decay: float = 0.02
    threads: int = 1

    def __post_init__(self) -> None:
        if (self.steps is None) == (self.minutes is None):
            raise InputError("The length of training is given in steps or in minutes. Give one of the two.")
        length = self.steps or self.minutes or 0
        if not 0 < length < math.inf:
            raise InputError(f"The length of training is {length:g}. Give a number above 0.")
        if self.seed < 0:
            raise InputError(f"The seed is {self.seed}. Give 0 or more.")

    def share(self, steps: int, seconds: float) -> float:
        """How much of the schedule has passed, from 0 to 1."""
        return min(1.0, seconds / 60 / self.minutes if self.minutes else steps / (self.steps or 1))

    def rate(self, share: float) -> float:
        """The learning rate when `share` of the schedule has passed.

        >>> [round(Schedule(steps=9, learning_rate=1).rate(share), 2) for share in (0, 0.03, 0.5, 1)]
        [0.1, 1.0, 0.5, 0.0]
        """
        return self.learning_rate * min(1, 0.1 + share / WARM_UP) * (1 + math.cos(math.pi * share)) / 2


class Objective(NamedTuple):
    """A network, and what it minimises: `loss` takes the arrays of a batch, as tensors, and runs the network.

    If it returns None, the network sits that step out, and the step's loss is NaN.
    """

    net: nn.Module
    loss: Callable[..., Tensor | None]


class Training(NamedTuple):
    losses: NDArray[np.float32]
    """A row for each step and a column for each objective."""
    cancelled: bool


def train(
    objectives: Sequence[Objective],
    draw: Callable[[np.random.Generator], Sequence[NDArray[Any]]],
    schedule: Schedule,
    *,
    progress: Callable[[int, float], None] = lambda steps, share: None,
    cancelled: Callable[[], bool] = lambda: False,
    device: torch.device | None = None,
    checkpoint: Path | None = None,
) -> Training:
    """Train the networks in place, and leave them on the CPU, ready to predict.

    `draw` makes one batch. Each objective takes a step on it in turn, so two make an adversarial pair. After
    every step, `progress` is told the steps and the share of the schedule that are done; it may validate.
    Training stops early, keeping what it has learned, once `cancelled` says so.

    The file `checkpoint` is written then, and twice a minute. If it exists, training goes on from it as if it had
    never stopped, and `progress` is first told how far that is.
    """
    device = device or best_device()
    torch.set_num_threads(schedule.threads)
    torch.manual_seed(schedule.seed)
    rng = np.random.default_rng(schedule.seed)
    for net, _ in objectives:
        net.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimisers = [AdamW(net, schedule.weight_decay) for net, _ in objectives]
    state = State([net for net, _ in objectives], optimisers, rng)
    if checkpoint and checkpoint.exists():
        state.restore(checkpoint)
        progress(len(state.losses), schedule.share(len(state.losses), state.seconds))
    losses, saved = state.losses, state.seconds
    start, share = time.monotonic() - saved, schedule.share(len(losses), saved)
    try:
        while share < 1 and not cancelled():
            batch = [torch.from_numpy(array).to(device) for array in draw(rng)]
            losses.append(
                [
                    _step(objective, optimiser, batch, schedule.rate(share), device)
                    for objective, optimiser in zip(objectives, optimisers, strict=True)
                ]
            )
            state.seconds = time.monotonic() - start
            share = schedule.share(len(losses), state.seconds)
            progress(len(losses), share)
            if checkpoint and state.seconds - saved >= CHECKPOINT_SECONDS:
                state.save(checkpoint)
                saved = state.seconds
        if checkpoint and share < 1:
            state.save(checkpoint)
    finally:
        for net, _ in objectives:
            net.cpu().eval()
    return Training(np.array(losses, np.float32).reshape(-1, len(objectives)), cancelled=share < 1)


def _step(objective: Objective, optimiser: AdamW, batch: list[Tensor], rate: float, device: torch.device) -> float:
    objective.net.train()
    objective.net.zero_grad()
    with mixed_precision(device):
        loss = objective.loss(*batch)
    if loss is None:
        return math.nan
    if not loss.isfinite():
        raise InputError("Training failed: the loss is not a number. Check the images for NaN and infinite pixels.")
    loss.backward()  # type: ignore[no-untyped-call]
    nn.utils.clip_grad_norm_(objective.net.parameters(), LONGEST_GRADIENT, foreach=True)
    optimiser.step(rate)
    return loss.item()
