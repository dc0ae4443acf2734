"""What a screen found, as it is handed back, written out and kept in the study."""

import io
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from phenolens.columns import PLATE, TIME, WELL
from phenolens.errors import Problem, counted
from phenolens.report import Report, Reported
from phenolens.screening.curves import FITTED
from phenolens.screening.design import ASSAY, DOSE, GENE, TREATMENT, UNIT
from phenolens.screening.figures import ROC, curve_name, ec50_words
from phenolens.screening.hits import NUMBERS
from phenolens.screening.report import screen_report
from phenolens.screening.settings import ScreenSettings
from phenolens.study.results import keep_result, kept_result

WHOLE_PLATE = "all"
_SPELLED_OUT = 4  # Of more plates or curves, the facts give only a summary.
_DESCRIPTION = "screen.json"
_OPTIONAL = (TIME, ASSAY, TREATMENT, DOSE, UNIT, GENE)
_FIRST = (PLATE, WELL, *_OPTIONAL)


@dataclass(frozen=True)
class ScreenResult(Reported):
    """The scores of the wells, the quality of the plates, the hits and the dose curves."""

    readout: str
    settings: ScreenSettings
    frames: dict[str, pl.DataFrame]
    """`tables` with all their columns. `NUMBERS` holds the rows in `wells` that a treatment or a curve is of."""
    problems: list[Problem]
    revision: tuple[int, int]
    """The study's, when it was screened."""
    seed: int = 0
    report: Path | None = None

    @property
    def tables(self) -> dict[str, pl.DataFrame]:
        """`hits`, `wells`, `plates` and `treatments`; where asked for, `genes`, `classes`, `curves`, `comparison`."""
        frames = {"hits": self.frames["treatments"].filter("hit"), **self.frames}
        unused = [name for name in _OPTIONAL if not self.frames["wells"][name].count()]
        tables = {title: frame.drop(NUMBERS, *ROC, *unused, strict=False) for title, frame in frames.items()}
        return {
            title: table.select(*(name for name in _FIRST if name in table.columns), pl.exclude(_FIRST))
            for title, table in tables.items()
        }

    @property
    def tested(self) -> str:
        """How many tests there were, and of what."""
        treatments = self.frames["treatments"].drop_nulls("p")
        if treatments[DOSE].count():
            return counted(treatments.height, "treatment") + " and doses" * (treatments.height > 1)
        return counted(treatments.height, "treatment" if treatments[TREATMENT].count() else "well")

    @property
    def ec50s(self) -> str:
        """In words, if there are only a few."""
        fitted = self.frames["curves"].filter(fit=FITTED).to_dicts() if "curves" in self.frames else []
        each = (f"{ec50_words(curve)} for {curve_name(curve)}" for curve in fitted)
        return "; ".join(each) if len(fitted) <= _SPELLED_OUT else ""

    def by_plate(self, *columns: str) -> dict[str, dict[str, object]]:
        """A column of `plates`, or a list of several, by plate and then by assay and time."""
        found: dict[str, dict[str, object]] = {}
        for plate, assay, time, *values in self.frames["plates"].select(PLATE, ASSAY, TIME, *columns).rows():
            part = (assay or WHOLE_PLATE) + (f", time {time}" if time else "")
            found.setdefault(plate, {})[part] = values if len(columns) > 1 else values[0]
        return found

    def facts(self) -> dict[str, str]:
        wells, treatments = self.frames["wells"], self.frames["treatments"]
        hits = f"{treatments['hit'].sum():,} of {self.tested}"
        cells, plates = counted(int(wells["scored_cells"].sum()), "cell"), counted(wells[PLATE].n_unique(), "plate")
        facts = {
            "Read-out": self.readout,
            "Scored": f"{cells} in {counted(wells['score'].count(), 'well')} of {plates}",
            "Z'": self._z_primes(),
            "Hits": f"{hits}, at a false-discovery rate of {100 * self.settings.rate:g}%",
        }
        if (genes := self.frames.get("genes")) is not None:
            facts["Genes"] = f"{genes['hit'].sum():,} of {genes.height:,} have two reagents that act"
        if (curves := self.frames.get("curves")) is not None:
            facts["Curves"] = f"{(curves['fit'] == FITTED).sum():,} of {curves.height:,} fitted"
        if self.ec50s:
            facts["EC50"] = self.ec50s
        return facts | ({"Report": str(self.report)} if self.report else {})

    def as_report(self) -> Report:
        return screen_report(self)

    def keep(self, study: Path, files: Mapping[str, bytes]) -> None:
        described = self.readout, asdict(self.settings), [asdict(each) for each in self.problems], self.revision
        stored = {_DESCRIPTION: json.dumps(described).encode(), **files}
        for title, frame in self.frames.items():
            frame.write_parquet(encoded := io.BytesIO())
            stored[f"{title}.parquet"] = encoded.getvalue()
        keep_result(study, "screen", stored)

    @classmethod
    def kept(cls, study: Path) -> "ScreenResult":
        """The study's latest screen."""
        files = kept_result(study, "screen", (_DESCRIPTION, ".parquet"))
        readout, settings, problems, revision = json.loads(files.pop(_DESCRIPTION))
        frames = {Path(name).stem: pl.read_parquet(content) for name, content in files.items()}
        return cls(readout, ScreenSettings(**settings), frames, [Problem(**each) for each in problems], tuple(revision))

    def _z_primes(self) -> str:
        known = self.frames["plates"].drop_nulls("z_prime")
        if known.height > _SPELLED_OUT:
            low, middle, high = (known["z_prime"].quantile(share, "linear") for share in (0, 0.5, 1))
            return f"{middle:.2f} in the median, from {low:.2f} to {high:.2f}"
        telling = [name for name in (PLATE, ASSAY, TIME) if self.frames["plates"][name].n_unique() > 1]
        each = (
            f"{row['z_prime']:.2f} ({row['z_prime_low']:.2f} to {row['z_prime_high']:.2f})"
            + (f" for {', '.join(row[name] or WHOLE_PLATE for name in telling)}" if telling else "")
            for row in known.to_dicts()
        )
        return "; ".join(each) or "unknown, for want of controls that can show it"
