"""What other tools do for the works of `workloads.py`, from the same files.

Each function imports its tool and returns the work to be timed. Its docstring is the name that the tables show.
"""

import warnings

MCQUANT_SHAPES = [
    "centroid",
    "area",
    "axis_major_length",
    "axis_minor_length",
    "eccentricity",
    "solidity",
    "extent",
    "orientation",
]


def mcquant(image, mask):
    """mcquant's method"""
    import tifffile
    from skimage.measure import regionprops_table

    def work():
        labels = tifffile.imread(mask)
        with tifffile.TiffFile(image) as file:
            for page in file.pages:
                regionprops_table(labels, page.asarray(), properties=["label", "intensity_mean"])
        regionprops_table(labels, properties=MCQUANT_SHAPES)

    return work


def cp_measure(image, cells, nuclei):
    """cp-measure"""
    import numpy as np
    import tifffile
    from cp_measure.featurizer import featurize, make_featurizer_config

    def work():
        pixels, outer, inner = map(tifffile.imread, (image, cells, nuclei))
        masks = np.stack([inner, outer, np.where(inner, 0, outer)]).astype(np.int32)
        channels, objects = [f"Channel{number}" for number in range(len(pixels))], ["Nuclei", "Cells", "Cytoplasm"]
        featurize(
            pixels[None], masks[None], make_featurizer_config(channels, objects=objects, correlation_costes=False)
        )

    return work


def gaussian_mixture(table, markers, k):
    """scikit-learn"""
    import numpy as np
    import pandas as pd
    from sklearn.mixture import GaussianMixture

    def work():
        values = np.log1p(pd.read_csv(table, usecols=markers).to_numpy(np.float32))
        GaussianMixture(k, random_state=0).fit_predict((values - values.mean(0)) / values.std(0))

    return work


def cytomining(table):
    """pycytominer and copairs"""
    import tempfile

    import numpy as np
    import pandas as pd
    import pycytominer
    from copairs import map as copairs

    def work():
        warnings.simplefilter("ignore")
        controls, strata = "Metadata_compound == 'DMSO'", ["Metadata_Plate", "Metadata_Well", "Metadata_compound"]
        wells = pycytominer.aggregate(pd.read_parquet(table), strata=strata)
        wells = pycytominer.normalize(wells, samples=controls, method="mad_robustize")
        wells = pycytominer.feature_select(wells, operation=["variance_threshold", "correlation_threshold"])
        wells = pycytominer.normalize(wells, samples=controls, method="spherize")
        about = wells[strata].assign(control=np.where(wells.eval(controls), np.arange(len(wells)), -1))
        same = ["Metadata_compound", "control"]
        each = copairs.average_precision(
            about, wells.drop(columns=strata).to_numpy(), same, [], [], same, progress_bar=False
        )
        with tempfile.TemporaryDirectory() as cache:
            copairs.mean_average_precision(each.query("control < 0"), same[:1], 10_000, 0.05, 0, False, cache_dir=cache)

    return work
