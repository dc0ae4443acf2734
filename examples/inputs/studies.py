import shutil

from simulated_files import plate, slide

from phenolens.simulate import Blood


def prepare(data):
    plate("plate1")
    shutil.copy(plate("plate2").plate_map, "corrected.csv")
    slide()
    Blood(patients=2, cells=4).write(".")
