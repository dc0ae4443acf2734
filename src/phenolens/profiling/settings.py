"""What can be said about a profiling experiment."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from phenolens.columns import find_name, names_in
from phenolens.errors import InputError, listing
from phenolens.files import PathLike
from phenolens.pipeline.settings import option

if TYPE_CHECKING:
    from phenolens.formats.tables import TableLike
    from phenolens.profiling.recipe import Recipe

FDR = 0.05
RECIPES = ("default", "pycytominer", "unsphered", "fractions", "none")
METRICS = ("cosine", "pearson", "spearman", "kendall", "euclidean", "manhattan", "mahalanobis")
MAPS = ("pca", "isomap", "tsne", "umap", "pca3d", "mst")
COMPARISONS = ("treatments", "best-dose", "titration", "classifier")
MEASURED, TILES, CELL_EMBEDDINGS, FIELD_EMBEDDINGS = FEATURES = (
    "measured",
    "tiles",
    "cell-embeddings",
    "field-embeddings",
)


@dataclass(frozen=True)
class ProfileSettings:
    """What `profile` needs to know of an experiment, and what it is to do.

    Columns may be named without their prefix and in any letter case.
    """

    controls: str | None = option(str, "COL=VAL", "The negative controls, such as compound=DMSO. Required.")
    treatment: str | None = option(
        str, "COL[,COL]", "Wells that share these columns are replicates. The compound comes first. Required."
    )
    samples: "TableLike | None" = option(str, "TABLE", "A plate map, or pycytominer's barcode_platemap.csv.")
    annotations: "TableLike | None" = option(
        str, "TABLE", "A table of more columns, such as mechanisms, joined on those that the wells have too."
    )
    truth: str | None = option(
        str, "COL", "The column of known mechanisms, to score the profiles by and to suggest for the others."
    )
    batch: str | None = option(
        str, "COL", "The column that says which plates were run together. Default: one called batch, if there is one."
    )
    recipe: "PathLike | Recipe | Sequence[PathLike | Recipe] | None" = option(
        list[str],
        "FILE",
        f"The steps that make the profiles: a TOML file, or one of {listing(RECIPES)}. Repeat it to compare several; "
        "the first gives the results. Default: default, or fractions with --classes.",
    )
    fitted: PathLike | None = option(str, "DIR", "Apply the fitted recipe of an earlier output folder, unchanged.")
    classes: str | None = option(str, "NAME", "A labelling: a well's profile is its fractions of these classes.")
    metric: str | None = option(str, "NAME", f"How profiles are compared: {listing(METRICS)}. Default: {METRICS[0]}.")
    fdr: float | None = option(float, "RATE", f"The false-discovery rate of active treatments. Default: {FDR}.")
    min_cells: int | None = option(int, "N", "Leave out wells with fewer cells. Default: keep all.")
    features: str | None = option(
        str, "KIND", f"What a study's profiles are made of: {listing(FEATURES)}. Default: {MEASURED}."
    )
    encoder: str | None = option(
        str,
        "NAME",
        "The network for embeddings: a folder, or a name on the Hugging Face Hub. Default: facebook/dinov2-small.",
    )
    maps: str | None = option(str, "A,B", f"Maps to draw beside PCA: {listing(MAPS[1:])}.")
    pairs: str | None = option(str, "A,B", f"Write tables that compare all pairs: {listing(COMPARISONS)}.")
    tree: bool | None = option(
        bool, "", "Draw maps of single cells, a tree of their states, and how treatments move cells along it."
    )
    predict: str | None = option(str, "COL", "Learn this class or number from the profiles, holding out compounds.")
    model: str | None = option(
        str,
        "KIND",
        "For --predict: a classifier as in train or, for numbers, ridge, forest or mlp. Default: logistic or ridge.",
    )
    group: str | None = option(
        str, "COL", "For --predict: a column to hold out beside the compound, such as the batch."
    )
    relate: str | None = option(str, "X,Y", "Find the treatments that break the relation between two features.")
    export: bool | None = option(bool, "", "Also write each plate's tables under pycytominer's names.")

    def __post_init__(self) -> None:
        if not self.controls or "=" not in self.controls:
            raise InputError("Give the negative controls as a column and its value, such as --controls compound=DMSO.")
        if not self.treatment_columns:
            raise InputError("Say which wells are replicates, such as with --treatment compound,dose.")
        if self.fitted is not None and self.recipe:
            raise InputError("--fitted applies an earlier recipe, and --recipe fits a new one. Give one of them.")
        if self.metric is not None:
            if self.metric.strip().lower() not in METRICS:
                raise InputError(f"--metric is '{self.metric}'. Choose from: {listing(METRICS)}.")
            object.__setattr__(self, "metric", self.metric.strip().lower())
        if self.fdr is not None and not 0 < self.fdr < 1:
            raise InputError(f"--fdr is {self.fdr:g}. Give a rate between 0 and 1, such as {FDR}.")
        if self.min_cells is not None and self.min_cells < 0:
            raise InputError(f"--min-cells is {self.min_cells}. Give 0 or more.")
        if self.features is not None:
            object.__setattr__(self, "features", find_name(self.features, FEATURES, kind="kind", where="--features"))
        if self.encoder is not None and self.features not in (CELL_EMBEDDINGS, FIELD_EMBEDDINGS):
            raise InputError(f"--encoder is for --features {CELL_EMBEDDINGS} or {FIELD_EMBEDDINGS}. Give one of those.")
        if self.classes is not None and self.features not in (None, MEASURED):
            raise InputError("--classes and --features each say what a profile is made of. Give one of them.")
        if (self.model or self.group) and not self.predict:
            raise InputError("--model and --group are for --predict. Name the column to predict, or leave them out.")
        if self.relate is not None and len(self.related_features) != 2:
            raise InputError(f"--relate is '{self.relate}'. Give two features, with a comma between them.")
        if unknown := [name for name in self.map_methods if name not in MAPS]:
            raise InputError(f"--maps has '{unknown[0]}'. Choose from: {listing(MAPS)}.")
        if unknown := [name for name in self.comparisons if name not in COMPARISONS]:
            raise InputError(f"--pairs has '{unknown[0]}'. Choose from: {listing(COMPARISONS)}.")

    @property
    def comparisons(self) -> list[str]:
        return list(dict.fromkeys(map(str.lower, names_in(self.pairs))))

    @property
    def interprets(self) -> bool:
        """Whether some part of the interpretation is asked for."""
        return bool(self.tree or self.maps or self.predict or self.relate or self.pairs)

    @property
    def map_methods(self) -> list[str]:
        typed = (name.lower().replace("-", "") for name in names_in(self.maps))
        return list(dict.fromkeys([MAPS[0], *typed]))

    @property
    def related_features(self) -> list[str]:
        return list(dict.fromkeys(names_in(self.relate)))

    @property
    def by_direction(self) -> bool:
        """Whether the metric ignores a profile's length."""
        return self.similarity in METRICS[:4]

    @property
    def measure(self) -> str:
        return f"{self.similarity} {'similarity' if self.by_direction else 'distance, negated'}"

    @property
    def rate(self) -> float:
        return self.fdr or FDR

    @property
    def treatment_columns(self) -> list[str]:
        return names_in(self.treatment)

    @property
    def columns(self) -> list[str]:
        """All that are named."""
        named = (self.controls or "").partition("=")[0], self.truth, self.batch, self.classes, self.predict, self.group
        return [*self.treatment_columns, *(name.strip() for name in named if name)]

    @property
    def similarity(self) -> str:
        return self.metric or METRICS[0]

    @property
    def recipes(self) -> "list[PathLike | Recipe]":
        if isinstance(self.recipe, Sequence) and not isinstance(self.recipe, str | os.PathLike):
            return list(self.recipe)
        return [] if self.recipe is None else [self.recipe]

    def described(self) -> dict[str, object]:
        """For `summary.json`: a table or a recipe that was given as an object is named by its type."""

        def plain(value: object) -> object:
            return value if isinstance(value, str | float | int | os.PathLike | None) else type(value).__name__

        return {name: plain(value) for name, value in vars(self).items()} | {"recipe": list(map(plain, self.recipes))}
