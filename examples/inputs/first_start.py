import shutil
from pathlib import Path


def prepare(data):
    Path("plate1").mkdir()
    for path in (data / "screens/bbbc013-translocation/images").glob("*-A-01.png"):
        shutil.copyfile(path, Path("plate1", path.name))
