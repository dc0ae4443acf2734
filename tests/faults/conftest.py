import numpy as np
import pytest
import tifffile


@pytest.fixture
def saved(tmp_path):
    """Write text, or an array as a TIFF, and give its path."""

    def save(name, content, **options):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            path.write_text(content, "utf-8")
        else:
            tifffile.imwrite(path, content, **{"photometric": "minisblack"} | options)
        return path

    return save


@pytest.fixture
def squares():
    """Make a mask of 20 x 50 pixels with a row of squares: 4 pixels wide, 10 apart, from x = 3 and y = 8."""

    def make(*labels):
        mask = np.zeros((20, 50), np.uint32)
        for place, label in enumerate(labels):
            mask[8:12, 10 * place + 3 : 10 * place + 7] = label
        return mask

    return make
