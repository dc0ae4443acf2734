"""Imaging mass cytometry, through readimc: each acquisition of an MCD file, or the text file of one."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from readimc import MCDFile, TXTFile

from phenolens.errors import InputError
from phenolens.formats.images.calibration import microns
from phenolens.formats.images.endings import is_imc_text
from phenolens.formats.images.failures import cut_short
from phenolens.formats.images.image import Series, Source
from phenolens.formats.images.planes import Channel, Contents, WholePlane

TAIL_BYTES = 1 << 14


def series(path: Path) -> list[Series]:
    """Named as the instrument names each acquisition's text file."""
    if is_imc_text(path):
        return [Series(Source.of(path))]
    with _opened(MCDFile(path)) as file:
        names = [f"{each.description or 'ROI'}_{each.id}" for each in _acquisitions(file)]
    return [Series(Source.of(path, series=index), name) for index, name in enumerate(names)]


def contents(path: Path, series: int, time: int) -> Contents | None:
    if is_imc_text(path):
        with _opened(TXTFile(path)) as text:
            return None if series or time else Contents(_channels(path, text, _text_size(path), partial(_text, path)))
    with _opened(MCDFile(path)) as file:
        acquisitions = _acquisitions(file)
    if time or series >= len(acquisitions):
        return None
    one = acquisitions[series]
    if not one.width_px or not one.height_px or one.metadata["DataStartOffset"] == one.metadata["DataEndOffset"]:
        raise InputError(f"{path} has no pixels for {one.description}, which was planned but not acquired.")
    channels = _channels(path, one, (one.width_px, one.height_px), partial(_acquired, path, one))
    return Contents(channels, microns(one.pixel_size_x_um, one.pixel_size_y_um, "um"))


@contextmanager
def _opened(file: Any) -> Iterator[Any]:
    """readimc's own `with` leaves a damaged file open."""
    with closing(file):
        file.open()
        yield file


def _acquisitions(file: MCDFile) -> Sequence[Any]:
    return [acquisition for slide in file.slides for acquisition in slide.acquisitions]


def _channels(path: Path, panel: Any, size: tuple[int, int], decode: Callable[[], NDArray[Any]]) -> list[Channel]:
    """Named by their labels, or by their metals if they have none."""
    plane = WholePlane(path, *size, np.float32, decode)
    plane.costly = True
    names = zip(panel.channel_labels, panel.channel_names, strict=True)
    return [Channel(label or metal, ((plane,),), sample) for sample, (label, metal) in enumerate(names)]


def _acquired(path: Path, acquisition: Any) -> NDArray[Any]:
    with _opened(MCDFile(path)) as file:
        return np.asarray(file.read_acquisition(acquisition)).transpose(1, 2, 0)


def _text(path: Path) -> NDArray[Any]:
    with _opened(TXTFile(path)) as file:
        return np.asarray(file.read_acquisition()).transpose(1, 2, 0)


def _text_size(path: Path) -> tuple[int, int]:
    """The last row is the bottom right pixel."""
    with path.open("rb") as file:
        columns = file.readline().count(b"\t")
        file.seek(max(file.tell(), file.seek(0, io.SEEK_END) - TAIL_BYTES))
        last = file.read().rstrip().rpartition(b"\n")[2].split(b"\t")
    if len(last) != columns + 1:
        raise cut_short(path)
    return int(last[3]) + 1, int(last[4]) + 1
