"""One plate of the LINCS Cell Painting data."""

import shutil


def prepare(data):
    shutil.copy(next((data / "screens/lincs-plate-profiles").glob("*.csv.gz")), "SQ00015054.csv.gz")
