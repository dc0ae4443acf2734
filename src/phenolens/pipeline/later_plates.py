"""A plate that joins a study, and whose channel names or pixel size were forgotten."""

from phenolens.errors import Problem, listing
from phenolens.pipeline.addition import Addition
from phenolens.study.records import ImageRecord


def new_and_earlier(addition: Addition) -> tuple[ImageRecord, ImageRecord] | None:
    """An added field, and one of the study's other plates with as many channels; with the same names, if any has."""
    new = next((record for record in addition.pictured if record.well), None)
    if new is None:
        return None
    others = (record for name, record in addition.known.items() if record.well and name not in addition.records)
    alike = [record for record in others if record.pixels and len(record.own_channels) == len(new.own_channels)]
    return (new, max(alike, key=lambda record: set(record.own_channels) == set(new.own_channels))) if alike else None


def differences(addition: Addition) -> list[Problem]:
    """Nothing is copied from the earlier plate, as this one may have other stains or another objective."""
    if not (pair := new_and_earlier(addition)):
        return []
    (new, earlier), reasons = pair, []
    if set(new.own_channels) != set(earlier.own_channels):
        reasons.append(
            f"its channels ({listing(new.own_channels)}) are not named like those of {earlier.plate} "
            f"({listing(earlier.own_channels)}), so the plates get different columns. "
            "If the stains are the same, add it with those names as --channels."
        )
    if earlier.pixel_size and not new.pixel_size:
        reasons.append(
            f"its pixel size is unknown, while that of {earlier.plate} is {earlier.pixel_size:.4g} µm. "
            "Add it with --pixel-size."
        )
    return [Problem(new.plate or new.name, reason) for reason in reasons]
