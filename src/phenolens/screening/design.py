"""The part that each well plays in a screen: its role, its assay, its treatment and its dose."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from phenolens.columns import PLATE, TIME
from phenolens.errors import InputError
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.screening.controls import NEGATIVE, OMITTED, POSITIVE, ROLE, SAMPLE, well_roles
from phenolens.screening.doses import dose_columns, read_doses
from phenolens.screening.layout import COLUMN, ROW, Layout, layout_of
from phenolens.screening.settings import ScreenSettings

NUMBER, ASSAY, TREATMENT, DOSE, UNIT, GENE = "number", "assay", "treatment", "dose", "unit", "gene"
EXPERIMENT = [ASSAY, TIME]
"""Wells are compared, and learned from, only if they agree in these."""
PART = [PLATE, *EXPERIMENT]
"""Wells that share their controls."""


@dataclass(frozen=True)
class Design:
    wells: pl.DataFrame
    """The layout's, with `NUMBER` (the row), `ROLE`, `ASSAY`, `TREATMENT`, `DOSE`, `UNIT` and `GENE`."""
    layout: Layout
    columns: list[str]
    """Those that the design was read from."""

    @classmethod
    def of(cls, now: Snapshot, settings: ScreenSettings) -> "Design":
        if settings.gene and not settings.treatment:
            raise InputError(
                "--gene needs --treatment COL, the column that names each siRNA or guide, so that replicates do not "
                "count as two reagents. If each of a gene's wells holds another one, give --treatment well."
            )
        layout = layout_of(now.cells)
        roles = well_roles(now, settings.positive, settings.negative)
        for role in (POSITIVE, NEGATIVE):
            if role not in roles:
                raise InputError(f"No well is a {role} control. Give --{role} COL=VAL, or mark some in the workbench.")
        blank = pl.repeat(None, len(roles), dtype=pl.String, eager=True)
        typed = {ASSAY: settings.assay, TREATMENT: settings.treatment, DOSE: settings.dose, GENE: settings.gene}
        given = {part: blank if name is None else layout.column(now.cells, name) for part, name in typed.items()}
        doses, units = read_doses(layout, given[DOSE], given[TREATMENT]) if settings.dose else (blank, blank)
        wells = layout.wells.with_row_index(NUMBER).with_columns(
            roles, **given | {DOSE: doses.cast(pl.Float64), UNIT: units}
        )
        return cls(wells, layout, [column.name for column in given.values()])

    def order_in(self, part: pl.DataFrame) -> str | None:
        """What the plate map shows of order among a part's samples, which row and column effects would swallow."""
        samples = part.filter(pl.col(ROLE) == SAMPLE)
        dosed = samples.filter(pl.col(DOSE) > 0, pl.col(TREATMENT).is_not_null())
        if dosed.select(pl.col(DOSE).n_unique().over(TREATMENT).mean() >= 3).item():
            return "it holds dose series"
        for name in (DOSE, *dose_columns(self.layout), TREATMENT, GENE):
            if _in_lines(samples.drop_nulls(name), name):
                return f"its rows or columns are ordered by {name if name in (TREATMENT, GENE) else DOSE}"
        return None


def parts(wells: pl.DataFrame, keys: list[str] = PART) -> Iterator[tuple[str, pl.DataFrame]]:
    """Each group of wells, with its name for a message."""
    blanks = {ASSAY: "wells with no assay"} if ASSAY in keys and wells[ASSAY].count() else {}
    for key, part in wells.group_by(keys, maintain_order=True):
        values = {name: value or blanks.get(name) for name, value in zip(keys, key, strict=True)}
        words = (f"time {value}" if name == TIME else value for name, value in values.items() if value)
        yield ", ".join(words) or "The screen", part


def taking_part(wells: pl.DataFrame) -> pl.DataFrame:
    """Those that are not omitted."""
    return wells.filter(pl.col(ROLE) != OMITTED)


def _in_lines(samples: pl.DataFrame, name: str) -> bool:
    """Whether most wells lie in a row or column that their own value fills half of, though it is rare elsewhere."""
    rare = pl.len().over(name) <= pl.len() * 0.5

    def fills(line: str) -> pl.Expr:
        alike = pl.len().over(line, name)
        chance = pl.len().over(name) / pl.len() * pl.len().over(line)
        return (alike >= 3) & (alike >= 0.4 * pl.len().over(line)) & (alike >= 2 * chance)

    return bool(samples.height and samples.select((rare & (fills(ROW) | fills(COLUMN))).mean() > 0.5).item())
