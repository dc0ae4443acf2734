"""Interpreting profiles: prediction on BBBC021, the cost of the report, and other features on BBBC013.

python benchmarks/interpretation.py DATA [--features tiles field-embeddings cell-embeddings measured]
"""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from profiling import data_sets

import phenolens
from phenolens import Inputs, ProfileSettings


def reports(screens, folder):
    sets = data_sets(screens)
    for name, (source, settings) in sets.items():
        result = phenolens.profile(source, settings)
        start = time.process_time()
        result.as_report().write(folder / name)
        print(f"{name}: the report of {result.profiles.height:,} wells, {time.process_time() - start:.1f} CPU-s")
    source, settings = next(iter(sets.values()))
    for group in None, settings.batch:
        print(phenolens.profile(source, replace(settings, predict=settings.truth, group=group)).findings.prediction)


def other_features(plate, study, kinds):
    phenolens.add(study, Inputs(plate / "images", channels="GFP,DNA", samples=plate / "BBBC013_platemap.csv"))
    for kind in kinds:
        if kind in ("measured", "cell-embeddings"):
            phenolens.run(study)
        start = time.process_time()
        settings = ProfileSettings(controls="control_type=negative,empty", treatment="compound,dose", features=kind)
        scores = phenolens.profile(study, settings).scores
        seconds = time.process_time() - start
        print(f"{kind}: mAP {scores['mean_map']:.2f}, active {scores['active']:.0%}, {seconds:.0f} CPU-s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--features", nargs="*", default=["tiles", "field-embeddings", "measured"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        reports(arguments.data / "screens", Path(scratch))
        other_features(arguments.data / "screens/bbbc013-translocation", Path(scratch, "study"), arguments.features)
