from pathlib import Path

import numpy as np
import tifffile

from phenolens.simulate import Plate


def prepare(data):
    plate = Plate(wells=6, size=160, channels=("DNA", "AGP"))
    for well in ("A01", "A02", "A03"):
        (dna, actin), nuclei = plate.render(well), plate.masks(well)[0]
        strokes = np.zeros(nuclei.shape, np.uint8)
        strokes[::12] = 1 + (nuclei[::12] > 0)
        for folder, pixels in {"images": dna, "masks": nuclei, "strokes": strokes}.items():
            Path(folder).mkdir(exist_ok=True)
            tifffile.imwrite(f"{folder}/field_{well}.tif", pixels)
    return {"dna": dna, "actin": actin}
