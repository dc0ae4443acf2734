"""AnnData's `.h5ad`, as scanpy, scimap and SpatialData expect it."""

import json
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from phenolens import limits
from phenolens.columns import IMAGE, LABEL, PREFIX, X, Y, bare, unique_names
from phenolens.errors import InputError, listing
from phenolens.files import atomic_path
from phenolens.formats.tables.reading import from_pandas
from phenolens.formats.tables.table import Table

if TYPE_CHECKING:
    import pandas as pd

_SCIMAP = {IMAGE: "imageid", LABEL: "CellID", X: "X_centroid", Y: "Y_centroid"}
_OURS, _LINK, _REGION = "phenolens", "spatialdata_attrs", "region"
_VALUES_IN_A_CHUNK = 2**16


def read_h5ad(path: Path) -> Table:
    """`obs`, the positions and the matrix. That of `raw` is taken if there is one, as `X` is then a transformed one."""
    import anndata
    from scipy.sparse import issparse

    try:
        with warnings.catch_warnings(action="ignore"):  # About old layouts, and names that repeat.
            stored = anndata.read_h5ad(path)
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is not a readable AnnData file ({error}). Save it again.") from None
    measured = stored if stored.raw is None else stored.raw
    limits.COLUMNS.check(measured.n_vars, path)
    ours = stored.uns.get(_OURS, {})
    parts = [_observations(stored, json.loads(ours.get("columns", "{}")))]
    if measured.X is not None and measured.n_vars:
        matrix = measured.X.toarray() if issparse(measured.X) else np.asarray(measured.X)
        parts.insert(0, pl.DataFrame(matrix, schema=unique_names(list(map(str, measured.var_names))), orient="row"))
    columns = [column for part in parts for column in part]
    frame = pl.DataFrame(list(map(pl.Series.alias, columns, unique_names([column.name for column in columns]))))
    markers = frame.columns[: measured.n_vars] if len(parts) > 1 and (not ours or "all_markers" in stored.uns) else []
    table = Table(frame, str(path), tool="AnnData", markers=tuple(markers), microns=ours.get("unit") == "µm")
    unread = [
        *["X (raw is read)"] * (stored.raw is not None and not ours),
        *(f"layers/{name}" for name in stored.layers if name and not (ours and name == "log")),  # None is X.
        *(f"obsm/{name}" for name in stored.obsm if name != "spatial"),
    ]
    return table.noting(f"left out {listing(unread)}") if unread else table


def _observations(stored: Any, originals: Mapping[str, str]) -> pl.DataFrame:
    obs, link = from_pandas(stored.obs.reset_index(drop=True)), stored.uns.get(_LINK, {})
    if originals:
        obs = obs.drop(_REGION, strict=False).rename(dict(originals), strict=False)
    else:
        keys = {link.get("region_key"): IMAGE, link.get("instance_key"): LABEL}
        obs = obs.rename({old: new for old, new in keys.items() if old in obs.columns and new not in obs.columns})
        if not link and "CellID" not in obs.columns:
            obs = pl.DataFrame([pl.Series(f"{PREFIX}Cell_Name", list(map(str, stored.obs_names))), *obs])
    if "spatial" in stored.obsm and X not in obs.columns:
        points = np.asarray(stored.obsm["spatial"], np.float64)
        obs = obs.with_columns(pl.Series(X, points[:, 0]), pl.Series(Y, points[:, 1]))
    return obs


