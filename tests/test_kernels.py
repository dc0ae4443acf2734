import json
import subprocess
import sys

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
facts |= {"loaded": squares.dispatcher.stats.cache_hits.total(), "linear algebra": "scipy.linalg" in sys.modules}
if facts["loaded"]:
    facts["new type"] = squares(np.array([0.5])).tolist()
print(json.dumps(facts))
"""


def test_a_kernel_is_compiled_once_and_then_loads_without_the_compiler(tmp_path):
    (script := tmp_path / "squares.py").write_text(SOURCE)
    first, second = (json.loads(subprocess.check_output([sys.executable, "-W", "error", script])) for _ in range(2))
    assert (first["whole"], first["loaded"]) == ([0, 1, 4, 9], 0)
    assert second == {
        "numba at import": False,
        "whole": [0, 1, 4, 9],
        "loaded": 1,
        "linear algebra": False,
        "new type": [0.25],
    }
