from pathlib import Path

import cv2
import numpy as np
import tifffile
from simulated_files import plate

import phenolens
from phenolens.simulate import Plate, Tissue


def prepare(data):
    files = plate("plate", wells=24)
    for path in files.images.glob("r01c0[123]*"):
        tifffile.imwrite(path, cv2.GaussianBlur(tifffile.imread(path), (0, 0), 3))
    judged = [f"{row}{column},{quality}" for row, quality in [("A", "bad"), ("B", "good")] for column in (1, 2, 3)]
    Path("judged.csv").write_text("\n".join(["well,quality", *judged]), "utf-8")
    settings = phenolens.Settings(segmenter="watershed", features="basic")
    phenolens.run("study", phenolens.Inputs(files.images, channels=files.channels), settings)

    cycle = Tissue(200, 160, markers=4).render()
    tifffile.imwrite("cycles.tif", np.concatenate([cycle] * 3))
    phenolens.run("slide", "cycles.tif", phenolens.Settings(segmenter="watershed", nuclei="1"))
    return {"fields": [Plate(wells=6, size=160).render(well) for well in ("A01", "A02", "A03")]}
