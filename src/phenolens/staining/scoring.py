"""The job: a model's scores on pairs of slides. What is scored is what `apply_stain` renders."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import polars as pl

from phenolens.errors import InputError, Problem, counted, listing
from phenolens.files import PathLike
from phenolens.formats.tables import TableLike, write_table
from phenolens.imaging.deconvolution import DAB
from phenolens.imaging.tiling import Box, even_tiles
from phenolens.model_folders import refuse_model_folder
from phenolens.report import Report, Reported
from phenolens.staining.appearance import traits
from phenolens.staining.cutting import Cutter, Part, Tally
from phenolens.staining.evaluation import EXAMPLES, Evaluation, Judged, judge
from phenolens.staining.generator import Generator
from phenolens.staining.model import StainModel
from phenolens.staining.pairs import Pair, Pairs, read_pairs
from phenolens.staining.patches import Overlay, Patch
from phenolens.staining.presets import BLOCK, TILE, Pairing
from phenolens.staining.scores import in_brief
from phenolens.staining.slides import open_source, working_scale
from phenolens.staining.stain_reports import score_report
from phenolens.stats.sampling import evenly
from phenolens.tasks.runner import Runner


@dataclass(frozen=True)
class ScoredStain(Reported):
    model: StainModel
    evaluation: Evaluation
    """`evaluation.scores["CD3"]["pearson"]` has `value`, `low` and `high`; `evaluation.baseline` is alike."""
    tally: Tally
    notices: list[str]
    settings: dict[str, object]
    report: Path | None = None

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        return self.evaluation.tables

    @property
    def problems(self) -> list[Problem]:
        return self.tally.problems

    def as_report(self) -> Report:
        return score_report(self.model, self.evaluation, self.tally, self.notices, self.settings)

    def facts(self) -> dict[str, str]:
        tiles = f"{self.tally}, in {counted(len(self.evaluation.groups), 'group')}"
        markers = in_brief(self.evaluation.scores, self.evaluation.baseline)
        return {"Tiles": tiles, **markers, **({"Report": str(self.report)} if self.report else {})}


def score_stain(
    model: PathLike | StainModel,
    pairs: TableLike,
    output: PathLike | None = None,
    pairing: Pairing | None = None,
    *,
    seed: int = 0,
    runner: Runner | None = None,
) -> ScoredStain:
    """Compare the virtual stain with the real one in every tile of tissue. `output` is a folder for the report."""
    opened, pairing, runner = StainModel.open(model), pairing or Pairing(), runner or Runner()
    calibration, table = opened.about.calibration, read_pairs(pairs, pairing.channels)
    _check(opened, table, pairing, output)
    runner.require_shared(opened.path)
    cutter = Cutter(calibration.stain, pairing, calibration.resolution or pairing.pixel_size)
    shown = dict.fromkeys(evenly(table.rows, EXAMPLES), math.ceil(EXAMPLES / len(table.rows)))
    tiles, tally = cutter.each(table, partial(_in_blocks, opened.loader(), shown), runner, "Scoring")
    evaluation = Evaluation.of(tiles, calibration, seed)
    notices = tally.notices + evaluation.notices
    if tally.rejected and pairing.least_match:
        notices.append(
            f"{tally.rejected:,} of {counted(tally.tiles.total(), 'tile')} were rejected and not scored, which may "
            "flatter the model. To score them too, give --min-match 0."
        )
    if seen := sorted(set(evaluation.groups) & set(opened.about.groups)):
        notices.append(
            f"The model was trained on groups named {listing(seen)}. "
            "Unless only the names are the same, these scores are too high: leave those groups out."
        )
    if unlike := calibration.appearance.warning(traits([example.patch.source for example in evaluation.examples])):
        notices.append(f"The H&E is {unlike}.")
    settings = {"model": opened.path, **vars(pairing), "seed": seed}
    scored = ScoredStain(opened, evaluation, tally, notices, settings)
    if output is None:
        return scored
    write_table(evaluation.table(), Path(output) / "tiles.csv")
    return replace(scored, report=scored.as_report().write(Path(output)))


def _check(model: StainModel, table: Pairs, pairing: Pairing, output: PathLike | None) -> None:
    own, given = model.about.calibration.stain, table.stain()
    if own.brightfield != given.brightfield:
        kinds = ["DAB" if stain.brightfield else "fluorescence" for stain in (own, given)]
        raise InputError(f"{model.path} predicts {kinds[0]}, but {table.where} lists {kinds[1]}. Give its own kind.")
    if own.brightfield and len({own.markers[0].casefold(), given.markers[0].casefold()} - {DAB.casefold()}) > 1:
        raise InputError(f"{model.path} predicts {own.markers[0]}, not {given.markers[0]}. Give pairs of its marker.")
    if output is not None:
        refuse_model_folder(output)
    for pair in table.rows:
        with open_source(pair.source, pairing.pixel_size) as slide:
            working_scale(slide, model.about.calibration.resolution or pairing.pixel_size, pair.source)


def _in_blocks(generator: Callable[[], Generator], quotas: dict[Pair, int], overlay: Overlay) -> list[Part[Judged]]:
    """A task for each block of tiles. The pairs in `quotas` keep so many tiles as examples."""
    boxes = list(filter(overlay.has_tissue, even_tiles(*overlay.bounds[2:], TILE)))
    shown, blocks = evenly(boxes, quotas.get(overlay.pair, 0)), defaultdict(list)
    for box in boxes:
        blocks[box.top // BLOCK, box.left // BLOCK].append(box)
    return [partial(_judged, generator, overlay, members, shown) for members in blocks.values()]


def _judged(
    generator: Callable[[], Generator], overlay: Overlay, boxes: list[Box], shown: list[Box]
) -> list[Judged | str]:
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    block, calibration = Box(min(lefts), min(tops), max(rights), max(bottoms)), generator().calibration
    virtual = generator().render(overlay.source, overlay.source_tissue, block, overlay.scale)
    return [
        judge(patch, virtual[:, *patch.box.slices(block)], calibration, shown=patch.box in shown)
        if isinstance(patch, Patch)
        else patch
        for patch in overlay.patches(boxes)
    ]
