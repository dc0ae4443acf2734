"""The job: a model's scores on pairs of slides. What is scored is what `apply_stain` renders."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np

from phenolens.errors import InputError, Problem, counted, listing
from phenolens.files import PathLike
from phenolens.formats.tables import TableLike, write_table
from phenolens.imaging.deconvolution import DAB
from phenolens.imaging.tiling import Box
from phenolens.staining.appearance import traits
from phenolens.staining.evaluation import EXAMPLES, Evaluation, Judged, evenly, judge
from phenolens.staining.generator import Generator
from phenolens.staining.model import DESCRIPTION, StainModel
from phenolens.staining.pairs import Pair, Pairs, read_pairs
from phenolens.staining.patches import Cutter, Overlay, Patch, Tally
from phenolens.staining.presets import BLOCK, TILE, Pairing
from phenolens.staining.scores import in_brief
from phenolens.staining.slides import open_source, working_scale
from phenolens.staining.stain_reports import write_score_report
from phenolens.tasks.runner import Runner


@dataclass(frozen=True)
class ScoredStain:
    evaluation: Evaluation
    """`evaluation.scores["CD3"]["pearson"]` has `value`, `low` and `high`; `evaluation.baseline` is alike."""
    tally: Tally
    notices: list[str]
    report: Path | None

    @property
    def problems(self) -> list[Problem]:
        return self.tally.problems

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
    opened, pairing = StainModel.open(model), pairing or Pairing()
    calibration, table = opened.about.calibration, read_pairs(pairs, pairing.channels)
    _check(opened, table, pairing, output)
    cutter = Cutter(table, calibration.stain, pairing, calibration.resolution)
    shown = dict.fromkeys(evenly(table.rows, EXAMPLES), math.ceil(EXAMPLES / len(table.rows)))
    tiles, tally = cutter.each(partial(_judged, opened.generator(), shown), runner or Runner(), "Scoring")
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
    report = None
    if output is not None:
        write_table(evaluation.table(), Path(output) / "tiles.csv")
        settings = {"model": opened.path, **vars(pairing), "seed": seed}
        report = write_score_report(Path(output), opened, evaluation, tally, notices, settings)
    return ScoredStain(evaluation, tally, notices, report)


def _check(model: StainModel, table: Pairs, pairing: Pairing, output: PathLike | None) -> None:
    own, given = model.about.calibration.stain, table.stain()
    if own.brightfield != given.brightfield:
        kinds = ["DAB" if stain.brightfield else "fluorescence" for stain in (own, given)]
        raise InputError(f"{model.path} predicts {kinds[0]}, but {table.where} lists {kinds[1]}. Give its own kind.")
    if own.brightfield and len({own.markers[0].casefold(), given.markers[0].casefold()} - {DAB.casefold()}) > 1:
        raise InputError(f"{model.path} predicts {own.markers[0]}, not {given.markers[0]}. Give pairs of its marker.")
    if output is not None and (Path(output) / DESCRIPTION).exists():
        raise InputError(f"{output} holds a model, whose report would be lost. Choose another place with -o.")
    for pair in table.rows:
        with open_source(pair.source, pairing.pixel_size) as slide:
            working_scale(slide, model.about.calibration.resolution, pair.source)


def _grid(bounds: Box) -> list[Box]:
    """Equal tiles of about `TILE` pixels, so that no sliver at an edge counts as much as a tile.

    >>> [tuple(box) for box in _grid(Box(0, 0, 530, 100))]
    [(0, 0, 265, 100), (265, 0, 530, 100)]
    """
    across, down = (np.linspace(0, side, max(1, round(side / TILE)) + 1, dtype=int).tolist() for side in bounds[2:])
    return [Box(left, top, right, bottom) for top, bottom in pairwise(down) for left, right in pairwise(across)]


def _judged(generator: Generator, quotas: dict[Pair, int], overlay: Overlay, runner: Runner) -> list[Judged | str]:
    boxes = list(filter(overlay.has_tissue, _grid(overlay.bounds)))
    shown, blocks = evenly(boxes, quotas.get(overlay.pair, 0)), defaultdict(list)
    for box in boxes:
        blocks[box.top // BLOCK, box.left // BLOCK].append(box)

    def in_block(members: list[Box]) -> list[Judged | str]:
        lefts, tops, rights, bottoms = zip(*members, strict=True)
        block = Box(min(lefts), min(tops), max(rights), max(bottoms))
        virtual = generator.render(overlay.source, overlay.source_tissue, block, overlay.scale)
        return [
            judge(patch, virtual[:, *patch.box.slices(block)], generator.calibration, shown=patch.box in shown)
            if isinstance(patch, Patch)
            else patch
            for patch in map(overlay.patch, members)
        ]

    return [tile for tiles in runner.map(in_block, list(blocks.values()), "Scoring") for tile in tiles]
