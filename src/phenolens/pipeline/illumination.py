"""Choosing each field's illumination correction, and finding each plate's function."""

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.buckets import as_path
from phenolens.columns import find_name
from phenolens.errors import InputError, counted
from phenolens.formats.images import open_image
from phenolens.imaging.illumination import Correction, FlatField, Shading, Survey, fit_shading, survey_light
from phenolens.imaging.tiling import Box
from phenolens.pipeline.corrected import Illumination
from phenolens.pipeline.plan import Job
from phenolens.pipeline.scheduling import is_field
from phenolens.pipeline.settings import Settings
from phenolens.study.fingerprint import digest, fingerprint
from phenolens.study.records import IMAGE, ImageRecord
from phenolens.study.steps import SHADING, Finished, Step
from phenolens.study.study import Study
from phenolens.tasks.runner import Runner

PLATE, REFERENCE, SINGLE, NONE = METHODS = ("plate", "reference", "single", "none")
FEWEST_FIELDS = 16
_MOST_FIELDS = 192
_MAP_SIDE = 24
_TITLE = "Judging the light"
_GIVEN = {REFERENCE: "corrected from references", SINGLE: "corrected from each image alone"}

Description = dict[str, Any]
"""What was done to some fields, for `info` and the report: their `plate`, `how`, and each channel's `functions`."""


@dataclass(frozen=True)
class Lighting:
    """The checked settings."""

    method: str
    asked: bool
    """By default only plates are corrected, as loose images need not share a microscope."""
    given: Illumination | None = None
    """What holds for every field, whatever its plate."""
    offsets: Sequence[float] = ()
    """The camera's, for each channel or for all, if the user knows better than a plate shows."""


def with_references(settings: Settings) -> Settings:
    """As one command's options are to be remembered: references in full paths, and implying their method."""
    given = {name: str(typed) for name in ("flat", "dark") if (typed := getattr(settings, name)) is not None}
    typed = settings.illumination or (REFERENCE if "flat" in given else None)
    method = typed and find_name(typed, METHODS, kind="illumination correction", where="Phenolens")
    if unused := [name for name in given if method == NONE or (name == "flat" and method != REFERENCE)]:
        raise InputError(f"--illumination {method} does not use --{unused[0]}. Give one or the other.")
    paths: Any = {
        name: text if _is_number(text) else str(as_path(text).expanduser().resolve()) for name, text in given.items()
    }
    return replace(settings, illumination=method, **paths)


def check_lighting(settings: Settings, jobs: Sequence[Job]) -> Lighting:
    """Read the references, and see that they fit every field."""
    method, asked = settings.illumination or PLATE, settings.illumination is not None or settings.dark is not None
    if method == REFERENCE and settings.flat is None:
        raise InputError("Correcting from references needs --flat, a picture of an evenly lit sample.")
    fields = [job.record for job in jobs if _is_correctable(job.record)]
    if method == NONE or not fields or (method == PLATE and settings.dark is None):
        return Lighting(method, asked)
    typed = str(settings.dark or 0)
    dark = np.full((1, 1, 1), float(typed), np.float32) if _is_number(typed) else _reference(typed, fields)
    offsets = np.median(dark, axis=(1, 2)).tolist()
    if method == PLATE:
        return Lighting(method, asked, offsets=offsets)
    if method == SINGLE:
        return Lighting(method, asked, Illumination(fingerprint(SINGLE, offsets), offsets=offsets))
    flat = _reference(str(settings.flat), fields)
    try:
        corrections = [FlatField.of(*pair) for pair in zip(*np.broadcast_arrays(flat, dark), strict=True)]
    except InputError as error:
        raise InputError(f"{settings.flat}: {error}") from None
    return Lighting(
        method, asked, Illumination(fingerprint(digest(flat.tobytes()), digest(dark.tobytes())), corrections)
    )


def illuminated(
    study: Study, jobs: Sequence[Job], lighting: Lighting, runner: Runner
) -> tuple[list[Job], list[Description]]:
    """The jobs with their corrections, and what was done to each plate."""
    plates: dict[tuple[object, ...], list[ImageRecord]] = defaultdict(list)
    for record in (job.record for job in jobs if lighting.asked or job.record.well):
        plates[record.plate, record.pixels, record.channels].append(record)
    samples = {
        key: sample for key, fields in plates.items() if lighting.method == PLATE and (sample := _sample(fields))
    }
    fitted = dict(zip(samples, _fit_plates(study, list(samples.values()), runner), strict=True))
    chosen: dict[str, Illumination | None] = {}
    descriptions = []
    for key, fields in plates.items():
        illumination, how, functions = _correct(fields[0], lighting, fitted.get(key))
        chosen |= dict.fromkeys((record.name for record in fields), illumination)
        described = [
            _described(name, each, fields[0].bounds) for name, each in zip(fields[0].channels, functions, strict=False)
        ]
        if illumination and not lighting.asked and any(record.given_masks for record in fields):
            how += " (for raw intensities, use --illumination none)"
        descriptions.append({"plate": fields[0].plate, "fields": len(fields), "how": how, "functions": described})
    return [replace(job, illumination=chosen.get(job.record.name)) for job in jobs], descriptions


