"""What pix2pix (Isola et al. 2017) minimises, with least-squares adversarial losses (Mao et al. 2017).

L1 alone asks for each pixel's median, which is 0 wherever a cell is less than even odds to be positive. So three
terms ask for what is scored: the right mean in each cell and in each window, and the same positive cells.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from phenolens.staining.model import Calibration

_CELL_MEANS, _WINDOW_MEANS, _POSITIVE_CELLS = 4.0, 1.0, 2.0
_SHARPNESS = 5  # Of the soft threshold, as a share of its height above the background.
ADVERSARIAL_FROM = 0.8
"""The share of training that passes before the discriminator joins in. Until then it would only learn blur."""


class StainLoss(nn.Module):
    """Compares (batch, channel, y, x) in the network's units."""

    mixing: Tensor
    bell: Tensor
    thresholds: Tensor

    def __init__(self, calibration: Calibration) -> None:
        super().__init__()
        stain, detector = calibration.stain, calibration.detector
        weights = stain.mixing * np.array(calibration.deviations)
        scales = np.array(calibration.spreads)
        thresholds = (np.array(detector.thresholds) - stain.mixing @ calibration.means) / scales
        self._pool = max(1, round(detector.sigma / 1.25))
        sigma = detector.sigma / self._pool
        line = np.exp(-0.5 * (np.arange(-math.ceil(2.5 * sigma), math.ceil(2.5 * sigma) + 1) / sigma) ** 2)
        buffers = {
            "mixing": (weights / scales[:, None])[:, :, None, None],
            "bell": np.tile(np.outer(line, line) / line.sum() ** 2, (len(scales), 1, 1, 1)),
            "thresholds": thresholds[:, None, None],
        }
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))

    def forward(self, virtual: Tensor, real: Tensor) -> Tensor:
        with torch.autocast(virtual.device.type, enabled=False):
            guessed, known = self._as_detected(virtual), self._as_detected(real)
            height = (self.thresholds - known.amin(dim=(0, 2, 3))[:, None, None]).clamp(min=0.25)
            likely, positive = torch.sigmoid(_SHARPNESS * (guessed - self.thresholds) / height), known > self.thresholds
            # Dice's overlap for each marker, steadied for batches with few positive cells.
            shared, total = (each.sum(dim=(0, 2, 3)) + 10 for each in (2 * likely * positive, likely**2 + positive))
            return (
                functional.l1_loss(virtual, real)
                + _CELL_MEANS * functional.smooth_l1_loss(guessed, known, beta=2)
                + _WINDOW_MEANS * (guessed - known).mean(dim=(2, 3)).square().mean()
                + _POSITIVE_CELLS * (1 - shared / total).mean()
            )

    def _as_detected(self, channels: Tensor) -> Tensor:
        """Each marker's signal under the detector's blur, at a coarser scale."""
        signals = functional.conv2d(functional.avg_pool2d(channels, self._pool), self.mixing)
        return functional.conv2d(signals, self.bell, padding=self.bell.shape[-1] // 2, groups=len(self.bell))


class Pix2Pix:
    """The two objectives of one step. The discriminator judges the pictures that the generator has just made."""

    def __init__(self, generator: nn.Module, discriminator: nn.Module, loss: StainLoss, adversarial: float) -> None:
        self._generator, self._discriminator, self._loss, self._weight = generator, discriminator, loss, adversarial
        self._virtual: Tensor | None = None
        self.share = 0.0
        """Of the training that is done."""

    def generator_loss(self, source: Tensor, real: Tensor) -> Tensor:
        virtual = self._generator(source).float()
        loss: Tensor = self._loss.to(real.device)(virtual, real)
        if not self._weight or self.share < ADVERSARIAL_FROM:
            return loss
        self._virtual = virtual.detach()
        return loss + self._weight * self._miss(source, virtual, 1)

    def discriminator_loss(self, source: Tensor, real: Tensor) -> Tensor | None:
        if self._virtual is None:
            return None
        return (self._miss(source, real, 1) + self._miss(source, self._virtual, 0)) / 2

    def _miss(self, source: Tensor, stain: Tensor, label: int) -> Tensor:
        verdicts: Tensor = self._discriminator(torch.cat([source, stain], dim=1))
        return (verdicts.float() - label).square().mean()
