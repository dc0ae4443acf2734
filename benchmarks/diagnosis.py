"""Diagnosis on real and simulated cohorts, with the time that it takes.

python benchmarks/diagnosis.py DATA lymphocytosis|malaria|simulated|musk|chance|calling [--models A,B] [--keep DIR]

A model may name its encoder, as in attention:measured. Encoding a cohort takes minutes, and --keep stores it.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import phenolens
from phenolens import DiagnosisModel, DiagnosisSettings, Inputs, Workspace
from phenolens.diagnosis.galleries import deciding_cells
from phenolens.diagnosis.learner import Learner
from phenolens.diagnosis.validation import validate_by_patient
from phenolens.learning.assessment import repeated_folds
from phenolens.learning.bags import Bags
from phenolens.learning.bags.statistics import auc
from phenolens.simulate import Blood
from phenolens.tasks.runner import Runner

COHORTS = 100


def real_study(data, name, work):
    study, source = work / f"{name}.study", data / "pathology" / f"{name}-bags"
    if not study.exists():
        with zipfile.ZipFile(source / "cells.zip") as archive:
            archive.extractall(work / name)
        phenolens.add(study, Inputs(work / name, crops=True, samples=source / "patients.csv"))
    return study


def train(study, model, output, **settings):
    kind, _, encoder = model.partition(":")
    settings = DiagnosisSettings(patient="patient", model=kind, encoder=encoder or None, **settings)
    wall, cpu = time.perf_counter(), time.process_time()
    trained = phenolens.train_diagnosis(study, settings, output / model.replace(":", "-").replace("/", "-"))
    found = trained.findings
    print(f"\n{trained.model.about.method}: {time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} CPU-s")
    for name, scores in {"cells alone": found.from_cells, "with covariates": found.scores}.items():
        if name == "cells alone" or trained.cohort.covariates:
            print(f"  {name}:", "; ".join(f"{key} {value}" for key, value in scores._asdict().items()))
    print(f"  p = {found.permutation.p_value:.3g};", *(f"{each.name} {each.auc};" for each in found.baselines))
    return trained


def score_cells(study, trained, truth):
    """`truth` has `patient`, `file` and `abnormal`. Intervals are by a bootstrap over the diseased patients."""
    files = Workspace(study).now().cells.column("File").gather(trained.rows.values)
    cells = pl.DataFrame({"patient": trained.rows.to_cells(np.array(trained.cohort.patients.names)), "file": files})
    abnormal = cells.join(truth, ["patient", "file"], "left", maintain_order="left")["abnormal"].to_numpy()
    (code,) = trained.cohort.diseases
    scores, diseased = trained.validated.cells[:, code], np.flatnonzero(trained.cohort.truth == code)

    def pooled(patients):
        own = trained.rows.cells_of(patients)
        return roc_auc_score(abnormal[own], scores[own])

    each = np.array([pooled(diseased[[at]]) for at in range(len(diseased))])
    draws = np.random.default_rng(0).integers(len(diseased), size=(400, len(diseased)))
    for name, value, spread in (
        ("of all diseased patients", pooled(diseased), [pooled(diseased[draw]) for draw in draws]),
        ("within a patient, on average", each.mean(), each[draws].mean(axis=1)),
    ):
        print("  AUC of cells {}: {:.3f} ({:.3f} to {:.3f})".format(name, value, *np.quantile(spread, [0.025, 0.975])))
    gap = np.abs(trained.shares[:, 0] - trained.rows.holding(abnormal).means()).mean()
    shown = abnormal[deciding_cells(trained.rows, scores, diseased, 16)].sum()
    print(f"  {shown} of the gallery's 16 are truly abnormal; a patient's share is off by {gap:.3f} on average")


def lymphocytosis(data, work, models, options):
    study = real_study(data, "lymphocytosis", work)
    for model in models or ["auto", "icellcnn"]:
        train(study, model, work / "lymphocytosis.models", label="label", covariates="lymphocyte_count", **options)


def malaria(data, work, models, options):
    study = real_study(data, "malaria", work)
    truth = pl.read_csv(data / "pathology" / "malaria-bags" / "cells_truth.csv")
    truth = truth.select("patient", pl.col("file").str.split("/").list.last(), abnormal="parasitized")
    for model in models or ["auto", "naive:facebook/dinov2-small"]:
        score_cells(study, train(study, model, work / "malaria.models", label="label", **options), truth)


def simulated(data, work, models, options):
    """For the paper's third kind of supervision, half of the planted cells are marked."""
    study, truth = work / "blood.study", work / "blood" / "truth.csv"
    if not study.exists():
        files = Blood(patients=30, cells=200, abnormal=0.05, seed=1).write(work / "blood")
        phenolens.add(study, Inputs(files.crops, crops=True, samples=files.patients))
        marked = pl.read_csv(truth).with_columns(CellID=pl.col("file").str.head(4).cast(int) + 1)
        marked = marked.filter(abnormal=1).gather_every(2).select("CellID", image="patient", Marked=pl.lit("abnormal"))
        marked.write_csv(work / "marked.csv")
        phenolens.import_labelling(study, work / "marked.csv", name="Marked")
    for model in models or ["auto", "icellcnn", "naive", "chosen"]:
        chosen = "Marked=abnormal" if model.startswith("chosen") else None
        trained = train(study, model, work / "blood.models", label="diagnosis", chosen=chosen, **options)
        score_cells(study, trained, pl.read_csv(truth))


