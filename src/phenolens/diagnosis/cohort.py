"""The patients that a model learns from, with their classes and covariates. Refuses what cannot be validated."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phenolens.columns import SITE, bare, find_name, names_in
from phenolens.diagnosis.patients import Column, Patients, as_typed, lacking, named
from phenolens.diagnosis.settings import DiagnosisSettings
from phenolens.errors import InputError, Problem, counted, listing
from phenolens.learning.bags.bags import Positions
from phenolens.learning.classifier import encode_labels
from phenolens.phenotyping.choosing import column_classes, find_column
from phenolens.phenotyping.snapshot import Snapshot

FEWEST_PATIENTS = 3  # One to hold out, and two for the folds within the fold.
_FEW_PATIENTS = 10
_HEALTHY = re.compile(
    r"0(\.0)?|-|no|none|false|neg(ative)?|(healthy|normal|control|ctrl)s?([ _-].*)?|h[cd]|benign|reactive"
    r"|un(infected|affected)|no[nt]?[ _-].*",
    re.IGNORECASE,
)
_BATCH = re.compile(
    r"(.*[ _.-])?(batch|plate|cent(re|er)|hospital|site|lab|scanner|instrument|run|date|cohort)"
    r"([ _.-]?(id|name|number))?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Cohort:
    patients: Patients
    label: str
    classes: tuple[str, ...]
    truth: Positions
    healthy: str | None
    covariates: dict[str, Column]
    batches: list[str]
    """The columns that say where or when a sample was made."""
    left_out: list[Problem]
    notices: list[str]

    @property
    def diseases(self) -> list[int]:
        """The positions of the classes whose cells are looked for."""
        return [code for code, name in enumerate(self.classes) if name != self.healthy]

    @property
    def columns(self) -> list[str]:
        """Those that describe patients, and so are no features of cells."""
        return [self.patients.column, self.label, *self.covariates, *self.batches]

    def title(self, code: int) -> str:
        return class_title(as_typed(self.label), self.classes[code])


def class_title(label: str, name: str) -> str:
    """A class in words that stand alone.

    >>> class_title("relapse", "1"), class_title("diagnosis", "CLL")
    ('relapse 1', 'CLL')
    """
    return f"{label} {name}" if re.fullmatch(r"[\d.+-]+|yes|no|true|false", name, re.IGNORECASE) else name


def find_cohort(now: Snapshot, settings: DiagnosisSettings) -> Cohort:
    everyone, label = Patients.of(now, settings.patient, settings.within), find_column(now, settings.label)
    if label == everyone.column:
        raise InputError(f"--label and --patient are both {as_typed(label)}. Give a column of classes as --label.")
    labels = everyone.texts(now, label)
    unlabelled = lacking(labels)
    left_out = [
        *everyone.left_out,
        *(Problem(name, "no cells") for name in everyone.empty),
        *(Problem(everyone.names[at], f"no {as_typed(label)}") for at in np.flatnonzero(unlabelled)),
    ]
    patients = everyone.take(np.flatnonzero(~unlabelled))
    classes, truth = _classes(labels[~unlabelled], as_typed(label), left_out)
    notices = _copies(now, patients)
    if (counts := np.bincount(truth)).min() < _FEW_PATIENTS:
        few = listing(class_title(as_typed(label), classes[code]) for code in np.flatnonzero(counts < _FEW_PATIENTS))
        notices.append(
            f"Classes of under {_FEW_PATIENTS} patients make the intervals wide and the probabilities rough: {few}."
        )
    covariates = _covariates(now, patients, settings, label, notices)
    healthy = _healthy(classes, settings.healthy)
    return Cohort(
        patients, label, classes, truth, healthy, covariates, _batches(now, settings, label), left_out, notices
    )


def chosen_by_person(now: Snapshot, typed: str) -> NDArray[np.bool_]:
    """The cells of `COL=VAL`, or of a node."""
    column, equals, value = typed.partition("=")
    if not equals:
        return now.subset(typed)
    labelling = column_classes(now, find_column(now, column))
    name = find_name(value, labelling.classes, kind="class", where=column)
    return np.asarray(labelling.codes == labelling.classes.index(name))


def _classes(labels: Column, label: str, left_out: list[Problem]) -> tuple[tuple[str, ...], Positions]:
    names, counts = np.unique(labels.astype(str), return_counts=True)
    aside = f" Left out: {listing(left_out, 5)}." if left_out else ""
    if len(names) < 2:
        held = f"only '{names[0]}'" if len(names) else "no value"
        raise InputError(f"{label} has {held} among the patients. Add patients of two classes or more.{aside}")
    spellings = [name.casefold() for name in names]
    if twins := [name for name in names if spellings.count(name.casefold()) > 1]:
        raise InputError(f"{label} has classes that differ only in letter case: {listing(twins)}. Spell each one way.")
    if few := [f"'{name}' has {count}" for name, count in zip(names, counts, strict=True) if count < FEWEST_PATIENTS]:
        raise InputError(
            f"Each class of {label} needs {FEWEST_PATIENTS} patients, to learn from some and test on another, and "
            f"{listing(few, 5)}. Add patients, merge such a class with another, or leave its label blank.{aside}"
        )
    return encode_labels(labels, len(labels))


def _copies(now: Snapshot, patients: Patients) -> list[str]:
    """A warning, since files are only sampled for their fingerprint. Patients may share one image, as on an array."""
    first: dict[str, str] = {}
    copies = []
    for images in patients.fingerprints(now):
        for pixels, image in images.items():
            if (original := first.setdefault(pixels, image)) != image:
                copies.append(f"{image} and {original}")
    if not copies:
        return []
    return [
        f"Images of different patients seem to be copies: {listing(copies, 3)}. Then neither is really held out, and "
        f"the scores are too high. Give both the same {as_typed(patients.column)}."
    ]


def _healthy(classes: tuple[str, ...], typed: str | None) -> str | None:
    """It decides only how results are worded and whose cells are looked for. The model treats all classes alike."""
    if typed is not None:
        return find_name(typed, classes, kind="class", where="the labels")
    likely = list(filter(_HEALTHY.fullmatch, classes))
    return likely[0] if len(likely) == 1 else None


def _covariates(
    now: Snapshot, patients: Patients, settings: DiagnosisSettings, label: str, notices: list[str]
) -> dict[str, Column]:
    covariates = {}
    for column in (find_column(now, typed) for typed in names_in(settings.covariates)):
        name = as_typed(column)
        if column in (label, patients.column):
            raise InputError(f"{name} is the label or the patient, so it cannot be a covariate. Leave it out.")
        covariates[column] = values = patients.covariate(now, column)
        if (missing := lacking(values)).all():
            raise InputError(f"No patient has a value for {name}. Fill it in, or leave it out of --covariates.")
        if missing.any():
            notices.append(
                f"{name} is missing in {counted(int(missing.sum()), 'patient')}, for whom a neutral value stood in: "
                f"{named(patients.names, missing)}."
            )
    return covariates


def _batches(now: Snapshot, settings: DiagnosisSettings, label: str) -> list[str]:
    if settings.batch is not None:
        return [find_column(now, settings.batch)]
    return [name for name in now.cells.schema if name not in (label, SITE) and _BATCH.fullmatch(bare(name))]
