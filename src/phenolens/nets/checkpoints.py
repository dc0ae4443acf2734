"""All that a training needs to go on after it was stopped, as one safetensors file."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save
from torch import Tensor, nn

from phenolens.errors import InputError
from phenolens.files import atomic_path
from phenolens.nets.optimiser import AdamW


@dataclass
class State:
    nets: Sequence[nn.Module]
    optimisers: Sequence[AdamW]
    rng: np.random.Generator
    losses: list[list[float]] = field(default_factory=list)
    seconds: float = 0.0

    def save(self, path: Path) -> None:
        tensors = {"losses": torch.tensor(self.losses), **nn.ModuleList(self.nets).state_dict(prefix="net/")}
        for number, optimiser in enumerate(self.optimisers):
            tensors |= {f"optimiser/{number}/{name}": value for name, value in optimiser.state.items()}
        notes = {"rng": json.dumps(self.rng.bit_generator.state), "seconds": repr(self.seconds)}
        with atomic_path(path) as temporary:
            temporary.write_bytes(save({name: value.cpu().contiguous() for name, value in tensors.items()}, notes))

    def restore(self, path: Path) -> None:
        try:
            tensors = load_file(path)
            nn.ModuleList(self.nets).load_state_dict(_under("net/", tensors))
            for number, optimiser in enumerate(self.optimisers):
                for name, value in _under(f"optimiser/{number}/", tensors).items():
                    optimiser.state[name].copy_(value)
            with safe_open(path, "pt") as file:
                notes = file.metadata()
            self.rng.bit_generator.state, self.seconds = json.loads(notes["rng"]), float(notes["seconds"])
            self.losses = tensors["losses"].tolist()
        except (SafetensorError, LookupError, TypeError, ValueError, RuntimeError) as error:
            raise InputError(f"The checkpoint {path} is damaged. Delete it to train from the start.") from error


def _under(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {name.removeprefix(prefix): value for name, value in tensors.items() if name.startswith(prefix)}
