"""Steps that learn something of each plate from its own controls, or from all its wells."""

import numpy as np
from numpy.typing import NDArray

from phenolens.profiling.steps.step import Context, Names, Reference, State, Step
from phenolens.profiling.table import Indices, Profiles, group_names


class PlateStep(Step):
    on: Reference = "controls"
    by: Names | None = None
    """The columns that make a "plate". By default plate and time; with none, the whole table is one."""

    def references(self, data: Profiles, context: Context, *, least: int) -> tuple[NDArray[np.str_], Profiles, Indices]:
        """The plates' names, the rows to fit on, and the plate of each. Every plate needs `least` such rows."""
        names, codes = self._plates(data, context)
        rows = context.reference(data.metadata, self.on)
        context.require(self, names, np.bincount(codes[rows], minlength=len(names)), least, self.on)
        return np.array(names), data if rows.all() else data.take(rows), codes[rows]

    def plate_codes(self, data: Profiles, state: State, context: Context) -> Indices:
        """The place of each row's plate in the state's `plates`."""
        names, codes = self._plates(data, context)
        known = {name: place for place, name in enumerate(state["plates"].tolist())}
        places = np.array([known.get(name, -1) for name in names])
        context.require(self, names, places + 1, 1, self.on)
        return places[codes]

    def _plates(self, data: Profiles, context: Context) -> tuple[list[str], Indices]:
        keys, codes = data.groups(context.plates(data.metadata, self.by))
        return group_names(keys), codes
