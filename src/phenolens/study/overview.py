"""What a study holds, in numbers."""

from collections import Counter
from dataclasses import dataclass

from phenolens.columns import IMAGE
from phenolens.display import Described
from phenolens.errors import Problem, StorageError, counted, listing
from phenolens.files import PathLike
from phenolens.study.catalogue import FORMAT_VERSION
from phenolens.study.contents import Contents
from phenolens.study.study import ILLUMINATION, LEFT_OUT, PROBLEM, Study
from phenolens.study.verdicts import EXCLUDE, FLAG, Verdicts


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
        return {verdict.rule.heading: str(verdict) for verdict in self.verdicts.standing}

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
class Overview(Described):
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

    def shown(self) -> dict[str, str]:
        lists = {"Left out": self.left_out, "Problems": self.problems}
        return self.facts() | {heading: listing(map(str, own), 5) for heading, own in lists.items() if own}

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
    index = study.index()
    counts = index.counts.drop_nulls("cells")
    verdicts, corrections = study.verdicts(), Counter(plate["how"] for plate in study.setting(ILLUMINATION) or ())
    light = [how + f" ({counted(plates, 'plate')})" * (len(corrections) > 1) for how, plates in corrections.items()]
    judged = dict(counts.select(IMAGE, "cells").iter_rows()) if verdicts.acting(EXCLUDE) else {}
    checks = Checks(light, verdicts, sum(verdicts.excluded_cells(judged).values()))
    try:
        missing = [
            Problem(str(folder), f"{counted(count, 'file')} missing. If moved, mend with `phenolens relink`.")
            for folder, count in Counter(path.parent for path in index.missing_files()).items()
        ]
    except StorageError as error:  # The tables are still of use.
        missing = [Problem("Images", str(error))]
    return Overview(
        contents=index.contents,
        cells=int(counts["cells"].sum()),
        measured_images=len(counts),
        edits=study.edits.count(),
        missing=missing,
        problems=missing + study.problems(PROBLEM) + checks.problems,
        left_out=study.problems(LEFT_OUT),
        checks=checks,
    )
