"""Columns of numbers that are not measurements of a cell. A model would learn its labels' bookkeeping from them."""

import re
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z]+[0-9]*|[0-9]+")
_BY_NAME = {
    "is a position": (
        r"\b(centroid|location|position|pos [xyz]|[xy] pos|cent(er|re) [xyz]|coord(inate)?s?|spatial moment)\b"
        r"|\b(bbox|bounding box (minimum|maximum))\b|^(global |local |cell )?[xyz]( |$)"
        r"|(?<!h2 a) [xy]( min| max| px| um)?$"  # But not histone H2A.X.
    ),
    "identifies something": (
        r"\b(ids?|parent|(object|image|table) number|tile (nr|num))\b"
        r"|^((cell )?(index|label)|idx|unnamed|fov|roi|field|frame|row|column|tma|slide|sample|patients?)\b"
        r"|^(batch|plate|well|site|image|movie|specimen|donor|subject|animal|mouse)s?( number)?$"
    ),
    "comes from an earlier analysis": (
        r"\b(clusters?|groups?|leiden|louvain|umap|tsne|neighbou?rhood|predict(ed|ion))[0-9]*\b"
        r"|^prob(ability)?\b|\b(prob(ability)?|confidence)$"
    ),
}
_ENOUGH_ROWS = 30
_ROWS_A_NUMBER, _NUMBERS_A_RUN = 10, 4
_STRAYS = 0.15  # Lets about one label in twenty have been corrected since the column was written.


def leak_in_name(name: str) -> str | None:
    """Why a column's name rules it out, if it does.

    >>> [leak_in_name(name) for name in ("Cells_Location_Center_X", "Parent_Nuclei", "ID2", "CD45")]
    ['is a position', 'identifies something', None, None]
    """
    words = " ".join(_WORD.findall(name)).lower()
    return next((reason for reason, pattern in _BY_NAME.items() if re.search(pattern, words)), None)


def leaks_in_values(
    matrix: NDArray[np.float32], codes: NDArray[np.intp], bookkeeping: Mapping[str, NDArray[np.floating]]
) -> dict[int, str]:
    """By column: those that number the classes or their subclasses, and copies of `bookkeeping` in other units."""
    if len(matrix) < _ENOUGH_ROWS:
        return {}
    leaks = dict.fromkeys(_numbering(matrix, codes).tolist(), "has one value for each class, or nearly")
    some = slice(None, None, 1 + len(matrix) // 2000)
    whole = np.flatnonzero(~(np.abs(matrix[some] - matrix[some].round()) > 0).any(axis=0)).tolist()
    finer = [at for at in whole if at not in leaks and _numbers_subclasses(matrix[some, at], codes[some])]
    leaks |= dict.fromkeys(finer, "numbers classes that were merged into these")
    columns = _unit_length(matrix[some])
    for name, values in bookkeeping.items():
        copies = np.abs(_unit_length(values[some]) @ columns) > 0.999
        leaks |= dict.fromkeys(np.flatnonzero(copies).tolist(), f"follows {name}")
    return leaks


def _numbering(matrix: NDArray[np.float32], codes: NDArray[np.intp]) -> NDArray[np.intp]:
    """The columns in which two rows of one class differ far less often than any two rows do."""
    shuffled = np.random.default_rng(0).permutation(len(codes))
    by_class = shuffled[np.argsort(codes[shuffled], kind="stable")]
    classmates = np.diff(codes[by_class]) == 0
    if classmates.mean() < 0.5:
        return np.empty(0, np.intp)
    within = (np.diff(matrix[by_class], axis=0) != 0)[classmates].mean(axis=0)
    return np.flatnonzero(within < _STRAYS * (np.diff(matrix[shuffled], axis=0) != 0).mean(axis=0))


def _numbers_subclasses(values: NDArray[np.float32], codes: NDArray[np.intp]) -> bool:
    """Whether each of a few values stands for one class.

    A count on which the classes were gated does too, but in it the class stays the same over long runs of values.
    """
    distinct, places = np.unique(values, return_inverse=True)
    if not 1 < len(distinct) <= len(values) / _ROWS_A_NUMBER:
        return False
    classes = np.unique(codes, return_inverse=True)[1]
    counts = np.zeros((len(distinct), classes.max() + 1))
    np.add.at(counts, (places, classes), 1)
    runs = 1 + np.count_nonzero(np.diff(counts.argmax(axis=1)))
    strays, strays_without = len(values) - counts.max(axis=1).sum(), len(values) - counts.sum(axis=0).max()
    return bool(len(distinct) <= _NUMBERS_A_RUN * runs and strays < _STRAYS * strays_without)


def _unit_length(values: NDArray[np.floating]) -> NDArray[np.float64]:
    centred = values - values.mean(axis=0, dtype=np.float64)
    length = np.linalg.norm(centred, axis=0)
    return np.asarray(centred / np.where(length > 0, length, np.nan))
