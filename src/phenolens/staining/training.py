"""The job: from a table of pairs to a model's folder."""

import math
import shutil
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import polars as pl

from phenolens.errors import InputError, Problem, counted
from phenolens.files import PathLike
from phenolens.formats.tables import TableLike
from phenolens.model_folders import claim_folder
from phenolens.nets import best_device, save_unet
from phenolens.report import Report, Reported
from phenolens.report.page import PAGE
from phenolens.staining.calibrating import calibrate, survey
from phenolens.staining.cutting import Cutter, Part, Tally
from phenolens.staining.evaluation import EXAMPLES, Evaluation, Judged, judge
from phenolens.staining.fitting import Fit, Trainer
from phenolens.staining.generator import Generator
from phenolens.staining.holding_out import Split, hold_out
from phenolens.staining.model import WEIGHTS, Description, StainModel
from phenolens.staining.pairs import read_pairs
from phenolens.staining.patches import Overlay, Patch, random_boxes
from phenolens.staining.presets import TILE, StainSettings
from phenolens.staining.stain_reports import training_report
from phenolens.stats.sampling import evenly
from phenolens.study.fingerprint import fingerprint
from phenolens.study.links import stamp
from phenolens.tasks.runner import Runner
from phenolens.version import __version__

_MOST_TILES = 2400
"""They are held in memory: about 1 GB with the small preset and three markers."""
_TILES_IN_A_TASK = 16
_WORK = ".training"


@dataclass(frozen=True)
class TrainedStain(Reported):
    model: StainModel
    evaluation: Evaluation
    """Of the tiles that were held out."""
    tally: Tally
    notices: list[str]
    fit: Fit
    settings: dict[str, object]
    report: Path

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return self.evaluation.tables

    @property
    def problems(self) -> list[Problem]:
        return self.tally.problems

    def as_report(self) -> Report:
        return training_report(self.model, self.evaluation, self.tally, self.fit, self.notices, self.settings)

    def facts(self) -> dict[str, str]:
        return {
            "Tiles": str(self.tally),
            "Trained": counted(self.model.about.steps, "step"),
            **self.model.facts(),
            "Report": str(self.report),
        }


def train_stain(
    pairs: TableLike,
    output: PathLike,
    settings: StainSettings | None = None,
    *,
    seed: int = 0,
    runner: Runner | None = None,
) -> TrainedStain:
    """Learn to predict a stain from H&E, and write the model with its report to the folder `output`.

    `pairs` has the columns `source`, `group`, and `target` or one `target_<marker>` each. The same call goes on
    from the last checkpoint of one that was stopped. On a cluster, the workers register the pairs and cut the tiles.
    """
    settings, runner, folder = settings or StainSettings(), runner or Runner(), Path(output)
    if seed < 0:
        raise InputError(f"The seed is {seed}. Give 0 or more.")
    table = read_pairs(pairs, settings.channels)
    stain, found = table.stain(), survey(table, settings)
    claim_folder(folder, "stain train")
    side, most = max(TILE, settings.size.crop * 5 // 4), math.ceil(_MOST_TILES / len(table.rows))
    cutter = Cutter(stain, settings, found.resolution)
    patches, tally = cutter.each(table, partial(_at_random, side, most, seed), runner, "Cutting tiles")
    split = hold_out(patches, seed)
    calibration = calibrate(split.training, stain, found)

    contents = [[pair.group for pair in table.rows], [stamp(path) for path in table.files], table.names]
    work = folder / _WORK / fingerprint(contents, repr(settings), seed, __version__)
    if not work.exists():
        for earlier in folder.glob("samples/step-*.png"):
            earlier.unlink()
    fit = Trainer(split, calibration, runner, work, folder / "samples").fit(settings, seed)

    generator = Generator(fit.net.frozen().to(best_device()), calibration)
    evaluation = Evaluation.of(_judged(generator, split, runner), calibration, seed)
    about = Description(
        calibration=calibration,
        trained=datetime.now(UTC),
        steps=len(fit.losses),
        simulated=found.simulated,
        groups=sorted({patch.pair.group for patch in patches}),
        held_out=split.how,
        scores=evaluation.scores,
        baseline_scores=evaluation.baseline,
    )
    model, notices = StainModel(folder, about), tally.notices + evaluation.notices
    if found.resolution is None:
        notices.append(
            "The images state no pixel size. To use the model at another magnification, give theirs with --pixel-size."
        )
    save_unet(fit.net, folder / WEIGHTS)
    model.save()
    given = {**vars(settings), "seed": seed}
    trained = TrainedStain(model, evaluation, tally, notices, fit, given, folder / PAGE)
    trained.as_report().write(folder)
    shutil.rmtree(folder / _WORK)
    return trained


def _at_random(side: int, most: int, seed: int, overlay: Overlay) -> list[Part[Patch]]:
    own_seed = seed + zlib.crc32(overlay.source_tissue.mask.tobytes())
    drawn = random_boxes(overlay.source, overlay.source_tissue, overlay.scale, side=side, most=most, seed=own_seed)
    boxes = list(filter(overlay.has_tissue, drawn))
    starts = range(0, len(boxes), _TILES_IN_A_TASK)
    return [partial(overlay.patches, boxes[start : start + _TILES_IN_A_TASK]) for start in starts]


def _judged(generator: Generator, split: Split, runner: Runner) -> list[Judged]:
    places = range(len(split.held_out))
    shown = evenly(places, EXAMPLES)

    def one(place: int) -> Judged:
        patch = split.held_out[place]
        return judge(patch, generator.paint(patch.source), generator.calibration, shown=place in shown)

    return list(runner.local.map(one, places, "Scoring the held-out tiles"))
