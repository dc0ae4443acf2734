"""Adding files to a study, with the regions among them as nodes of its tree."""

from phenolens.files import PathLike
from phenolens.pipeline import add as files
from phenolens.pipeline.addition import Addition
from phenolens.pipeline.settings import Inputs
from phenolens.tasks.runner import Runner


def add(study: PathLike, inputs: Inputs | PathLike, *, runner: Runner | None = None) -> Addition:
    """Create or extend the study in a folder, and return what was understood of the inputs."""
    addition = files.add(study, inputs, runner=runner)
    if addition.regions:
        from phenolens.phenotyping.regions import add_regions
        from phenolens.phenotyping.workspace import Workspace

        add_regions(Workspace(study), addition.regions)
    return addition
