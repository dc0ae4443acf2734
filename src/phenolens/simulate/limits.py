"""Refusing a setting that cannot be simulated."""

import math

from phenolens.errors import InputError


def require(name: str, value: float, least: float, most: float = math.inf) -> None:
    if not (least <= value <= most and math.isfinite(value)):
        allowed = f"{least:g} or more" if most == math.inf else f"a value from {least:g} to {most:g}"
        raise InputError(f"Cannot simulate with {name}={value}. Give {allowed}.")
