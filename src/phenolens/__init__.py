"""From microscopy images to cell phenotypes.

Each name below is imported when it is first used, so `import phenolens` costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from phenolens.errors import InputError as InputError
from phenolens.errors import StorageError as StorageError
from phenolens.version import __version__ as __version__

if TYPE_CHECKING:
    from phenolens.diagnosis.folder import DiagnosisModel as DiagnosisModel
    from phenolens.diagnosis.predicting import diagnose as diagnose
    from phenolens.diagnosis.settings import DiagnosisSettings as DiagnosisSettings
    from phenolens.diagnosis.training import train_diagnosis as train_diagnosis
    from phenolens.formats.images import open_image as open_image
    from phenolens.phenotyping.adding import add as add
    from phenolens.phenotyping.adding import run as run
    from phenolens.phenotyping.class_list import class_list as class_list
    from phenolens.phenotyping.classes import delete_labelling as delete_labelling
    from phenolens.phenotyping.classes import labels_from_nodes as labels_from_nodes
    from phenolens.phenotyping.classes import make_nodes as make_nodes
    from phenolens.phenotyping.classes import merge_classes as merge_classes
    from phenolens.phenotyping.classes import recolour_class as recolour_class
    from phenolens.phenotyping.classes import rename_class as rename_class
    from phenolens.phenotyping.classifying.applying import classify as classify
    from phenolens.phenotyping.classifying.settings import Training as Training
    from phenolens.phenotyping.classifying.training import train as train
    from phenolens.phenotyping.clustering import cluster as cluster
    from phenolens.phenotyping.clustering import scan_clusters as scan_clusters
    from phenolens.phenotyping.clustering import split_class as split_class
    from phenolens.phenotyping.export import export as export
    from phenolens.phenotyping.heat_map import heat_map as heat_map
    from phenolens.phenotyping.labelling_import import import_labelling as import_labelling
    from phenolens.phenotyping.overview import info as info
    from phenolens.phenotyping.reasons import explain as explain
    from phenolens.phenotyping.replaying.replay import replay as replay
    from phenolens.phenotyping.rule_gating import gate as gate
    from phenolens.phenotyping.workspace import Workspace as Workspace
    from phenolens.pipeline.quality_control.commands import exclude_fields as exclude_fields
    from phenolens.pipeline.quality_control.commands import find_lost_cells as find_lost_cells
    from phenolens.pipeline.quality_control.commands import find_outliers as find_outliers
    from phenolens.pipeline.quality_control.commands import restore as restore
    from phenolens.pipeline.quantify import quantify as quantify
    from phenolens.pipeline.segmenter_training import train_segmenter as train_segmenter
    from phenolens.pipeline.settings import Inputs as Inputs
    from phenolens.pipeline.settings import Settings as Settings
    from phenolens.profiling.profile import profile as profile
    from phenolens.profiling.settings import ProfileSettings as ProfileSettings
    from phenolens.screening.controls import mark_wells as mark_wells
    from phenolens.screening.ruler import ruler as ruler
    from phenolens.screening.screen import screen as screen
    from phenolens.screening.settings import ScreenSettings as ScreenSettings
    from phenolens.server.serving import view as view
    from phenolens.staining.applying import apply_stain as apply_stain
    from phenolens.staining.attaching import attach_stain as attach_stain
    from phenolens.staining.attaching import detach_stains as detach_stains
    from phenolens.staining.model import stain_models as stain_models
    from phenolens.staining.presets import Pairing as Pairing
    from phenolens.staining.presets import StainSettings as StainSettings
    from phenolens.staining.registering import register as register
    from phenolens.staining.scoring import score_stain as score_stain
    from phenolens.staining.training import train_stain as train_stain
    from phenolens.study.relink import relink as relink
    from phenolens.study.study import Study as Study
    from phenolens.tasks.cluster import on_cluster as on_cluster
    from phenolens.tasks.runner import Runner as Runner
    from phenolens.tissue.settings import SpatialSettings as SpatialSettings
    from phenolens.tissue.spatial import spatial as spatial

_HOMES = {
    "DiagnosisModel": "diagnosis.folder",
    "DiagnosisSettings": "diagnosis.settings",
    "Inputs": "pipeline.settings",
    "Pairing": "staining.presets",
    "ProfileSettings": "profiling.settings",
    "Runner": "tasks.runner",
    "ScreenSettings": "screening.settings",
    "Settings": "pipeline.settings",
    "SpatialSettings": "tissue.settings",
    "StainSettings": "staining.presets",
    "Study": "study.study",
    "Training": "phenotyping.classifying.settings",
    "Workspace": "phenotyping.workspace",
    "add": "phenotyping.adding",
    "apply_stain": "staining.applying",
    "attach_stain": "staining.attaching",
    "classify": "phenotyping.classifying.applying",
    "class_list": "phenotyping.class_list",
    "cluster": "phenotyping.clustering",
    "delete_labelling": "phenotyping.classes",
    "diagnose": "diagnosis.predicting",
    "detach_stains": "staining.attaching",
    "exclude_fields": "pipeline.quality_control.commands",
    "explain": "phenotyping.reasons",
    "export": "phenotyping.export",
    "find_lost_cells": "pipeline.quality_control.commands",
    "find_outliers": "pipeline.quality_control.commands",
    "gate": "phenotyping.rule_gating",
    "heat_map": "phenotyping.heat_map",
    "import_labelling": "phenotyping.labelling_import",
    "info": "phenotyping.overview",
    "labels_from_nodes": "phenotyping.classes",
    "make_nodes": "phenotyping.classes",
    "mark_wells": "screening.controls",
    "merge_classes": "phenotyping.classes",
    "on_cluster": "tasks.cluster",
    "open_image": "formats.images",
    "profile": "profiling.profile",
    "quantify": "pipeline.quantify",
    "recolour_class": "phenotyping.classes",
    "register": "staining.registering",
    "relink": "study.relink",
    "rename_class": "phenotyping.classes",
    "replay": "phenotyping.replaying.replay",
    "restore": "pipeline.quality_control.commands",
    "ruler": "screening.ruler",
    "run": "phenotyping.adding",
    "scan_clusters": "phenotyping.clustering",
    "score_stain": "staining.scoring",
    "screen": "screening.screen",
    "spatial": "tissue.spatial",
    "split_class": "phenotyping.clustering",
    "stain_models": "staining.model",
    "train": "phenotyping.classifying.training",
    "train_diagnosis": "diagnosis.training",
    "train_segmenter": "pipeline.segmenter_training",
    "train_stain": "staining.training",
    "view": "server.serving",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'phenolens' has no attribute '{name}'")
    return getattr(import_module(f"phenolens.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return sorted([*_HOMES, "InputError", "__version__"])
