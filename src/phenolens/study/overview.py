"""What a study holds, in numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from phenolens.errors import Problem, counted, listing
from phenolens.files import PathLike
from phenolens.study.catalogue import FORMAT_VERSION
from phenolens.study.cell_table import cell_count
from phenolens.study.records import ImageRecord
from phenolens.study.relink import missing_files
from phenolens.study.study import ILLUMINATION, LEFT_OUT, PROBLEM, Study
from phenolens.study.verdicts import EXCLUDE, FLAG, Verdicts


@dataclass(frozen=True)
class Contents:
    """A description of some images."""

    images: int
    plates: list[str]
    wells: int
    sites: int
    """The most that any well has."""
    time_points: int
    channels: list[str]
    sizes: list[tuple[int, int]]
    """(width, height) in pixels, the commonest first."""
    pixel_sizes: list[float | None]
    """Microns per pixel; None where it is unknown."""
    z_stacks: int
    """Images whose planes are projected by their maximum."""
    given_masks: int
    sample_columns: list[str]
    simulated: bool

    @classmethod
    def of(cls, records: Sequence[ImageRecord]) -> "Contents":
        pixels = [record.pixels for record in records if record.pixels]
        fields = {(record.plate, record.well, record.site) for record in records if record.well}
        sites = Counter((plate, well) for plate, well, _ in fields)
        return cls(
            images=len(records),
            plates=list(dict.fromkeys(record.plate for record in records if record.plate)),
            wells=len(sites),
            sites=max(sites.values(), default=0),
            time_points=len({record.time for record in records if record.time}),
            channels=list(dict.fromkeys(name for record in records for name in record.channels)),
            sizes=[size for size, _ in Counter((each.width, each.height) for each in pixels).most_common()],
            pixel_sizes=list(dict.fromkeys(each.size for each in pixels)),
            z_stacks=sum(each.z_planes > 1 for each in pixels),
            given_masks=sum(bool(record.given_masks) for record in records),
            sample_columns=list(dict.fromkeys(name for record in records for name in record.samples)),
            simulated=any(each.simulated for each in pixels),
        )

    def facts(self) -> dict[str, str]:
        """In words, by heading, leaving out what does not apply."""
        sizes = listing((f"{width:,} x {height:,}" for width, height in self.sizes), most=3)
        scales = (f"{size:.4g} µm" if size else "unknown, so sizes are in pixels" for size in self.pixel_sizes)
        facts = {
            "Images": f"{self.images:,}" + (f" ({sizes} px)" if self.sizes else " (cell tables, no pixels)"),
            "Plates": self.plates and f"{len(self.plates):,} ({listing(self.plates)})",
            "Wells": self.wells
            and f"{self.wells:,}, with {'up to ' * (self.sites > 1)}{counted(self.sites, 'site')} each",
            "Channels": self.channels and f"{len(self.channels)} ({listing(self.channels, most=60)})",
            "Pixel size": listing(scales, most=3),
            "Z-stacks": self.z_stacks and f"{counted(self.z_stacks, 'image')}, projected by their maximum",
            "Time points": self.time_points > 1 and f"{self.time_points:,}, kept apart as separate images",
            "Given masks": self.given_masks and f"for {counted(self.given_masks, 'image')}, used as they are",
            "Sample data": listing(self.sample_columns, most=20),
            "Origin": self.simulated and "simulated by Phenolens",
        }
        return {heading: str(text) for heading, text in facts.items() if text}


@dataclass(frozen=True)
class Checks:
    """What was corrected, flagged and excluded."""

    illumination: list[str]
    verdicts: Verdicts
    excluded_cells: int

    @property
    def excluded_fields(self) -> list[Problem]:
        return [Problem(*found) for found in self.verdicts.fields(EXCLUDE).items()]

    @property
    def flagged_fields(self) -> list[Problem]:
        """Those that are not excluded as well."""
        excluded = self.verdicts.fields(EXCLUDE)
        return [Problem(name, why) for name, why in self.verdicts.fields(FLAG).items() if name not in excluded]

    @property
    def problems(self) -> list[Problem]:
        notes = [Problem(each.rule.name, note) for each in self.verdicts.standing for note in each.finding.notes]
        return [*self.verdicts.unapplied, *notes]

    def facts(self) -> dict[str, str]:
        return {verdict.rule.name: str(verdict) for verdict in self.verdicts.standing}

    def summary(self) -> dict[str, object]:
        rules = {
            each.rule.name: {
                "action": each.rule.action,
                "about": each.finding.about,
                "fields": len(each.finding.fields or ()),
                "cells": sum(each.finding.cells.values()),
                "validation": each.finding.validation,
            }
            for each in self.verdicts.standing
        }
        return {
            "illumination": self.illumination,
            "rules": rules,
            "flagged_fields": {each.subject: each.reason for each in self.flagged_fields},
            "excluded_fields": {each.subject: each.reason for each in self.excluded_fields},
            "excluded_cells": self.excluded_cells,
        }


@dataclass(frozen=True)
class Overview:
    contents: Contents
    cells: int
    measured_images: int
    edits: int
    missing: list[Problem]
    """The folders that lack linked files."""
    problems: list[Problem]
    """All that needs a look, `missing` too."""
    left_out: list[Problem]
    """Files among the images that are something else, such as thumbnails."""
    checks: Checks

    def facts(self) -> dict[str, str]:
        cells = f"{self.cells:,}"
        if self.measured_images < self.contents.images:
            cells += f" ({self.measured_images:,} of {counted(self.contents.images, 'image')} measured)"
        if self.checks.excluded_cells:
            cells += f", of which {self.checks.excluded_cells:,} are excluded"
        light = {"Illumination": "; ".join(self.checks.illumination)} if self.checks.illumination else {}
        return (
            self.contents.facts()
            | light
            | {"Cells": cells}
            | self.checks.facts()
            | ({"Edits": f"{self.edits:,}"} if self.edits else {})
        )

    def summary(self) -> dict[str, object]:
        """As `info --json` and `summary.json` give it."""
        return {
            **vars(self.contents),
            "cells": self.cells,
            "measured_images": self.measured_images,
            "edits": self.edits,
            "problems": [str(problem) for problem in self.problems],
            "left_out": [str(problem) for problem in self.left_out],
            **self.checks.summary(),
            "format_version": FORMAT_VERSION,
        }


def info(study: PathLike) -> Overview:
    """What a study holds. No image is opened."""
    study = Study(study)
    records = study.images()
    counts = {name: count for name, done in study.current().items() if (count := cell_count(done)) is not None}
    verdicts, corrections = study.verdicts(), Counter(plate["how"] for plate in study.setting(ILLUMINATION) or ())
    light = [how + f" ({counted(plates, 'plate')})" * (len(corrections) > 1) for how, plates in corrections.items()]
    checks = Checks(light, verdicts, sum(verdicts.excluded_cells(counts).values()))
    missing = [
        Problem(str(folder), f"{counted(count, 'file')} missing. If moved, mend with `phenolens relink`.")
        for folder, count in Counter(path.parent for path in missing_files(records)).items()
    ]
    return Overview(
        contents=Contents.of(records),
        cells=sum(counts.values()),
        measured_images=len(counts),
        edits=len(study.edits.entries()),
        missing=missing,
        problems=missing + study.problems(PROBLEM) + checks.problems,
        left_out=study.problems(LEFT_OUT),
        checks=checks,
    )
