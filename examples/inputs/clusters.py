from simulated_files import plate


def prepare(data):
    plate("plate")
