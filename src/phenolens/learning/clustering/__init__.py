"""Clustering rows of a table: EM, k-means, a graph clustering or your own, as a model that fits other cells too."""

from phenolens.learning.clustering.fitting import Clustered, fit_clusters
from phenolens.learning.clustering.methods import CLUSTERERS
from phenolens.learning.clustering.model import Clustering
from phenolens.learning.clustering.scan import KScore, scan_k

__all__ = ["CLUSTERERS", "Clustered", "Clustering", "KScore", "fit_clusters", "scan_k"]
