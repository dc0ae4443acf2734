"""Frozen pretrained networks as features of single cells. Only safetensors are read, and no code from a model runs."""

import hashlib
import inspect
import math
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional

from phenolens.errors import InputError
from phenolens.nets.devices import best_device, mixed_precision

DEFAULT_ENCODER = "facebook/dinov2-small"
VIEWS = 4
"""Each turned a quarter further, and the last two mirrored."""

_FILES = ["config.json", "*.safetensors", "*.safetensors.index.json"]
_PATCHES = 7  # Across a transformer's input.
_CONVOLVED_SIDE = 128
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # Of ImageNet's colours.
_BATCH = 32
_LOADING = threading.Lock()


@dataclass(eq=False)
class Encoder:
    """A vision transformer or a convolutional network in the format of `transformers`, loaded when first used."""

    name: str
    folder: Path
    identity: str
    """A hash of its files."""
    _net: Any = field(default=None, repr=False)

    @classmethod
    def find(cls, name: str = DEFAULT_ENCODER) -> "Encoder":
        """In a folder, or by its name on the Hugging Face Hub, from where it is fetched once."""
        is_own = Path(name).is_dir()
        folder = Path(name).resolve() if is_own else _fetched(name)
        if not _is_complete(folder):
            raise InputError(f"{name} lacks config.json or weights as .safetensors. Give an encoder that has both.")
        hashed = hashlib.sha256()
        for path in sorted(path for pattern in _FILES for path in folder.glob(pattern)):
            with path.open("rb") as file:
                hashed.update(hashlib.file_digest(file, "sha256").digest())
        return cls(str(folder) if is_own else name, folder, hashed.hexdigest()[:24])

    def embed(self, crops: NDArray[np.float32], *, central: bool = True) -> NDArray[np.float32]:
        """A row for each of the square (crop, channel, y, x), whose values run from 0 to 1. Uses one thread.

        Channels go in by threes, as colours; one or two that are left over are repeated. The row holds the middle
        layers, which know texture and shape and not yet ImageNet's objects, as a mean over turned and mirrored views.
        With more threes there are fewer views. Unless `central`, a crop's rim counts as much as its middle.
        """
        torch.set_num_threads(1)
        threes = [np.resize(np.arange(crops.shape[1])[start : start + 3], 3) for start in range(0, crops.shape[1], 3)]
        views = max(VIEWS // len(threes), 1)
        with torch.inference_mode():
            rows = [
                torch.cat([self._averaged(batch[:, three], views, central) for three in threes], dim=1)
                for batch in torch.split(torch.tensor(crops), _BATCH)
            ]
        return torch.cat(rows).numpy()

    def _averaged(self, colours: Tensor, views: int, central: bool) -> Tensor:
        net = self._loaded()
        patch = getattr(net.config, "patch_size", None) if hasattr(net.config, "num_attention_heads") else None
        side = _PATCHES * patch if patch else _CONVOLVED_SIDE
        pictures = functional.interpolate(colours, side, mode="bicubic", antialias=colours.shape[-1] > side)
        pictures = (pictures - torch.tensor(_MEAN).view(3, 1, 1)) / torch.tensor(_DEVIATION).view(3, 1, 1)
        pictures = pictures.to(net.device, net.dtype)
        resized = dict.fromkeys(inspect.signature(net.forward).parameters.keys() & {"interpolate_pos_encoding"}, True)
        rows = []
        for view in range(views):
            turned = pictures.rot90(view, (2, 3))
            layers = net(turned.flip(3) if view > 1 else turned, output_hidden_states=True, **resized).hidden_states
            maps = _of_tokens(layers) if patch else _of_maps(layers)
            rows.append(torch.cat([_central(each) if central else each.mean(dim=2) for each in maps], dim=1))
        return torch.stack(rows).mean(dim=0).cpu()

    def _loaded(self) -> Any:
        with _LOADING:
            if self._net is None:
                self._net = _load(self.folder, self.name)
        return self._net


def _of_tokens(layers: tuple[Tensor, ...]) -> list[Tensor]:
    """The (batch, feature, patch) at a half, two thirds and five sixths of the depth."""
    depths = sorted({math.ceil((len(layers) - 1) * sixths / 6) for sixths in (3, 4, 5)})
    patches = [layers[depth][:, -(_PATCHES**2) :].float() for depth in depths]
    return [functional.layer_norm(each, each.shape[-1:]).mT for each in patches]


def _of_maps(layers: tuple[Tensor, ...]) -> list[Tensor]:
    """The (batch, feature, place) of the two stages before the last."""
    return [layer.float().flatten(2) for layer in layers[-3:-1]]


def _central(maps: Tensor) -> Tensor:
    """Flattened square (batch, feature, place) maps under a Gaussian of a sixth of their side: the cell lies there."""
    side = math.isqrt(maps.shape[2])
    line = torch.exp(-18 * ((torch.arange(side, device=maps.device) - (side - 1) / 2) / side) ** 2)
    return maps @ (torch.outer(line, line) / line.sum() ** 2).flatten()


def _is_complete(folder: Path) -> bool:
    return (folder / "config.json").is_file() and any(folder.glob("*.safetensors"))


def _fetched(name: str) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        kept = try_to_load_from_cache(name, "config.json")
        if isinstance(kept, str) and _is_complete(Path(kept).parent):
            return Path(kept).parent
        return Path(snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        raise InputError(
            f"The encoder {name} is not a folder, and could not be fetched from huggingface.co "
            f"({type(error).__name__}). Check the name and the connection, or copy its files here and give "
            "--encoder FOLDER."
        ) from error


def _load(folder: Path, name: str) -> Any:
    from transformers import AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    try:
        net, found = AutoModel.from_pretrained(
            folder, use_safetensors=True, trust_remote_code=False, local_files_only=True, output_loading_info=True
        )
    except (OSError, ValueError, RuntimeError, SafetensorError) as error:
        raise InputError(f"The encoder {name} cannot be loaded ({type(error).__name__}). Fetch it again.") from error
    config = net.config
    is_transformer = hasattr(config, "num_attention_heads") and isinstance(getattr(config, "patch_size", None), int)
    is_staged = hasattr(config, "depths")
    is_known = is_transformer != is_staged and not hasattr(config, "window_size")
    lacks_weights = any("pooler" not in key for key in found["missing_keys"])
    if not is_known or lacks_weights or getattr(config, "num_channels", None) != 3:
        raise InputError(
            f"{name} is not a whole vision transformer or ResNet for colour pictures. "
            f"Give one such as {DEFAULT_ENCODER} or microsoft/resnet-50."
        )
    device = best_device()
    with mixed_precision(device):
        halved = torch.is_autocast_enabled(device.type)
    return net.to(device, torch.bfloat16 if halved else torch.float32).eval()
