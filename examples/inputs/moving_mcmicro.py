from tissue_files import exemplar


def prepare(data):
    exemplar(data)
