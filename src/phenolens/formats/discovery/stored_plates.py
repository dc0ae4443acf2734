"""Fields that share a file: those of an OME-Zarr plate, or the positions in a maker's file of one well."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from phenolens.errors import InputError
from phenolens.formats.discovery.found import Discovery, FoundImage
from phenolens.formats.discovery.names import digest, field_name, told_apart
from phenolens.formats.images import Series, image_stem, series_in, sources_in
from phenolens.formats.images.endings import has_ending, is_zarr


def plates_among(paths: Sequence[Path]) -> dict[Path, list[Series]]:
    """The fields of those stores that are plates."""
    plates = {}
    for path in filter(is_zarr, paths):
        with suppress(InputError):  # Reported when it is read as an image.
            if (fields := series_in(path)) and all(series.well for series in fields):
                plates[path] = fields
    return plates


def stored_fields(plates: dict[Path, list[Series]]) -> Discovery:
    """Two stores are two plates, whatever they are called."""
    stated = {path: str(fields[0].plate) for path, fields in plates.items()}

    def longer_names(path: Path) -> Iterator[str]:
        return (f"{stated[path]}_{more}" for more in (image_stem(path), path.parent.name, digest(str(path))))

    found = Discovery(namings=["an OME-Zarr plate"] * bool(plates))
    for path, plate in told_apart(stated, longer_names).items():
        timed = any(series.source.time for series in plates[path])
        for series in plates[path]:
            time = str(series.source.time + 1)
            name = field_name(plate, str(series.well), str(series.site), time if series.source.time else "")
            place = plate, series.well, series.site, time if timed else None
            extra = {"Acquisition": series.acquisition} if series.acquisition else {}
            found.images.append(FoundImage(name, series.source, None, *place, extra, labels=series.labels))
    return found


def by_position(field: FoundImage) -> list[FoundImage]:
    """A field for each position and time point, if the file that was named after a well has several."""
    first, sources = field.source.paths[0], []
    if has_ending(first, (".czi", ".nd2", ".lif", ".mcd")):
        with suppress(InputError):  # Reported when the field is opened.
            sources = sources_in(first)
    several, timed = any(each.series for each in sources), any(each.time for each in sources)
    fields = []
    for each in sources:
        site = f"{field.site}-{each.series + 1}" if several else str(field.site)
        time = "-".join(filter(None, (field.time, str(each.time + 1) if timed else None)))
        name = field_name(str(field.plate), str(field.well), site, "" if time == "1" else time)
        source = replace(field.source, series=each.series, time=each.time)
        fields.append(replace(field, name=name, source=source, site=site, time=time or None))
    return fields if len(fields) > 1 else [field]
