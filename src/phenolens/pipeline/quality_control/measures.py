"""Measuring an image's focus and saturation: a field whole, and a slide in patches of its tissue."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

from phenolens.formats.images import Image
from phenolens.imaging import segmentation
from phenolens.imaging.quality import FieldQuality, SlideQuality, field_quality, slide_quality
from phenolens.imaging.stains import nuclear_channel
from phenolens.imaging.tiling import Box
from phenolens.pipeline.scheduling import is_field
from phenolens.study.field_table import stored_quality
from phenolens.study.records import ImageRecord
from phenolens.study.steps import Finished
from phenolens.tasks.runner import Runner


def measure_quality(record: ImageRecord, image: Image, runner: Runner) -> dict[str, Any]:
    """The result of an image's step of quality."""
    whole = is_field(record)
    boxes = [image.bounds] if whole else tissue_patches(image)

    def measured(channel: int) -> list[float | None]:
        planes = [image.read(box, channels=[channel])[0] for box in boxes]
        return _stored(field_quality(planes[0]) if whole else slide_quality(planes))

    channels = list(runner.local.map(measured, range(len(image.channels)), "Checking channels"))
    return {"channels": channels} if whole else {"measures": list(SlideQuality._fields), "channels": channels}


def tissue_patches(image: Image) -> list[Box]:
    """They are found by the files' own names of channels, so that renaming one changes no measure."""
    name = nuclear_channel(image.channels)
    return segmentation.survey(partial(image.read, channels=[image.channels.index(name) if name else 0]), image.bounds)


def comparable_quality(done: Finished) -> list[FieldQuality]:
    """Each channel's measures as `field_faults` takes them: NaN for those that a slide lacks."""

    def as_field(measures: dict[str, float | None]) -> FieldQuality:
        known = {name.removeprefix("Patch"): value for name, value in measures.items() if value is not None}
        return FieldQuality(*(known.get(name, math.nan) for name in FieldQuality._fields))

    return list(map(as_field, stored_quality(done)))


def _stored(measures: Sequence[float]) -> list[float | None]:
    return [float(value) if math.isfinite(value) else None for value in measures]
