import numpy as np
import polars as pl

import phenolens


def prepare(data):
    rng, patients = np.random.default_rng(0), np.repeat(np.arange(8), 200)
    x, y = rng.uniform(0, 200, (2, len(patients)))
    cells = {"X": x, "Y": y, "image": patients, "patient": np.char.add("p", patients.astype(str))}
    cells |= {"response": np.where(patients < 4, "yes", "no"), "phenotype": rng.choice(["T cell", "Tumour"], len(x))}
    phenolens.add("study", phenolens.Inputs(cells=pl.DataFrame(cells)))
