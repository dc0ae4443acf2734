"""What can be said about how a diagnosis is learned. The command line is made from this."""

from collections.abc import Sequence
from dataclasses import dataclass

from phenolens.columns import find_name
from phenolens.errors import InputError
from phenolens.pipeline.settings import option

AUTO, CHOSEN, TOP_K = "auto", "chosen", "top-k"
MODELS = {
    AUTO: "Automatic blend",
    "icellcnn": "iCellCnn",
    "naive": "Every cell takes its patient's label",
    CHOSEN: "Cells chosen by a person",
    "attention": "Gated attention",
    TOP_K: "Top-k pooling",
}
OF_THE_PAPER = ("icellcnn", "naive", CHOSEN)
MEASURED, AUTOENCODER, END_TO_END = "measured", "autoencoder", "end-to-end"
RESEARCH_USE = "For research use only. This is not a medical device, and no call is a diagnosis."

_LEAST = {"folds": 2, "repeats": 1, "permutations": 1, "max_cells": 1, "min_cells": 1, "steps": 1}


@dataclass(frozen=True)
class DiagnosisSettings:
    """What `train_diagnosis` learns from, and how. Only `label` and `patient` are needed."""

    label: str = option(str, "COL", "The column that holds each patient's class. Required.")
    patient: str = option(str, "COL", "The column that names the patient, whose samples are pooled. Required.")
    covariates: str | Sequence[str] | None = option(
        str, "A,B", "Clinical columns to add to the cells' evidence. Default: none."
    )
    batch: str | None = option(str, "COL", "Where or when samples were made. Default: a column such as batch or plate.")
    healthy: str | None = option(
        str, "CLASS", "The class without disease. Default: the one named 0, healthy, control or the like, if any."
    )
    model: str | None = option(
        str,
        "KIND",
        "How a patient's cells become a call: auto, attention, top-k, icellcnn, naive or chosen. Default: auto.",
    )
    chosen: str | None = option(str, "COL=VAL", "For --model chosen: the diseased cells, as LABELLING=CLASS or a node.")
    encoder: str | None = option(
        str,
        "NAME",
        "What describes a cell: measured, autoencoder, end-to-end, a name on the Hugging Face Hub, or a folder. "
        "Default: facebook/dinov2-small for crops, measured for other cells, autoencoder for icellcnn, naive and "
        "chosen.",
    )
    using: str | Sequence[str] | None = option(
        str, "A,B", "The features to learn from or, on pixels, the channels. Default: all."
    )
    without: str | Sequence[str] | None = option(str, "A,B", "Features or channels to leave out.")
    within: str | None = option(str, "NODE", "Use only this node's cells. Default: all cells.")
    name: str | None = option(str, "NAME", "The labelling for the cells' scores. Default: Disease_cells.")
    folds: int | None = option(int, "N", "Folds of the cross-validation. Default: 5.")
    repeats: int | None = option(
        int, "N", "Repeats of the cross-validation. Default: 5, and 2 for a forest or network."
    )
    permutations: int | None = option(
        int, "N", "Shuffles of the labels, to test against chance. Default: 99, and 39 for a forest or network."
    )
    max_cells: int | None = option(
        int, "N", "Learn from N random cells of each patient. Default: all or, in a large cohort, at least 200."
    )
    min_cells: int | None = option(
        int, "N", "A new patient with fewer cells gets no call. Default: found in validation."
    )
    steps: int | None = option(int, "N", "Training steps of each autoencoder or end-to-end encoder. Default: 400.")
    minutes: float | None = option(float, "N", "The time for all those encoders together, in place of --steps.")
    seed: int | None = option(int, "N", "Seed of everything random. Default: 0.")

    def __post_init__(self) -> None:
        if not self.label or not self.patient:
            raise InputError("Say which columns hold the class and the patient: --label COL --patient COL.")
        for name, least in _LEAST.items():
            if (value := getattr(self, name)) is not None and value < least:
                raise InputError(f"--{name.replace('_', '-')} is {value}. Give {least} or more.")
        if self.seed is not None and not 0 <= self.seed < 2**31:
            raise InputError(f"--seed is {self.seed}. Give a whole number from 0 to 2,147,483,647.")
        if (self.kind == CHOSEN) != (self.chosen is not None):
            raise InputError("--model chosen and --chosen COL=VAL go together. Give both, or neither.")

    @property
    def kind(self) -> str:
        return find_name(self.model or AUTO, list(MODELS), kind="model", where="diagnose")
