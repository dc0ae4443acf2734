"""A quick model that follows a labelling while a person adds to it. It lives in memory, and writes nothing."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import PREFIX, bare
from phenolens.errors import InputError
from phenolens.learning import Classifier, train_classifier
from phenolens.learning.estimators import QUICK
from phenolens.learning.information_gain import best_features
from phenolens.learning.matrix import Matrix
from phenolens.phenotyping.cells import Cells, Rows
from phenolens.phenotyping.classifying import inputs
from phenolens.phenotyping.classifying.examples import MOST_CLASSES, Examples, teaching
from phenolens.phenotyping.classifying.settings import Training
from phenolens.phenotyping.labellings import NONE, Labelling
from phenolens.phenotyping.memo import Memo
from phenolens.phenotyping.recipes import Mask
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.stats.sampling import thinned
from phenolens.study.fingerprint import digest

MOST_FEATURES = 64
MOST_IN_POOL = 200_000
_FEWEST_CHOSEN = 12
_MOST_EXAMPLES = 4000  # Of people's labels, and again of other ones.


class KeptInputs:
    """The inputs that were read for a study's cells, so that a new label costs one more row."""

    def __init__(self, now: Snapshot) -> None:
        self.corrections = now.corrections
        self.names = inputs.candidate_features(now, Training(labels=""), [])[0]
        self.models = Memo(4)
        self._by_row: dict[int, Matrix] = {}
        self._by_rows = Memo(4)
        self._lock = threading.Lock()

    def of_few(self, now: Snapshot, rows: Rows) -> Matrix:
        """All of `names`."""
        with self._lock:
            if unread := sorted(set(rows.tolist()) - self._by_row.keys()):
                self._by_row.update(zip(unread, inputs.read_matrix(now, np.array(unread), self.names), strict=True))
            return np.array([self._by_row[row] for row in rows.tolist()], np.float32).reshape(-1, len(self.names))

    def of_many(self, now: Snapshot, rows: Rows, names: Sequence[str]) -> Matrix:
        """Ascending rows. Only the columns that were last asked for are kept."""
        columns: dict[str, Matrix] = self._by_rows.get(digest(rows.tobytes()), dict)
        with self._lock:
            if unread := [name for name in names if name not in columns]:
                columns.update(zip(unread, inputs.read_matrix(now, rows, unread).T.copy(), strict=True))
            for name in columns.keys() - set(names):
                del columns[name]
            return np.array([columns[name] for name in names]).T


_kept: WeakKeyDictionary[Cells, KeptInputs] = WeakKeyDictionary()
_keeping = threading.Lock()


def kept_inputs(now: Snapshot) -> KeptInputs:
    with _keeping:
        if now.cells not in _kept or _kept[now.cells].corrections != now.corrections:
            _kept[now.cells] = KeptInputs(now)
        return _kept[now.cells]


@dataclass(frozen=True)
class Guesses:
    """For some rows: the likeliest class, its probability, and its lead over the next."""

    called: NDArray[np.intp]
    sure: NDArray[np.float32]
    margins: NDArray[np.float32]


@dataclass(frozen=True)
class LiveModel:
    examples: Examples
    matrix: Matrix
    """The examples' values of the classifier's features."""
    classifier: Classifier
    _guesses: Memo = field(default_factory=lambda: Memo(3))

    def probabilities(self, now: Snapshot, rows: Rows) -> NDArray[np.float32]:
        """Of a few rows, in any order."""
        kept = kept_inputs(now)
        columns = [kept.names.index(name) for name in self.classifier.features]
        return self.classifier.probabilities(kept.of_few(now, rows)[:, columns])

    def guesses(self, now: Snapshot, rows: Rows) -> Guesses:
        """Of many ascending rows."""

        def guess() -> Guesses:
            chances = self.classifier.probabilities(kept_inputs(now).of_many(now, rows, self.classifier.features))
            called, everyone = chances.argmax(axis=1), np.arange(len(rows))
            sure = chances[everyone, called]
            chances[everyone, called] = 0
            return Guesses(called, sure, sure - chances.max(axis=1))

        if not len(rows):
            return Guesses(rows, *np.empty((2, 0), np.float32))
        return self._guesses.get(digest(rows.tobytes()), guess)


def labelling_so_far(now: Snapshot, typed: str) -> Labelling:
    """The labelling of that name, or an empty one if no cell has been labelled under it yet."""
    for name in now.labellings:
        if bare(name).casefold() == bare(typed.strip()).casefold():
            return now.labelling(name)
    return Labelling.of_codes(PREFIX + bare(typed.strip()), [], np.full(len(now.cells), NONE, np.int32))


def live_model(now: Snapshot, labelling: Labelling) -> LiveModel | None:
    """The same labels always give the same model. None until there are two classes that a feature tells apart."""
    examples = Examples.of(labelling, _example_rows(now, labelling))
    if not 2 <= len(examples.classes) <= MOST_CLASSES:
        return None
    kept = kept_inputs(now)

    def fit() -> LiveModel | None:
        matrix = kept.of_few(now, examples.rows)
        useless = inputs.useless_features(now, examples, matrix, leaks=True)
        columns = np.array([column for column in range(len(kept.names)) if column not in useless], np.intp)
        if not len(columns):
            return None
        if len(columns) > MOST_FEATURES:
            # Of many features, a few cells can vouch for only a few.
            most = int(np.clip(len(matrix) // 4, _FEWEST_CHOSEN, MOST_FEATURES))
            columns = np.sort(columns[best_features(matrix[:, columns], examples.codes, most)])
        matrix, names = matrix[:, columns], [kept.names[column] for column in columns]
        labels = np.take(examples.classes, examples.codes)
        return LiveModel(examples, matrix, train_classifier(matrix, labels, kind=QUICK, names=names))

    labels = digest(examples.rows.tobytes() + examples.codes.tobytes())
    return kept.models.get((examples.name, examples.classes, examples.colours, labels), fit)


def require_live_model(now: Snapshot, labelling: Labelling) -> LiveModel:
    if model := live_model(now, labelling):
        return model
    raise InputError(f"There are no predictions for {bare(labelling.name)} yet. Label cells of two classes first.")


def pool(now: Snapshot, shown: Mask) -> Rows:
    """The shown cells, or a fixed sample of them. Of many images it takes some whole, so that few files are read."""
    rows = np.flatnonzero(shown)
    if len(rows) <= MOST_IN_POOL:
        return rows
    spans = [span for span in now.cells.images.values() if shown[span].any()]
    taken = thinned(np.arange(len(spans)), max(len(spans) * MOST_IN_POOL // len(rows), 50))
    return thinned(np.concatenate([np.flatnonzero(shown[spans[at]]) + spans[at].start for at in taken]), MOST_IN_POOL)


def _example_rows(now: Snapshot, labelling: Labelling) -> Rows:
    """People's labels are thinned apart from others, lest a large clustering drown them."""
    chosen, parts = teaching(now, labelling) & now.included, [np.empty(0, np.intp)]
    for own in (chosen & labelling.by_person, chosen & ~labelling.by_person):
        rows = np.flatnonzero(own)
        codes = labelling.codes[rows]
        used = np.unique(codes)[: MOST_CLASSES + 1]
        each = len(rows) if len(rows) <= _MOST_EXAMPLES else _MOST_EXAMPLES // len(used)
        parts += [thinned(rows[codes == code], each) for code in used]
    return np.sort(np.concatenate(parts))