def write_h5ad(
    pieces: Iterable[pl.DataFrame],
    path: Path,
    *,
    variables: Sequence[str],
    markers: bool,
    unit: str,
    colours: Mapping[str, Mapping[str, str]],
) -> None:
    """Cells in the standard columns. `variables` go into the matrix, a piece at a time, and the rest into `obs`.

    If they are `markers`, scimap's `log` layer is written too. `colours` are by column and class.
    """
    import h5py
    import pandas as pd
    from anndata.io import write_elem

    # Through a Python file, a full disk is an ordinary OSError.
    with atomic_path(path) as temporary, temporary.open("w+b") as stream, h5py.File(stream, "w") as file:
        file.attrs.update({"encoding-type": "anndata", "encoding-version": "0.1.0"})
        for group in ("layers", "obsp", "varm", "varp"):
            write_elem(file, group, {})
        matrices = [_growing(file, name, len(variables)) for name in ("X", "layers/log")[: 1 + markers]]
        rest = []
        for piece in pieces:
            values = piece[list(variables)].cast(pl.Float64).to_numpy()
            for matrix in matrices:
                matrix.resize(len(matrix) + piece.height, axis=0)
                with np.errstate(invalid="ignore", divide="ignore"):
                    matrix[len(matrix) - piece.height :] = values if matrix is matrices[0] else np.log1p(values)
            rest.append(piece.drop(variables))
        cells, var = pl.concat(rest), pd.DataFrame(index=pd.Index(variables, dtype=object))
        obs, uns = _annotations(cells, colours)
        uns[_OURS]["unit"] = unit
        write_elem(file, "obs", obs)
        write_elem(file, "var", var)
        write_elem(file, "obsm", {"spatial": cells[X, Y].to_numpy()} if X in cells.columns else {})
        write_elem(file, "uns", uns | ({"all_markers": list(variables)} if markers else {}))
        raw = file.create_group("raw")  # scimap reads it. A second name for the matrix takes no space.
        raw.attrs.update({"encoding-type": "raw", "encoding-version": "0.1.0"})
        raw["X"] = file["X"]
        write_elem(raw, "var", var)
        write_elem(raw, "varm", {})


def allowed_names(names: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """Names by SpatialData's rules: letters, digits and `_.-`, no leading `__`, and none alike but for letter case.

    >>> list(allowed_names(["DAPI (1)", "CD4/CD8", "dapi_1", "__x", "_index"]).values())
    ['DAPI_1', 'CD4_CD8', 'dapi_1_2', 'x', 'index']
    """
    used, allowed = {name.casefold() for name in taken}, {}
    for name in names:
        stem = candidate = re.sub(r"[^\w.-]+", "_", bare(name)).strip("_.") or "unnamed"
        number = 1
        while candidate.casefold() in used:
            number += 1
            candidate = f"{stem}_{number}"
        used.add(candidate.casefold())
        allowed[name] = candidate
    return allowed


def _growing(file: Any, name: str, width: int) -> Any:
    chunks = (1 + _VALUES_IN_A_CHUNK // width, width)
    matrix = file.create_dataset(name, (0, width), np.float64, maxshape=(None, width), chunks=chunks)
    matrix.attrs.update({"encoding-type": "array", "encoding-version": "0.2.0"})
    return matrix


def _annotations(
    cells: pl.DataFrame, colours: Mapping[str, Mapping[str, str]]
) -> tuple["pd.DataFrame", dict[str, Any]]:
    """`obs` and `uns`. The label has a column of its own, since rows' names are text."""
    has_centroids = _SCIMAP[X] in cells.columns
    names = {
        ours: theirs
        for ours, theirs in _SCIMAP.items()
        if ours in cells.columns and not (has_centroids and ours in (X, Y))
    }
    others = [name for name in cells.columns if name not in _SCIMAP]
    names |= allowed_names(others, [*names.values(), _REGION])
    images = cells[IMAGE].unique(maintain_order=True)
    regions = {image: f"{name}_cells" for image, name in allowed_names(images).items()}
    table = pl.DataFrame([cells[ours].alias(theirs) for ours, theirs in names.items()])
    table = table.with_columns(
        cells[IMAGE].replace(regions).alias(_REGION),
        *(column.cast(pl.String) for column in table if column.dtype == pl.Boolean and column.has_nulls()),
    )
    obs = table.to_pandas().astype({name: "category" for name, kind in table.schema.items() if kind == pl.String})
    obs.index = (cells[IMAGE] + "_" + cells[LABEL].cast(pl.String)).to_list()
    link = {"region": list(regions.values()), "region_key": _REGION, "instance_key": _SCIMAP[LABEL]}
    uns: dict[str, Any] = {_LINK: link, _OURS: {"columns": json.dumps({new: old for old, new in names.items()})}}
    for name in colours.keys() & names.keys():
        if classes := list(obs[names[name]].cat.categories):
            uns[f"{names[name]}_colors"] = [colours[name][each] for each in classes]
    return obs, uns
