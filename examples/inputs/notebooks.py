from simulated_files import slide


def prepare(data):
    slide()
