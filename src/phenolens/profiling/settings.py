"""What can be said about a profiling experiment."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from phenolens.columns import find_name
from phenolens.errors import InputError, listing
from phenolens.files import PathLike
from phenolens.pipeline.settings import option

if TYPE_CHECKING:
    from phenolens.formats.tables import TableLike
    from phenolens.profiling.recipe import Recipe

FDR = 0.05
RECIPES = ("default", "pycytominer", "unsphered", "fractions", "none")
METRICS = ("cosine", "pearson", "spearman", "kendall", "euclidean", "manhattan", "mahalanobis")
MAPS = ("pca", "isomap", "tsne", "umap")
COMPARISONS = ("treatments", "best-dose", "titration", "classifier")
MEASURED, TILES, CELL_EMBEDDINGS, FIELD_EMBEDDINGS = FEATURES = (
    "measured",
    "tiles",
    "cell-embeddings",
    "field-embeddings",
)


@dataclass(frozen=True)
class ProfileSettings:
    """Columns may be named without their prefix and in any letter case."""

    controls: str | None = option(str, "COL=VAL", "The negative controls.")
    treatment: str | None = option(str, "COL[,COL]", "Wells that share these are replicates. The compound comes first.")
    samples: "TableLike | None" = option(str, "TABLE", "A plate map, or pycytominer's barcode_platemap.csv.")
    annotations: "TableLike | None" = option(str, "TABLE", "More columns, joined on those that the wells have too.")
    truth: str | None = option(str, "COL", "Known mechanisms, to score the profiles by.")
    batch: str | None = option(str, "COL", "Plates that were run together, for NSCB. Default: a column 'batch'.")
    recipe: "PathLike | Recipe | Sequence[PathLike | Recipe] | None" = option(
        list[str], "FILE", f"A TOML file, or: {listing(RECIPES)}. Repeat it to compare; the first gives the results."
    )
    fitted: PathLike | None = option(str, "DIR", "Apply the fitted recipe of an earlier output folder, unchanged.")
    classes: str | None = option(str, "NAME", "A labelling: a well's profile is its fractions of these classes.")
    metric: str | None = option(str, "NAME", f"{listing(METRICS)}. Default: {METRICS[0]}.")
    fdr: float | None = option(float, "RATE", f"The false-discovery rate of active treatments. Default: {FDR}.")
    min_cells: int | None = option(int, "N", "Leave out wells with fewer cells.")
    features: str | None = option(str, "KIND", f"Of a study: {listing(FEATURES)}. Default: {MEASURED}.")
    encoder: str | None = option(str, "NAME", "For embeddings: a folder, or a name on the Hugging Face Hub.")
    maps: str | None = option(str, "A,B", f"Maps of the wells beside PCA: {listing(MAPS[1:])}.")
    compare: str | None = option(str, "A,B", f"Write tables of all against all: {listing(COMPARISONS)}.")
    tree: bool | None = option(bool, "", "Draw a tree of cell states, and how treatments move cells along it.")
    predict: str | None = option(str, "COL", "Learn this class or number from the profiles, holding out compounds.")
    relate: str | None = option(str, "X,Y", "Find the treatments that break the relation between two features.")
    export: bool | None = option(bool, "", "Also write each plate's tables under pycytominer's names.")

    def __post_init__(self) -> None:
        if not self.controls or "=" not in self.controls:
            raise InputError("Give the negative controls as a column and its value, such as --controls compound=DMSO.")
        if not self.treatment or not self.treatment.strip(", "):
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
        if self.relate is not None and len(set(self.related_features)) != 2:
            raise InputError(f"--relate is '{self.relate}'. Give two features, with a comma between them.")
        if unknown := [name for name in self.map_methods if name not in MAPS]:
            raise InputError(f"--maps has '{unknown[0]}'. Choose from: {listing(MAPS)}.")
        if unknown := [name for name in self.comparisons if name not in COMPARISONS]:
            raise InputError(f"--compare has '{unknown[0]}'. Choose from: {listing(COMPARISONS)}.")

    @property
    def comparisons(self) -> list[str]:
        return list(dict.fromkeys(filter(None, (name.strip().lower() for name in (self.compare or "").split(",")))))

    @property
    def interprets(self) -> bool:
        """Whether some part of the interpretation is asked for."""
        return bool(self.tree or self.maps or self.predict or self.relate or self.compare)

    @property
    def map_methods(self) -> list[str]:
        typed = (name.strip().lower().replace("-", "") for name in (self.maps or "").split(","))
        return list(dict.fromkeys([MAPS[0], *filter(None, typed)]))

    @property
    def related_features(self) -> list[str]:
        return [name.strip() for name in (self.relate or "").split(",")]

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
        return [name.strip() for name in (self.treatment or "").split(",") if name.strip()]

    @property
    def columns(self) -> list[str]:
        """All that are named."""
        named = (self.controls or "").partition("=")[0], self.truth, self.batch, self.classes, self.predict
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
