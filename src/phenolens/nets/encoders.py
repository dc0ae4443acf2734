"""Frozen pretrained networks as features of single cells. Only safetensors are read, and no code from a model runs."""

import hashlib
import inspect
import math
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from torch import Tensor
from torch.nn import functional

from phenolens.errors import InputError
from phenolens.nets.devices import best_device, mixed_precision
from phenolens.nets.dinov2 import Dinov2

DEFAULT_ENCODER = "facebook/dinov2-small"
VIEWS = 4
"""Each turned a quarter further, and the last two mirrored."""

_FILES = ["config.json", "*.safetensors", "*.safetensors.index.json"]
_PATCHES = 7  # Across a transformer's input.
_CONVOLVED_SIDE = 128
_MEAN, _DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)  # Of ImageNet's colours.
_BATCH = 32
_LOADING = threading.Lock()


class _Net(NamedTuple):
    side: int
    """Of the pictures that it takes."""
    maps: Callable[[Tensor], list[Tensor]]
    """Gives the (batch, feature, place) of its middle layers."""


@dataclass(frozen=True)
class Encoder:
    """A vision transformer or a convolutional network in the format of `transformers`, loaded when first used."""

    name: str
    folder: Path
    identity: str
    """A hash of its files."""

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
        with _LOADING:
            net = _load(self)
        pictures = functional.interpolate(colours, net.side, mode="bicubic", antialias=colours.shape[-1] > net.side)
        pictures = (pictures - torch.tensor(_MEAN).view(3, 1, 1)) / torch.tensor(_DEVIATION).view(3, 1, 1)
        pictures = pictures.to(*_placement())
        rows = []
        for view in range(views):
            turned = pictures.rot90(view, (2, 3))
            maps = net.maps(turned.flip(3) if view > 1 else turned)
            rows.append(torch.cat([_central(each) if central else each.mean(dim=2) for each in maps], dim=1))
        return torch.stack(rows).mean(dim=0).cpu()


def _of_tokens(layers: Iterable[Tensor], depth: int) -> list[Tensor]:
    """The (batch, feature, patch) at a half, two thirds and five sixths of the depth. `layers` begin with the input."""
    depths = sorted({math.ceil(depth * sixths / 6) for sixths in (3, 4, 5)})
    needed = list(islice(layers, depths[-1] + 1))
    patches = [needed[each][:, -(_PATCHES**2) :].float() for each in depths]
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
    import huggingface_hub as hub  # Each of its parts is imported when it is first used.

    try:
        kept = hub.try_to_load_from_cache(name, "config.json")
        if isinstance(kept, str) and _is_complete(Path(kept).parent):
            return Path(kept).parent
        return Path(hub.snapshot_download(name, allow_patterns=_FILES))
    except Exception as error:  # The hub's client raises its own errors and those of its HTTP library.
        raise InputError(
            f"The encoder {name} is not a folder, and could not be fetched from huggingface.co "
            f"({type(error).__name__}). Check the name and the connection, or copy its files here and give "
            "--encoder FOLDER."
        ) from error


def _placement() -> tuple[torch.device, torch.dtype]:
    device = best_device()
    with mixed_precision(device):
        return device, torch.bfloat16 if torch.is_autocast_enabled(device.type) else torch.float32


@lru_cache(1)
def _load(encoder: Encoder) -> _Net:
    """Once in a process, though each task on a worker brings its own copy of the `Encoder`."""
    folder, name = encoder.folder, encoder.name
    if not _is_complete(folder):  # A worker on another machine keeps its own copy of what comes from the hub.
        if (own := Encoder.find(name)).identity != encoder.identity:
            raise InputError(f"A worker has another version of the encoder {name}. Give a folder that all share.")
        folder = own.folder
    try:
        if net := Dinov2.load(folder, *_placement()):
            return _Net(_PATCHES * net.patch, lambda pictures: _of_tokens(net.layers(pictures), net.depth))
        return _load_with_transformers(folder, name)
    except (OSError, ValueError, KeyError, RuntimeError, SafetensorError) as error:
        raise InputError(f"The encoder {name} cannot be loaded ({type(error).__name__}). Fetch it again.") from error


def _load_with_transformers(folder: Path, name: str) -> _Net:
    from transformers import AutoModel
    from transformers.utils import logging

    logging.disable_progress_bar()  # type: ignore[no-untyped-call]
    logging.set_verbosity_error()  # type: ignore[no-untyped-call]
    net, found = AutoModel.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, local_files_only=True, output_loading_info=True
    )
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
    net.to(*_placement()).eval()
    resized = dict.fromkeys(inspect.signature(net.forward).parameters.keys() & {"interpolate_pos_encoding"}, True)

    def maps(pictures: Tensor) -> list[Tensor]:
        layers = net(pictures, output_hidden_states=True, **resized).hidden_states
        return _of_tokens(layers, len(layers) - 1) if is_transformer else _of_maps(layers)

    return _Net(_PATCHES * config.patch_size if is_transformer else _CONVOLVED_SIDE, maps)
