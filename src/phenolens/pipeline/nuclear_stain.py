"""Where an image shows its nuclei: in one channel, or in the hematoxylin of a colour picture."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError, listing
from phenolens.formats.images import Image
from phenolens.imaging.deconvolution import DAB, HEMATOXYLIN, STAINS, deconvolve, is_brightfield
from phenolens.imaging.stains import nuclear_channel
from phenolens.imaging.tiling import Box
from phenolens.pipeline.channels import find_channel
from phenolens.study.records import ImageRecord

UNMIXED, WITH_DAB = -1, -2
"""Stand where a channel's position would, for the hematoxylin of red, green and blue, alone or with their DAB."""

MIXTURES = {UNMIXED: (HEMATOXYLIN,), WITH_DAB: (HEMATOXYLIN, DAB)}
_NAMES = {stain: "+".join(parts) for stain, parts in MIXTURES.items()}
_GLIMPSE = 1024  # Pixels across the part of a colour image that says whether it is brightfield.


def find_nuclear_stain(record: ImageRecord, typed: str | None, *, trained_on: str | None = None) -> int:
    """The position of the channel, or one of `MIXTURES`. `trained_on` is the channel that a model would like."""
    rgb = bool(record.pixels and record.pixels.rgb)
    name = typed or (trained_on if trained_on in record.channels else nuclear_channel(record.own_channels))
    if name is None:
        if len(record.channels) == 1:
            return 0
        if rgb and _looks_brightfield(record):
            return UNMIXED
        raise InputError(
            f"No channel of {record.name} is named like a nuclear stain. Say which shows the nuclei, "
            f"with --nuclei and one of: {listing([*record.channels, *[*_NAMES.values()] * rgb], most=60)}."
        )
    folded = str(name).casefold()
    mixture = {text.casefold(): stain for stain, text in _NAMES.items()}.get(
        folded.replace("haem", "hem").replace(" ", "")
    )
    if mixture and folded not in map(str.casefold, record.channels):
        if len(record.own_channels) != 3:
            raise InputError(
                f"Hematoxylin is unmixed from red, green and blue, but {record.name} has the channels "
                f"{listing(record.channels, most=60)}. Give --nuclei one of those."
            )
        return mixture
    return find_channel(str(name), record)


def stain_name(record: ImageRecord, stain: int) -> str:
    return _NAMES.get(stain) or record.channels[stain]


def read_stains(image: Image, stains: Sequence[int], box: Box | None = None) -> NDArray[Any]:
    """As `Image.read`, with `MIXTURES` among the channels."""
    if MIXTURES.keys().isdisjoint(stains):
        return image.read(box, channels=stains)
    rgb = image.read(box)
    amounts = dict(zip(STAINS, deconvolve(rgb[:3]), strict=True))
    return np.stack(
        [sum(amounts[part] for part in MIXTURES[stain]) if stain in MIXTURES else rgb[stain] for stain in stains]
    )


def _looks_brightfield(record: ImageRecord) -> bool:
    with record.open() as image:
        width, height, *_ = image.levels[-1]
        middle = Box(width // 2, height // 2, width // 2, height // 2).padded(_GLIMPSE // 2)
        return is_brightfield(image.read(middle.clipped(Box(0, 0, width, height)), level=len(image.levels) - 1)[:3])
