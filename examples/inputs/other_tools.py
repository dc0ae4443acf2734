import json
import shutil
from pathlib import Path

from simulated_files import slide
from tissue_files import exemplar


def prepare(data):
    exemplar(data)
    Path("analysis").mkdir()
    for table in (data / "screens/cellprofiler-examplehuman").glob("*.csv"):
        shutil.copyfile(table, Path("analysis", table.name))
    slide()
    outline = {"type": "Polygon", "coordinates": [[[0, 0], [200, 0], [200, 150], [0, 0]]]}
    Path("slide.geojson").write_text(json.dumps({"type": "Feature", "geometry": outline}), "utf-8")
