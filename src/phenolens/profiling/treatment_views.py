"""What stands behind a treatment's profile: its neighbours, features, wells and typical cells."""

from collections.abc import Sequence

import numpy as np
import polars as pl
from pydantic import BaseModel

from phenolens.columns import BORDER, PLATE, TIME, WELL, find_name
from phenolens.errors import InputError
from phenolens.files import PathLike
from phenolens.phenotyping.cells import CellAddress, Rows
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace
from phenolens.profiling.compare.metrics import find_metric
from phenolens.profiling.design import IS_CONTROL, NAME
from phenolens.profiling.kept import KeptProfiles, latest_profiles
from phenolens.profiling.table import CELL_COUNT
from phenolens.stats.robust import robust_spread
from phenolens.stats.sampling import thinned

_NEIGHBOURS, _FEATURES, _TYPICAL = 8, 8, 8
_SAMPLED_WELLS = 12


class Neighbour(BaseModel):
    name: str
    similarity: float
    """Or, with a metric of distance, the distance."""
    truth: str | None


class FeatureShift(BaseModel):
    feature: str
    shift: float
    """In standard deviations of the control wells."""
    q: float
    of_cells: bool
    """Whether the cell table has it."""


class TreatedWell(BaseModel):
    plate: str
    well: str
    time: str | None
    cells: int | None
    images: list[str]


class TreatmentView(BaseModel):
    name: str
    neighbours: list[Neighbour]
    """The nearest treatment of each of the nearest other compounds."""
    features: list[FeatureShift]
    wells: list[TreatedWell]
    typical: list[CellAddress]
    """Those nearest to its cells' medians in these features."""
    controls: list[CellAddress]
    """The same of the controls on its plates."""


def treatment_view(study: PathLike | Workspace, name: str) -> TreatmentView:
    """From the study's latest profiles."""
    now = Workspace.of(study).now()
    if not (kept := latest_profiles(now.cells.study.folder)):
        raise InputError(f"{now.cells.study.folder} has not been profiled. Run `phenolens profile`.")
    name = find_name(name, kept.consensus[NAME].to_list(), kind="treatment", where="the latest profiles")
    shifts = kept.contrast.features(name, _FEATURES).to_dicts() if kept.contrast else []
    features = [FeatureShift(**row, of_cells=row["feature"] in now.cells.schema) for row in shifts]
    places = kept.raw.select(pl.selectors.starts_with("Metadata_"))
    own, strata = places.filter(pl.col(NAME) == name), [PLATE, *kept.design.context]
    controls = places.filter(IS_CONTROL).join(own, strata, how="semi", nulls_equal=True, maintain_order="left")
    wells, telling = _wells(now, own), [each.feature for each in features if each.of_cells] or now.cells.markers
    return TreatmentView(
        name=name,
        neighbours=_neighbours(kept, name),
        features=features,
        wells=wells,
        typical=_typical(now, wells, telling, _TYPICAL),
        controls=_typical(now, _wells(now, controls), telling, _TYPICAL // 2),
    )


def _neighbours(kept: KeptProfiles, name: str) -> list[Neighbour]:
    metric, design, own = find_metric(kept.settings.similarity), kept.design, kept.consensus[NAME].index_of(name)
    assert own is not None
    others = kept.consensus.select(
        name=NAME,
        truth=design.truth or pl.lit(None),
        compound=design.compound,
        comparable=pl.all_horizontal(
            True, *(pl.col(each).eq_missing(pl.col(each).get(own)) for each in design.context)
        ),
        similarity=pl.Series(metric.between(kept.prepared[[own]], kept.prepared)[0]),
    ).filter("comparable", pl.col("compound") != pl.col("compound").get(own), pl.col("similarity").is_finite())
    nearest = others.sort("similarity", descending=True, maintain_order=True)
    nearest = nearest.unique("compound", keep="first", maintain_order=True).head(_NEIGHBOURS)
    sign = -1 if metric.is_distance else 1
    return [Neighbour(**row) for row in nearest.with_columns(pl.col("similarity") * sign).to_dicts()]


def _wells(now: Snapshot, places: pl.DataFrame) -> list[TreatedWell]:
    images: dict[tuple[str | None, ...], list[str]] = {}
    for record in now.cells.records.values():
        images.setdefault((record.plate, record.well, record.time), []).append(record.name)
    wells = []
    for row in places.iter_rows(named=True):
        plate, well, time = row[PLATE], row.get(WELL) or "", row.get(TIME)
        own = images.get((plate, well, time)) or images.get((None, well, time), [])
        wells.append(TreatedWell(plate=plate, well=well, time=time, cells=row.get(CELL_COUNT), images=own))
    return wells


def _typical(now: Snapshot, wells: Sequence[TreatedWell], features: Sequence[str], count: int) -> list[CellAddress]:
    """Of the cells that count towards a profile."""
    sampled = [wells[index] for index in thinned(np.arange(len(wells)), _SAMPLED_WELLS)]
    spans = [now.cells.images[name] for well in sampled for name in well.images if now.cells.records[name].pixels]
    rows: Rows = np.concatenate([np.arange(0), *(np.arange(span.start, span.stop) for span in spans)])
    if not features or not len(rows):
        return []
    columns = now.cells.take(rows, [*features, *([BORDER] if BORDER in now.cells.schema else [])])
    counting = now.included[rows] & ~columns.pop(BORDER, pl.Series([False])).fill_null(False).to_numpy()
    distances = np.zeros(counting.sum())
    for values in (column.cast(pl.Float64).to_numpy()[counting] for column in columns.values()):
        if (spread := robust_spread(values)) > 0:
            distances += np.nan_to_num(np.abs(values - np.nanmedian(values)) / spread, nan=3)
    return now.cells.addresses(rows[counting][np.argsort(distances, kind="stable")[:count]])
