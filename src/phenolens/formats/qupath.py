"""QuPath's GeoJSON."""

import json
import math
import uuid
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
import shapely
from pydantic_core import to_json
from shapely.geometry import shape
from shapely.geometry.base import BaseGeometry

from phenolens import limits
from phenolens.columns import IMAGE, LABEL, PREFIX, X, Y
from phenolens.errors import InputError, counted
from phenolens.files import atomic_path
from phenolens.formats.tables.dialects import CORNER_TO_CENTRE
from phenolens.formats.tables.keys import metadata_name
from phenolens.formats.tables.table import Table

IGNORED = "Ignore*"
"""The class of an area that QuPath leaves out of its measurements."""
CLASSIFICATION = f"{PREFIX}Classification"

_CELL_KINDS = ("cell", "detection", "PathCellObject", "PathDetectionObject")
_TILE_KINDS = ("tile", "PathTileObject")


@dataclass(frozen=True)
class Annotation:
    name: str
    """Its own name, or else its class."""
    colour: str | None
    ignored: bool
    image: str | None
    note: str
    outline: BaseGeometry


@dataclass
class Objects:
    """What a file holds. A cell is kept as its centre and its measurements."""

    where: str
    annotations: list[Annotation] = field(default_factory=list)
    rows: list[dict[str, Any]] = field(default_factory=list)
    skipped: Counter[str] = field(default_factory=Counter)

    @property
    def notes(self) -> list[str]:
        return [f"left out {counted(count, kind)}" for kind, count in self.skipped.items()]

    def cells(self) -> Table:
        if not self.rows:
            raise InputError(f"{self.where} has no cells or detections. Export those from QuPath too.")
        kinds = {name: isinstance(value, str) for row in self.rows for name, value in row.items()}
        limits.COLUMNS.check(len(kinds), self.where)
        schema = {name: pl.String if is_text else pl.Float64 for name, is_text in kinds.items()}
        return Table(pl.DataFrame(self.rows, schema=schema), self.where, tool="QuPath's GeoJSON")

    def take(self, item: dict[str, Any]) -> dict[str, Any] | None:
        """Called for each JSON object as soon as it is parsed, so that no cell's outline stays in memory."""
        if item.get("type") != "Feature":
            return item
        said = item.get("properties") or {}
        kind = str(said.get("objectType") or said.get("object_type") or item.get("id"))
        outline = shape(item["geometry"]) if item.get("geometry") else shapely.Polygon()
        group, extra = _class(said.get("classification")), said.get("metadata") or {}
        if kind in _TILE_KINDS:
            self.skipped["tile"] += 1
        elif kind in _CELL_KINDS and not outline.is_empty:
            centre = outline.centroid
            named = {IMAGE: extra.pop("image", None), LABEL: extra.pop("label", None), CLASSIFICATION: group}
            named |= {metadata_name(name): text for name, text in ({"Name": said.get("name")} | extra).items()}
            row = {name: str(text) for name, text in named.items() if text is not None}
            self.rows.append(
                row | {X: centre.x - CORNER_TO_CENTRE, Y: centre.y - CORNER_TO_CENTRE} | _measurements(said)
            )
        elif areas := [part for part in shapely.get_parts(shapely.get_parts(outline)) if _is_area(part)]:
            longest = shapely.get_num_coordinates(shapely.get_rings(areas)).max()
            limits.VERTICES.check(int(longest), f"An outline in {self.where}")
            ours = shapely.transform(shapely.MultiPolygon(areas), lambda points: points - CORNER_TO_CENTRE)
            name, note = str(said.get("name") or group or "Annotation"), str(extra.get("note", ""))
            image = str(extra["image"]) if "image" in extra else None
            self.annotations.append(Annotation(name, _colour(said), group == IGNORED, image, note, ours))
        else:
            self.skipped[outline.geom_type.lower() if not outline.is_empty else "empty object"] += 1
        return None


def read_objects(path: Path) -> Objects:
    """A collection of features, a list of them or one alone, of any QuPath since 0.2. NaN is read as missing."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Give the GeoJSON file that QuPath exported.")
    content, objects = path.read_bytes(), Objects(str(path))
    limits.check_nesting(content, path)
    try:
        json.loads(content, object_hook=objects.take)
    except (ValueError, TypeError, LookupError, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(f"{path} is not readable GeoJSON ({error}). Export the objects again.") from None
    if not objects.rows and not objects.annotations:
        raise InputError(f"{path} has no cells and no annotations with an area. Export the objects as GeoJSON.")
    limits.REGION_NAMES.check(len({each.name for each in objects.annotations}), path)
    return objects


def read_detections(path: Path) -> Table:
    return read_objects(path).cells()


def geometries(shapes: Any) -> list[str | None]:
    """An array of shapes in our pixels, each as the text of QuPath's."""
    return list(shapely.to_geojson(shapely.transform(shapes, lambda points: points + CORNER_TO_CENTRE)))


def feature(key: str, geometry: str, properties: Mapping[str, Any], nucleus: str | None = None) -> str:
    """Strict JSON. The same `key` gives the same id."""
    beside = f',"nucleusGeometry":{nucleus}' if nucleus else ""
    said = to_json(properties, inf_nan_mode="null").decode()  # Several times as fast as `json`, on floats.
    name = uuid.uuid5(uuid.NAMESPACE_OID, key)
    return f'{{"type":"Feature","id":"{name}","geometry":{geometry}{beside},"properties":{said}}}'


def classification(name: str, colour: str) -> dict[str, Any]:
    return {"name": name, "color": list(bytes.fromhex(colour[1:]))}


def write_features(path: Path, features: Iterable[str]) -> None:
    """A feature on each line, written as they come."""
    with atomic_path(path) as temporary, temporary.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        file.writelines(f"{',' * bool(index)}\n{text}" for index, text in enumerate(features))
        file.write("\n]}\n")


def _is_area(part: BaseGeometry) -> bool:
    return isinstance(part, shapely.Polygon) and 0 < float(part.length) < math.inf


def _class(said: Any) -> str | None:
    if isinstance(said, dict):
        return said.get("name") or ": ".join(said.get("names", ())) or None
    return ": ".join(said) if isinstance(said, list) else said


def _colour(said: Mapping[str, Any]) -> str | None:
    for holder in (said, said.get("classification")):
        if isinstance(holder, dict) and (colour := holder.get("color", holder.get("colorRGB"))) is not None:
            return f"#{colour & 0xFFFFFF:06x}" if isinstance(colour, int) else f"#{bytes(colour[:3]).hex():0<6}"
    return None


def _measurements(said: Mapping[str, Any]) -> dict[str, float]:
    given = said.get("measurements") or {}
    pairs = given.items() if isinstance(given, dict) else ((each["name"], each["value"]) for each in given)
    return {str(name): math.nan if value is None else float(value) for name, value in pairs}
