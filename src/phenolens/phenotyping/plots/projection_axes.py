"""A projection's axes as features. Their names hold its fingerprint, so a recipe on them survives a restart."""

import re
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from phenolens.errors import InputError
from phenolens.phenotyping.memo import Memo
from phenolens.study.projections import Arrays, load_projection, save_projection

Method = Literal["PCA", "UMAP"]

_AXIS = re.compile(r"(PCA|UMAP) ([12])@([0-9a-f]{24})")


def axis_name(method: Method, number: int, fingerprint: str) -> str:
    return f"{method} {number}@{fingerprint}"


def spoken(feature: str) -> str:
    """A feature's name for people.

    >>> spoken(axis_name("UMAP", 1, "0" * 24)), spoken("CD3@488")
    ('UMAP 1', 'CD3@488')
    """
    return feature.partition("@")[0] if _AXIS.fullmatch(feature) else feature


class Projected:
    """The projections of one cell table, which `table` fingerprints. Cells outside a projection are NaN in it."""

    def __init__(self, study: Path, table: str) -> None:
        self._study, self.table = study, table
        self._axes = Memo(8)
        self._unsaved: dict[str, Arrays] = {}

    def __contains__(self, feature: str) -> bool:
        return _AXIS.fullmatch(feature) is not None

    def __getitem__(self, feature: str) -> NDArray[np.float64]:
        def spread_out() -> NDArray[np.float64]:
            method, number, fingerprint = _AXIS.findall(feature)[0]
            kept = self.load(method, fingerprint)
            if kept is None:
                raise InputError(
                    f"The selection was drawn on a {method} that is out of date. Clear it with Esc, and draw it again."
                )
            values = np.full(len(kept["members"]), np.nan)
            values[kept["members"]] = kept["points"][:, int(number) - 1]
            return values

        return self._axes.get(feature, spread_out)

    def load(self, method: Method, fingerprint: str) -> Arrays | None:
        kept = self._unsaved.get(fingerprint) or load_projection(self._study, method, fingerprint)
        return kept if kept and kept["table"] == self.table else None

    def save(self, method: Method, fingerprint: str, arrays: Arrays) -> None:
        arrays = arrays | {"table": np.array(self.table)}
        try:
            save_projection(self._study, method, fingerprint, arrays)
        except OSError:  # A study that cannot be written to can still be explored.
            self._unsaved[fingerprint] = arrays
