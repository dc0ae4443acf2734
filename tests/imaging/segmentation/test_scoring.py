import math

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from phenolens.imaging.segmentation import matching_score

label_masks = arrays(np.uint32, (3, 4), elements=st.sampled_from([0, 1, 5, 4_000_000_000]))


@given(label_masks, label_masks)
def test_matches_are_those_of_comparing_every_pair(truth, found):
    true, proposed = ([mask == label for label in set(mask.flat) - {0}] for mask in (truth, found))
    matched = sum((a & b).sum() / (a | b).sum() > 0.5 for a in true for b in proposed)
    assert matching_score(truth, found) == (matched, len(proposed) - matched, len(true) - matched)


def test_empty_masks_have_no_accuracy():
    assert math.isnan(matching_score(np.zeros((2, 2), int), np.zeros((2, 2), int)).accuracy)
