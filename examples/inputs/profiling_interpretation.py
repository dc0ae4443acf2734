"""Three plates of simulated cells, and a few simulated images."""

from pathlib import Path

from profiling_files import wells, write_plates

from phenolens.simulate import Plate


def prepare(data):
    write_plates()
    plate = Plate(size=128, channels=("DNA", "AGP", "Mito"))
    files = plate.write(Path("simulated"), wells=[*plate.truth.filter(compound="DMSO")["well"][:3], "A10", "A11"])
    files.images.rename("images")
    files.plate_map.rename("platemap.csv")
    return {"wells": wells()}
