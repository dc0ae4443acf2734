from tissue_files import exemplar

import phenolens


def prepare(data):
    exemplar(data)
    phenolens.add("study", "exemplar-001")
