"""What was asked to be exported."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from phenolens.errors import InputError, counted, listing
from phenolens.files import refuse_overwriting
from phenolens.formats.cellprofiler import exports_among
from phenolens.formats.discovery.names import digest, safe_name, told_apart
from phenolens.phenotyping.choosing import Within
from phenolens.phenotyping.exporting.cells import cell_pieces, chosen_rows
from phenolens.phenotyping.recipes import BaseRecipe, InNode, Mask
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace
from phenolens.pipeline.addition import FILES_READ
from phenolens.pipeline.quality_control.judging import judge
from phenolens.study.opening import open_for_work
from phenolens.study.steps import IMPORT
from phenolens.study.study import Study
from phenolens.tasks.runner import Runner


@dataclass(frozen=True)
class Order:
    work: Workspace
    path: Path
    runner: Runner
    within: Within = None
    everything: bool = False
    classes: str | None = None

    @property
    def study(self) -> Study:
        return self.work.study

    @cached_property
    def now(self) -> Snapshot:
        """A command that was stopped may have left the user's rules without their verdicts."""
        if not self.everything and self.study.verdicts().unapplied:
            with open_for_work(self.study.folder):
                judge(self.study, self.runner)
        return self.work.now()

    @property
    def _recipe(self) -> BaseRecipe | None:
        return InNode(node=self.now.tree[self.within].id) if isinstance(self.within, int | str) else self.within

    def chosen(self) -> Mask:
        return chosen_rows(self.now, self._recipe, self.everything)

    def cells(self) -> Iterator[pl.DataFrame]:
        """An image at a time. What was left out is told after the last."""
        now = self.now
        yield from cell_pieces(now, self._recipe, self.everything, self.runner)
        self.tell_left_out([name for name in now.cells.records if name not in now.cells.measured], "not measured")

    def tell_left_out(self, images: list[str], why: str) -> None:
        if images:
            note = f"Left out {counted(len(images), 'image')} {why}: {listing(images)}. See `phenolens info`."
            self.runner.progress.note(note)

    def file_of(self, image: str, ending: str) -> Path:
        """An image's own file in the folder. A table can name an image anything, such as `../x`."""
        if self.path.is_file():
            raise InputError(f"{self.path} is a file, and these are written into a folder. Name a folder with -o.")
        return self.unless_an_input(self.path / (self._file_names[image] + ending))

    def unless_an_input(self, path: Path) -> Path:
        if path.exists():
            refuse_overwriting([path], self._inputs.get(path.name.casefold(), ()))
        return path

    @cached_property
    def _inputs(self) -> dict[str, list[Path]]:
        """The files that the study was made from, by name. CellProfiler's table of images brings those beside it."""
        folder = (self.path if self.path.is_dir() else self.path.parent).resolve()
        tables = {Path(own[IMPORT].step.settings["table"]) for own in self.study.current().values() if IMPORT in own}
        files = [
            *tables,
            *(file for each in exports_among([own for own in tables if own.parent == folder]) for file in each.files),
            *(file for record in self.study.images() for file in record.paths),
            *map(Path, self.study.setting(FILES_READ) or ()),
        ]
        by_name: dict[str, list[Path]] = {}
        for file in files:
            by_name.setdefault(file.name.casefold(), []).append(file)
        return by_name

    @cached_property
    def _file_names(self) -> dict[str, str]:
        names = {record.name: safe_name(record.name) for record in self.study.images()}
        return told_apart(names, lambda image: iter([f"{names[image]}_{digest(image)}"]))
