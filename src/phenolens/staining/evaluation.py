"""Tiles of a real stain against the model's and the baseline's, and what they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from phenolens.imaging.tiling import Box
from phenolens.staining.model import Calibration
from phenolens.staining.pairs import Pair
from phenolens.staining.patches import Patch
from phenolens.staining.scores import Comparison, Floats, Scores, compare, with_intervals
from phenolens.staining.stain import Pixels
from phenolens.stats.sampling import evenly

EXAMPLES = 6
MODEL, BASELINE = 0, 1
_FEW_GROUPS = 5


class Example(NamedTuple):
    patch: Patch
    virtual: Pixels


class Judged(NamedTuple):
    pair: Pair
    box: Box
    comparisons: Floats
    """(`MODEL` and `BASELINE`, marker, field of a `Comparison`)."""
    example: Example | None


def judge(patch: Patch, virtual: Pixels, calibration: Calibration, *, shown: bool) -> Judged:
    """Only a tile that is to be `shown` keeps its pixels."""
    virtuals = virtual, calibration.baseline.predict(patch.source, calibration.stain)
    comparisons = compare(patch.target, virtuals, calibration.stain, calibration.detector, calibration.tops)
    return Judged(patch.pair, patch.box, comparisons, Example(patch, virtual.copy()) if shown else None)


@dataclass(frozen=True)
class Evaluation:
    calibration: Calibration
    tiles: Sequence[Judged]
    scores: Scores
    baseline: Scores

    @classmethod
    def of(cls, tiles: Sequence[Judged], calibration: Calibration, seed: int) -> "Evaluation":
        groups, markers = [tile.pair.group for tile in tiles], calibration.stain.markers
        methods = np.stack([tile.comparisons for tile in tiles], axis=1)
        return cls(calibration, tiles, *(with_intervals(each, markers, groups, seed) for each in methods))

    @property
    def groups(self) -> list[str]:
        return sorted({tile.pair.group for tile in self.tiles})

    @property
    def examples(self) -> list[Example]:
        return evenly([tile.example for tile in self.tiles if tile.example], EXAMPLES)

    @property
    def notices(self) -> list[str]:
        if (count := len(self.groups)) == 1:
            return ["These scores are of one group, so they have no intervals. Score the model on more slides."]
        return [f"These intervals rest on {count} groups, and are likely too narrow."] if count < _FEW_GROUPS else []

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """`scores` has a row for each marker and score, with its interval and the baseline's value."""
        rows = [
            (marker, name, *score, self.baseline[marker][name].value)
            for marker, own in self.scores.items()
            for name, score in own.items()
        ]
        schema = {"marker": str, "score": str, **dict.fromkeys(("value", "low", "high", "baseline"), float)}
        return {"scores": pl.DataFrame(rows, schema, orient="row"), "tiles": self.table()}

    def table(self) -> pl.DataFrame:
        """A row for each tile and marker. Boxes are in the model's pixels."""
        rows = [
            (str(tile.pair.source), tile.pair.group, *tile.box, marker, *own, *linear[[1, 3, 4]].tolist())
            for tile in self.tiles
            for marker, own, linear in zip(
                self.calibration.stain.markers,
                tile.comparisons[MODEL].tolist(),
                tile.comparisons[BASELINE],
                strict=True,
            )
        ]
        names = ["source", "group", *Box._fields, "marker", *Comparison._fields]
        table = pl.DataFrame(rows, [*names, "baseline_mean", "baseline_cells", "baseline_matched_cells"], orient="row")
        return table.with_columns(pl.col("^.*_cells$").cast(pl.Int64))

    def summary(self) -> dict[str, object]:
        """Each marker's scores as plain numbers, with `intervals` and the `baseline`'s beside them."""
        return {
            marker: {**_flat(self.scores, marker), "baseline": _flat(self.baseline, marker)} for marker in self.scores
        }


def _flat(scores: Scores, marker: str) -> dict[str, object]:
    intervals = {name: [score.low, score.high] for name, score in scores[marker].items()}
    return {**{name: score.value for name, score in scores[marker].items()}, "intervals": intervals}
