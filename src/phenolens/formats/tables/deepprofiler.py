"""DeepProfiler's features: an `.npz` for each field."""

import pickletools
import zlib
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import polars as pl
from numpy.lib import format as npy

from phenolens import limits
from phenolens.columns import IMAGE, PLATE, PREFIX, SITE, WELL, X, Y
from phenolens.errors import InputError, listing
from phenolens.formats.images.endings import is_image
from phenolens.formats.tables.keys import metadata_name
from phenolens.formats.tables.table import Table
from phenolens.wells import parse_well

_MODEL = f"{PREFIX}Model"
_MARK, _UNREAD = object(), object()
_PLAIN = (pickletools.pyunicode, pickletools.pyint, pickletools.pyfloat)


def read_deepprofiler(path: Path) -> Table:
    """Features are `<model>_<number>`, as pycytominer names them. Nothing is unpickled."""
    try:
        with ZipFile(path) as archive:
            arrays = {
                name: npy.read_array(archive.open(f"{name}.npy"), allow_pickle=False)
                for name in ("features", "locations")
                if name == "features" or f"{name}.npy" in archive.namelist()
            }
            said = _pickled_dictionary(archive.open("metadata.npy")) if "metadata.npy" in archive.namelist() else {}
    except (BadZipFile, LookupError, ValueError, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a file of DeepProfiler's features ({error}). Profile it again.") from None
    features, centres = arrays["features"], arrays.get("locations")
    if features.ndim != 2 or not features.size or features.dtype.kind != "f":
        raise InputError(f"{path} has no cells, each with a row of features. Leave it out, or profile it again.")
    limits.COLUMNS.check(features.shape[1], path)
    plain = {name: str(value) for name, value in said.items() if value is not _UNREAD}
    about = {name: text for name, text in plain.items() if text and not is_image(Path(text))}
    place = _place(path) | {key: about.pop(key) for key in (PLATE, WELL, SITE) if key in about}
    about = {metadata_name(name): text for name, text in about.items()}
    names = [f"{about.get(_MODEL, 'DP')}_{index}" for index in range(features.shape[1])]
    frame = pl.DataFrame(features, schema=names, orient="row")
    constants = (place if WELL in place else {IMAGE: path.stem}) | about
    extra = [pl.Series(name, [text] * frame.height) for name, text in constants.items()]
    if centres is not None and centres.shape == (frame.height, 2):
        extra += [pl.Series(X, centres[:, 0]), pl.Series(Y, centres[:, 1])]
    table = Table(frame.hstack(extra), str(path), tool="DeepProfiler", described=tuple(about))
    unread = said.keys() - plain.keys() - place.keys()
    return table.noting(f"left out the pickled values of {listing(sorted(unread))}") if unread else table


def _place(path: Path) -> dict[str, str]:
    """From `<plate>/<well>_<site>.npz` or `<plate>/<well>/<site>.npz`."""
    folder, (well, _, site) = path.absolute().parent, path.stem.rpartition("_")
    plate, well = (folder.name, well) if well else (folder.parent.name, folder.name)
    return {PLATE: plate, WELL: well, SITE: site} if parse_well(well) else {}


def _pickled_dictionary(file: IO[bytes]) -> dict[str, object]:
    """The text and numbers in a pickled dictionary, from a listing of its instructions. None of them is run."""
    (npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0)(file)
    stack: list[Any] = []
    memo: dict[object, object] = {}
    found: dict[str, object] = {}
    for code, argument, _ in pickletools.genops(file.read()):
        if code.name.endswith("PUT") or code.name == "MEMOIZE":
            memo[len(memo) if argument is None else argument] = stack[-1]
            continue
        start = len(stack) - len(code.stack_before)
        if pickletools.markobject in code.stack_before:
            start = len(stack) - 1 - stack[::-1].index(_MARK) - code.stack_before.index(pickletools.markobject)
        taken, stack[start:] = [each for each in stack[start:] if each is not _MARK], []
        if code.name.startswith("SETITEM"):
            found |= {key: value for key, value in zip(taken[1::2], taken[2::2], strict=True) if isinstance(key, str)}
        if code.name.endswith("GET"):
            stack.append(memo[argument])
        else:
            kinds = code.stack_after
            stack += [
                argument if kind in _PLAIN else _MARK if kind is pickletools.markobject else _UNREAD for kind in kinds
            ]
    return {name: "" if isinstance(value, float) and np.isnan(value) else value for name, value in found.items()}
