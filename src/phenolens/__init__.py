"""From microscopy images to cell phenotypes.

Each name below is imported when it is first used, so `import phenolens` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from phenolens.errors import InputError as InputError
from phenolens.version import __version__ as __version__

if TYPE_CHECKING:
    from phenolens.formats.images import open_image as open_image
    from phenolens.phenotyping.export import export as export
    from phenolens.phenotyping.workspace import Workspace as Workspace
    from phenolens.pipeline.add import add as add
    from phenolens.pipeline.quality_control.commands import exclude_fields as exclude_fields
    from phenolens.pipeline.quality_control.commands import find_lost_cells as find_lost_cells
    from phenolens.pipeline.quality_control.commands import find_outliers as find_outliers
    from phenolens.pipeline.quality_control.commands import restore as restore
    from phenolens.pipeline.quantify import quantify as quantify
    from phenolens.pipeline.run import run as run
    from phenolens.pipeline.segmenter_training import train_segmenter as train_segmenter
    from phenolens.pipeline.settings import Inputs as Inputs
    from phenolens.pipeline.settings import Settings as Settings
    from phenolens.server.serving import view as view
    from phenolens.study.overview import info as info
    from phenolens.study.relink import relink as relink
    from phenolens.study.study import Study as Study
    from phenolens.tasks.runner import Runner as Runner

_HOMES = {
    "Inputs": "pipeline.settings",
    "Runner": "tasks.runner",
    "Settings": "pipeline.settings",
    "Study": "study.study",
    "Workspace": "phenotyping.workspace",
    "add": "pipeline.add",
    "exclude_fields": "pipeline.quality_control.commands",
    "export": "phenotyping.export",
    "find_lost_cells": "pipeline.quality_control.commands",
    "find_outliers": "pipeline.quality_control.commands",
    "info": "study.overview",
    "open_image": "formats.images",
    "quantify": "pipeline.quantify",
    "relink": "study.relink",
    "restore": "pipeline.quality_control.commands",
    "run": "pipeline.run",
    "train_segmenter": "pipeline.segmenter_training",
    "view": "server.serving",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'phenolens' has no attribute '{name}'")
    return getattr(import_module(f"phenolens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "InputError", "__version__"])
