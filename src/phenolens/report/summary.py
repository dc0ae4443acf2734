"""`summary.json`: a job's results as strict JSON, with the versions that made them."""

import dataclasses
import json
import math
import platform
from collections.abc import Mapping
from contextlib import suppress
from datetime import date
from enum import Enum
from importlib import metadata
from pathlib import PurePath

import numpy as np

from phenolens.version import __version__
from phenolens.wells import Well

_LIBRARIES = ("numpy", "scipy", "numba", "opencv-python-headless", "polars", "tifffile", "zarr", "matplotlib")


def summary_json(summary: Mapping[str, object]) -> str:
    content = plain({**summary, "versions": versions()})
    return json.dumps(content, indent=2, allow_nan=False) + "\n"


def versions() -> dict[str, str]:
    """The versions of Phenolens, Python and the main libraries, which are not imported for it."""
    found = {"phenolens": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def plain(value: object) -> object:
    """`value` in JSON's own types. A number that is not finite becomes None.

    >>> plain({Well(2, 3): np.array([1.5, np.inf]), "cells": np.int64(7)})
    {'B03': [1.5, None], 'cells': 7}
    """
    match value:
        case np.ndarray() | np.generic():
            return plain(value.tolist())
        case Enum():
            return plain(value.value)
        case float() if not math.isfinite(value):
            return None
        case PurePath() | Well() | date():
            return str(value)
        case Mapping():
            return {str(key): plain(item) for key, item in value.items()}
        case set() | frozenset():
            return plain(sorted(value))
        case list() | tuple():
            return [plain(item) for item in value]
        case _ if dataclasses.is_dataclass(value):
            return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return value
