"""What can be said about how a classifier is trained. The command line and the workbench are made from this."""

from collections.abc import Sequence
from dataclasses import dataclass

from phenolens.errors import InputError
from phenolens.pipeline.settings import option

METHOD = "classifier"
"""What the log calls a labelling that a model made."""
FOLDS = 5
CROPS, ENCODER, MEASURED, CNN = "crops", "encoder", "measured", "cnn"
"""The kinds of model that look at pixels."""


@dataclass(frozen=True)
class Training:
    """What `train` learns from, with which kind of model, and how it is validated."""

    labels: str | None = option(str, "NAME", "The labelling or column that holds the classes.")
    nodes: str | Sequence[str] | None = option(
        str, "A,B", "In place of --labels: nodes of the tree, each of which is a class."
    )
    within: str | int | None = option(str, "NODE", "Learn only from this node's cells. Default: all cells.")
    all_labels: bool | None = option(
        bool, "", "Learn from a classifier's predictions too, and not only from people's corrections of them."
    )
    model: str | None = option(
        str,
        "KIND",
        "The kind of classifier: auto (the default), bayes, logistic, svm, forest, boosting, mlp or quick. "
        "On pixels: cnn, encoder, measured, or crops, which blends the last two and is the default for crops.",
    )
    using: str | Sequence[str] | None = option(
        str, "A,B", "The features or, on pixels, channels; * stands for any text. Default: all but ids and positions."
    )
    without: str | Sequence[str] | None = option(
        str, "A,B", "Features or channels to leave out; * stands for any text. Default: none."
    )
    group: str | None = option(
        str, "COL", "Hold out whole values of this column. Default: patients, slides, plates, wells or images."
    )
    folds: int | None = option(int, "N", "Folds of the cross-validation. Default: 5.")
    repeats: int | None = option(
        int, "N", "How often the cross-validation is repeated. Default: once, and up to 5 times for few cells."
    )
    brief: bool | None = option(bool, "", "Skip the comparison of models and of numbers of features.")
    encoder: str | None = option(
        str, "NAME", "A pretrained encoder, by its Hugging Face name or its folder. Default: facebook/dinov2-small."
    )
    steps: int | None = option(int, "N", "Training steps of each cnn. Default: 300, and 1,500 on crops.")
    minutes: float | None = option(float, "N", "In place of --steps: the time for training all the cnns together.")
    seed: int | None = option(int, "N", "Seed of everything random. Default: 0.")

    def __post_init__(self) -> None:
        if (self.labels is None) == (self.nodes is None):
            raise InputError("Say what to learn: either --labels NAME, or --nodes A,B.")
        if self.seed is not None and not 0 <= self.seed < 2**31:
            raise InputError(f"--seed is {self.seed}. Give a whole number from 0 to 2,147,483,647.")
