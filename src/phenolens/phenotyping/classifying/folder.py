"""A model's folder. It stands alone: `model.json` says what it is, and lists the files that belong to it."""

import io
import zipfile
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import BaseModel, StringConstraints, model_validator

from phenolens.columns import IMAGE, LABEL, bare
from phenolens.display import Described
from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike
from phenolens.formats.tables import write_table
from phenolens.learning import Validation
from phenolens.model_folders import DESCRIPTIONS, if_damaged, read_description, require_model
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.changes import Colour
from phenolens.phenotyping.classifying.examples import Examples
from phenolens.phenotyping.classifying.models import KIND_TITLES, CellModel, family
from phenolens.phenotyping.labellings import NONE
from phenolens.study import steps

FORMAT = 1
DESCRIPTION = DESCRIPTIONS["train"]
_CELLS = "training_cells.parquet"


class Description(BaseModel):
    format: int = FORMAT
    family: str
    kind: str
    labels: str
    classes: list[str]
    colours: list[Colour]
    parents: dict[str, str]
    cells: int
    trained: datetime
    files: list[Annotated[str, StringConstraints(pattern=r"^\w[\w.-]*$")]]

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if not len(self.classes) == len(set(self.classes)) == len(self.colours):
            raise ValueError("each class needs its own name, and a colour")
        return self


@dataclass(frozen=True)
class ModelFolder(Described):
    """A trained classifier. It stands wherever its folder's path does."""

    path: Path
    about: Description = field(repr=False)

    def __fspath__(self) -> str:
        return str(self.path)

    def facts(self) -> dict[str, str]:
        about = self.about
        return {
            "Classifier": str(self.path),
            "Model": KIND_TITLES.get(about.kind, about.kind),
            "Classes": listing(about.classes, 30),
            "Trained on": f"{counted(about.cells, 'cell')} labelled by {about.labels}, on {about.trained:%Y-%m-%d}",
        }

    @classmethod
    def open(cls, folder: PathLike) -> "ModelFolder":
        path = Path(folder)
        require_model(path, "train")
        with if_damaged(path):
            about = Description.model_validate(read_description(path / DESCRIPTION, FORMAT))
        if lacking := [name for name in about.files if not (path / name).is_file()]:
            raise InputError(f"The model in {path} lacks {listing(lacking)}. Copy the whole folder.")
        # A study keeps a copy of these files and an exported tree carries them, so a link could give one away.
        if links := [name for name in about.files if (path / name).resolve().parent != path.resolve()]:
            raise InputError(f"The model in {path} links to files outside it: {listing(links)}. Copy those into it.")
        return cls(path, about)

    @property
    def files(self) -> list[Path]:
        return [self.path / name for name in (*self.about.files, DESCRIPTION)]

    def load(self) -> CellModel:
        with if_damaged(self.path):
            return family(self.about.family).load(self.path)

    def zipped(self) -> bytes:
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as writing:
            for path in self.files:
                writing.write(path, path.name)
        return archive.getvalue()

    def training_cells(self, cells: Cells) -> pl.DataFrame:
        """Those that are in this study: their `row`, their class (`truth`) and what it was `called` out of fold."""
        with if_damaged(self.path, pl.exceptions.PolarsError):
            table = pl.read_parquet((self.path / _CELLS).read_bytes())
        rows, known = np.full(len(table), -1), _identities(cells)
        for (image, identity), part in table.with_row_index().partition_by(IMAGE, "identity", as_dict=True).items():
            if identity in known.get(image, ()):
                rows[part["index"].to_numpy()] = cells.find(image, part[LABEL].to_numpy())
        return table.with_columns(row=rows).filter(pl.col("row") >= 0)

    def trained_on(self, cells: Cells, rows: Rows) -> tuple[NDArray[np.bool_], NDArray[np.int32] | None]:
        """Which of the rows it learned from and, if there are any, their classes out of fold."""
        table = self.training_cells(cells)
        known = np.isin(rows, table["row"].to_numpy())
        if not known.any():
            return known, None
        called = np.full(len(cells), NONE, np.int32)
        called[table["row"].to_numpy()] = table["called"].cast(pl.Int32).fill_null(NONE).to_numpy()
        return known, called[rows]


def write_model(
    folder: Path,
    model: CellModel,
    cells: Cells,
    examples: Examples,
    *,
    family: str,
    kind: str,
    validation: Validation | None = None,
) -> ModelFolder:
    """Everything that is in the folder by now, such as a report, becomes part of the model."""
    model.save(folder)
    images = cells.column(IMAGE).gather(examples.rows)
    identities = {image: own[0] for image, own in _identities(cells).items()}
    table = {IMAGE: images, LABEL: cells.labels[examples.rows], "identity": images.replace_strict(identities)}
    called = validation.called if validation else None
    write_table(pl.DataFrame(table).with_columns(truth=examples.codes, called=called), folder / _CELLS)
    about = Description(
        family=family,
        kind=kind,
        labels=bare(examples.name),
        classes=list(examples.classes),
        colours=list(examples.colours),
        parents={name: above for lineage in examples.lineages for above, name in pairwise(lineage)},
        cells=len(examples.rows),
        trained=datetime.now(UTC),
        files=sorted(path.name for path in folder.iterdir()),
    )
    (folder / DESCRIPTION).write_text(about.model_dump_json(indent=2), "utf-8")
    return ModelFolder(folder, about)


def _identities(cells: Cells) -> dict[str, list[str]]:
    """What each image's labels refer to, masks or a table: another study may have an image of the same name."""
    identities = {}
    for image, done in cells.study.current().items():
        imported = done[steps.IMPORT].step.fingerprint if steps.IMPORT in done else ""
        if image in cells.records:
            identities[image] = [each for each in (cells.outlines(image), imported) if each] or [image]
    return identities
