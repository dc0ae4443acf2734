from tissue_files import spleen

import phenolens


def prepare(data):
    spleen(data, "first")
    spleen(data, "cohort", "ROI004")
    phenolens.cluster("first", 3, name="types", within="Immune")
