"""Taking the label images that an OME-Zarr holds as its images' masks."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace

from phenolens.columns import find_name, names_in
from phenolens.errors import InputError, Problem, listing
from phenolens.formats.discovery.masks import label_roles
from phenolens.formats.images import Source, open_mask
from phenolens.pipeline.addition import Addition
from phenolens.study.links import Link
from phenolens.study.records import CELLS, NUCLEI, ImageRecord


def attach_labels(addition: Addition, labels: Mapping[str, dict[str, Source]], typed: str | None) -> None:
    """`labels` are by image. Unless the user `typed` which, they are chosen by name, and only for new images."""
    if typed is not None and typed.strip().casefold() == "none":
        return
    if typed is not None and not any(labels.values()):
        raise InputError("--zarr-labels is given, but no image has labels of its own. Give masks with --mask.")
    unused = defaultdict(list)
    for name, own in labels.items():
        if not own or (typed is None and name in addition.known):
            continue
        record = addition.records[name]
        try:
            chosen = zip((CELLS, NUCLEI), _chosen(list(own), typed, record), strict=False)
            links = {role: _link(own[label], label, record) for role, label in chosen if label}
        except InputError as error:
            if typed is not None:
                raise
            unused[str(error)].append(name)
        else:
            addition.update([replace(record, links=record.links | links)])
    addition.problems += [Problem(listing(names, 3), reason) for reason, names in unused.items()]


def _chosen(names: list[str], typed: str | None, record: ImageRecord) -> list[str | None]:
    """The labels of cells, then of nuclei."""
    if typed is not None:
        return [find_name(each, names, kind="label image", where=record.name) for each in names_in(typed)]
    if not any(roles := label_roles(names)):
        raise InputError(f"The label images ({listing(names)}) are not used. Name that of cells with --zarr-labels.")
    return list(roles)


def _link(source: Source, label: str, record: ImageRecord) -> Link:
    """A refusal names no field, so that a plate's are told together."""
    called = f"The label image '{label}'"
    try:
        with open_mask(source) as mask:
            bounds = mask.bounds
    except InputError as error:
        raise InputError(str(error).replace(str(source.paths[0]), called)) from None
    if bounds != record.bounds:
        raise InputError(
            f"{called} is {bounds.width} × {bounds.height} pixels, but its image is {record.bounds.width} × "
            f"{record.bounds.height}. Give masks at full resolution with --mask."
        )
    return Link.to(source)
