"""The real tissue that the pages on phenotyping work with."""

import shutil
from pathlib import Path

import phenolens
from phenolens.phenotyping.recipes import Range

CHANNELS = "DNA,Ir193,SMA,CD11b,CD20,CD3,CD45,CD4,CD68,CD8,Collagen,H3,Vimentin"


def spleen(data, study="study", image="ROI002"):
    """A study of one image with its published mask, and a node `Immune`."""
    stem = data / "tissue/imc-spleen" / image
    phenolens.run(study, phenolens.Inputs(f"{stem}.ome.tif", mask=f"{stem}_mask.tif", channels=CHANNELS))
    phenolens.Workspace(study).add_node("Immune", Range(feature="CD45", low=3))


def exemplar(data):
    """MCMICRO's project without its images, and scimap's gates and rules for it."""
    source, tables = data / "tissue/cycif-exemplar001-table", Path("exemplar-001/quantification")
    tables.mkdir(parents=True)
    shutil.copy(source / "exemplar-001--unmicst_cell.csv", tables)
    for name in ("manual_gates.csv", "phenotype_workflow.csv"):
        shutil.copy(source / name, name)
