"""The sets of features, and everything else that decides a table's columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from phenolens.columns import find_name, names_in, unique_names
from phenolens.errors import InputError, listing
from phenolens.imaging.tiling import FIELD_PIXELS, Box

MARKERS, BASIC, FULL = FEATURE_SETS = ("markers", "basic", "full")
GABOR, VESICLES = EXTRA_FAMILIES = ("gabor", "vesicles")

MOST_COLOCALISED = 8
"""The pairs of more channels than this, whose columns would outnumber all others, must be asked for."""


@dataclass(frozen=True)
class Selection:
    """What to measure in one image. Beyond its `name`, only `full` has anything to choose."""

    name: str
    colocalised: tuple[str, ...] = ()
    costes: bool = False
    whole_field: bool = False
    """Whether to measure as CellProfiler does a field, or each cell from its own pixels alone."""
    note: str | None = None
    """What the user should be told is left out."""
    extra: tuple[str, ...] = ()
    """Those of `EXTRA_FAMILIES` that are asked for."""

    @property
    def settings(self) -> dict[str, object]:
        """All that changes the columns or their values."""
        choices = {"colocalised": self.colocalised, "costes": self.costes, "whole_field": self.whole_field}
        choices |= {"extra": self.extra} if self.extra else {}
        return {"features": self.name, **(choices if self.name == FULL else {})}


def check_feature_set(name: str) -> None:
    if name not in FEATURE_SETS:
        raise InputError(f"There is no feature set '{name}'. Choose from: {listing(FEATURE_SETS)}.")


def select_features(
    name: str,
    channels: Sequence[str],
    bounds: Box,
    *,
    colocalise: Sequence[str] | str | None = None,
    costes: bool = False,
    extra: str | None = None,
    per_cell: bool = False,
    where: str = "the image",
) -> Selection:
    """Check what was asked for against an image's channels. `colocalise` is some of them, `all` or `none`.

    >>> select_features("full", ["DNA", "ER", "Mito"], Box(0, 0, 512, 512), colocalise="mito, DNA")
    Selection(name='full', colocalised=('DNA', 'Mito'), costes=False, whole_field=True, note=None, extra=())
    """
    check_feature_set(name)
    if name != FULL:
        unused = f"The {name} features have no colocalisation and no extra families. For those, use --features {FULL}."
        return Selection(name, note=unused if costes or colocalise or extra else None)
    names, note = unique_names(channels), None
    if colocalise is None and len(names) > MOST_COLOCALISED:
        colocalise = ()
        note = (
            f"Colocalisation is left out, as {len(names)} channels make {len(names) * (len(names) - 1) // 2:,} pairs. "
            "Choose channels with --colocalise A,B,C, or take them all with --colocalise all."
        )
    chosen = names if colocalise is None else _chosen(colocalise, names, where)
    pairs = [f"{first}_{second}" for first, second in permutations(chosen, 2)]
    if len(set(pairs)) < len(pairs):
        raise InputError(
            f"Two pairs of the channels of {where} would both be called '{max(pairs, key=pairs.count)}'. "
            "Rename one with --channels."
        )
    typed = names_in(extra or "")
    families = tuple(sorted({find_name(each, EXTRA_FAMILIES, kind="family", where="--extra") for each in typed}))
    whole_field = not per_cell and bounds.width * bounds.height <= FIELD_PIXELS
    return Selection(name, chosen, costes, whole_field, note, families)


def _chosen(typed: Sequence[str] | str, names: tuple[str, ...], where: str) -> tuple[str, ...]:
    if isinstance(typed, str):
        word = typed.strip().casefold()
        typed = names if word == "all" else () if word == "none" else names_in(typed)
    found = {find_name(name, names, kind="channel", where=where) for name in typed}
    if len(found) == 1 < len(names):
        raise InputError(f"--colocalise names only {listing([*found])}. Give two channels or more, all or none.")
    return tuple(name for name in names if name in found)
