import shutil
import zipfile


def prepare(data):
    """The lung sections, and three tiles from each of six of HEMIT's regions."""
    for name, stain in (("he", "He"), ("cd31", "CD31-3")):
        for ending in ("jpg", "csv"):
            file = f"lung-lesion_3/29-041-Izd2-w35-{stain}-les3.{ending}"
            shutil.copy(data / "pathology/registration-landmarks" / file, f"{name}.{ending}")
    with zipfile.ZipFile(data / "pathology/hemit-he-mif/tiles.zip") as archive:
        names = sorted(name for name in archive.namelist() if name.endswith(".jpg"))
        for split in ("train", "test"):
            regions = sorted({name.rpartition("/")[0] for name in names if name.startswith(split)})
            for region in regions[:3]:
                archive.extractall("hemit", files := [name for name in names if name.startswith(region)][:12])
    shutil.copy(f"hemit/{next(name for name in files if name.endswith('_he.jpg'))}", "new_he.jpg")
