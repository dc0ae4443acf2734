"""PCA and UMAP of a node's cells, kept in the study."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phenolens.phenotyping.plots.projection_axes import Method, axis_name
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import ROOT
from phenolens.study.fingerprint import digest, fingerprint
from phenolens.tasks.runner import Runner
from phenolens.version import __version__


@dataclass(frozen=True)
class Projection:
    x: str
    y: str
    """The axes' names, which serve as features: in `Snapshot.values`, in plots and in a `Shape`."""
    explained: list[float]
    """For PCA, each axis's share of the variance."""


class Projector:
    """A projection that may or may not have been made yet. By default it is of the markers."""

    def __init__(
        self,
        now: Snapshot,
        method: Method = "PCA",
        *,
        node: int | str = ROOT,
        features: Sequence[str] | None = None,
        seed: int = 0,
    ) -> None:
        self._now, self._method, self._seed, self._members = now, method, seed, now.subset(node)
        self._features = sorted(set(features or now.cells.markers))
        corrections = [list(now.corrections.get(feature, {}).items()) for feature in self._features]
        cells = now.cells.derived.table, digest(np.packbits(self._members).tobytes())
        self.fingerprint = fingerprint(method, self._features, seed, cells, corrections, __version__)

    def kept(self) -> Projection | None:
        kept = self._now.cells.derived.load(self._method, self.fingerprint)
        return self._projection(kept["explained"].tolist()) if kept else None

    def run(self, runner: Runner | None = None) -> Projection:
        """Make it, unless the study has it."""
        from phenolens.learning.projection import pca, standardised, umap

        if kept := self.kept():
            return kept
        now, watcher = self._now, runner or Runner()

        def report(stage: str) -> None:
            watcher.stop_if_cancelled()
            watcher.progress.note(stage)

        now.cells.load([feature for feature in self._features if feature in now.cells.schema])
        matrix = np.empty((np.count_nonzero(self._members), len(self._features)), np.float32, order="F")
        for column, feature in zip(matrix.T, self._features, strict=True):
            column[:] = standardised(now.values(feature)[self._members])
        layout = pca(matrix) if self._method == "PCA" else umap(matrix, seed=self._seed, report=report)
        arrays = {"members": self._members, "points": layout.points, "explained": np.array(layout.explained)}
        now.cells.derived.save(self._method, self.fingerprint, arrays)
        return self._projection(list(layout.explained))

    def _projection(self, explained: list[float]) -> Projection:
        x, y = (axis_name(self._method, number, self.fingerprint) for number in (1, 2))
        return Projection(x, y, explained)
