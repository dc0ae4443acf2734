"""An MCMICRO project: which image, masks and table belong together."""

import re
from dataclasses import dataclass
from pathlib import Path

from phenolens.errors import Problem
from phenolens.formats.images import image_stem, is_image, natural_key

# Each in order of preference.
_STAGES = ("dearray", "background", "registration")
_CELL_MASKS = ("cell", "cellmask", "cellring", "cellringmask")
_NUCLEAR_MASKS = ("nuclei", "nucleimask", "nucleiring", "nucleiringmask")
_OWN_NUMBERS = ("mesmer", "cellpose")
"""These number nuclei apart from cells, where S3segmenter grows each cell from its nucleus."""


@dataclass(frozen=True)
class Sample:
    """A slide, or a core of a tissue microarray."""

    name: str
    image: Path
    cells: Path | None
    nuclei: Path | None
    table: Path | None


@dataclass(frozen=True)
class Project:
    markers: Path | None
    samples: list[Sample]
    left_out: list[Problem]


@dataclass(frozen=True)
class _Result:
    """A mask or a table."""

    method: str
    compartment: str
    path: Path

    @property
    def rank(self) -> tuple[int, str]:
        kinds = (*_CELL_MASKS, *_NUCLEAR_MASKS)
        return kinds.index(self.compartment) if self.compartment in kinds else len(kinds), self.method


def find_projects(folder: Path, problems: list[Problem]) -> list[Project]:
    """The folder's own project, or those of a cohort's folder. Other images among those are added to `problems`."""
    if own := _project(folder):
        return [own]
    entries = sorted(folder.glob("[!.]*"), key=lambda path: natural_key(path.name))
    found = {path: project for path in entries if path.is_dir() and (project := _project(path))}
    for path in entries if found else ():
        if path not in found and (is_image(path) or any(map(is_image, path.rglob("*")))):
            problems.append(Problem(str(path), "left out, as it lies among MCMICRO projects. Add it on its own."))
    return list(found.values())


def _project(folder: Path) -> Project | None:
    """The project in a folder, if it is one and has come as far as a stitched image."""
    images = next(filter(None, (_images(folder / stage) for stage in _STAGES)), [])
    signs = ("markers.csv", "segmentation", "quantification")
    if not images or not any((folder / name).exists() for name in signs):
        return None
    tables = sorted(folder.glob("quantification/[!.]*.csv"))
    masks = [mask for place in sorted(folder.glob("segmentation/*/")) for mask in _images(place)]
    cores = images[0].parent.name == "dearray"
    samples = [_sample(image, f"{folder.resolve().name}_" * cores, tables, masks) for image in images]
    used = {path for each in samples for path in (each.cells, each.nuclei, each.table)}
    reason = "of another method or compartment, or of no image; to use it, give it with --mask and --cells"
    left_out = [Problem(str(path), reason) for path in (*tables, *masks) if path not in used]
    # Subtracting the background can remove channels, and then lists those that are left.
    lists = [] if images[0].parent.name == "registration" else [folder / "background" / "markers_bs.csv"]
    return Project(next(filter(Path.is_file, [*lists, folder / "markers.csv"]), None), samples, left_out)


def _images(folder: Path) -> list[Path]:
    return sorted(filter(is_image, folder.glob("[!.]*")), key=lambda path: natural_key(path.name))


def _sample(image: Path, prefix: str, all_tables: list[Path], all_masks: list[Path]) -> Sample:
    name = image_stem(image).removesuffix("_backsub")
    own = rf"(?:(?P<before>[^-]+)-{re.escape(name)}(?:_backsub)?|{re.escape(name)}(?:_backsub)?--(?P<after>[^_]+))"
    tables = [
        _Result(found["before"] or found["after"], (found["mask"] or "cell").lower(), path)
        for path in all_tables
        if (found := re.fullmatch(rf"{own}(?:_(?P<mask>[A-Za-z]+))?", path.stem))
    ]
    masks = [
        _Result(found["before"] or found["after"], image_stem(path).lower(), path)
        for path in all_masks
        if (found := re.fullmatch(own, path.parent.name))
    ]
    first = min(tables or masks, key=lambda each: each.rank, default=None)
    if first is None:
        return Sample(prefix + name, image, None, None, None)
    by_kind = {mask.compartment.removesuffix("mask"): mask.path for mask in masks if mask.method == first.method}
    measured, table = by_kind.get(first.compartment.removesuffix("mask")), first.path if tables else None
    if first.compartment in _NUCLEAR_MASKS:
        return Sample(prefix + name, image, None, measured, table)
    nuclei = by_kind.get("nuclei") if measured and not first.method.startswith(_OWN_NUMBERS) else None
    return Sample(prefix + name, image, measured, nuclei, table)
