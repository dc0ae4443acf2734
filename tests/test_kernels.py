import json
import pickle
import subprocess
import sys

from phenolens.features.ellipse import _moments

SOURCE = """
import json, sys
import numpy as np
from phenolens.kernels import kernel

@kernel
def square(value):
    return value * value

@kernel
def squares(values):
    found = np.empty_like(values)
    for index in range(len(values)):
        found[index] = square(values[index])
    return found

facts = {"numba at import": "numba" in sys.modules, "whole": squares(np.arange(4)).tolist()}
print(json.dumps(facts | {"loaded": squares.dispatcher.stats.cache_hits.total()}))
"""


def test_a_kernel_imports_numba_at_its_first_call_and_is_compiled_once(tmp_path):
    (script := tmp_path / "squares.py").write_text(SOURCE)
    for loaded in (0, 1):
        facts = json.loads(subprocess.check_output([sys.executable, "-W", "error", script]))
        assert facts == {"numba at import": False, "whole": [0, 1, 4, 9], "loaded": loaded}


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(_moments)) is _moments
