"""The cell table with what people made of it, an image at a time."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import polars as pl

from phenolens.columns import LABEL, PREFIX, bare
from phenolens.errors import counted
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.changes import Change, Label
from phenolens.phenotyping.labellings import NONE, TREE
from phenolens.phenotyping.recipes import BaseRecipe, InNode, Mask
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.study.overview import info
from phenolens.study.verdicts import FLAG
from phenolens.tasks.runner import Runner

ORIGINAL = f"{PREFIX}Original_"
NOTE = f"{PREFIX}Cell_Note"
EXCLUSION = f"{PREFIX}Exclusion"


def chosen_rows(now: Snapshot, within: BaseRecipe | None, everything: bool) -> Mask:
    return (now.evaluate if everything else now.select)(within or InNode())


def cell_pieces(now: Snapshot, within: BaseRecipe | None, everything: bool, runner: Runner) -> Iterator[pl.DataFrame]:
    """All cells or a recipe's, in at least one piece. Then the runner's progress hears what was left out."""
    study = now.cells.study
    as_stored = study.cell_tables(cleaned=not everything)  # Refuses a study with no cells.
    if within is None and not now.changes(Change):
        yield from as_stored  # With nothing in memory for each of the study's cells.
        left_out = info(study).checks.excluded_cells
    else:
        chosen = chosen_rows(now, within, everything)
        yield from _pieces(now, chosen, not everything, runner)
        left_out = int(np.count_nonzero(now.evaluate(within or InNode()) & ~chosen))
        for problem in now.problems:
            runner.progress.note(str(problem))
    if not everything:
        changes = [f"Left out {counted(left_out, 'excluded cell')}."] if left_out else []
        changes += [f"{each.rule.name}: {each}." for each in study.verdicts().standing if each.rule.action != FLAG]
        if changes:
            runner.progress.note("\n".join([*changes, "With --all, no cell is left out or Winsorised."]))


def _pieces(now: Snapshot, chosen: Mask, cleaned: bool, runner: Runner) -> Iterator[pl.DataFrame]:
    exclusions = now.exclusions()
    any_excluded = (exclusions.codes[chosen] != NONE).any()

    def read(image: str) -> pl.DataFrame:
        piece = now.cells.read(image, cleaned=cleaned)
        rows = now.cells.find(image, piece[LABEL])
        edited = [*_classes(now, rows), *_corrections(now, rows, piece)]
        if now.notes:
            edited.append(pl.Series(NOTE, [now.notes.get(row) for row in rows.tolist()], pl.String))
        if any_excluded:
            edited.append(exclusions.names(rows).alias(EXCLUSION))
        piece = piece.with_columns(edited).filter(chosen[rows])
        return piece[sorted(piece.columns, key=lambda name: not name.startswith(PREFIX))]

    filled = {image: span for image, span in now.cells.images.items() if span.stop}
    wanted = [image for image, span in filled.items() if chosen[span].any()]
    one_at_a_time = replace(runner.local, workers=1)
    return one_at_a_time.map(read, wanted or list(filled)[:1], "Writing cells")  # With no cells, still the header.


def _classes(now: Snapshot, rows: Rows) -> Iterator[pl.Series]:
    labelled = dict.fromkeys(change.labelling for change in now.changes(Label))
    for name in now.made_labellings:
        labelling = now.labelling(name)
        yield labelling.names(rows)
        if labelling.probabilities is not None:
            yield pl.Series(f"{name}_Probability", labelling.probabilities[rows], nan_to_null=True)
        if labelling.trained_on is not None:
            yield pl.Series(f"{name}_Trained_On", labelling.trained_on[rows])
        if name in labelled and (name in now.computed or name in now.cells.schema):
            yield labelling.names(rows, original=True).alias(ORIGINAL + bare(name))
    if now.labelling(TREE).classes:
        yield now.labelling(TREE).names(rows)


def _corrections(now: Snapshot, rows: Rows, piece: pl.DataFrame) -> Iterator[pl.Series]:
    """A person's value outranks Winsorising. Whole numbers stay whole unless a correction is not."""
    for name, values in now.corrections.items():
        if name in piece.columns:
            stored, typed = piece[name].dtype, pl.Series(list(values.values()), dtype=pl.Float64)
            fits = stored.is_float() or typed.cast(stored, strict=False).cast(pl.Float64).equals(typed)
            corrections = pl.Series(rows).replace_strict(values, default=None, return_dtype=pl.Float64)
            corrected = corrections.zip_with(corrections.is_not_null(), piece[name].cast(pl.Float64))
            yield corrected.cast(stored if fits else pl.Float64).alias(name)
            measured = now.cells.column(name).gather(rows).alias(ORIGINAL + name)
            yield measured.fill_nan(None) if measured.dtype.is_float() else measured