def _correct(
    first: ImageRecord, lighting: Lighting, fitted: Finished | None
) -> tuple[Illumination | None, str, Sequence[Correction]]:
    if lighting.method == NONE:
        return None, "off", ()
    if not _is_correctable(first):
        return None, "off: a slide must be corrected before it is stitched, and a colour picture by its scanner", ()
    if given := lighting.given:
        with suppress(InputError), first.open() as image:
            return given, _GIVEN[lighting.method], given.of(image)
        return given, _GIVEN[lighting.method], ()
    if fitted is None:
        return None, f"off, as it takes {FEWEST_FIELDS} fields of a plate", ()
    shadings = [
        Shading(tuple(each["coefficients"]), each["offset"], each["shape"]) for each in fitted.result["channels"]
    ]
    if lighting.offsets:
        shadings = [replace(each, offset=offset) for each, offset in zip(shadings, cycle(lighting.offsets))]
    if not any(shading.coefficients for shading in shadings):
        return None, "not applied, as the cells show no clear shading", shadings
    identity = fingerprint([(shading.coefficients, shading.offset) for shading in shadings])
    how = f"corrected from {counted(len(fitted.step.inputs), 'field')} of the plate"
    return Illumination(identity, shadings), how, shadings


def _sample(fields: Sequence[ImageRecord]) -> list[ImageRecord]:
    """The fields that a plate's light is judged by; none if it cannot be."""
    # A site's later time points show the same cells again.
    sites = {(record.well or record.name, record.site): record for record in reversed(fields)}
    if len(sites) < FEWEST_FIELDS or not _is_correctable(fields[0]):
        return []
    return [sites[site] for site in sorted(sites, key=fingerprint)[:_MOST_FIELDS]]


def _fit_plates(study: Study, samples: Sequence[Sequence[ImageRecord]], runner: Runner) -> list[Finished]:
    """Plates run side by side if there is one for each worker. Otherwise each has all the workers for its fields."""
    steps = [Step(study.folder, SHADING, {}, tuple(each.links[IMAGE].content for each in sample)) for sample in samples]
    done = study.finished(steps)
    unfitted = [(step, sample) for step, sample in zip(steps, samples, strict=True) if step.fingerprint not in done]
    many = len(unfitted) >= runner.at_once > 1
    fresh = runner.map(_fit, unfitted, _TITLE) if many else (_fit(plate, runner) for plate in unfitted)
    done |= {each.step.fingerprint: each for each in fresh}
    if noted := [each for each in done.values() if each.step.note.exists()]:  # If none, the study may be read-only.
        study.record(noted)
    return [done[step.fingerprint] for step in steps]


def _fit(plate: tuple[Step, Sequence[ImageRecord]], runner: Runner | None = None) -> Finished:
    step, sample = plate
    title = _TITLE + (f" of {sample[0].plate}" if sample[0].plate else "")
    surveys = runner.map_in_batches(_survey, sample, len(sample), title) if runner else map(_survey, sample)
    return step.finish({"channels": [asdict(shading) for shading in fit_shading(list(filter(None, surveys)))]})


def _survey(record: ImageRecord) -> list[Survey] | None:
    with suppress(InputError), record.open() as image:  # A bad field is reported when its turn comes.
        return [survey_light(image.read(channels=[channel])[0]) for channel in range(len(image.channels))]
    return None


def _is_correctable(record: ImageRecord) -> bool:
    return is_field(record) and not record.sheet and not (record.pixels and record.pixels.rgb)


def _is_number(text: str) -> bool:
    return text.replace(".", "", 1).isdecimal()


def _reference(typed: str, fields: Sequence[ImageRecord]) -> NDArray[np.float32]:
    with open_image(Path(typed)) as image:
        for record in fields:
            if image.bounds != record.bounds or len(image.channels) not in (1, len(record.channels)):
                raise InputError(
                    f"{typed} has {_size(len(image.channels), image.bounds)}, but {record.name} has "
                    f"{_size(len(record.channels), record.bounds)}. A reference must be of the fields' size, "
                    "with one channel or all of theirs, in their order."
                )
        return image.read().astype(np.float32)


def _size(channels: int, bounds: Box) -> str:
    return f"{counted(channels, 'channel')} of {bounds.width} x {bounds.height} px"


def _described(channel: str, correction: Correction, bounds: Box) -> Description:
    import cv2

    size = _MAP_SIDE, max(1, round(_MAP_SIDE * bounds.height / bounds.width))
    light = cv2.resize(correction.light(bounds), size, interpolation=cv2.INTER_AREA).astype(float)
    shape, offset = (correction.shape, correction.offset) if isinstance(correction, Shading) else ("the flat's", None)
    return {"channel": channel, "shape": shape, "offset": offset, "light": light.round(3).tolist()}
