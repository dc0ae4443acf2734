"""Training the two networks, and keeping the generator that stains the held-out tiles best."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.files import atomic_path
from phenolens.nets import Layout, Objective, PatchDiscriminator, Schedule, UNet, load_unet, save_unet, train
from phenolens.nets.averaging import following
from phenolens.staining.batches import Batches
from phenolens.staining.evaluation import EXAMPLES, Example
from phenolens.staining.generator import Generator
from phenolens.staining.holding_out import Split
from phenolens.staining.losses import Pix2Pix, StainLoss
from phenolens.staining.model import Calibration
from phenolens.staining.pictures import write_sample
from phenolens.staining.presets import ADVERSARIAL, StainSettings
from phenolens.staining.scores import compare, pooled
from phenolens.stats.sampling import evenly
from phenolens.tasks.runner import Cancelled, Runner

_WEIGHT_DECAY = 0.1
_CHECKS = 10
_LEAST_STEPS_BETWEEN = 100
_CHECKED_TILES = 128


class Check(NamedTuple):
    """The held-out tiles' scores at one moment, as means over the markers. One that is undefined counts as 0."""

    steps: int
    share: float
    pearson: float
    f1: float
    psnr: float

    @property
    def merit(self) -> tuple[float, float]:
        return self.pearson + self.f1, self.psnr


class Fit(NamedTuple):
    net: UNet
    losses: NDArray[np.float32]
    """A row for each step: the generator's and the discriminator's."""
    checks: list[Check]

    @property
    def best(self) -> Check:
        return max(self.checks, key=lambda check: check.merit)


@dataclass(frozen=True)
class Trainer:
    split: Split
    calibration: Calibration
    runner: Runner
    work: Path
    """The folder of what a stopped training goes on from."""
    samples: Path

    def fit(self, settings: StainSettings, seed: int) -> Fit:
        preset, channels = settings.size, len(self.calibration.means)
        generator = UNet(Layout(3, channels, preset.widths), seed)
        discriminator = PatchDiscriminator(3 + channels, preset.critic, seed)
        averaged, averaging = following(generator)
        weight = ADVERSARIAL if settings.adversarial is None else settings.adversarial
        game = Pix2Pix(generator, discriminator, StainLoss(self.calibration), weight)
        side = min(preset.crop, *(min(patch.source.shape[1:]) for patch in self.split.training))
        batches = Batches(self.split.training, self.calibration, side - side % generator.layout.step, preset.batch)
        steps = None if settings.minutes else settings.steps or preset.steps
        schedule = Schedule(steps, settings.minutes, seed, weight_decay=_WEIGHT_DECAY, threads=self.runner.workers)
        checks, percent = self._earlier_checks(), -1

        def progress(done: int, share: float) -> None:
            nonlocal percent
            game.share, last = share, checks[-1] if checks else Check(0, 0, 0, 0, 0)
            is_due = int(share * _CHECKS) > int(last.share * _CHECKS)
            if is_due and (share == 1 or done - last.steps >= _LEAST_STEPS_BETWEEN):
                self._check(averaged, done, share, checks)
            if int(100 * share) > percent:
                percent = int(100 * share)
                self.runner.progress.update("Training, in percent", percent, 100)

        self.runner.progress.update("Training, in percent", 0, 100)
        objectives = [
            Objective(generator, game.generator_loss),
            Objective(discriminator, game.discriminator_loss),
            averaging,
        ]
        stop, checkpoint = self.runner.cancel.is_set, self.work / "checkpoint.safetensors"
        if checkpoint.exists():
            self.runner.progress.note("Going on from the last checkpoint.")
        done = train(objectives, batches, schedule, progress=progress, cancelled=stop, checkpoint=checkpoint)
        if done.cancelled:
            raise Cancelled
        fit = Fit(averaged, done.losses[:, :2], checks)
        return fit._replace(net=load_unet(self.work / f"{fit.best.steps}.safetensors"))

    def _earlier_checks(self) -> list[Check]:
        path = self.work / "checks.json"
        return [Check(*check) for check in json.loads(path.read_bytes())] if path.exists() else []

    def _check(self, net: UNet, steps: int, share: float, checks: list[Check]) -> None:
        fixed, patches = self.calibration, evenly(self.split.held_out, _CHECKED_TILES)
        generator = Generator(net.frozen(), fixed)
        examples = [Example(patch, generator.paint(patch.source, self.runner.workers)) for patch in patches]
        tiles = [compare(patch.target, [one], fixed.stain, fixed.detector, fixed.tops)[0] for patch, one in examples]
        markers = [pooled(own) for own in np.stack(tiles, axis=1)]
        means = [
            math.fsum(np.nan_to_num([each[name] for each in markers])) / len(markers) for name in Check._fields[2:]
        ]
        checks.append(check := Check(steps, share, *means))
        save_unet(net, self.work / f"{steps}.safetensors")
        write_sample(self.samples / f"step-{steps:07}.png", evenly(examples, EXAMPLES), fixed)
        with atomic_path(self.work / "checks.json") as temporary:
            temporary.write_text(json.dumps(checks), "utf-8")
        self.runner.progress.note(f"Step {steps:,}: held-out tile Pearson {check.pearson:.3f}, cell F1 {check.f1:.3f}")
