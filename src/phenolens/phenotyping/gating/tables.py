"""A table's gates as a study's: matched to its markers and images, and in the features' own units."""

import numpy as np

from phenolens.errors import InputError, listing
from phenolens.formats.tables.gates import GateTable
from phenolens.phenotyping.changes import Gate
from phenolens.phenotyping.choosing import find_feature
from phenolens.phenotyping.scales import SCALES, ScaleName
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.pipeline.sample_data import find_images

_LARGEST_LOG = 50  # No intensity has a natural logarithm near this.

Typed = tuple[str, str | None, float]
"""A feature, an image or None for all, and the gate as the table has it."""


def table_gates(now: Snapshot, table: GateTable, scale: ScaleName | None) -> tuple[list[Gate], list[str]]:
    """The gates, those for all images first, and notes. With no `scale` it is scimap's, if the gates can be on it."""
    notes: list[str] = []
    columns = _columns(now, table, notes)
    features = _features(now, table, [marker for _, gates in columns for marker in gates], notes)
    typed = [
        (features[marker], image, gate) for image, own in columns for marker, gate in own.items() if marker in features
    ]
    used, beyond = scale or "log", _beyond(now, typed, scale or "log")
    overflows = used == "log" and any(abs(gate) > _LARGEST_LOG for _, _, gate in typed)
    if overflows or (scale is None and 2 * len(beyond) > len(typed)):
        raise InputError(_other_scale(now, table, typed, beyond))
    if beyond:
        notes.append(f"All cells are on one side of the gate on {listing(dict.fromkeys(each[0] for each in beyond))}.")
    capped = (
        feature
        for marker, feature in features.items()
        if marker in table.ends and np.any(now.scaled(feature, used) > table.ends[marker] * 1.001)
    )
    if names := listing(capped):
        notes.append(f"A gate has no upper end, so cells above gate_end count as positive for {names}.")
    inverse = SCALES[used].inverse
    return [
        Gate(feature=name, image=image, threshold=float(inverse(np.array(gate)))) for name, image, gate in typed
    ], notes


def _columns(now: Snapshot, table: GateTable, notes: list[str]) -> list[tuple[str | None, dict[str, float]]]:
    images = find_images(table.by_image, list(now.cells.records.values()))
    strays = [heading for heading, gates in table.by_image.items() if heading not in images and gates]
    if strays and not images and not table.for_all:
        if len(strays) > 1:
            raise InputError(
                f"{table.where} has gates for {listing(strays)}, but the images are {listing(now.cells.records)}. "
                "Head each column with an image's name, or keep one column 'gates' for all."
            )
        notes.append(f"The only column of gates, '{strays[0]}', names no image here, and was used for all.")
        return [(None, table.by_image[strays[0]])]
    if strays:
        notes.append(f"Left out the gates of images that are not in the study: {listing(strays)}.")
    return [(None, table.for_all), *((name, table.by_image[each]) for each, own in images.items() for name in own)]


def _features(now: Snapshot, table: GateTable, markers: list[str], notes: list[str]) -> dict[str, str]:
    features, strays = {}, []
    for marker in dict.fromkeys(markers):
        try:
            features[marker] = find_feature(now, marker)
        except InputError:
            strays.append(marker)
    if not features:
        raise InputError(
            f"{table.where} has no gate for any of the study's markers: {listing(now.cells.markers, 30)}. "
            "Spell the markers as the study does, and give each a number."
        )
    if strays:
        notes.append(f"Left out the gates of markers that are not in the study: {listing(strays)}.")
    return features


def _beyond(now: Snapshot, typed: list[Typed], scale: ScaleName) -> list[Typed]:
    """The gates that have all cells on one side. Zeros, as at an image's edge, are below a gate on any scale."""
    beyond = []
    for feature, image, gate in typed:
        values = now.scaled(feature, scale)[now.cells.images[image] if image else slice(None)]
        low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
        raised = values > 0
        if raised.any() and raised.mean() > 0.95:
            low = np.quantile(values[raised], 0.001)
        if low <= high and not low <= gate < high:
            beyond.append((feature, image, gate))
    return beyond


def _other_scale(now: Snapshot, table: GateTable, typed: list[Typed], beyond: list[Typed]) -> str:
    feature, _, gate = max(beyond or typed, key=lambda each: each[2])
    values = now.scaled(feature, "log")
    fits_raw = 2 * len(_beyond(now, typed, "linear")) < len(typed)
    return (
        f"The gates in {table.where} are not on scimap's scale, the natural logarithm of 1 + value: on it {feature} "
        f"runs from {np.fmin.reduce(values):.3g} to {np.fmax.reduce(values):.3g}, and its gate is {gate:g}. "
        + (
            "They fit the values themselves; if so, give --scale linear."
            if fits_raw
            else "Convert them, or insist with --scale log."
        )
    )
