"""Profiling on four public data sets: accuracy, the choice of the default recipe, calibration, and speed.

python benchmarks/profiling.py DATA [accuracy|recipes|calibration|speed]
"""

import argparse
import itertools
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from scipy.stats import kstest

from phenolens import ProfileSettings, profile
from phenolens.formats.tables import read_table
from phenolens.profiling.assess.average_precision import AP, average_precision, mean_average_precision
from phenolens.profiling.built_in import choose_recipes
from phenolens.profiling.design import IS_CONTROL, NAME
from phenolens.profiling.experiment import Experiment
from phenolens.profiling.inputs import Inputs
from phenolens.profiling.recipe import Recipe
from phenolens.profiling.scoring import Assessment
from phenolens.profiling.settings import RECIPES
from phenolens.profiling.steps import STEPS

NORMALISE = [("mad", "plate"), ("mad", "all"), ("z", "pooled"), ("z", "all")]
SHRINKAGE = ["no sphering", None, 0.5, 0.9]


def data_sets(screens):
    """LINCS has one well for each dose, so a compound's doses stand for its replicates."""
    bbbc, bortezomib = screens / "bbbc021-profiles", screens / "bortezomib-plate-218360"
    plate = pl.col("Image_Metadata_Plate_DAPI")
    plate_map = read_table(bbbc / "BBBC021_v1_image.csv.gz").select(
        plate=plate,
        well="Image_Metadata_Well_DAPI",
        compound="Image_Metadata_Compound",
        concentration="Image_Metadata_Concentration",
        week=plate.str.split("_").list.first(),
    )
    mechanisms = {"annotations": bbbc / "BBBC021_v1_moa.csv", "truth": "moa", "batch": "week"}
    sets = {
        "BBBC021": (bbbc, "ljosa*", "compound=DMSO", "compound,concentration", {"samples": plate_map.unique()}),
        "bortezomib": (bortezomib, "218360.csv.gz", "treatment=0.1% DMSO", "treatment,clone_number", {}),
        "LINCS": (screens / "lincs-plate-profiles", "*.gz", "pert_type=control", "broad_sample", {}),
        "dyes": (screens / "dye-study-profiles", "*.gz", "control_type=negcon", "Common Name", {}),
    }
    sets["BBBC021"][-1].update(mechanisms)
    sets["bortezomib"][-1].update(samples=bortezomib / "218360.txt")
    return {
        name: (sorted(folder.glob(files)), ProfileSettings(controls=controls, treatment=treatment, **rest))
        for name, (folder, files, controls, treatment, rest) in sets.items()
    }


def accuracy(screens):
    for name, (files, settings) in data_sets(screens).items():
        for recipe in RECIPES[:3]:
            scores = profile(files, replace(settings, recipe=recipe)).scores
            print(
                name, recipe, *(f"{title} {score:.3f} of {score.count}" for title, score in scores.items()), sep=" | "
            )


def candidates():
    for (method, scale), ranks, select, shrinkage in itertools.product(NORMALISE, *[(False, True)] * 2, SHRINKAGE):
        steps = [STEPS["drop_features"](), STEPS["normalise"](method=method, scale=scale), STEPS["impute"]()]
        steps += [STEPS["transform"](method="rank_normal")] * ranks
        steps += [STEPS["select"](operations="blocklist,correlation")] * select
        steps += [] if shrinkage == "no sphering" else [STEPS["sphere"](shrinkage=shrinkage)]
        yield Recipe(steps, f"{method}/{scale}{', ranks' * ranks}{', select' * select}, {shrinkage or 'automatic'}")


def retrieval(experiment):
    """Replicates against held-out controls, and against other compounds. No mechanism enters."""
    wells = Assessment.of(experiment)
    found = []
    for fold in wells.folds:
        rows = fold.wells.take(fold.held_out)
        context = experiment.design.context
        found.append(average_precision(rows, pos_sameby=NAME, neg_sameby=context, neg_diffby=IS_CONTROL))
    against_others = average_precision(
        wells.wells.take(~wells.wells.metadata[IS_CONTROL].to_numpy()),
        pos_sameby=NAME,
        neg_diffby=experiment.design.compound,
    )
    return [
        each.drop_nulls(AP).group_by(NAME).agg(pl.mean(AP))[AP].mean() for each in (pl.concat(found), against_others)
    ]


