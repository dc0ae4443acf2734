import subprocess
import sys

import numpy as np
import psutil
import pytest
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier

from phenolens import InputError
from phenolens.learning import projection
from phenolens.learning.projection import pca, place, standardised, umap
from phenolens.learning.umap_process import umap_layout


def blobs(count):
    rng = np.random.default_rng(0)
    kinds = rng.integers(4, size=count)
    return (rng.normal(0, 4, (4, 12))[kinds] + rng.normal(size=(count, 12))).astype(np.float32), kinds


def test_pca_is_scikit_learns():
    matrix, _ = blobs(500)
    theirs, ours = PCA(2), pca(matrix)
    np.testing.assert_allclose(ours.points, theirs.fit_transform(matrix), atol=1e-3)
    np.testing.assert_allclose(ours.explained, theirs.explained_variance_ratio_, atol=1e-4)


def test_standardising_ignores_units():
    values = np.random.default_rng(0).lognormal(6, 1, 1000)
    np.testing.assert_allclose(standardised(values / 65535), standardised(values), atol=1e-4)
    assert not standardised(np.full(9, 0.1)).any()


def test_too_little_to_project_is_refused():
    with pytest.raises(InputError, match="30 cells or more"):
        umap(blobs(10)[0])
    with pytest.raises(InputError, match="two features that vary"):
        pca(np.c_[np.arange(9), np.ones(9)].astype(np.float32))


def test_placed_cells_land_on_their_own_island():
    matrix, kinds = blobs(6000)
    islands = np.array([[0, 0], [20, 0], [0, 20], [20, 20]], np.float32)
    np.testing.assert_allclose(
        place(matrix[2000:], matrix[:2000], islands[kinds[:2000]]), islands[kinds[2000:]], atol=1e-3
    )


def test_umap_of_a_sample_keeps_planted_groups_apart(monkeypatch):
    """The one test that waits for umap-learn to compile."""
    monkeypatch.setattr(projection, "FITTED_CELLS", 300)
    matrix, kinds = blobs(900)
    points = umap(matrix).points
    assert KNeighborsClassifier().fit(points[::2], kinds[::2]).score(points[1::2], kinds[1::2]) == 1


def test_a_failure_of_umap_is_explained():
    with pytest.raises(ChildProcessError, match="UMAP stopped: ValueError"):
        umap_layout(np.array([None]), 0, print)


def test_umap_does_not_outlive_a_killed_parent():
    script = (
        "import numpy as np; from phenolens.learning.umap_process import umap_layout;"
        "umap_layout(np.random.rand(20_000, 30).astype('f4'), 0, lambda stage: print(stage, flush=True))"
    )
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        children = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert children
    assert all(child.status() == psutil.STATUS_ZOMBIE for child in psutil.wait_procs(children, timeout=4)[1])
