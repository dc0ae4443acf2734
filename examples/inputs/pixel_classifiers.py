import zipfile
from pathlib import Path

import numpy as np
from simulated_files import slide

import phenolens


def prepare(data):
    slide()
    phenolens.add("tissue", phenolens.Inputs("slide.ome.tif", mask="mask.tif", cells="cells.csv"))
    with zipfile.ZipFile(data / "screens/mitocheck-labelled-nuclei/crops.zip") as archive:
        for name in ("Interphase", "Metaphase"):
            files = [each for each in archive.namelist() if Path(each).parent.name == name and Path(each).suffix]
            archive.extractall("nuclei", files[:: len(files) // 12])
    return {"crops": np.random.default_rng(0).random((2, 1, 48, 48), np.float32)}
