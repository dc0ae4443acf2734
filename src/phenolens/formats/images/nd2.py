"""Nikon's ND2, through nd2: each stage position is a series."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from nd2 import ND2File
from numpy.typing import NDArray

from phenolens import limits
from phenolens.formats.images.calibration import microns
from phenolens.formats.images.handle import Handle
from phenolens.formats.images.image import Series, Source
from phenolens.formats.images.planes import RGB_NAMES, Channel, Contents, WholePlane


def series(path: Path) -> list[Series]:
    with ND2File(path) as file:
        loops = [loop for loop in file.experiment if loop.type == "XYPosLoop"]
        names = dict(enumerate(point.name for loop in loops for point in loop.parameters.points))
        positions = _positions(file, path)
    return [
        Series(Source.of(path, series=index, time=time), names.get(index) if len(names) == len(positions) else None)
        for index, times in enumerate(positions)
        for time in range(len(times))
    ]


def contents(path: Path, series: int, time: int) -> Contents | None:
    handle = Handle(partial(ND2File, path))
    file = handle.get()
    positions = _positions(file, path)
    if series >= len(positions) or time >= len(positions[series]):
        return None
    width, height = file.sizes.get("X", 1), file.sizes.get("Y", 1)
    stack = tuple(
        WholePlane(path, width, height, file.dtype, partial(_frame, handle, frame), handle)
        for frame in positions[series][time]
    )
    described = [] if file.is_legacy else file.metadata.channels or []
    count = file.sizes.get("C", 1)
    names = [each.channel.name for each in described] if len(described) == count else [None] * count
    channels = [Channel(name, (stack,), index) for index, name in enumerate(names)]
    if file.is_rgb:  # Stored as blue, green, red.
        channels = [
            Channel(colour if count == 1 else f"{name} {colour}", (stack,), index * file.sizes["S"] + 2 - sample)
            for index, name in enumerate(names)
            for sample, colour in enumerate(RGB_NAMES)
        ]
    volume = described[0].volume if described else None
    size = microns(volume.axesCalibration[0], volume.axesCalibration[1], "um") if volume else None
    return Contents(channels, size if volume and volume.axesCalibrated[0] else None, file.is_rgb and count == 1)


def _positions(file: ND2File, path: Path) -> list[list[list[int]]]:
    """The numbers of the frames, by position, time and depth. Any further loop counts as positions."""
    limits.PLANES.check(file.attributes.sequenceCount, path)
    found: dict[tuple[int, ...], dict[int, list[int]]] = {}
    for frame, at in enumerate(file.loop_indices or [{}]):
        position = tuple(index for axis, index in at.items() if axis not in ("T", "Z"))
        found.setdefault(position, {}).setdefault(at.get("T", 0), []).append(frame)
    return [list(times.values()) for times in found.values()]


def _frame(handle: Handle, frame: int) -> NDArray[Any]:
    with handle.alone() as file:
        shape = [file.sizes.get(axis, 1) for axis in "CYXS"]
        # A copy, as the frame is a view of the open file.
        return np.array(file.read_frame(frame).reshape(shape).transpose(1, 2, 0, 3)).reshape(*shape[1:3], -1)
