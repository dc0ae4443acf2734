"""What is about to be added to a study, and what that changes."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

from phenolens.display import Described
from phenolens.errors import Problem, counted, listing
from phenolens.pipeline.cell_import import ImportedCells
from phenolens.study import steps
from phenolens.study.cell_table import in_microns, save_cells
from phenolens.study.contents import Contents
from phenolens.study.records import ImageRecord
from phenolens.study.steps import Finished
from phenolens.study.study import LEFT_OUT, PROBLEM, Change, Study
from phenolens.tasks.runner import Runner

if TYPE_CHECKING:
    from phenolens.formats.qupath import Annotation

FILES_READ = "files read"
"""The setting that holds every addition's `read`."""
_SHOWN_PROBLEMS = 12


@dataclass
class Addition(Described):
    """What was understood of some inputs. The study is untouched until `save`."""

    known: dict[str, ImageRecord]
    """The study's images as they were."""
    current: dict[str, dict[str, Finished]]
    """Their results as they were."""
    records: dict[str, ImageRecord] = field(default_factory=dict)
    """The images that the inputs concern, as they will be."""
    imported: dict[str, ImportedCells] = field(default_factory=dict)
    namings: list[str] = field(default_factory=list)
    left_out: list[Problem] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    origin: str = ""
    sample_problems: dict[str, list[Problem]] = field(default_factory=dict)
    """Those of `problems` that a later sample table for the same images replaces, by their origin."""
    regions: list["Annotation"] = field(default_factory=list)
    """Each with its image's name. They belong to the tree, so `save` leaves them to `phenolens.add` and `run`."""
    read: list[Path] = field(default_factory=list)
    """Sample tables, marker lists and regions. The study keeps their paths, so that no export replaces one."""

    @property
    def pictured(self) -> list[ImageRecord]:
        return [record for record in self.records.values() if record.pixels]

    @property
    def with_cells(self) -> set[str]:
        """The images whose cells come from another tool's table alone, and are measured only on request."""
        tabled = {name for name, done in self.current.items() if steps.IMPORT in done} | self.imported.keys()
        return tabled - {name for name in self.records if self.segmentation(name)}

    def facts(self) -> dict[str, str]:
        facts = {"Read as": listing(self.namings)} if self.namings else {}
        facts |= Contents.of(list(self.records.values())).facts()
        if cells := sum(share.rows.height for share in self.imported.values()):
            replaced = sum(self.earlier(name, steps.IMPORT) is not None for name in self.imported)
            in_place = f", in place of the earlier ones of {counted(replaced, 'image')}" if replaced else ""
            facts["Imported cells"] = f"{cells:,}{in_place}"
        if any(share.microns for share in self.imported.values()):
            facts["Positions"] = "in microns, as in the table, until its image is added"
        if self.regions:
            named = dict.fromkeys(each.name + " (an exclusion)" * each.ignored for each in self.regions)
            facts["Regions"] = f"{len(self.regions):,}, as {listing(named)}"
        if stale := sum(bool(self.outdated(name) and self.earlier(name, steps.MEASURE)) for name in self.records):
            facts["To measure again"] = f"{counted(stale, 'changed image')}, with `phenolens run`"
        return facts

    def _html(self, facts: dict[str, str]) -> str:
        problems = "".join(f"<li>{escape(str(each))}</li>" for each in self.problems[:_SHOWN_PROBLEMS])
        heading = f"<p>{counted(len(self.problems), 'problem')}, all in <code>.problems</code>:</p>"
        listed = f'{heading}<ul class="tex2jax_ignore mathjax_ignore">{problems}</ul>' if problems else ""
        return super()._html(facts) + listed

    def in_microns(self, name: str) -> bool:
        """Whether an image's positions will stay in microns, for want of its pixels."""
        if (self.records.get(name) or self.known[name]).pixels:
            return False
        return self.imported[name].microns if name in self.imported else in_microns(self.current.get(name, {}))

    def earlier(self, name: str, kind: str) -> Finished | None:
        return self.current.get(name, {}).get(kind)

    def segmentation(self, name: str) -> Finished | None:
        """The study's own masks of an image, if they still stand."""
        return None if steps.SEGMENT in self.outdated(name) else self.earlier(name, steps.SEGMENT)

    def outdated(self, name: str) -> list[str]:
        """The kinds of step whose outputs no longer describe the image."""
        before, after = self.known.get(name), self.records[name]
        if before is None or before.contents != after.contents:
            return [steps.QUALITY, steps.SEGMENT, steps.MEASURE]
        return [steps.MEASURE] if before.channels != after.channels else []

    def read_as(self, words: str) -> None:
        if words and words not in self.namings:
            self.namings = [*self.namings, words]

    def update(self, records: Sequence[ImageRecord]) -> None:
        self.records |= {record.name: record for record in records}

    def save(self, study: Study, runner: Runner | None = None) -> None:
        change = Change([record for name, record in self.records.items() if record != self.known.get(name)])
        for record in change.images:
            change.current |= {(record.name, kind): None for kind in self.outdated(record.name)}
        saved = (runner or Runner()).local.map(
            lambda share: save_cells(share.step(study.folder), share.cells), [*self.imported.values()], "Saving cells"
        )
        change.current |= {(name, steps.IMPORT): done for name, done in zip(self.imported, saved, strict=True)}
        if self.origin:
            of_samples = {problem for problems in self.sample_problems.values() for problem in problems}
            rest = [problem for problem in self.problems if problem not in of_samples]
            change.problems = {LEFT_OUT + self.origin: self.left_out, PROBLEM + self.origin: rest}
        change.problems |= self.sample_problems
        if self.read:
            change.settings[FILES_READ] = sorted({*map(str, self.read), *(study.setting(FILES_READ) or ())})
        study.apply(change)
