import numpy as np
import tifffile
from simulated_files import core


def prepare(data):
    core(data)
    cells = tifffile.imread("core_mask.tif")
    tifffile.imwrite("both.tif", np.stack([cells, cells]))
