"""A U-Net as one safetensors file, with its layout in the header. Loading one runs no code from it."""

import json
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from phenolens.errors import InputError
from phenolens.files import atomic_path
from phenolens.nets.unet import Layout, UNet


def save_unet(net: UNet, path: Path) -> None:
    tensors = {name: tensor.cpu().contiguous() for name, tensor in net.state_dict().items()}
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(tensors, {"layout": json.dumps(asdict(net.layout))}))


def load_unet(path: Path) -> UNet:
    """The network on the CPU, ready to predict."""
    try:
        with safe_open(path, "pt") as file:
            layout = json.loads(file.metadata()["layout"])
        net = UNet(Layout(**layout | {"widths": tuple(layout["widths"])}))
        net.load_state_dict(load_file(path))
    except (OSError, SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} is missing, damaged or not the weights of a Phenolens network. "
            "Copy the whole model folder again, or train the model again."
        ) from error
    net.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    return net.eval()
