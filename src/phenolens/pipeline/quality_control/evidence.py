"""What a rule may look at, and what it hands back."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import polars as pl

from phenolens.columns import IMAGE, LABEL
from phenolens.study.cell_table import JoinedCells, cell_count, cell_files, samples
from phenolens.study.fingerprint import fingerprint
from phenolens.study.records import ImageRecord
from phenolens.study.steps import Finished
from phenolens.study.verdicts import Finding
from phenolens.tasks.runner import Runner


@dataclass(frozen=True)
class Evidence:
    """A study's images and measurements. Rules for cells learn nothing from the `excluded` images."""

    study: Path
    records: Sequence[ImageRecord]
    current: Mapping[str, Mapping[str, Finished]]
    runner: Runner
    excluded: Collection[str] = ()

    @cached_property
    def fingerprint(self) -> str:
        images = [
            (
                record.name,
                record.place,
                record.channels,
                sorted(done.step.fingerprint for done in self.steps(record).values()),
            )
            for record in self.records
        ]
        return fingerprint(images, sorted(self.excluded))

    def steps(self, record: ImageRecord) -> Mapping[str, Finished]:
        return self.current.get(record.name, {})

    @cached_property
    def counts(self) -> dict[str, int]:
        """Of each image that has cells."""
        return {record.name: count for record in self.records if (count := cell_count(self.steps(record)))}

    @cached_property
    def table(self) -> JoinedCells:
        files = cell_files((record.name for record in self.records), self.current)
        return JoinedCells(self.study, samples(self.records), files)

    def read(self, images: Sequence[str], columns: Sequence[str], title: str) -> Iterator[tuple[str, pl.DataFrame]]:
        """Each image's name with its cells' labels and these columns, an image at a time."""
        for done, (image, cells) in enumerate(zip(images, self.table.pieces(images, [LABEL, *columns]), strict=True)):
            self.runner.progress.update(title, done, len(images))
            yield image, cells
        self.runner.progress.update(title, len(images), len(images))


class Judged(NamedTuple):
    finding: Finding
    labels: Mapping[str, pl.Series] = {}
    """Of the cells that are flagged singly, by image."""

    @property
    def cells(self) -> pl.DataFrame:
        parts = [
            labels.to_frame(LABEL).with_columns(pl.lit(image).alias(IMAGE)) for image, labels in self.labels.items()
        ]
        return pl.concat(parts) if parts else pl.DataFrame(schema={LABEL: pl.UInt32, IMAGE: pl.String})
