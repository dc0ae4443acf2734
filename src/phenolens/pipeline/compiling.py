"""Compiling every kernel together, once for an installation, and saying so."""

from functools import cache
from pathlib import Path

from phenolens.kernels import cache_folder, installation
from phenolens.tasks.progress import Progress


def compile_once(progress: Progress) -> None:
    """Otherwise numba would pause without a word whenever it met another pixel type or feature set."""
    if _receipt().exists():
        return
    from phenolens import features
    from phenolens.imaging import segmentation
    from phenolens.imaging.polygons import inside_polygon
    from phenolens.learning import forest_votes, perceptron_steps, tree_growing
    from phenolens.stats import histograms, spatial

    progress.note("Compiling the kernels. This happens once after installing, and takes under a minute.")
    features.compile_kernels()
    segmentation.compile_kernels()
    inside_polygon([0], [0], [(0, 0), (1, 0), (0, 1)])
    histograms.compile_kernels()
    spatial.compile_kernels()
    perceptron_steps.compile_kernels()
    forest_votes.compile_kernels()
    tree_growing.compile_kernels()
    _receipt().touch()


@cache
def _receipt() -> Path:
    return cache_folder() / f"compiled-{installation()}"
