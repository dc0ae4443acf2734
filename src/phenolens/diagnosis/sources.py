"""What a model sees of each cell: columns of the table, measurements of a crop, an embedding, or the pixels."""

from dataclasses import dataclass, replace
from itertools import compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import names_in
from phenolens.diagnosis.cohort import Cohort
from phenolens.diagnosis.settings import AUTOENCODER, END_TO_END, MEASURED, OF_THE_PAPER, DiagnosisSettings
from phenolens.errors import InputError, Problem, listing
from phenolens.learning.bags.bags import Bags
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.choosing import find_column
from phenolens.phenotyping.classifying.inputs import candidate_features, read_matrix, require_features
from phenolens.phenotyping.classifying.settings import Training
from phenolens.phenotyping.pixels.describing import cut_cells, embed_cells, find_encoder, measure_cells
from phenolens.phenotyping.pixels.framing import Framing
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.tasks.runner import Runner

if TYPE_CHECKING:
    from phenolens.nets.encoders import Encoder

TABLE, PRETRAINED = "table", "pretrained"

_LEARNED_SIZE = 48  # Pixels across, for an encoder that is trained here.
_CELLS_OF_TABLES, _CELLS_OF_PICTURES, _MOST_VALUES = 100_000, 12_000, 2**26
_CELLS_OF_EACH = 200


@dataclass(frozen=True)
class Source:
    """Nothing here is fitted to the patients, so all folds share it."""

    kind: str
    features: tuple[str, ...] = ()
    framing: Framing | None = None
    encoder: str | None = None
    identity: str | None = None
    """Of a pretrained encoder's files."""

    @property
    def is_learned(self) -> bool:
        """Whether it gives pixels, from which an encoder is trained in each fold."""
        return self.kind in (AUTOENCODER, END_TO_END)

    @property
    def words(self) -> str:
        return {
            TABLE: f"{len(self.features):,} features of the cell table",
            MEASURED: "measurements of the crops",
            PRETRAINED: f"embeddings by {self.encoder}",
            AUTOENCODER: "an autoencoder's codes",
            END_TO_END: "an encoder trained end to end",
        }[self.kind]

    def cells_of_each(self, patients: int) -> int:
        """How many cells of each patient there is time and memory for."""
        cells = _CELLS_OF_PICTURES if self.framing else min(_CELLS_OF_TABLES, _MOST_VALUES // len(self.features))
        return max(cells // patients, _CELLS_OF_EACH)


@dataclass(frozen=True)
class Reader:
    source: Source
    encoder: "Encoder | None" = None

    @classmethod
    def of(cls, source: Source, place: str | None = None) -> "Reader":
        """Of a stored source. `place` says where its encoder now is."""
        if source.kind != PRETRAINED:
            return cls(source)
        encoder = find_encoder(place or source.encoder)
        if encoder.identity != source.identity:
            raise InputError(
                f"The files of {encoder.name} are not those that the model was trained with. "
                "Give a folder of those with --encoder, or train again."
            )
        return cls(source, encoder)

    def check(self, now: Snapshot, rows: Rows) -> list[str]:
        """Refuse cells that cannot be read like this, and return what the user should know of the others."""
        if self.source.framing:
            return self.source.framing.check(now.cells, np.sort(rows))
        require_features(now, self.source.features)
        return []

    def read(self, now: Snapshot, rows: Bags, runner: Runner) -> tuple[Bags, tuple[str, ...]]:
        """The cells of bags of rows, and the names of their features if they have any."""
        order = np.argsort(rows.values)
        values, names = self._read(now, rows.values[order], runner)
        return rows.holding(values[np.argsort(order)]), names

    def _read(self, now: Snapshot, rows: Rows, runner: Runner) -> tuple[NDArray[Any], tuple[str, ...]]:
        if not (framing := self.source.framing):
            return read_matrix(now, rows, self.source.features), self.source.features
        if self.encoder:
            return embed_cells(now.cells, rows, framing, self.encoder, runner), ()
        if self.source.is_learned:
            return cut_cells(now.cells, rows, framing, runner), ()
        measured = measure_cells(now.cells, rows, framing, runner)
        values = measured.to_numpy().astype(np.float32)
        return np.where(np.isinf(values), np.nan, values), tuple(measured.columns)


def choose_reader(now: Snapshot, cohort: Cohort, settings: DiagnosisSettings) -> tuple[Reader, list[Problem]]:
    """The reader, and the columns that it leaves out."""
    rows = np.sort(cohort.patients.rows.values)
    records = [now.cells.records[image] for image in now.cells.by_image(rows)]
    crops, kind = all(record.sheet for record in records), settings.encoder
    if kind is None and settings.kind in OF_THE_PAPER and all(record.pixels for record in records):
        kind = AUTOENCODER
    if kind not in (AUTOENCODER, END_TO_END) and (settings.steps, settings.minutes) != (None, None):
        raise InputError("--steps and --minutes are for an encoder that is trained. Give --encoder autoencoder too.")
    if kind in (None, MEASURED) and not crops:
        return _of_table(now, cohort, settings)
    if tables := [record.name for record in records if not record.pixels]:
        raise InputError(f"--encoder {kind} looks at pixels, and {listing(tables, 3)} came as a table alone. Omit it.")
    framing = Framing.of(now.cells, rows, names_in(settings.using), names_in(settings.without))
    if kind == MEASURED:
        return Reader(Source(MEASURED, framing=framing)), []
    if kind in (AUTOENCODER, END_TO_END):
        return Reader(Source(kind, framing=replace(framing, size=_LEARNED_SIZE))), []
    try:
        encoder = find_encoder(kind)
    except InputError as error:
        raise InputError(f"{error} --encoder {MEASURED} and --model icellcnn need no download.") from error
    return Reader(Source(PRETRAINED, (), framing, encoder.name, encoder.identity), encoder), []


def _of_table(now: Snapshot, cohort: Cohort, settings: DiagnosisSettings) -> tuple[Reader, list[Problem]]:
    column, equals, _ = (settings.chosen or "").partition("=")
    taken = [*cohort.columns, *([find_column(now, column)] if equals else [])]
    asked = Training(labels=cohort.label, using=settings.using, without=settings.without)
    names, left_out = candidate_features(now, asked, taken)
    if settings.using is None and (of_cells := _of_cells(now, cohort.patients.rows, names)):
        reason = "is the same in all cells of a sample; --covariates takes such columns"
        left_out += [Problem(name, reason) for name in names if name not in of_cells]
        names = [name for name in names if name in of_cells]
    return Reader(Source(TABLE, tuple(names))), [each for each in left_out if each.subject not in taken]


def _of_cells(now: Snapshot, patients: Bags, names: list[str]) -> set[str]:
    """The features that vary within a sample. Any other number is clinical, or an id. It may be the label itself."""
    rows = patients.thinned(_CELLS_OF_EACH, np.random.default_rng(0))
    bags, _ = Reader(Source(TABLE, tuple(names))).read(now, rows, Runner(1))
    images = np.searchsorted([span.stop for span in now.cells.images.values()], rows.values, "right")
    samples = np.union1d(rows.starts[1:], np.flatnonzero(np.diff(images)) + 1)
    # Where most images are of a single cell, only patients have several.
    parts = np.split(bags.values, samples) if len(samples) < len(images) / 2 else bags.parts()
    varies = np.any([np.fmin.reduce(part) < np.fmax.reduce(part) for part in parts], axis=0)
    return set(compress(names, varies))
