"""Read-outs per patient, and comparisons between groups with the patient as the unit."""

import polars as pl

from phenolens.columns import IMAGE, TIME, bare
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.stats.rank_tests import compare_groups, q_values
from phenolens.tissue.maps import CellMaps

UNIT = ["patient", "group"]


def cohort_of(now: Snapshot, cells: CellMaps, patient: str, group: str | None) -> tuple[pl.DataFrame, list[Problem]]:
    """Each image's patient and group, and the images that have none."""
    images = pl.DataFrame(
        {
            IMAGE: [each.image for each in cells.maps],
            "patient": _per_image(now, cells, patient),
            "group": _per_image(now, cells, group) if group else "all",
            "time": _per_image(now, cells, TIME) if TIME in now.cells.schema else "",
        }
    )
    unknown = images.filter(pl.any_horizontal(pl.col(UNIT).is_null()))[IMAGE]
    known = images.drop_nulls(UNIT)
    if known.n_unique(UNIT) < known.n_unique([*UNIT, "time"]):
        raise InputError(
            "A patient has several time points. Compare them with --compare Time, or keep one with --within."
        )
    if group:
        groups, patients = known["group"].n_unique(), known["patient"].n_unique()
        if groups < 2:
            raise InputError(f"{bare(group)} has {counted(groups, 'group')}. A comparison needs two or more.")
        if known.n_unique(UNIT) not in (patients, patients * groups):
            twice = known.unique(UNIT).filter(pl.col("patient").is_duplicated())["patient"].unique().sort()
            raise InputError(
                f"Some patients are in several groups of {bare(group)} ({listing(twice)}), and others are not. "
                "Compare patients who are each in one group, or each in all."
            )
    problem = Problem(
        "Patients", f"left out {counted(len(unknown), 'image')} with no patient or group: {listing(unknown)}"
    )
    return known.drop("time"), [problem] if len(unknown) else []


def per_patient(
    cohort: pl.DataFrame, counts: pl.DataFrame, enrichment: pl.DataFrame, neighbourhoods: pl.DataFrame
) -> pl.DataFrame:
    """A row for each patient, group, kind of read-out and subject. A patient's cells and contacts are pooled."""
    whole = counts.filter(pl.col("region").is_null())
    cells, measured = pl.col("cells"), pl.col("area").is_not_null()
    observed, expected = pl.col("observed").sum(), pl.col("expected").sum()
    pair = pl.format("{} beside {}", "class", "neighbour")
    readouts = {
        "fraction": (whole, pl.col("class"), cells.sum()),
        "density": (whole, pl.col("class"), cells.filter(measured).sum() / pl.col("area").sum()),
        "enrichment": (enrichment.drop_nulls("z"), pair, ((observed + 0.5) / (expected + 0.5)).log(2)),
        "neighbourhood": (neighbourhoods, pl.col("neighbourhood"), cells.sum()),
    }
    tables = []
    for readout, (table, subject, value) in readouts.items():
        joined = table.join(cohort, on=IMAGE, maintain_order="left").with_columns(
            readout=pl.lit(readout), subject=subject
        )
        pooled = joined.group_by(*UNIT, "readout", "subject", maintain_order=True).agg(value=value.cast(pl.Float64))
        shares = readout in ("fraction", "neighbourhood")
        tables.append(pooled.with_columns(pl.col("value") / pl.col("value").sum().over(UNIT)) if shares else pooled)
    return pl.concat(tables).fill_nan(None)


def comparisons(patients: pl.DataFrame) -> pl.DataFrame:
    """A rank test of each read-out, paired if every patient is in every group. `q` is within a kind of read-out."""
    units = patients.select(UNIT).unique().sort(UNIT)
    groups, paired = units["group"].unique().sort().to_list(), units["patient"].is_duplicated().any()
    rows = []
    for (readout, subject), table in patients.partition_by("readout", "subject", as_dict=True).items():
        values = units.join(table, on=UNIT, how="left", maintain_order="left")
        samples = [values.filter(pl.col("group") == group)["value"] for group in groups]
        test, p = compare_groups([sample.to_numpy() for sample in samples], paired=paired)
        row = {"readout": readout, "subject": subject, "test": test, "p": p}
        for group, sample in zip(groups, samples, strict=True):
            row |= {f"patients_{group}": sample.count(), f"median_{group}": sample.median()}
        rows.append(row)
    tested = pl.DataFrame(rows, infer_schema_length=None).partition_by("readout")
    adjusted = pl.concat(table.insert_column(4, pl.Series("q", q_values(table["p"]))) for table in tested)
    return adjusted.fill_nan(None).sort("p", nulls_last=True, maintain_order=True)


def _per_image(now: Snapshot, cells: CellMaps, typed: str) -> pl.Series:
    column = now.cells.column(typed)
    text = column.fill_nan(None).cast(pl.String).str.strip_suffix(".0") if column.dtype.is_float() else column
    values = [text.gather(each.rows).cast(pl.String).unique() for each in cells.maps]
    if mixed := [each.image for each, found in zip(cells.maps, values, strict=True) if len(found) > 1]:
        raise InputError(
            f"{bare(column.name)} has several values within {listing(mixed)}. Name a column of the samples."
        )
    return pl.concat(values)
