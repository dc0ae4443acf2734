import shutil
from pathlib import Path

from simulated_files import plate


def prepare(data):
    dna, gfp = sorted(plate("images", masks=True).images.iterdir())[:2]
    rows = ["FileName_DNA,FileName_GFP,Metadata_Well", f"{dna.name},{gfp.name},A01"]
    Path("load_data.csv").write_text("\n".join(rows), "utf-8")
    Path("renamed").mkdir()
    shutil.copy(dna, "renamed/taxol_A01_1_DNA.tif")
    shutil.copy(gfp, "renamed/taxol_A01_1_GFP.tif")
