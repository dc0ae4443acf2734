"""Which stated pixel sizes to believe."""

import math

MICRONS_PER_UNIT = {
    unit: microns
    for microns, units in {
        1e-6: ("pm", "picometer"),
        1e-4: ("å", "angstrom"),
        1e-3: ("nm", "nanometer"),
        1.0: ("um", "μm", "\\u00b5m", "micron", "microns", "micrometer", "micrometre"),
        1e3: ("mm", "millimeter"),
        1e4: ("cm", "centimeter"),
        25_400.0: ("in", "inch"),
        1e6: ("m", "meter"),
    }.items()
    for unit in units
}
# Screen and print resolutions up to 300 dpi lie above this range, and no cell is resolved there.
PLAUSIBLE_MICRONS = (0.001, 50.0)
PRINTER_DPI = (600, 720, 1200, 1440, 2400, 4800)


def microns(width: float | str | None, height: float | str | None, unit: str | None) -> float | None:
    """A pixel's side in microns; None if it has no unit of length, is not square, or is implausible.

    >>> microns(325, 325, "nm"), microns(1, 1, "pixel"), microns(0.3, 0.6, "µm")
    (0.325, None, None)
    """
    try:
        across, down = float(width or 0), float(height or width or 0)
    except ValueError:
        return None
    size = across * MICRONS_PER_UNIT.get((unit or "").strip().casefold(), 0)
    smallest, largest = PLAUSIBLE_MICRONS
    if not (smallest <= size <= largest and math.isclose(across, down, rel_tol=0.01)):
        return None
    return float(f"{size:.9g}")


def microns_from_resolution(across: float, down: float, unit: str | None) -> float | None:
    """As `microns`, from pixels per unit: a field that editors fill with a printer's resolution.

    >>> [microns_from_resolution(dpi, dpi, "inch") for dpi in (72, 1200, 50_800)]
    [None, None, 0.5]
    """
    size = microns(1 / across, 1 / down, unit) if across and down else None
    if size and any(math.isclose(MICRONS_PER_UNIT["inch"] / size, dpi, rel_tol=2e-4) for dpi in PRINTER_DPI):
        return None
    return size
