"""A paragraph for a paper's methods: what was done to a study, with the settings and the versions."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePath

import numpy as np

from phenolens.columns import bare
from phenolens.errors import InputError, counted, listing
from phenolens.features.pixels import full_scale
from phenolens.features.selection import MARKERS
from phenolens.files import atomic_path
from phenolens.learning.clustering import Clustering
from phenolens.phenotyping.changes import CLUSTER, Gate, NewLabelling
from phenolens.phenotyping.classes.reasons import GATE, GatingSettings
from phenolens.phenotyping.exporting.order import Order
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.pipeline.nuclear_stain import MIXTURES
from phenolens.pipeline.plan import Recipe
from phenolens.report.summary import versions
from phenolens.study.overview import Overview, info
from phenolens.study.steps import IMPORT, MEASURE, SEGMENT, Finished

_ALL = 200
_FEATURE_SETS = {
    "markers": "each marker's mean and each cell's shape, as MCMICRO defines them",
    "basic": "shape and intensity, as CellProfiler defines them",
    "full": "the Cell Painting features, as CellProfiler defines them",
}
_OF_A_CLUSTERING = ("method", "features", "normalisation", "seed")
_METHODS = {"classifier": "a classifier", "file": "a table"}


def write_methods(order: Order) -> list[Path]:
    if order.path.suffix.lower() not in (".txt", ".md") or order.path.is_dir():
        raise InputError(f"The methods are written as text. Name a file such as {order.path.with_name('methods.txt')}.")
    paragraph = methods_paragraph(order.now)
    with atomic_path(order.path) as temporary:
        temporary.write_text(paragraph + "\n", "utf-8")
    return [order.path]


def methods_paragraph(now: Snapshot) -> str:
    """Only what stands now, and no path of this computer."""
    study = now.cells.study
    overview, current = info(study), study.current()
    made_by = dict.fromkeys(done.step.version for own in current.values() for done in own.values())
    libraries = versions()
    release = listing(made_by | {libraries.pop("phenolens"): None})
    sentences = [
        *_images(overview),
        *_cells(now, current),
        *(f"Quality control ({name}): {text}" for name, text in overview.checks.facts().items()),
        f"The study holds {counted(overview.cells, 'cell')}, of which {int((~now.included).sum()):,} were excluded",
        *_phenotypes(now),
        f"The analysis used Phenolens {release} ({listing((' '.join(each) for each in libraries.items()), _ALL)})",
    ]
    return " ".join(f"{sentence.rstrip('.')}." for sentence in sentences)


def _images(overview: Overview) -> Iterator[str]:
    held = overview.contents
    wells = f" from {counted(held.wells, 'well')} on {counted(len(held.plates) or 1, 'plate')}" * bool(held.wells)
    channels = f", with the channels {listing(held.channels, _ALL)}" * bool(held.channels)
    sizes = listing(f"{size:.4g}" for size in held.pixel_sizes if size)
    kind = "simulated image" if held.simulated else "image"
    yield f"We analysed {counted(held.images, kind)}{wells}{channels}" + f", at {sizes} µm per pixel" * bool(sizes)
    if held.z_stacks:
        yield "Z-stacks were projected by their maximum"
    if overview.checks.illumination:
        yield f"Illumination: {'; '.join(overview.checks.illumination)}"
    if held.given_masks:
        yield f"Existing masks were used for {counted(held.given_masks, 'image')}"


def _cells(now: Snapshot, current: Mapping[str, Mapping[str, Finished]]) -> Iterator[str]:
    segmented: dict[str, list[float]] = {}
    for image, own in current.items():
        if SEGMENT in own:
            recipe = Recipe.of(own[SEGMENT].step)
            segmented.setdefault(_segmentation(recipe, now.cells.records[image].channels), []).append(
                recipe.settings.diameter or 0
            )
    for words, diameters in segmented.items():
        ends = dict.fromkeys(f"{pick(diameters):.3g}" for pick in (min, max))
        size = f"; the typical nucleus was {' to '.join(ends)} pixels across" * all(diameters)
        yield f"In {counted(len(diameters), 'image')}, {words}{size}"
    for name in dict.fromkeys(own[MEASURE].step.settings["features"] for own in current.values() if MEASURE in own):
        yield f"We measured {_FEATURE_SETS.get(name, name)} (the feature set '{name}')"
    scaled = [
        name for name, own in current.items() if MEASURE in own and own[MEASURE].step.settings["features"] != MARKERS
    ]
    types = {pixels.dtype for name in scaled if (pixels := now.cells.records[name].pixels)}
    if divisors := [f"{top:,.0f} ({kind})" for kind in sorted(types) if (top := full_scale(np.dtype(kind))) != 1]:
        yield f"For CellProfiler's features, pixel values were divided by {listing(divisors)}"
    if tables := [PurePath(own[IMPORT].step.settings["table"]).name for own in current.values() if IMPORT in own]:
        yield f"The cells of {counted(len(tables), 'image')} were taken from {listing(dict.fromkeys(tables), 3)}"


def _segmentation(recipe: Recipe, channels: tuple[str, ...]) -> str:
    stain = " plus ".join(MIXTURES[recipe.stains[0]]) if recipe.hematoxylin else channels[recipe.channels[0]]
    growth = f"grown on {channels[recipe.channels[1]]}" if len(recipe.channels) > 1 else "taken as rings around them"
    given = vars(recipe.settings) | {"diameter": None, "weights": recipe.segmenter.weights}
    chosen = _settings((name.replace("_", " "), value) for name, value in given.items() if value != "auto")
    segmenter = PurePath(recipe.segmenter.name).name
    return f"nuclei were found in {stain} by the segmenter '{segmenter}'{chosen} and cells were {growth}"


def _phenotypes(now: Snapshot) -> Iterator[str]:
    if gated := dict.fromkeys(gate.feature for gate in now.changes(Gate)):
        yield f"The gates, in each feature's own units, were: {'; '.join(_gate(now, feature) for feature in gated)}"
    for name in now.made_labellings:
        labelling, made = now.labelling(name), now.computed.get(name)
        how = [_method(made)] if made else []
        how += [f"people's labels of {counted(count, 'cell')}"] if (count := int(labelling.by_person.sum())) else []
        classes = listing(labelling.classes, _ALL)
        yield f"The classes of {bare(name)} ({classes}) came from {' and '.join(how) or 'the cell table'}"
    nodes = [f"{node.name}{', excluded' * node.exclusion} ({node.recipe.words(now)})" for node in now.tree if node.id]
    if nodes:
        yield f"The subsets were: {'; '.join(nodes)}"


def _gate(now: Snapshot, feature: str) -> str:
    gates: dict[str, list[str]] = {}
    for image in now.cells.records:
        if gate := now.gate(feature, image):
            gates.setdefault(f"{gate.threshold:.5g}", []).append(image)
    each = (f"{value} in {own[0] if len(own) == 1 else counted(len(own), 'image')}" for value, own in gates.items())
    return f"{feature} at {next(iter(gates)) if len(gates) == 1 else listing(each, _ALL)}"


def _method(made: NewLabelling) -> str:
    if made.method == GATE:
        rules = GatingSettings.model_validate(made.settings).rules
        words = (
            (f"{rule.phenotype}, within {rule.parent}:", list(map(" ".join, rule.markers.items()))) for rule in rules
        )
        return f"gates and rules{_settings(words)}"
    if made.method == CLUSTER:
        model = Clustering.model_validate(made.settings)
        return f"clustering{_settings((name, getattr(model, name)) for name in _OF_A_CLUSTERING)}"
    return _METHODS.get(made.method, made.method) + _settings(made.settings.items())


def _settings(pairs: Iterable[tuple[str, object]]) -> str:
    """Those that are a word, a number or a list of names. The tree's file has the fitted values."""
    said = []
    for name, value in pairs:
        if isinstance(value, list | tuple) and value and all(isinstance(each, str) for each in value):
            value = listing(value, 60)
        if isinstance(value, str | int | float) and value != "":
            said.append(f"{name} {format(value, '.4g' if isinstance(value, float) else '')}")
    return f" ({'; '.join(said)})" if said else ""
