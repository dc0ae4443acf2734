from pathlib import Path

from phenolens.simulate import Restained


def prepare(data):
    for name, seed in (("a", 1), ("b", 2), ("new", 3)):
        Restained(256, seed=seed, degrees=0, bend=0).write(Path(), name)
    for table, names in (("pairs.csv", ["a", "b"]), ("other_pairs.csv", ["new"])):
        rows = (f"{name}_he.ome.tif,{name},{name}_dab.ome.tif\n" for name in names)
        Path(table).write_text("source,group,target_CD3\n" + "".join(rows))
