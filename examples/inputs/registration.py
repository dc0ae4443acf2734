from pathlib import Path

from phenolens.simulate import Restained


def prepare(data):
    pair = Restained(400, seed=9)
    files = pair.write(Path())
    files.he.rename("he.ome.tif")
    files.dab.rename("dab.ome.tif")
    Path("cells.csv").write_text("X,Y\n200,160\n")
    return {"he": pair.he(), "dab": pair.dab()}
