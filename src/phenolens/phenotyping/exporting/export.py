"""Writing what a study holds as files for other tools."""

import json
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from phenolens.errors import InputError, listing
from phenolens.files import PathLike, atomic_path
from phenolens.formats.label_images import MASK_FORMATS
from phenolens.phenotyping.choosing import Within
from phenolens.phenotyping.exporting import detections, methods, shapes, tables
from phenolens.phenotyping.exporting.order import Order
from phenolens.phenotyping.workspace import Workspace
from phenolens.tasks.progress import LoggedNotes, Progress
from phenolens.tasks.runner import Runner

_BY_ENDING = {".h5ad": "anndata", ".geojson": "qupath"}


def export(
    study: PathLike | Workspace,
    what: str,
    output: PathLike,
    *,
    form: str | None = None,
    within: Within = None,
    everything: bool = False,
    classes: str | None = None,
    runner: Runner | None = None,
) -> list[Path]:
    """Write a study's cells, masks, samples, regions, tree or methods, and return the files written.

    `form` is the format, as with `--as`. The cells come with people's corrections and classes, and may be only those
    `within` a node or a recipe. Excluded ones are left out, and values are Winsorised where a rule says so, unless
    `everything` is asked for. `classes` is the labelling that QuPath is to show. A script is told what was
    left out by a warning of the logger `phenolens`.
    """
    if what not in EXPORTS:
        raise InputError(f"A study has no '{what}' to export. Choose from: {listing(EXPORTS)}.")
    path, forms = Path(output), EXPORTS[what]
    by_ending = _BY_ENDING.get(path.suffix.lower(), "")
    form = (form or (by_ending if by_ending in forms else next(iter(forms)))).lower()
    if form not in forms:
        raise InputError(f"The {what} cannot be written as '{form}'. Choose from: {listing(forms)}.")
    if within is not None and what != "cells" and forms[form] is not tables.write_profiles:
        raise InputError(f"--within chooses cells, not {what}. Leave it out.")
    if classes is not None and forms[form] is not detections.write_detections:
        raise InputError("--classes is for cells --as qupath; a table has every labelling. Leave it out.")
    runner = runner or Runner()
    if type(runner.progress) is Progress:
        runner = replace(runner, progress=LoggedNotes())
    order = Order(Workspace.of(study), path, runner, within, everything, classes)
    order.unless_an_input(path)
    return forms[form](order)


def _write_tree(order: Order) -> list[Path]:
    from phenolens.phenotyping.replaying.tree_file import TreeFile

    path = order.path
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'tree.json'}.")
    if path.suffix.lower() != ".json":
        raise InputError(f"The tree is written as JSON. Name a file such as {path.with_suffix('.json')}.")
    document = TreeFile.of(order.now).model_dump(mode="json")
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(document, indent=1, allow_nan=False), encoding="utf-8")
    return [path]


EXPORTS: dict[str, dict[str, Callable[[Order], list[Path]]]] = {
    "cells": {
        "table": tables.write_plain,
        "anndata": tables.write_anndata,
        "mcmicro": tables.write_mcmicro,
        "pycytominer": tables.write_pycytominer,
        "qupath": detections.write_detections,
    },
    "masks": {name: partial(shapes.write_masks, form) for name, form in MASK_FORMATS.items()},
    "samples": {"table": tables.write_samples, "pycytominer": tables.write_profiles},
    "regions": {"qupath": shapes.write_regions},
    "tree": {"json": _write_tree},
    "methods": {"text": methods.write_methods},
}
