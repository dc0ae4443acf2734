"""Finding single-cell crops: one folder for each sample, and further columns in the files' names."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from phenolens.columns import FILE, IDENTIFIERS, PREFIX, SAMPLE, WELL
from phenolens.errors import InputError, Problem, listing
from phenolens.formats.discovery.folders import image_files, telling_folder
from phenolens.formats.discovery.names import digest, safe_name, told_apart
from phenolens.formats.discovery.namings import Naming, custom_naming
from phenolens.formats.images import natural_key
from phenolens.formats.tables.keys import metadata_name
from phenolens.wells import parse_well, well_at

Columns = dict[str, str | None]


@dataclass(frozen=True)
class FoundCrops:
    samples: dict[str, dict[Path, Columns]] = field(default_factory=dict)
    """By sample, its files in the order of their names, each with what the pattern read in it."""
    left_out: list[Problem] = field(default_factory=list)


def discover_crops(paths: Sequence[Path], *, pattern: str | None = None, exclude: Sequence[Path] = ()) -> FoundCrops:
    """A crop's sample is its folder, or the pattern's group `sample`. Folders of the same name are kept apart."""
    naming = None if pattern is None else _checked(custom_naming(pattern))
    files, left_out = _files(paths, exclude)
    grouped: dict[Path | str, dict[Path, Columns]] = defaultdict(dict)
    folder_of = cache(telling_folder)
    for path in files:
        columns = _columns(naming, path) if naming else {}
        if columns is None:
            left_out.append(Problem(str(path), "its name does not match the pattern"))
        else:
            grouped[columns.pop(SAMPLE, None) or folder_of(path.parent)][path] = columns
    if not grouped:
        raise InputError(f"The pattern '{pattern}' matches none of the crops, such as {files[0].name}. Correct it.")
    names = told_apart({key: safe_name(key if isinstance(key, str) else key.name) for key in grouped}, _longer_names)
    return FoundCrops({names[key]: own for key, own in grouped.items()}, left_out)


def _files(paths: Sequence[Path], exclude: Sequence[Path]) -> tuple[list[Path], list[Problem]]:
    files: dict[Path, None] = {}
    left_out, real = [], cache(Path.resolve)
    for root in paths:
        if not root.exists():
            raise InputError(f"{root} does not exist. Check the path.")
        if not root.is_dir():
            way_out = "Unpack it, and give" if root.suffix.lower() == ".zip" else "With --crops, give"
            raise InputError(f"{root} is a file. {way_out} a folder of crops, or one with a folder for each sample.")
        found, others = image_files(root, exclude)
        if not found:
            raise InputError(f"{root} holds no images. Give a folder of crops, or one with a folder for each sample.")
        files |= dict.fromkeys(real(path.parent) / path.name for path in found)
        left_out += others
        filled = {path.parts[len(root.parts)] for path in found}
        empty = [each for each in sorted(root.iterdir()) if each.name not in filled and each.is_dir()]
        left_out += [
            Problem(str(each), "the folder holds no crops")
            for each in empty
            if each.name[0] not in "._" and real(each) not in map(real, exclude)
        ]
    return sorted(files, key=lambda path: (natural_key(path.name), str(path))), left_out


def _checked(naming: Naming) -> Naming:
    groups = naming.pattern.groupindex
    if layers := [group for group in groups if naming.part(group) in ("channel", "z")]:
        raise InputError(
            f"The pattern has the group {listing(layers)}, but with --crops each file is one cell. "
            "Save each cell's channels in one TIFF, or rename the group to keep it as a column."
        )
    return naming


def _columns(naming: Naming, path: Path) -> Columns | None:
    if not (match := naming.search(path)):
        return None
    read = {naming.part(group) or group: text or None for group, text in match.groupdict().items()}
    columns = {_column_name(group, naming): text for group, text in read.items() if group not in ("row", "column")}
    if "well" in read or "row" in read:
        typed = read.get("well")
        well = parse_well(typed) if typed else well_at(read.get("row") or "", read.get("column") or "")
        columns[WELL] = str(well) if well else typed
    return columns


def _column_name(group: str, naming: Naming) -> str:
    """A group `x` or `label` is the user's own, and never takes the place of the study's."""
    standard = PREFIX + group.capitalize()
    if naming.part(group) or standard == SAMPLE:
        return standard
    return f"{PREFIX}Given_{group}" if standard in (*IDENTIFIERS, FILE) else metadata_name(group)


def _longer_names(key: Path | str) -> Iterator[str]:
    if isinstance(key, Path):
        yield safe_name(f"{key.parent.name}_{key.name}")
    yield safe_name(f"{Path(key).name}_{digest(str(key))}")
