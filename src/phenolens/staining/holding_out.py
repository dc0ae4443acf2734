"""The tiles that training never sees, by which its checkpoints are chosen and its model is scored.

There is one training, not one for each fold, and tiles overlap: so within a slide, those on the border are dropped.
"""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from phenolens.errors import InputError, counted
from phenolens.learning.folds import held_out_groups
from phenolens.staining.patches import Patch

_HELD_OUT = 1 / 8
_BAND = 1 / 5


class Split(NamedTuple):
    training: list[Patch]
    held_out: list[Patch]
    how: str


def hold_out(patches: Sequence[Patch], seed: int) -> Split:
    """An eighth of the groups; with one group, of its images; with one image, a band along its far edge."""
    for kind, units in (
        ("group", [patch.pair.group for patch in patches]),
        ("image", [str(patch.pair.source) for patch in patches]),
    ):
        if len(names := set(units)) > 1:
            chosen = held_out_groups(names, _HELD_OUT, seed)
            held = np.isin(units, chosen)
            how = f"{counted(len(chosen), kind)} of {len(names):,}" + (", in one group" if kind == "image" else "")
            return Split(list(compress(patches, ~held)), list(compress(patches, held)), how)
    boxes = np.array([patch.box for patch in patches])
    axis = int(np.ptp(boxes[:, :2], axis=0).argmax())
    edge = np.quantile(boxes[:, axis], 1 - _BAND, method="higher")
    training = [patch for patch in patches if patch.box[axis + 2] <= edge]
    if not training:
        raise InputError(f"{patches[0].pair.source} has too little usable tissue to hold a part out. Add more pairs.")
    return Split(training, [patch for patch in patches if patch.box[axis] >= edge], "a band of the only slide")
