"""Which steps a run needs for each image. Settings are checked here, before any work."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from phenolens.errors import Problem
from phenolens.features.selection import FULL, MARKERS, Selection, check_feature_set, select_features
from phenolens.imaging.segmentation import SegmentationSettings
from phenolens.pipeline.channels import find_channel
from phenolens.pipeline.corrected import Illumination
from phenolens.pipeline.nuclear_stain import UNMIXED, WITH_DAB, find_nuclear_stain
from phenolens.pipeline.scheduling import is_field
from phenolens.pipeline.segmenters import Choice, Model, choose
from phenolens.pipeline.settings import Settings, in_pixels
from phenolens.study.records import IMAGE, ImageRecord
from phenolens.study.steps import MEASURE, QUALITY, SEGMENT, Step

_OTHER_OUTLINES = "as new outlines would not be those of its cell table"
_DARKENED = {UNMIXED: 0, WITH_DAB: 2}


@dataclass(frozen=True)
class Recipe:
    """How one image is segmented."""

    segmenter: Choice
    channels: tuple[int, ...]
    """The nuclear channel, then the cell channel if there is one."""
    settings: SegmentationSettings
    hematoxylin: bool = False
    """The nuclei are unmixed from all three colours. Their channel is then red, or blue if DAB counts too."""

    @classmethod
    def of(cls, segmentation: Step) -> "Recipe":
        said, choice = segmentation.settings, segmentation.settings["segmenter"]
        segmenter = Choice(**choice | {"model": choice["model"] and Model(**choice["model"])})
        return cls(segmenter, tuple(said["channels"]), SegmentationSettings(**said["settings"]), said["hematoxylin"])

    @property
    def stains(self) -> tuple[int, ...]:
        """What the segmenter sees, for `read_stains`."""
        mixture = WITH_DAB if self.channels[0] == _DARKENED[WITH_DAB] else UNMIXED
        return (mixture, *self.channels[1:]) if self.hematoxylin else self.channels


@dataclass(frozen=True)
class Job:
    """The work on one image. There is no `recipe` where the user gave masks."""

    study: Path
    record: ImageRecord
    recipe: Recipe | None
    features: Selection
    illumination: Illumination | None = None

    @property
    def quality(self) -> Step | None:
        """A sheet of crops has none."""
        settings = {} if is_field(self.record) else {"patches": True}
        return None if self.record.sheet else Step(self.study, QUALITY, settings, self.record.pixel_contents)

    @property
    def _light(self) -> tuple[str, ...]:
        return (self.illumination.fingerprint,) if self.illumination else ()

    @property
    def segmentation(self) -> Step | None:
        inputs = (self.record.links[IMAGE].content, *self._light)
        return Step(self.study, SEGMENT, asdict(self.recipe), inputs) if self.recipe else None

    @property
    def measurement(self) -> Step:
        segmentation, contents = self.segmentation, self.record.contents
        settings = {**self.features.settings, "channels": self.record.channels, "given": list(contents)}
        inputs = (*contents.values(), *self._light, *([segmentation.fingerprint] if segmentation else []))
        return Step(self.study, MEASURE, settings, inputs)

    def with_diameter(self, diameter: float) -> "Job":
        """An estimate gives way to the user's size limits."""
        assert self.recipe
        settings = self.recipe.settings
        diameter = min(max(diameter, settings.min_diameter or 0), settings.max_diameter or float("inf"))
        return replace(self, recipe=replace(self.recipe, settings=replace(settings, diameter=diameter)))


def plan(
    study: Path, records: Sequence[ImageRecord], settings: Settings, *, imported: set[str]
) -> tuple[list[Job], list[Problem]]:
    """A job for each image that needs one. One that came with its cells is `imported`, and measured only on request."""
    if settings.features is not None:
        check_feature_set(settings.features)
    segmenter = choose(settings)
    jobs, problems = [], []
    for record in records:
        if record.sheet:
            selection = _selection(record, replace(settings, features=settings.features or FULL))
            jobs.append(Job(study, record, None, replace(selection, whole_field=False)))
            continue
        if not record.pixels or (record.name in imported and settings.features is None):
            continue
        if record.name in imported and not record.given_masks:
            problems.append(Problem(record.name, f"not measured, {_OTHER_OUTLINES}. Add its mask with --mask."))
            continue
        recipe = None if record.given_masks else _recipe(record, settings, segmenter)
        jobs.append(Job(study, record, recipe, _selection(record, settings)))
    return jobs, problems


def keeping_outlines(jobs: Sequence[Job], outlined: Mapping[str, Step]) -> tuple[list[Job], list[Problem]]:
    """Without the jobs that would replace a segmentation in `outlined`, to whose labels a cell table is tied."""
    reason = f"left as it was, {_OTHER_OUTLINES}. Go back to the earlier settings, or start another study."
    changed = {
        job.record.name: Problem(job.record.name, reason)
        for job in jobs
        if (earlier := outlined.get(job.record.name))
        and job.segmentation
        and job.segmentation.fingerprint != earlier.fingerprint
    }
    return [job for job in jobs if job.record.name not in changed], list(changed.values())


def _selection(record: ImageRecord, settings: Settings) -> Selection:
    name, costes = settings.features or (FULL if record.well else MARKERS), bool(settings.costes)
    return select_features(
        name,
        record.channels,
        record.bounds,
        colocalise=settings.colocalise,
        costes=costes,
        extra=settings.extra,
        where=record.name,
    )


def _recipe(record: ImageRecord, settings: Settings, segmenter: Choice) -> Recipe:
    segmenter.check_scale(record.pixel_size, where=record.name)
    stain = find_nuclear_stain(record, settings.nuclei, trained_on=segmenter.model.channel if segmenter.model else None)
    cell = [find_channel(str(settings.cell_channel), record)] if settings.cell_channel else []
    channels = (_DARKENED.get(stain, stain), *cell)
    lengths: Mapping[str, float | None] = {
        name: in_pixels(
            getattr(settings, name),
            record.pixel_size,
            option=f"--{name.replace('_', '-')}",
            where=record.name,
        )
        for name in ("diameter", "min_diameter", "max_diameter", "cell_radius")
    }
    threshold = _threshold(settings.threshold)
    return Recipe(segmenter, channels, SegmentationSettings(threshold=threshold, **lengths), stain in _DARKENED)


def _threshold(typed: float | str | None) -> float | str:
    try:
        return "auto" if typed is None else float(typed)
    except ValueError:
        return str(typed).lower()
