import shutil
from pathlib import Path


def prepare(data):
    Path("images").mkdir()
    for image in (data / "tissue/imc-spleen").glob("*.ome.tif"):
        shutil.copy(image, "images")
