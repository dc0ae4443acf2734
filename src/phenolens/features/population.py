"""The features of the `full` set that need all of an image's objects, and none of its pixels."""

import numpy as np

from phenolens.features.context import context
from phenolens.features.neighbours import closest
from phenolens.features.objects import Columns
from phenolens.features.table import Block
from phenolens.imaging.runs import Runs
from phenolens.imaging.tiling import Box


@np.errstate(all="ignore")
def population_features(measured: Block, outermost: Runs, bounds: Box) -> list[Block]:
    """From the centroids in `measured`: CellProfiler's bookkeeping, closest neighbours and context."""
    centres = {
        name: measured.values[[measured.names.index(f"{name}_AreaShape_Center_{axis}") for axis in "XY"]].T
        for name in ("Nuclei", "Cells", "Cytoplasm")
        if f"{name}_AreaShape_Area" in measured.names
    }
    present = {name: ~np.isnan(places[:, 0]) for name, places in centres.items()}
    blocks = []
    for name, own in present.items():
        labels, places = measured.labels[own], centres[name][own]
        columns: Columns = {
            "Number_Object_Number": labels,
            "Location_Center_X": places[:, 0],
            "Location_Center_Y": places[:, 1],
        }
        if name == "Cytoplasm":
            columns |= {f"Parent_{of}": np.where(present[of][own], labels, np.nan) for of in ("Cells", "Nuclei")}
        elif "Cytoplasm" in present:
            columns["Children_Cytoplasm_Count"] = present["Cytoplasm"][own]
        columns |= closest(labels, places)
        if name == ("Cells" if "Cells" in present else "Nuclei"):
            columns |= context(outermost, places, bounds)
        blocks.append(Block.of(name, labels, columns))
    return blocks
