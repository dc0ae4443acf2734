"""Writing the cell table with what people made of it, an image at a time."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from phenolens.columns import PREFIX, bare
from phenolens.errors import counted
from phenolens.formats.tables import write_table
from phenolens.phenotyping.changes import Label
from phenolens.phenotyping.labellings import TREE
from phenolens.phenotyping.recipes import BaseRecipe, InNode, Mask
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.tasks.runner import Runner

ORIGINAL = f"{PREFIX}Original_"
NOTE = f"{PREFIX}Cell_Note"
EXCLUDED = f"{PREFIX}Excluded"


def write_cells(
    now: Snapshot, path: Path, *, within: BaseRecipe | None = None, keep_excluded: bool = False, runner: Runner
) -> None:
    """Write all cells or a recipe's, and tell the runner's progress how many were left out as excluded."""
    now.cells.study.table()  # Refuses a study with no cells.
    recipe = within or InNode()
    everything = now.evaluate(recipe)
    chosen = everything if keep_excluded else now.select(recipe)
    write_table(_pieces(now, chosen, runner), path)
    if left_out := int(np.count_nonzero(everything & ~chosen)):
        runner.progress.note(f"Left out {counted(left_out, 'excluded cell')}. --keep-excluded writes them too.")


def _pieces(now: Snapshot, chosen: Mask, runner: Runner) -> Iterator[pl.DataFrame]:
    exclusions = now.exclusions() if (chosen & ~now.included).any() else None

    def read(image: str) -> pl.DataFrame:
        span, piece = now.cells.images[image], now.cells.read(image)
        edited = [*_classes(now, span), *_corrections(now, span, piece), *_notes(now, span)]
        if exclusions:
            edited.append(exclusions.names(span).alias(EXCLUDED))
        piece = piece.with_columns(edited).filter(chosen[span])
        return piece[sorted(piece.columns, key=lambda name: not name.startswith(PREFIX))]

    filled = {image: span for image, span in now.cells.images.items() if span.stop}
    wanted = [image for image, span in filled.items() if chosen[span].any()]
    one_at_a_time = replace(runner, workers=1, executor=None)
    return one_at_a_time.map(read, wanted or list(filled)[:1], "Writing cells")  # With no cells, still the header.


def _classes(now: Snapshot, span: slice) -> Iterator[pl.Series]:
    labelled = dict.fromkeys(change.labelling for change in now.changes(Label))
    for name in {**now.computed, **labelled}:
        labelling = now.labelling(name)
        yield labelling.names(span)
        if labelling.probabilities is not None:
            yield pl.Series(f"{name}_Probability", labelling.probabilities[span], nan_to_null=True)
        if name in labelled and (name in now.computed or name in now.cells.schema):
            yield labelling.names(span, original=True).alias(ORIGINAL + bare(name))
    if now.labelling(TREE).classes:
        yield now.labelling(TREE).names(span)


def _corrections(now: Snapshot, span: slice, piece: pl.DataFrame) -> Iterator[pl.Series]:
    for name, values in now.corrections.items():
        if name in piece.columns:
            # A column of whole numbers stays one, unless a correction is not whole.
            stored, typed = piece[name].dtype, pl.Series(list(values.values()), dtype=pl.Float64)
            fits = stored.is_float() or typed.cast(stored, strict=False).cast(pl.Float64).equals(typed)
            yield pl.Series(name, now.values(name)[span], nan_to_null=True).cast(stored if fits else pl.Float64)
            yield piece[name].alias(ORIGINAL + name)


def _notes(now: Snapshot, span: slice) -> Iterator[pl.Series]:
    if now.notes:
        yield pl.Series(NOTE, [now.notes.get(row) for row in range(span.start, span.stop)], pl.String)
