"""The forward pass of DINOv2 (Oquab et al. 2024), over weights as `transformers` saves them.

Importing that library takes longer than encoding a patient's cells, and it cannot stop short of the last layer.
"""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn import functional

_PLAIN = {"model_type": "dinov2", "hidden_act": "gelu", "use_swiglu_ffn": False, "qkv_bias": True, "num_channels": 3}
_PATCHES = "embeddings.patch_embeddings.projection"
_OF_A_LAYER = 18  # Tensors.


@dataclass(frozen=True, eq=False)
class Dinov2:
    weights: dict[str, Tensor]
    depth: int
    heads: int
    patch: int
    epsilon: float

    @classmethod
    def load(cls, folder: Path, device: torch.device, dtype: torch.dtype) -> "Dinov2 | None":
        """None if the folder holds another network, another variant of this one, or only part of it."""
        config, path = json.loads((folder / "config.json").read_bytes()), folder / "model.safetensors"
        if any(config.get(key) != value for key, value in _PLAIN.items()) or not path.is_file():
            return None
        weights, depth = load_file(path), config["num_hidden_layers"]
        if sum(name.startswith("encoder.layer.") for name in weights) != _OF_A_LAYER * depth:
            return None
        weights = {name: tensor.to(device, dtype) for name, tensor in weights.items()}
        return cls(weights, depth, config["num_attention_heads"], config["patch_size"], config["layer_norm_eps"])

    def layers(self, pictures: Tensor) -> Iterator[Tensor]:
        """The (batch, token, feature) of square pictures before the first layer and after each, as they are needed."""
        patches = functional.conv2d(pictures, *self._affine(_PATCHES), stride=self.patch)
        whole = self.weights["embeddings.cls_token"].expand(len(pictures), -1, -1)
        tokens = torch.cat([whole, patches.flatten(2).mT], dim=1) + self._positions(patches.shape[-1])
        yield tokens
        for layer in (f"encoder.layer.{number}" for number in range(self.depth)):
            attended = self._attended(f"{layer}.attention", self._normalised(f"{layer}.norm1", tokens))
            tokens = tokens + attended * self.weights[f"{layer}.layer_scale1.lambda1"]
            hidden = functional.gelu(self._linear(f"{layer}.mlp.fc1", self._normalised(f"{layer}.norm2", tokens)))
            tokens = tokens + self._linear(f"{layer}.mlp.fc2", hidden) * self.weights[f"{layer}.layer_scale2.lambda1"]
            yield tokens

    def _positions(self, side: int) -> Tensor:
        """The class token's, and then the learned grid resampled to so many patches across."""
        learned = self.weights["embeddings.position_embeddings"]
        grid = torch.unflatten(learned[:, 1:].mT, 2, (math.isqrt(learned.shape[1] - 1), -1))
        resampled = functional.interpolate(grid.float(), side, mode="bicubic").to(learned.dtype)
        return torch.cat([learned[:, :1], resampled.flatten(2).mT], dim=1)

    def _attended(self, name: str, tokens: Tensor) -> Tensor:
        queries, keys, values = (
            torch.unflatten(self._linear(f"{name}.attention.{part}", tokens), 2, (self.heads, -1)).transpose(1, 2)
            for part in ("query", "key", "value")
        )
        mixed = functional.scaled_dot_product_attention(queries, keys, values)
        return self._linear(f"{name}.output.dense", mixed.transpose(1, 2).flatten(2))

    def _normalised(self, name: str, tokens: Tensor) -> Tensor:
        return functional.layer_norm(tokens, tokens.shape[-1:], *self._affine(name), self.epsilon)

    def _linear(self, name: str, tokens: Tensor) -> Tensor:
        return functional.linear(tokens, *self._affine(name))

    def _affine(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
