"""A virtual stain, or the real one after registration, as channels of a study's H&E image."""

import os
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from phenolens.columns import as_predicted, find_name, is_predicted
from phenolens.display import Described
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.files import PathLike, atomic_path
from phenolens.formats.images import Image, image_stem, open_image
from phenolens.pipeline.run import run
from phenolens.staining.model import DESCRIPTION, WEIGHTS, StainModel, prediction_of, stain_models
from phenolens.study.attached import Markers
from phenolens.study.fingerprint import digest
from phenolens.study.links import Link
from phenolens.study.opening import open_for_work
from phenolens.study.records import ImageRecord
from phenolens.study.steps import MEASURE
from phenolens.study.study import Change, Study
from phenolens.tasks.runner import Runner

MODELS = "stains"
"""The folder of a study that holds its stain models."""
_DARK_DAB = 1.0
"""The optical density that is shown in full colour."""


@dataclass(frozen=True)
class AttachedStain(Described):
    channels: dict[str, list[str]]
    """The new channels of each image."""
    measured: bool

    def facts(self) -> dict[str, str]:
        cells = "Measured in the new channels" if self.measured else "Not measured. Do that with: phenolens run"
        names = dict.fromkeys(name for names in self.channels.values() for name in names)
        return {"Images": listing(self.channels), "Channels": listing(names), "Cells": cells}


def attach_stain(
    study: PathLike,
    files: PathLike | Sequence[PathLike],
    model: PathLike | StainModel,
    *,
    to: str | None = None,
    runner: Runner | None = None,
) -> AttachedStain:
    """Give a study's H&E images the markers of `files`, which `apply_stain` or `register` wrote.

    Each file goes to the image of its name, or to the one called `to`, and replaces any with the same markers.
    A virtual stain's channels are named `<marker> (predicted)`. The model says what the markers are and how they
    are shown. Cells that were measured are measured again, and keep their outlines and labels.
    """
    opened, stain = Study(study), StainModel.open(model)
    paths = [Path(path) for path in ([files] if isinstance(files, str | os.PathLike) else files)]
    added: dict[str, list[str]] = {}
    with open_for_work(opened.folder):
        records, kept = {record.name: record for record in opened.images()}, _place_for(stain, opened)
        for path in paths:
            record = _image_for(path, records, to)
            with open_image(path) as image:
                markers = _markers(image, record, stain)._replace(model=kept.name)
                link = replace(Link.to(image.source), markers=markers)
            if set(markers.names) & set(added.get(record.name, ())):
                raise InputError(f"Two files would give {record.name} {listing(markers.names)}. Attach one of them.")
            records[record.name] = record.attaching(link)
            added.setdefault(record.name, []).extend(markers.names)
        for name in (WEIGHTS, DESCRIPTION):
            with atomic_path(kept / name) as temporary:
                shutil.copyfile(stain.path / name, temporary)
        opened.apply(Change(images=[records[name] for name in added]))
    return AttachedStain(added, _measured_again(opened, added, runner))


def detach_stains(study: PathLike, image: str | None = None, *, runner: Runner | None = None) -> list[str]:
    """Take the attached stains off one image or off all, and return those images' names. No file is deleted."""
    opened = Study(study)
    with open_for_work(opened.folder):
        records = {record.name: record for record in opened.images()}
        chosen = records.values() if image is None else [_named(image, records)]
        bare = [record.without(record.attached_channels) for record in chosen if record.attached]
        if not bare:
            raise InputError(f"{image or study} has no attached stain. `phenolens info` lists the channels.")
        opened.apply(Change(images=bare))
    names = [record.name for record in bare]
    _measured_again(opened, names, runner)
    return names


def _measured_again(study: Study, images: Iterable[str], runner: Runner | None) -> bool:
    current = study.current()
    if measured := any(MEASURE in current.get(name, ()) for name in images):
        run(study.folder, runner=runner)
    return measured


def _named(image: str, records: dict[str, ImageRecord]) -> ImageRecord:
    return records[image if image in records else find_name(image, list(records), kind="image", where="the study")]


def models_of(study: Study) -> tuple[list[StainModel], list[Problem]]:
    """The models whose stains were attached, and any others that were put into the study's `stains` folder."""
    return stain_models(study.folder / MODELS) if (study.folder / MODELS).is_dir() else ([], [])


def _place_for(model: StainModel, study: Study) -> Path:
    """Another model of the same name keeps its place, since other images may have its stain."""
    place, described = study.folder / MODELS / model.name, (model.path / DESCRIPTION).read_bytes()
    taken = (place / DESCRIPTION).exists() and (place / DESCRIPTION).read_bytes() != described
    return place.with_name(f"{model.name}-{digest(described)[:6]}") if taken else place


def _image_for(path: Path, records: dict[str, ImageRecord], to: str | None) -> ImageRecord:
    if to is not None:
        return _named(to, records)
    pictured = [record for record in records.values() if record.pixels]
    named = [record for record in pictured if image_stem(record.source.paths[0]) == image_stem(path)]
    if len(named) != 1:
        raise InputError(
            f"The name of {path} does not say which image of the study it belongs to. "
            f"Give --to and one of: {listing(record.name for record in named or pictured)}."
        )
    return named[0]


def _markers(image: Image, record: ImageRecord, model: StainModel) -> Markers:
    path, fixed, pixels = image.source.paths[0], model.about.calibration, record.pixels
    if not (pixels and pixels.rgb and pixels.dtype in ("uint8", "uint16")):
        raise InputError(f"{record.name} is not a colour image. Attach {path} to the H&E image that it was made for.")
    if path.resolve() == record.source.paths[0].resolve():
        raise InputError(f"{path} is the H&E image itself. Give the file that `stain apply` or `register` wrote.")
    if image.bounds != record.bounds:
        raise InputError(
            f"{path} is {image.bounds.width:,} x {image.bounds.height:,} pixels, but {record.name} is "
            f"{pixels.width:,} x {pixels.height:,}. Align it first with: phenolens register"
        )
    predicted = any(map(is_predicted, image.channels))
    another = image.prediction and not image.prediction.startswith(prediction_of(model.markers))
    if another or (fixed.stain.brightfield and not image.rgb):
        shown = f"{listing(model.markers)}{' in DAB' * fixed.stain.brightfield}"
        raise InputError(f"{path} does not show {shown}, as the model {model.name} does. Give its own model.")
    names = tuple(as_predicted(marker) if predicted else marker for marker in model.markers)
    if clashing := set(names) & set(record.own_channels):
        raise InputError(f"{record.name} has a channel {listing(sorted(clashing))}. Rename it with: add --channels")
    full = np.iinfo(pixels.dtype).max
    if fixed.stain.brightfield:
        return Markers(names, None, (_DARK_DAB,), (100 * full / 255,), predicted, model.name)
    fits = np.can_cast(fixed.stain.dtype, pixels.dtype)
    gains = tuple(1.0 if fits else full / top for top in fixed.tops)
    return Markers(names, _channels(image, names), fixed.tops, gains, predicted, model.name)


def _channels(image: Image, names: Sequence[str]) -> tuple[int, ...]:
    """By their names, or else in order if the file has as many channels and names none of them so."""
    known, wanted = ([name.casefold() for name in each] for each in (image.channels, names))
    if set(wanted) <= set(known):
        return tuple(map(known.index, wanted))
    if len(known) != len(wanted) or set(wanted) & set(known) or image.rgb:
        raise InputError(
            f"{image.source.paths[0]} has {counted(len(known), 'channel')}, {listing(image.channels)}. "
            f"It needs {listing(names)}, by name or in that order."
        )
    return tuple(range(len(names)))
