"""A small simulated translocation plate."""

from phenolens.simulate import TRANSLOCATION, Plate


def prepare(data):
    Plate("plate", wells=24, size=192, channels=TRANSLOCATION).write(".")
