"""How far a cell's vesicles, which are the speckles of its cytoplasm, lie from its nucleus."""

import numpy as np

from phenolens.features.objects import Channel, Columns, Objects
from phenolens.features.speckles import find_speckles


def vesicle_distances(cytoplasm: Objects, nuclei: Objects, channel: Channel) -> Columns:
    """The mean, least and greatest distance in pixels from a speckle to the centroid of the nucleus."""
    labels, peaks = cytoplasm.runs.labels, np.flatnonzero(find_speckles(cytoplasm, channel).peaks)
    centres = np.full((len(labels), 2), np.nan)
    centres[np.isin(labels, nuclei.runs.labels)] = nuclei.centroids[np.isin(nuclei.runs.labels, labels)]
    owners = np.searchsorted(cytoplasm.offsets, peaks, "right") - 1
    distances = np.linalg.norm(cytoplasm.places[peaks] - centres[owners], axis=1)
    least, greatest = np.full((2, len(labels)), np.nan)
    np.fmin.at(least, owners, distances)
    np.fmax.at(greatest, owners, distances)
    mean = np.bincount(owners, distances, len(labels)) / np.bincount(owners, minlength=len(labels))
    found = {"Mean": mean, "Min": least, "Max": greatest}
    return {f"Speckles_{name}DistanceToNucleus_{channel.name}": values for name, values in found.items()}
