import numpy as np
import pytest

from phenolens import add
from phenolens.formats.images import open_image, series_in

ZOO = "tissue/format-zoo"
FILES = {
    "small_dicom": ("pathology/wsi-formats/small_dicom.dcm", 0),
    "CD_s_1_t_3_c_2_z_5_t2": (f"{ZOO}/czi/CD_s_1_t_3_c_2_z_5.czi", 1),
    "cluster_t3": (f"{ZOO}/nd2/cluster.nd2", 2),
    "LeicaLASX_wavelength-sweep_example_x_y_lambdaExc": (f"{ZOO}/lif/LeicaLASX_wavelength-sweep_example.lif", 1),
    "20210305_NE_mockData3_ROI_002_2": (f"{ZOO}/imc/20210305_NE_mockData3.mcd", 1),
}


@pytest.fixture
def study(data, tmp_path):
    for path, _ in FILES.values():
        add(tmp_path / "study", data / path)
    return tmp_path / "study"


def test_makers_formats_are_served_as_tiles(api, data):
    for name, (path, index) in FILES.items():
        info = api.get("/image", params={"image": name}).raise_for_status().json()
        tile = {"image": name, "column": 0, "row": 0, "channel": 1}
        full, top = (api.get("/image/tile", params=tile | {"level": level}) for level in (0, len(info["levels"]) - 1))
        with open_image(series_in(data / path)[index].source) as image:
            expected = image.read(channels=[1])[0, : info["tile_size"], : info["tile_size"]]
        assert np.array_equal(np.frombuffer(full.content, info["tile_type"]), expected.ravel())
        assert np.frombuffer(top.raise_for_status().content, info["tile_type"]).any()
