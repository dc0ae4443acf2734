"""From profiles to conclusions. Each function takes a table, and gives tables and a `plot`."""

from phenolens.profiling.interpret.contrasts import Contrast, contrast
from phenolens.profiling.interpret.dendrogram import Dendrogram, dendrogram, feature_dendrogram
from phenolens.profiling.interpret.maps import ProfileMap, project
from phenolens.profiling.interpret.prediction import Prediction, predict
from phenolens.profiling.interpret.relations import Relation, relation
from phenolens.profiling.interpret.spade import CellTree, cell_tree

__all__ = [
    "CellTree",
    "Contrast",
    "Dendrogram",
    "Prediction",
    "ProfileMap",
    "Relation",
    "cell_tree",
    "contrast",
    "dendrogram",
    "feature_dendrogram",
    "predict",
    "project",
    "relation",
]
