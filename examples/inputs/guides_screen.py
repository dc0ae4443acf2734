"""Two rows of BBBC013's wortmannin half."""

import shutil
from pathlib import Path


def prepare(data):
    source = data / "screens" / "bbbc013-translocation"
    Path("bbbc013").mkdir()
    for image in (source / "images").glob("*-[AB]-*"):
        shutil.copy(image, "bbbc013")
    shutil.copy(source / "BBBC013_platemap.csv", "platemap.csv")
