"""CellProfiler's families of features, and how those of a set are applied."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from phenolens.features.area_shape import area_shape
from phenolens.features.colocalisation import colocalisation
from phenolens.features.costes import Thresholds, costes_thresholds
from phenolens.features.cytoplasm import cytoplasm
from phenolens.features.gabor import gabor
from phenolens.features.granularity import field_openings, granularity
from phenolens.features.intensity import intensity
from phenolens.features.moments import moments
from phenolens.features.neighbours import touching
from phenolens.features.objects import Channel, Columns, Objects
from phenolens.features.pixels import full_scale, gather_pixels
from phenolens.features.radial import radial_distribution
from phenolens.features.selection import BASIC, FULL, GABOR, VESICLES, Selection
from phenolens.features.speckles import speckles
from phenolens.features.table import Block, all_labels
from phenolens.features.texture import texture
from phenolens.features.vesicles import vesicle_distances
from phenolens.features.zernike import zernike
from phenolens.imaging.runs import Runs
from phenolens.imaging.tiling import Box

ChannelFamily = Callable[[Objects], Callable[[Channel], Columns]]
"""Given the objects, it works out what all channels share, and returns what measures one."""
Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]

# What cannot be computed comes out as NaN or infinite, and then as null. Each thread must be told so.
_quietly = np.errstate(all="ignore")


def _unprepared(family: Callable[[Objects, Channel], Columns]) -> ChannelFamily:
    return lambda objects: partial(family, objects)


SHAPE_FAMILIES: dict[str, Sequence[Callable[[Objects], Columns]]] = {
    BASIC: [area_shape],
    FULL: [area_shape, moments, zernike],
}
CHANNEL_FAMILIES: dict[str, Sequence[ChannelFamily]] = {
    BASIC: [_unprepared(intensity)],
    FULL: [_unprepared(intensity), texture, granularity, radial_distribution, _unprepared(speckles)],
}


class Batch(NamedTuple):
    """Some channels, and windows of their (channel, y, x) pixels that between them cover the objects.

    A whole field comes as one window.
    """

    channels: Sequence[str]
    windows: Iterable[tuple[Box, NDArray[Any]]]


def compartments(
    cells: Runs | None, nuclei: Runs | None, bounds: Box, *, nuclei_within: Runs | None = None
) -> dict[str, Runs]:
    """The objects of each compartment that the masks give.

    If these are only some of an image's objects, `nuclei_within` is every nucleus that overlaps the cells.
    """
    found = {name: runs for name, runs in (("Nuclei", nuclei), ("Cells", cells)) if runs is not None}
    if cells is not None and nuclei is not None:
        found["Cytoplasm"] = cytoplasm(cells, Objects(nuclei if nuclei_within is None else nuclei_within, bounds))
    return found


@_quietly
def measure_families(
    found: Mapping[str, Runs],
    bounds: Box,
    batches: Iterable[Batch],
    dtype: np.dtype[Any],
    selection: Selection,
    *,
    around: Mapping[str, Runs] | None = None,
    each: Map = map,
) -> Block:
    """The features of every compartment. If these are only some of the objects, `around` adds their neighbours.

    Only one batch of channels is held at a time, besides those to be colocalised. `each` may run the compartments
    side by side on threads.
    """

    def compartment(name: str) -> _Compartment:
        return _Compartment(Objects(found[name], bounds, selection.whole_field), (around or found)[name], selection)

    parts = dict(zip(found, each(compartment, list(found)), strict=True))
    if VESICLES in selection.extra and (part := parts.get("Cytoplasm")):
        part.families.append(partial(vesicle_distances, part.objects, parts["Nuclei"].objects))
    scale, planes = full_scale(dtype), {}
    open_field = partial(_quietly(field_openings), scale=scale)
    for batch in batches:
        gathered = {
            part: np.empty((len(batch.channels), part.objects.offsets[-1]), np.float32) for part in parts.values()
        }
        for window, pixels in batch.windows:
            for part, values in gathered.items():
                gather_pixels(pixels, window, part.objects, values)
        opened = each(open_field, list(pixels)) if selection.whole_field else repeat(None)
        for at, (name, openings) in enumerate(zip(batch.channels, opened, strict=False)):
            if selection.whole_field and selection.costes and name in selection.colocalised:
                planes[name] = pixels[at].astype(np.float32).ravel() / np.float32(scale)
            shares = [(part, Channel(name, values[at], scale, openings)) for part, values in gathered.items()]
            list(each(lambda share: share[0].measure(share[1]), shares))
    field_costes = {
        (a, b): costes_thresholds(planes[a], planes[b], np.array([0, len(planes[a])]), scale)
        for a, b in combinations(planes, 2)
    }
    labels = all_labels(*found.values())
    return Block.joined(labels, list(each(lambda name: parts[name].finish(name, field_costes), list(parts))))


class _Compartment:
    """One compartment's columns, as its channels come by."""

    @_quietly
    def __init__(self, objects: Objects, around: Runs, selection: Selection) -> None:
        self.objects, self._selection = objects, selection
        self.families = [prepare(objects) for prepare in CHANNEL_FAMILIES[selection.name]]
        if GABOR in selection.extra:
            self.families.append(partial(gabor, objects))
        self._colocalised: list[Channel] = []
        self._columns: Columns = {}
        for family in SHAPE_FAMILIES[selection.name]:
            self._columns |= family(objects)
        if selection.name == FULL:
            self._columns |= touching(objects, around)

    @_quietly
    def measure(self, channel: Channel) -> None:
        for family in self.families:
            self._columns |= family(channel)
        if channel.name in self._selection.colocalised:
            self._colocalised.append(channel._replace(openings=None))

    @_quietly
    def finish(self, name: str, field_costes: Mapping[tuple[str, str], Thresholds]) -> Block:
        if len(self._colocalised) > 1:
            costes = self._selection.costes
            self._columns |= colocalisation(self.objects, self._colocalised, costes=costes, field_costes=field_costes)
        block = Block.of(name, self.objects.runs.labels, self._columns)
        self._columns, self._colocalised = {}, []  # On a slide these are hundreds of megabytes.
        return block
