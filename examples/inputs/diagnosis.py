"""Two small simulated cohorts."""

from phenolens.simulate import Blood


def prepare(data):
    new = Blood(patients=2, cells=10, abnormal=0.5, seed=1).write(".")
    new.crops.rename("new-cells")
    new.patients.rename("new-patients.csv")
    Blood(patients=6, cells=10, abnormal=0.5).write(".")
