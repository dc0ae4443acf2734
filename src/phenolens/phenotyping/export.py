"""Writing what a study holds as files for other tools."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path

from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike, atomic_path, refuse_overwriting
from phenolens.formats.images import write_mask_tiff
from phenolens.formats.tables import check_table_path, write_table
from phenolens.phenotyping.cell_export import write_cells
from phenolens.phenotyping.recipes import BaseRecipe, InNode
from phenolens.phenotyping.tree_file import TreeFile
from phenolens.phenotyping.workspace import Workspace
from phenolens.pipeline.quality_control.judging import judge
from phenolens.study.cell_table import cell_count
from phenolens.study.masks import open_masks
from phenolens.study.opening import open_for_work
from phenolens.study.records import ImageRecord
from phenolens.study.steps import SEGMENT, Finished
from phenolens.study.study import Study
from phenolens.tasks.runner import Runner


def export(
    study: PathLike,
    what: str,
    output: PathLike,
    *,
    within: int | str | BaseRecipe | None = None,
    everything: bool = False,
    runner: Runner | None = None,
) -> list[Path]:
    """Write `cells`, `samples`, `masks`, `regions` or the `tree`, and return the files written.

    The cells come with people's corrections and classes, and may be only those `within` a node or a recipe.
    Excluded ones are left out, and values are Winsorised where a rule says so, unless `everything` is asked for.
    """
    if what not in EXPORTS:
        raise InputError(f"A study has no '{what}' to export. Choose from: {listing(EXPORTS)}.")
    if within is not None and what != "cells":
        raise InputError(f"--within chooses cells, not {what}. Leave it out.")
    write = partial(_cells, within=within, everything=everything) if what == "cells" else EXPORTS[what]
    return write(Study(study), Path(output), runner or Runner())


def _cells(
    study: Study, path: Path, runner: Runner, *, within: int | str | BaseRecipe | None = None, everything: bool = False
) -> list[Path]:
    check_table_path(path)
    if not everything:
        _apply_rules(study, runner)
    now = Workspace(study).now()
    recipe = InNode(node=now.tree[within].id) if isinstance(within, int | str) else within
    write_cells(now, path, within=recipe, everything=everything, runner=runner)
    current = study.current()
    unmeasured = [record.name for record in study.images() if cell_count(current.get(record.name, {})) is None]
    _tell_left_out(unmeasured, "not measured", runner)
    return [path]


def _samples(study: Study, path: Path, runner: Runner) -> list[Path]:
    check_table_path(path)
    _apply_rules(study, runner)
    write_table(study.fields(), path)
    return [path]


def _masks(study: Study, folder: Path, runner: Runner) -> list[Path]:
    if folder.is_file():
        raise InputError(f"{folder} is a file, and masks are written into a folder. Name a folder with -o.")
    records, current = study.images(), study.current()
    jobs = [(record, current.get(record.name, {}).get(SEGMENT)) for record in records]
    maskless = [record.name for record, segmented in jobs if not (segmented or record.has_own_masks)]
    jobs = [(record, segmented) for record, segmented in jobs if segmented or record.has_own_masks]
    if not jobs:
        raise InputError(f"{study.folder} has no masks yet. Make them with `phenolens run`.")
    files = [_mask_path(folder, record, role) for record, _ in jobs for role in record.compartments]
    refuse_overwriting(files, (path for record in records for path in record.paths))
    for _ in runner.map(partial(_write_masks, folder.absolute()), jobs, "Writing masks"):
        pass
    _tell_left_out(maskless, "with no mask", runner)
    return files


def _regions(study: Study, path: Path, _: Runner) -> list[Path]:
    """A file holds one image's, since QuPath would draw them all on whichever image is open."""
    from phenolens.phenotyping.regions import region_features

    features = region_features(Workspace(study).now().tree)
    if not features:
        raise InputError(f"{study.folder} has no regions. Draw one in `phenolens view`, and save it as a node.")
    one_file = path.suffix.lower() in (".geojson", ".json")
    if one_file and len(features) > 1:
        raise InputError(f"{listing(features)} each have regions, and need a file each. Name a folder with -o.")
    files = {path if one_file else path / f"{image}.geojson": own for image, own in features.items()}
    for file, own in files.items():
        _write_json(file, {"type": "FeatureCollection", "features": own})
    return list(files)


def _tree(study: Study, path: Path, runner: Runner) -> list[Path]:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'tree.json'}.")
    if path.suffix.lower() != ".json":
        raise InputError(f"The tree is written as JSON. Name a file such as {path.with_suffix('.json')}.")
    _apply_rules(study, runner)
    _write_json(path, TreeFile.of(Workspace(study).now()).model_dump(mode="json"))
    return [path]


def _write_json(path: Path, document: object) -> None:
    with atomic_path(path) as temporary:
        temporary.write_text(json.dumps(document, indent=1, allow_nan=False), encoding="utf-8")


def _apply_rules(study: Study, runner: Runner) -> None:
    """A command that was stopped may have left the user's rules without their verdicts."""
    if study.verdicts().unapplied:
        with open_for_work(study.folder):
            judge(study, runner)


def _tell_left_out(names: list[str], why: str, runner: Runner) -> None:
    if names:
        runner.progress.note(f"Left out {counted(len(names), 'image')} {why}: {listing(names)}. See `phenolens info`.")


def _write_masks(folder: Path, job: tuple[ImageRecord, Finished | None]) -> None:
    record, segmented = job
    with open_masks(record, segmented) as masks:
        for role, mask in masks.items():
            path, bounds = _mask_path(folder, record, role), record.bounds
            write_mask_tiff(path, lambda box, mask=mask: mask.read(box)[0], bounds.width, bounds.height)  # type: ignore[misc]


def _mask_path(folder: Path, record: ImageRecord, role: str) -> Path:
    return folder / f"{record.name}_{role}.tif"


EXPORTS: dict[str, Callable[[Study, Path, Runner], list[Path]]] = {
    "cells": _cells,
    "masks": _masks,
    "samples": _samples,
    "regions": _regions,
    "tree": _tree,
}
