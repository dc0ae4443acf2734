"""Adding files to a study, or running it, with the regions among them as nodes of its tree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from phenolens.files import PathLike
from phenolens.pipeline import add as files
from phenolens.pipeline.addition import Addition
from phenolens.pipeline.settings import Inputs, Settings
from phenolens.tasks.runner import Runner

if TYPE_CHECKING:
    from phenolens.formats.qupath import Annotation
    from phenolens.formats.tables import TableLike
    from phenolens.pipeline.run import RunResult


def add(study: PathLike, inputs: "Inputs | TableLike", *, runner: Runner | None = None) -> Addition:
    """Create or extend the study in a folder, and return what was understood of the inputs.

    `inputs` may also be a path, or a data frame of cells.
    """
    addition = files.add(study, inputs, runner=runner)
    _draw(study, addition.regions)
    return addition


def run(
    study: PathLike,
    inputs: Inputs | PathLike | None = None,
    settings: Settings | None = None,
    *,
    defaults: bool = False,
    runner: Runner | None = None,
) -> "RunResult":
    """Add the inputs to the study in a folder, then segment and measure every image that needs it.

    Finished work is never repeated. With `defaults`, the settings of the last run are forgotten.
    """
    from phenolens.pipeline import run as pixels

    result = pixels.run(study, inputs, settings, defaults=defaults, runner=runner)
    _draw(study, result.regions)
    return result


def _draw(study: PathLike, regions: Sequence["Annotation"]) -> None:
    if regions:
        from phenolens.phenotyping.regions import add_regions
        from phenolens.phenotyping.workspace import Workspace

        add_regions(Workspace(study), regions)
