"""Examples of good and bad fields or cells, from a table with a column `quality` that says good or bad."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from phenolens.columns import IMAGE, LABEL, X, Y, find_name
from phenolens.errors import InputError, counted, listing
from phenolens.formats.tables import TableLike, read_cell_table, read_samples, sample_keys
from phenolens.learning import Classifier, cross_validate, train_classifier
from phenolens.pipeline.quality_control.evidence import Evidence
from phenolens.pipeline.sample_data import attach_samples, find_images

GOOD, BAD = "good", "bad"
_COLUMN = "quality"


def read_field_examples(source: TableLike, evidence: Evidence) -> dict[str, str]:
    """By image. Rows name images or wells, as a sample table's do; those with an empty label are passed over."""
    table = read_samples(source)
    table = _labelled(table, sample_keys(table), _name(source))
    described, problems = attach_samples(evidence.records, table, where=_name(source))
    if strays := [problem for problem in problems if "with no image" in problem.reason]:
        raise InputError(f"{strays[0]}. Correct or remove those rows.")
    return {record.name: label for record in described if (label := record.samples[_COLUMN])}


def read_cell_examples(source: TableLike, evidence: Evidence) -> dict[str, list[list[Any]]]:
    """By image, each labelled cell's id, x, y and label. The position lets the label outlast the id."""
    read, where = read_cell_table(source), _name(source)
    table = read.cells
    if IMAGE not in table.columns and len(evidence.counts) == 1:
        table = table.with_columns(pl.lit(next(iter(evidence.counts))).alias(IMAGE))
    if read.numbered or IMAGE not in table.columns:
        raise InputError(f"{where} does not say which cells it means. Give it the columns {IMAGE} and {LABEL}.")
    parts = _labelled(table, [IMAGE, LABEL], where).partition_by(IMAGE, as_dict=True)
    meant = find_images((typed for (typed,) in parts), evidence.records)
    labels: dict[str, list[list[Any]]] = {}
    for (typed,), part in parts.items():
        if len(names := meant.get(typed, [])) != 1 or names[0] not in evidence.counts:
            raise InputError(f"{where} labels cells of '{typed}', but the images are {listing(evidence.counts)}.")
        found = part.join(_places(evidence, names[0]), on=LABEL, maintain_order="left")
        if strays := sorted(set(part[LABEL]) - set(found[LABEL])):
            raise InputError(f"{where} labels cells that {names[0]} does not have: {listing(strays)}. Check the ids.")
        labels.setdefault(names[0], []).extend(map(list, found.select(LABEL, X, Y, _COLUMN).sort(LABEL).rows()))
    return dict(sorted(labels.items()))


def follow_cells(evidence: Evidence, image: str, labelled: Sequence[Sequence[Any]]) -> dict[int, str]:
    """The labels by today's ids. One follows the nearest cell, if the next nearest is over twice as far."""
    if image not in evidence.counts:
        return {}
    places = _places(evidence, image)
    ids, positions = places[LABEL].to_numpy(), places.select(X, Y).fill_null(np.inf).to_numpy()
    followed: dict[int, str] = {}
    for old, x, y, label in labelled:
        if x is None or y is None:
            followed |= {old: label} if old in ids else {}
            continue
        distances = np.append(np.hypot(*(positions - (x, y)).T), np.inf)
        nearest, second = np.partition(distances, 1)[:2]
        if 2 * nearest < second:
            followed[int(ids[distances.argmin()])] = label
    return followed


def learn(
    features: pl.DataFrame, labels: Sequence[str], options: dict[str, Any], **held_out: Any
) -> tuple[Classifier, dict[str, Any], str]:
    """A classifier of good and bad, its cross-validation, and that in words."""
    model = train_classifier(features, labels, kind=options["model"], seed=options["seed"])
    checked = cross_validate(features, labels, kind=options["model"], seed=options["seed"], **held_out)
    about = (
        f"classifier ({model.kind}) from {counted(len(labels), 'example')}, with a balanced accuracy of "
        f"{checked.balanced_accuracy:.2f} in cross-validation ({checked.folds.scheme})"
    )
    return model, checked.summary(), about


def _places(evidence: Evidence, image: str) -> pl.DataFrame:
    if X in evidence.table.schema:
        return next(evidence.table.pieces([image], [LABEL, X, Y]))
    nowhere = pl.lit(None, pl.Float64)
    return next(evidence.table.pieces([image], [LABEL])).with_columns(nowhere.alias(X), nowhere.alias(Y))


def _labelled(table: pl.DataFrame, keys: Sequence[str], where: str) -> pl.DataFrame:
    said = table[find_name(_COLUMN, table.columns, where=where)].cast(pl.String).str.to_lowercase()
    if unknown := sorted(set(said.drop_nulls()) - {GOOD, BAD}):
        raise InputError(f"{where} gives the quality as {listing(unknown)}. Write {GOOD} or {BAD}, or leave it empty.")
    if lacking := {GOOD, BAD} - set(said):
        raise InputError(f"{where} calls nothing {listing(sorted(lacking))}. A classifier needs examples of both.")
    return table.select(*keys, said.alias(_COLUMN)).drop_nulls(_COLUMN)


def _name(source: TableLike) -> str:
    return "the table of examples" if hasattr(source, "columns") else str(source)
