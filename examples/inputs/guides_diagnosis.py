"""A few of the malaria patients. A tiny untrained network, in a folder of its name, stands in for the download."""

import zipfile

import polars as pl
import transformers


def prepare(data):
    source = data / "pathology" / "malaria-bags"
    patients = pl.read_csv(source / "patients.csv").group_by("label", maintain_order=True).head(4)
    known, new = patients.filter(pl.int_range(8) % 4 > 0), patients.gather_every(4)
    with zipfile.ZipFile(source / "cells.zip") as archive:
        for folder, own in {"cells": known, "new-cells": new}.items():
            archive.extractall(folder, [f"{name}/{cell:02d}.jpg" for name in own["patient"] for cell in range(12)])
    states = pl.col("label").replace_strict({0: "uninfected", 1: "infected"})
    known.select("patient", state=states).write_csv("patients.csv")
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=28)
    transformers.AutoModel.from_config(config).save_pretrained("facebook/dinov2-small")
