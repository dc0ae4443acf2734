"""The one U-Net and the one training loop. Importing this loads torch, so import it where it is used."""

from phenolens.nets.devices import best_device
from phenolens.nets.discriminator import PatchDiscriminator
from phenolens.nets.prediction import predict
from phenolens.nets.training import Objective, Schedule, Training, train
from phenolens.nets.unet import Layout, UNet
from phenolens.nets.weights import load_unet, save_unet

__all__ = [
    "Layout",
    "Objective",
    "PatchDiscriminator",
    "Schedule",
    "Training",
    "UNet",
    "best_device",
    "load_unet",
    "predict",
    "save_unet",
    "train",
]
