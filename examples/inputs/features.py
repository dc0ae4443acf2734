from simulated_files import core

from phenolens.simulate import TRANSLOCATION, Plate


def prepare(data):
    core(data)
    plate = Plate(wells=6, size=160, channels=TRANSLOCATION)
    nuclei, cells = plate.masks("A01")
    return {"pixels": plate.render("A01"), "cell_mask": cells, "nuclei_mask": nuclei}
