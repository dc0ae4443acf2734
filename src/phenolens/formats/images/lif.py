"""Leica's LIF, through liffile: each image, and each tile of an unmerged mosaic, is a series."""

from functools import partial
from itertools import product
from math import prod
from pathlib import Path
from typing import Any

from liffile import LifFile, LifImageABC
from numpy.typing import NDArray

from phenolens import limits
from phenolens.errors import InputError
from phenolens.formats.images.calibration import microns
from phenolens.formats.images.failures import cut_short
from phenolens.formats.images.handle import Handle
from phenolens.formats.images.image import Series, Source
from phenolens.formats.images.planes import RGB_NAMES, Channel, Contents, WholePlane

SPECTRAL_AXES = {"λ": "Em", "Λ": "Ex"}
CHANNEL_AXES = ("C", *SPECTRAL_AXES)
Index = dict[str, int]


def series(path: Path) -> list[Series]:
    with LifFile(path) as file:
        found = []
        for index, (number, at) in enumerate(_series(file, path)):
            image = file.images[number]
            name = image.path + "".join(f"_{axis}{position + 1}" for axis, position in at.items())
            times = 1 if image.is_flim else image.sizes.get("T", 1)
            found += [Series(Source.of(path, series=index, time=time), name) for time in range(times)]
        return found


def contents(path: Path, series: int, time: int) -> Contents | None:
    handle = Handle(partial(LifFile, path))
    listed = _series(handle.get(), path)
    if series >= len(listed):
        return None
    number, at = listed[series]
    image = handle.get().images[number]
    if image.is_flim or not {"X", "Y"} <= set(image.sizes):
        raise InputError(f"{path} has a line scan or photon counts as '{image.path}'. Export that as OME-TIFF.")
    sizes = image.sizes
    if time >= sizes.get("T", 1):
        return None
    if image.memory_block.offset + image.nbytes > path.stat().st_size:
        raise cut_short(path)
    at |= {"T": time} if "T" in sizes else {}
    spectrum = _indices(sizes, CHANNEL_AXES)
    channels = []
    for channel in spectrum:
        frames = [partial(_frame, handle, number, at | channel | depth) for depth in _indices(sizes, ("Z",))]
        stack = tuple(WholePlane(path, sizes["X"], sizes["Y"], image.dtype, frame, handle) for frame in frames)
        names = RGB_NAMES if sizes.get("S") == 3 else [_name(image, channel)] * sizes.get("S", 1)
        channels += [Channel(name, (stack,), sample) for sample, name in enumerate(names)]
    return Contents(channels, _pixel_size(image), rgb=len(spectrum) == 1 and sizes.get("S") == 3)


def _series(file: LifFile, path: Path) -> list[tuple[int, Index]]:
    """The number of each series' image, and its position on the axes that are not channels, depth or time."""
    found = []
    for number, image in enumerate(file.images):
        sizes = {} if image.is_flim else {axis: size for axis, size in image.sizes.items() if axis not in "YXS"}
        limits.PLANES.check(prod(sizes.values()), path)
        others = tuple(axis for axis in sizes if axis not in ("T", "Z", *CHANNEL_AXES))
        found += [(number, at) for at in _indices(sizes, others)]
    return found


def _indices(sizes: dict[str, int], axes: tuple[str, ...]) -> list[Index]:
    present = [axis for axis in axes if axis in sizes]
    return [dict(zip(present, at, strict=True)) for at in product(*(range(sizes[axis]) for axis in present))]


def _frame(handle: Handle, number: int, at: Index) -> NDArray[Any]:
    with handle.alone() as file:
        frame: NDArray[Any] = file.images[number].frame(**at)
        return frame


def _name(image: LifImageABC, channel: Index) -> str | None:
    """The dye, where LAS X records it with the channel, and the wavelength of a sweep."""
    described = image.xml_element.findall("Data/Image/ImageDescription/Channels/ChannelDescription")
    described.sort(key=lambda each: int(each.get("BytesInc", 0)))
    dye = described[channel.get("C", 0)].findtext("ChannelProperty[Key='DyeName']/Value", "")
    waves = [
        f"{kind} {image.coords[axis][channel[axis]] * 1e9:.4g} nm"
        for axis, kind in SPECTRAL_AXES.items()
        if axis in channel and axis in image.coords
    ]
    return " ".join(filter(None, [dye.removeprefix("Leica/"), *waves])) or None


def _pixel_size(image: LifImageABC) -> float | None:
    across, down = (image.coords.get(axis) for axis in "XY")
    if across is None or down is None:
        return None
    unit = image.xml_element.find("Data/Image/ImageDescription/Dimensions/DimensionDescription[@DimID='1']")
    return microns(abs(across[1] - across[0]), abs(down[1] - down[0]), None if unit is None else unit.get("Unit"))
