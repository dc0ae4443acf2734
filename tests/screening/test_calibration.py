import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from phenolens.simulate.screen import Screen

called = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "screening.py"))["called"]


@pytest.mark.parametrize("screen", [Screen(), Screen(controls=2, tails="heavy")], ids=["usual", "hard"])
def test_twenty_plates_give_their_hits_and_few_others(screen):
    true, false, planted = np.sum([called(replace(screen, seed=seed)) for seed in range(4)], axis=0)
    assert true >= 0.95 * planted
    assert false <= 0.05 * (true + false)
    assert sum(called(replace(screen, hits=0, seed=seed))[1] for seed in range(3)) <= 2
