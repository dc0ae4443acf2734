"""Small simulated files, for the pages on reading, segmenting and measuring images."""

import shutil
from pathlib import Path

import phenolens
from phenolens.simulate import TRANSLOCATION, Plate, Tissue


def plate(name, wells=6, **options):
    """A folder of fields in DNA and GFP, and platemap.csv."""
    return Plate(name, wells=wells, size=160, nucleus_diameter=14, channels=TRANSLOCATION).write(".", **options)


def slide():
    """slide.ome.tif, with mask.tif, markers.csv, and cells.csv, which has a column `phenotype`."""
    tissue = Tissue(320, 240, markers=4)
    files = tissue.write(".", name="slide")
    shutil.move(files.cell_mask, "mask.tif")
    cells = phenolens.quantify(files.image, "mask.tif")
    cells.with_columns(phenotype=tissue.truth["Metadata_Type"]).write_csv("cells.csv")


def core(data):
    """A real core.ome.tif, with its masks and markers.csv."""
    for path in (data / "tissue/mif-13plex-core").iterdir():
        shutil.copyfile(path, Path(path.name))