def recipes(screens):
    scores = {}
    for name, (files, settings) in data_sets(screens).items():
        settings = replace(settings, truth=None, annotations=None, recipe=list(candidates()))
        inputs = Inputs.of(files, settings)
        for recipe in choose_recipes(settings):
            both = retrieval(Experiment(inputs, recipe, settings, seed=0))
            scores.setdefault(recipe.name, {}).update({f"{name} controls": both[0], f"{name} others": both[1]})
    table = pd.DataFrame(scores).T
    print(table.assign(mean=table.mean(axis=1)).sort_values("mean", ascending=False).round(3).to_string())


def calibration(screens, repeats=20):
    """Treatments shuffled among treated wells; and half of the controls dealt into treatments of three wells."""
    for name, (files, settings) in data_sets(screens).items():
        if name == "bortezomib":  # Five controls for each clone leave none to spare.
            continue
        wells = profile(files, replace(settings, recipe="none")).raw
        features = wells.select(pl.exclude("^Metadata_.*$"), "Metadata_Plate", "Metadata_Well")
        is_control, real = wells[IS_CONTROL].to_numpy(), wells[NAME].fill_null("control").to_numpy()
        for design in ("shuffled", "posing"):
            found = []
            for seed in range(repeats):
                random, names = np.random.default_rng(seed), real.copy()
                if design == "shuffled":
                    names[~is_control] = random.permutation(real[~is_control])
                else:
                    lots = wells.select(
                        pl.lit(pl.Series(random.random(len(real)) + ~is_control)).alias("lot"),
                        "Metadata_Plate",
                        IS_CONTROL,
                    )
                    half = (
                        pl.col("lot").rank().over("Metadata_Plate")
                        <= pl.col(IS_CONTROL).sum().over("Metadata_Plate") / 2
                    )
                    posing = random.permutation(np.flatnonzero(lots.select(half).to_series()))
                    names[~is_control], names[posing] = None, [f"group {n // 3}" for n in range(len(posing))]
                table = features.with_columns(Metadata_posed=pl.Series(names.tolist())).drop_nulls("Metadata_posed")
                posed = ProfileSettings(controls="posed=control", treatment="posed")
                experiment = Experiment(Inputs.of(table, posed), choose_recipes(posed)[0], posed, seed)
                found.append(Assessment.of(experiment).treatments)
            tested = pl.concat(found)
            for column in ("replicating_p", "p")[: 1 + (design == "posing")]:
                p = tested[column].drop_nulls()
                shares = ", ".join(f"{(p <= level).mean():.1%} at {level}" for level in (0.01, 0.05, 0.2, 0.5))
                print(f"{name}, {design}, {column}: {shares}; KS {kstest(p, 'uniform').statistic:.3f}; n = {len(p)}")


def speed(_):
    """4,000 wells of 500 features: 400 controls, and 900 treatments of four wells."""
    from copairs import map as copairs

    random, drugs = np.random.default_rng(0), np.r_[np.zeros(400, int), np.repeat(np.arange(1, 901), 4)]
    values = random.normal(size=(4000, 500)) + 0.2 * random.normal(size=(901, 500))[drugs]
    metadata = pd.DataFrame({"drug": drugs, "reference": np.where(drugs == 0, np.arange(4000), -1)})
    table = pl.DataFrame(metadata.add_prefix("Metadata_")).hstack(pl.DataFrame(values, [f"f{n}" for n in range(500)]))
    same = ["drug", "reference"]
    print("| Against | copairs, s | Phenolens, s | Ratio | Greatest difference |\n|---|---|---|---|---|")
    for title, apart in ("The controls", ["drug", "reference"]), ("All others", ["drug"]):
        times = []
        for _ in range(3):
            start = time.perf_counter()
            ours = mean_average_precision(average_precision(table, pos_sameby=same, neg_diffby=apart), "drug")
            times.append(time.perf_counter() - start)
        with tempfile.TemporaryDirectory() as cache:
            start = time.perf_counter()
            each = copairs.average_precision(metadata, values, same, [], [], apart, progress_bar=False)
            theirs = copairs.mean_average_precision(each, ["drug"], 10_000, 0.05, 0, False, cache_dir=cache)
            peer = time.perf_counter() - start
        gap = np.abs(ours[f"mean_{AP}"].to_numpy() - theirs[f"mean_{AP}"]).max()
        print(f"| {title} | {peer:.1f} | {min(times):.3f} | {peer / min(times):.0f} | {gap:.0e} |")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (accuracy, recipes, calibration, speed)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", nargs="?", choices=parts, default="accuracy")
    arguments = parser.parse_args()
    parts[arguments.part](arguments.data / "screens")
