from simulated_files import plate, slide


def prepare(data):
    plate("plate")
    slide()
