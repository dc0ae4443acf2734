"""Clustering a study's cells, and splitting a class into clusters."""

from collections.abc import Iterator, Sequence

import numpy as np

from phenolens.errors import InputError, counted, listing
from phenolens.files import PathLike
from phenolens.learning.clustering import Clustered, Clustering, KScore, fit_clusters, scan_k
from phenolens.learning.clustering.methods import Method
from phenolens.learning.clustering.normalisation import Transform
from phenolens.phenotyping.cells import Rows
from phenolens.phenotyping.changes import CLUSTER, ClassSplit
from phenolens.phenotyping.choosing import Within, chosen_cells, find_feature, refuse_replacing
from phenolens.phenotyping.classes.editing import editable, find_class
from phenolens.phenotyping.classes.names import SUBCLASS
from phenolens.phenotyping.computed import Assignment, feature_rows, placed
from phenolens.phenotyping.outcome import Outcome
from phenolens.phenotyping.palette import colours_for
from phenolens.phenotyping.recipes import BaseRecipe, InClass
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.workspace import Workspace
from phenolens.tasks.runner import Runner

_MOST_WARNED = 3


def cluster(
    study: PathLike | Workspace,
    k: int,
    *,
    name: str,
    using: Sequence[str] | None = None,
    within: Within = None,
    method: Method = "em",
    transform: Transform | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> Outcome:
    """Cluster cells on their markers, or `using` other features, as the labelling `name`: "1" is the largest."""
    work = Workspace.of(study)
    now, name = work.now(), work.free_labelling(name)
    recipe, rows = chosen_cells(now, within)
    refuse_replacing(now, recipe, name)
    found = _fit(now, rows, k, using, method, transform, seed, runner or Runner())
    assignment = Assignment(rows, _numbers(found.model), found.clusters, found.probabilities)
    settings = found.model.model_dump(mode="json")
    labelling = work.add_labelling(now, name, assignment, method=CLUSTER, settings=settings, within=recipe)
    return Outcome(labelling, found.notes, _how(found))


def scan_clusters(
    study: PathLike | Workspace,
    ks: Sequence[int],
    *,
    using: Sequence[str] | None = None,
    within: Within = None,
    method: Method = "em",
    transform: Transform | None = None,
    seed: int = 0,
    runner: Runner | None = None,
) -> list[KScore]:
    """Score each number of clusters by its silhouette and its BIC. Nothing is stored."""
    now, runner = Workspace.of(study).now(), runner or Runner()
    rows, features = chosen_cells(now, within)[1], _features(now, using)

    def report(done: int) -> None:
        runner.progress.update("Trying numbers of clusters", done, len(ks))

    report(0)
    return scan_k(
        feature_rows(now, features, rows),
        ks,
        method=method,
        names=features,
        transform=transform,
        seed=seed,
        workers=runner.workers,
        check=runner.stop_if_cancelled,
        report=report,
    )


def split_class(
    study: PathLike | Workspace,
    labelling: str,
    name: str,
    k: int = 2,
    *,
    using: Sequence[str] | None = None,
    method: Method = "em",
    seed: int = 0,
    runner: Runner | None = None,
) -> Outcome:
    """Cluster one class of any labelling into the subclasses `name / 1` to `name / k`. People's labels stay.

    A cluster is by default split on the features that it was found with.
    """
    work = Workspace.of(study)
    now = work.now()
    own = editable(now, labelling)
    name, made = find_class(own, name), now.computed.get(own.name)
    rows = np.flatnonzero(now.select(InClass(labelling=own.name, classes=[name])) & ~own.by_person)
    if not len(rows):
        raise InputError(f"“{name}” has no cells to split: people's labels and subclasses stay as they are.")
    if not using and made and made.method == CLUSTER:
        using = Clustering.model_validate(made.settings).features
    found = _fit(now, rows, k, using, method, None, seed, runner or Runner())
    spelled = (f"{name}{SUBCLASS}{number}" for number in range(1, len(own.classes) + found.model.fitted.size + 1))
    classes = [each for each in spelled if each not in own.classes][: found.model.fitted.size]
    colours = colours_for([*own.classes, *classes], dict(zip(own.classes, own.colours, strict=True)))[-len(classes) :]
    work.save(ClassSplit, labelling=own.name, parent=name, classes=classes, colours=colours, model=found.model)
    return Outcome(work.now().labelling(own.name), found.notes, _how(found))


def apply_clustering(work: Workspace, model: Clustering, *, name: str, within: Within = None) -> Outcome:
    """Give cells the clusters of a model that was fitted elsewhere, on that fit's scales.

    An image whose cells are foreign to it gets none. To rescale it instead would hide real differences in its cells.
    """
    now = work.now()
    recipe, rows = chosen_cells(now, within)
    if lacking := [feature for feature in model.features if feature not in now.cells.features]:
        raise InputError(f"The cells lack {listing(lacking)}.")
    images = now.cells.by_image(rows)
    found = {image: placed(now, model, own) for image, own in images.items()}
    foreign = [image for image, each in found.items() if each.are_foreign]
    why = (
        f"cells of {listing(foreign, 20)} are unlike the fitted ones, as with another stain or exposure. "
        "Use `phenolens cluster` on them, or bring the intensities to one scale"
    )
    if foreign and len(foreign) == len(found):
        raise InputError(f"Most {why}.")
    found = {image: each for image, each in found.items() if not each.are_foreign}
    rows = np.concatenate([images[image] for image in found])
    clusters = np.concatenate([each.clusters for each in found.values()])
    sure = [each.probabilities for each in found.values() if each.probabilities is not None]
    assignment = Assignment(rows, _numbers(model), clusters, np.concatenate(sure) if sure else None)
    settings = model.model_dump(mode="json")
    labelling = work.add_labelling(now, name, assignment, method=CLUSTER, settings=settings, within=recipe)
    # Image by image, or one badly stained slide would vanish in a cohort.
    odd = [image for image, each in found.items() if each.warnings]
    notes = [f"in {image}, {warning}" for image in odd[:_MOST_WARNED] for warning in found[image].warnings]
    if rest := odd[_MOST_WARNED:]:
        notes.append(f"the cells of {counted(len(rest), 'more image')} are unlike the fitted ones: {listing(rest, 20)}")
    if foreign:
        notes.append(f"no clusters in {counted(len(foreign), 'image')}: most {why}")
    if gaps := int(np.count_nonzero(clusters < 0)):
        notes.append(f"no cluster for {counted(gaps, 'cell')} with missing values")
    return Outcome(labelling, notes)


def split_warnings(now: Snapshot, labelling: str) -> Iterator[str]:
    """Where the cells of a split class are unlike those that the split was fitted on."""
    edits = now.class_edits(labelling)
    for at, split in enumerate(edits):
        if not isinstance(split, ClassSplit):
            continue
        if lacking := [feature for feature in split.model.features if feature not in now.cells.features]:
            yield f"“{split.parent}” is not split, as the cells lack {listing(lacking)}"
            continue
        recipe: BaseRecipe = InClass(labelling=labelling, classes=split.classes)
        for later in edits[at + 1 :]:
            recipe = later.follow(recipe)
        warnings = placed(now, split.model, np.flatnonzero(now.select(recipe))).warnings
        yield from (f"in the split of “{split.parent}”, {warning}" for warning in warnings)


def _fit(
    now: Snapshot,
    rows: Rows,
    k: int,
    using: Sequence[str] | None,
    method: Method,
    transform: Transform | None,
    seed: int,
    runner: Runner,
) -> Clustered:
    features = _features(now, using)
    runner.progress.note(f"Clustering {counted(len(rows), 'cell')} on {counted(len(features), 'feature')}")
    return fit_clusters(
        feature_rows(now, features, rows),
        k,
        method=method,
        names=features,
        transform=transform,
        seed=seed,
        workers=runner.workers,
        check=runner.stop_if_cancelled,
    )


def _default_features(now: Snapshot) -> list[str]:
    """The channels' means or, in a table without channels, all features but positions and ids."""
    return list(now.cells.channel_features.values()) or now.cells.measurements


def _features(now: Snapshot, using: Sequence[str] | None) -> list[str]:
    """In the table's order, so that the order in which they were typed makes no difference."""
    wanted = {find_feature(now, name) for name in using} if using else set(_default_features(now))
    if not wanted:
        raise InputError(
            f"{now.cells.study.folder} has no features to cluster on. Add a table with columns of numbers."
        )
    return [name for name in now.cells.features if name in wanted]


def _numbers(model: Clustering) -> list[str]:
    return [str(number + 1) for number in range(model.fitted.size)]


def _how(found: Clustered) -> dict[str, str]:
    features = f"{len(found.model.features)} ({listing(found.model.features, 60)})"
    return {"Method": found.model.method, "Features": features, "Normalisation": found.model.normalisation}