def musk(data, work, models, options):
    table = pl.read_csv(data / "pathology" / "mil-musk1" / "musk1.csv", has_header=False)
    table.columns = ["musk", "patient", *(f"f{number}" for number in range(table.width - 2))]
    table.write_csv(work / "musk.csv")
    phenolens.add(work / "musk.study", work / "musk.csv")
    for model in models or ["auto", "attention", "top-k"]:
        train(work / "musk.study", model, work / "musk.models", label="musk", **options)


def chance(data, work, models, options):
    """Cohorts whose patients differ, and whose labels mean nothing. Only the validation is run, with no report."""
    above = below = significant = 0
    truth, random = np.arange(30) % 2, np.random.default_rng(COHORTS)
    for seed in range(COHORTS):
        cells = random.normal(size=(30, 20, 10)) + random.normal(size=(30, 1, 10))
        bags, chosen = Bags(cells.reshape(-1, 10).astype(np.float32), np.full(30, 20)), np.zeros(600, bool)
        learner = Learner("auto", bags, truth, {}, chosen, seed, None, None, None, Runner(1))
        folds = repeated_folds(truth, repeats=1, seed=seed)
        validated = validate_by_patient(learner, folds, 9)
        area = auc(truth, validated.probabilities)
        above, below = above + (area.low > 0.5), below + (area.high < 0.5)
        significant += validated.permutation.p_value <= 0.1
    print(
        f"Of {COHORTS}: the AUC's interval is above 0.5 in {above} and below it in {below}; p <= 0.1 in {significant}"
    )


COLD = "`diagnose predict`, from a cold start"


def calling(data, work, models, options):
    """Times only. Each patient's 50 crops are copied, so that none is encoded yet."""
    folder, source = work / "timed.model", data / "pathology" / "lymphocytosis-bags" / "patients.csv"
    settings = DiagnosisSettings(patient="patient", label="label", covariates="lymphocyte_count", **options)
    study, start = real_study(data, "lymphocytosis", work), time.perf_counter()
    phenolens.train_diagnosis(study, settings, folder)
    print(f"| Work | Wall, s |\n|---|---|\n| Encoding, validating and training | {time.perf_counter() - start:.0f} |")
    patients = [each for each in sorted((work / "lymphocytosis").iterdir()) if len(list(each.iterdir())) == 50]
    model = DiagnosisModel.load(folder)
    seconds = {"A call in the library, with the model loaded": [], COLD: []}
    for way, patient in zip([*seconds] * 3, patients, strict=False):
        new = Path(tempfile.mkdtemp(dir=work))
        phenolens.add(new / "study", Inputs(shutil.copytree(patient, new / patient.name), crops=True, samples=source))
        start = time.perf_counter()
        if way == COLD:
            arguments = ["diagnose", "predict", new / "study", folder, "--patient", "patient", "-o", new / "calls.csv"]
            subprocess.run([sys.executable, "-m", "phenolens", *arguments], check=True, capture_output=True)
        else:
            phenolens.diagnose(new / "study", model, "patient", new / "calls.csv")
        seconds[way].append(time.perf_counter() - start)
    for way, times in seconds.items():
        print(f"| {way} | {min(times):.1f} to {max(times):.1f} |")


if __name__ == "__main__":
    parts = {each.__name__: each for each in (lymphocytosis, malaria, simulated, musk, chance, calling)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--models", type=lambda typed: typed.split(","))
    parser.add_argument("--permutations", type=int)
    parser.add_argument("--keep", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        (work := given.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
        parts[given.part](given.data, work, given.models, {"permutations": given.permutations})
