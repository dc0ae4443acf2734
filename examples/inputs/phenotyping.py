from tissue_files import spleen


def prepare(data):
    spleen(data)
