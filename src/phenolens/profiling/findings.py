"""The interpretation of a profiling result, as its settings ask for it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from phenolens.columns import PLATE, PREFIX, bare, find_name
from phenolens.display import Described
from phenolens.errors import InputError, Problem
from phenolens.profiling.compare.doses import informative_doses, maximum_correlation, titration_invariant
from phenolens.profiling.compare.learned import classifier_distance
from phenolens.profiling.compare.rows import Rows
from phenolens.profiling.compare.similarity import similarity_matrix
from phenolens.profiling.design import IS_CONTROL, NAME, Design, well_keys
from phenolens.profiling.interpret.contrasts import Contrast, contrast
from phenolens.profiling.interpret.dendrogram import Dendrogram, dendrogram, feature_dendrogram
from phenolens.profiling.interpret.maps import METHODS, ProfileMap, project
from phenolens.profiling.interpret.prediction import Prediction, predict
from phenolens.profiling.interpret.relations import Relation, relation
from phenolens.profiling.interpret.spade import CellTree, cell_tree
from phenolens.profiling.result import ProfileResult, ranked
from phenolens.profiling.settings import COMPARISONS, MAPS
from phenolens.profiling.sources import CellSource
from phenolens.profiling.steps.transforming import distributions
from phenolens.profiling.table import Profiles, as_profiles, feature_names
from phenolens.stats.sampling import thinned
from phenolens.tasks.runner import Runner

MOST_TREATMENTS = 120
"""That are clustered, and whose features are listed."""
INTERPRETED = tuple(
    f"{stem}.csv"
    for stem in (
        "branches",
        "distinguishing_features",
        "relation",
        "predictions",
        "cell_tree",
        "distributions",
        *(f"compared_{name}" for name in COMPARISONS),
        *(f"map_{name}" for name in MAPS),
    )
)
"""The files that `Findings.tables` may give."""
_MAPPED_WELLS, _MAPPED_CELLS = 5000, 2000
_CELLS_PER_PLATE, _TREE_CELLS, _TREE_FEATURES = 1000, 150_000, 200
_RELATED_FEATURES = 40
_CLASSIFIED = 20  # Treatments, each pair of which needs its own classifiers.
_SLOW_METRICS = ("kendall", "mahalanobis")  # Too slow to be resampled a hundred times.


@dataclass
class Findings(Described):
    """What the design does not allow is absent, and `problems` says why."""

    strongest: list[str]
    """Up to `MOST_TREATMENTS` names, in the order of `ranked`."""
    dendrogram: Dendrogram | None = None
    maps: list[ProfileMap] = field(default_factory=list)
    contrast: Contrast | None = None
    features: pl.DataFrame | None = None
    """Those that set each of the strongest apart."""
    related: Dendrogram | None = None
    """Of the leading ones among them."""
    relation: Relation | None = None
    prediction: Prediction | None = None
    tree: CellTree | None = None
    cell_maps: list[ProfileMap] = field(default_factory=list)
    """Of some of the tree's cells."""
    compared: dict[str, pl.DataFrame] = field(default_factory=dict)
    """A square table for each of the settings' `comparisons`."""
    distributions: pl.DataFrame | None = None
    """How far from normal each feature is, before the recipe."""
    problems: list[Problem] = field(default_factory=list)

    def facts(self) -> dict[str, str]:
        """Each part under the name of its attribute."""
        parts = {name: part for name, part in vars(self).items() if isinstance(part, Described)}
        parts |= {f"maps[{number}]": each for number, each in enumerate(self.maps)}
        told = {name: "; ".join(map(": ".join, part.facts().items())) for name, part in parts.items()}
        return told | {"tables()": ", ".join(self.tables())} | {each.subject: each.reason for each in self.problems}

    def tables(self) -> dict[str, pl.DataFrame]:
        """By the stems of their files."""
        parts = {"relation": self.relation, "predictions": self.prediction, "cell_tree": self.tree}
        tables = {stem: part.table for stem, part in parts.items() if part}
        methods = {title: name for name, (title, _) in METHODS.items()}
        tables |= {f"map_{methods[each.method]}": each.table for each in self.maps}
        if self.dendrogram:
            tables["branches"] = self.dendrogram.table.with_columns(pl.col("members").list.join("; "))
        tables |= {f"compared_{name}": table for name, table in self.compared.items()}
        others = {"distinguishing_features": self.features, "distributions": self.distributions}
        return tables | {stem: table for stem, table in others.items() if table is not None}

    @contextmanager
    def trying(self, subject: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.problems.append(Problem(subject, str(error).rstrip(".")))


def raw_contrast(wells: pl.DataFrame, design: Design) -> Contrast:
    """Of some rows and columns of a result's `raw`."""
    return contrast(as_profiles(wells), NAME, wells[IS_CONTROL].to_numpy(), within=[PLATE, *design.context])


def interpret(
    result: ProfileResult,
    *,
    cells: CellSource | None = None,
    tell: Callable[[str], None] = lambda stage: None,
    runner: Runner | None = None,
) -> Findings:
    """A tree is made of `cells`, if they are given. `tell` hears of slow stages."""
    settings, design, seed = result.settings, result.design, result.seed
    found = Findings(ranked(result.treatments)[NAME].head(MOST_TREATMENTS).to_list())
    chosen, within = pl.col(NAME).is_in(found.strongest), [PLATE, *design.context]
    if len(found.strongest) > 2:
        with found.trying("No dendrogram"):
            metric = "cosine" if settings.similarity in _SLOW_METRICS else settings.similarity
            wells = as_profiles(result.profiles.filter(chosen))
            found.dendrogram = dendrogram(wells, NAME, labels=design.truth, metric=metric, seed=seed)
    for name in settings.comparisons:
        with found.trying(f"No comparison by {name}"):
            found.compared[name] = _compared(result, name, found.strongest, seed)
    some = thinned(np.arange(result.profiles.height), _MAPPED_WELLS)
    mapped, found.distributions = as_profiles(result.profiles[some]), distributions(as_profiles(result.raw[some]))
    for method in settings.map_methods:
        with found.trying(f"No {method} map"):
            rows = as_profiles(result.consensus.filter(chosen)) if method == "mst" else mapped
            if method != "pca":
                tell(f"Laying out {len(rows):,} profiles by {method}")
            found.maps.append(project(rows, method, directions=settings.by_direction, seed=seed))
    with found.trying("No distinguishing features"):
        found.contrast = raw_contrast(result.raw_kept.filter(chosen | pl.col(IS_CONTROL)), design)
        found.features = found.contrast.table(found.strongest)
        found.related = _related(found.contrast, found.features)
    if settings.relate is not None:
        features = feature_names(result.raw)
        x, y = (find_name(name, features, kind="feature", where="the profiles") for name in settings.related_features)
        with found.trying("No relation"):
            pair = as_profiles(result.raw.select(NAME, *within, x, y))
            found.relation = relation(pair, x, y, NAME, result.raw[IS_CONTROL].to_numpy(), within=within)
    if settings.predict is not None:
        for name in filter(None, (settings.predict, settings.group)):
            _described(result, name)  # A name that is mistyped is an error, and not a limit of the design.
        with found.trying("No prediction"):
            found.prediction = _predicted(result, seed)
    if cells is not None:
        with found.trying("No tree of cells"):
            tell("Growing the tree of cells")
            sample = _sampled(cells, result, found.related.names if found.related else [], seed, runner)
            found.tree = cell_tree(sample, NAME, sample.metadata[IS_CONTROL].to_numpy(), within=within, seed=seed)
            few = sample.take(thinned(np.arange(len(sample)), _MAPPED_CELLS))
            for method in (name for name in settings.map_methods if name not in ("mst", "pca3d")):
                found.cell_maps.append(project(few, method, standardise=True, seed=seed))
    return found


def _compared(result: ProfileResult, name: str, strongest: list[str], seed: int) -> pl.DataFrame:
    design, metric = result.design, result.settings.similarity
    if name == "treatments":
        return similarity_matrix(as_profiles(result.consensus), NAME, metric=metric)
    if name == "classifier":
        wells = result.profiles.filter(pl.col(NAME).is_in(strongest[:_CLASSIFIED]))
        return classifier_distance(as_profiles(wells), NAME, seed=seed)
    compound = [design.compound, *design.context]
    if not (doses := [column for column in design.treatment if column not in compound]):
        raise InputError("It compares compounds over their doses. Name the doses' column second in --treatment.")
    if name == "titration":  # Its windows need every dose.
        return titration_invariant(as_profiles(result.consensus), compound, doses[0])
    if (kept := informative_doses(result.consensus, result.treatments)[0]).is_empty():
        raise InputError("Every dose is inactive or toxic. Use --pairs treatments.")
    return maximum_correlation(as_profiles(kept), compound, metric=metric)


def _sampled(
    cells: CellSource, result: ProfileResult, leading: list[str], seed: int, runner: Runner | None
) -> Profiles:
    """Cells of the profiled wells, with their treatments. Fewer features leave room for more cells."""
    kept = set(result.features)
    features = [name for name in cells.features if name in kept] or cells.features
    wanted = {*leading, *(features[index] for index in thinned(np.arange(len(features)), _TREE_FEATURES))}
    roles = {id(part.roles): part.roles for part in cells.parts}
    roles = {
        key: own._replace(features=[name for name in own.features if name in wanted]) for key, own in roles.items()
    }
    cells = CellSource([replace(part, roles=roles[id(part.roles)]) for part in cells.parts])
    sample, keys = cells.sample(seed, least_per_plate=_CELLS_PER_PLATE, runner=runner)[0], well_keys(result.raw)
    wells = result.raw.select(list(dict.fromkeys([*keys, NAME, IS_CONTROL, *result.design.context])))
    described = sample.metadata.select(keys).join(wells, keys, "left", nulls_equal=True, maintain_order="left")
    rows = np.flatnonzero(described[IS_CONTROL].is_not_null())
    return replace(sample, metadata=described).take(thinned(rows, _TREE_CELLS))


def _related(found: Contrast, features: pl.DataFrame) -> Dendrogram | None:
    """Each treatment's first feature, then each one's second, and so on."""
    by_rank = features.sort(pl.int_range(pl.len()).over("treatment"), maintain_order=True)
    names = by_rank["feature"].unique(maintain_order=True).head(_RELATED_FEATURES).to_list()
    scores = found.profiles.with_values(found.scores(found.groups.strata >= 0))
    return feature_dendrogram(scores.with_features(names)) if len(names) > 2 else None


def _predicted(result: ProfileResult, seed: int) -> Prediction:
    """Of the treatments' consensus or, with a group to hold out, of their means in each group.

    An outcome that was measured in each well is averaged over a treatment's.
    """
    settings, design = result.settings, result.design
    target, group = (name and _described(result, name) for name in (settings.predict, settings.group))
    assert target
    known = result.profiles.select(pl.col(NAME).alias("name"), value=target).drop_nulls().group_by("name")
    if known.n_unique()["value"].gt(1).any():
        means = known.agg(pl.col("value").cast(pl.Float64, strict=False).mean())
        if means["value"].has_nulls():
            raise InputError(
                f"Replicates differ in {bare(target)}. Give a column that has one class for each treatment."
            )
    else:
        means = known.first()
    table = result.consensus
    if group:
        wells = Rows.of(as_profiles(result.profiles.select(*dict.fromkeys([*design.columns, group]), *result.features)))
        table = wells.means(wells.treatments([NAME, group], result.profiles[IS_CONTROL].to_numpy())).frame()
    outcome = table.select(name=NAME).join(means, "name", how="left", maintain_order="left")["value"]
    profiles = as_profiles(table.with_columns(outcome.alias(target)))
    return predict(profiles, target, design.compound, group=group, model=settings.model, seed=seed)


def _described(result: ProfileResult, typed: str) -> str:
    names = [name for name in result.profiles.columns if name.startswith(PREFIX)]
    return find_name(typed, names, where="the wells' descriptions")
