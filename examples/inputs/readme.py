from simulated_files import plate


def prepare(data):
    plate("plate1", wells=24)
