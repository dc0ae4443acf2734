"""The cell types of simulated tissue, and the markers that tell them apart."""

from typing import NamedTuple

import numpy as np

from phenolens.simulate.patterns import Pattern


class CellType(NamedTuple):
    """Sizes are relative to the tissue's typical nucleus; an aspect is length over width."""

    name: str
    nucleus: float
    nucleus_aspect: float
    body: float
    body_aspect: float
    spacing: float


TUMOUR = CellType("Tumour", 1.2, 1.3, 2.9, 1.1, 1.45)
PROLIFERATING = CellType("Proliferating tumour", 1.25, 1.4, 2.6, 1.2, 1.4)
FIBROBLAST = CellType("Fibroblast", 0.85, 2.6, 2.3, 3.4, 1.85)
ENDOTHELIAL = CellType("Endothelial", 0.75, 2.4, 1.5, 3.0, 0.85)
B_CELL = CellType("B cell", 0.8, 1.1, 1.5, 1.05, 0.88)
HELPER = CellType("Helper T cell", 0.78, 1.12, 1.35, 1.1, 0.9)
CYTOTOXIC = CellType("Cytotoxic T cell", 0.78, 1.12, 1.3, 1.1, 0.9)
REGULATORY = CellType("Regulatory T cell", 0.8, 1.15, 1.35, 1.1, 0.9)
MACROPHAGE = CellType("Macrophage", 0.95, 1.45, 2.1, 1.4, 1.5)
CELL_TYPES = (
    TUMOUR,
    PROLIFERATING,
    FIBROBLAST,
    ENDOTHELIAL,
    B_CELL,
    HELPER,
    CYTOTOXIC,
    REGULATORY,
    MACROPHAGE,
)


class Marker(NamedTuple):
    """`levels` gives each of `CELL_TYPES` its share of `brightness`. `spread` is an SD of logs."""

    name: str
    pattern: Pattern
    brightness: float
    levels: tuple[float, ...]
    spread: float = 0.35


_UNSPECIFIC = 0.015
# One digit for each of CELL_TYPES, in ninths of the marker's brightness.
_MARKERS = (
    ("panCK", Pattern.CYTOPLASM, 6000, "980000000"),
    ("CD45", Pattern.MEMBRANE, 4000, "000089995"),
    ("CD3", Pattern.MEMBRANE, 3500, "000009980"),
    ("CD8", Pattern.MEMBRANE, 4000, "000000900"),
    ("CD20", Pattern.MEMBRANE, 5000, "000090000"),
    ("SMA", Pattern.FIBRES, 4500, "009300000"),
    ("Ki67", Pattern.NUCLEOLI, 7000, "090000000"),
    ("CD68", Pattern.GRANULES, 4000, "000000009"),
    ("CD31", Pattern.MEMBRANE, 5000, "000900000"),
    ("CD4", Pattern.MEMBRANE, 2500, "000009082"),
    ("FOXP3", Pattern.NUCLEOPLASM, 3000, "000000090"),
    ("E-cadherin", Pattern.MEMBRANE, 4000, "970000000"),
    ("Vimentin", Pattern.FIBRES, 4500, "019823336"),
    ("CD163", Pattern.MEMBRANE, 3000, "000000009"),
    ("PD-1", Pattern.MEMBRANE, 1500, "000003950"),
    ("PD-L1", Pattern.MEMBRANE, 1500, "240000009"),
    ("HLA-DR", Pattern.MEMBRANE, 3500, "000281119"),
    ("CD45RO", Pattern.MEMBRANE, 3000, "000019692"),
    ("PCNA", Pattern.NUCLEOPLASM, 4000, "290020000"),
    ("GranzymeB", Pattern.GRANULES, 2500, "000000900"),
    ("CD11c", Pattern.MEMBRANE, 2500, "000010009"),
    ("CD21", Pattern.MEMBRANE, 3000, "000090000"),
    ("CD34", Pattern.MEMBRANE, 3500, "002900000"),
    ("p53", Pattern.NUCLEOPLASM, 2500, "790000000"),
    ("EpCAM", Pattern.MEMBRANE, 4000, "990000000"),
    ("CD14", Pattern.MEMBRANE, 2500, "000100009"),
    ("CD25", Pattern.MEMBRANE, 1500, "000002190"),
    ("CD44", Pattern.MEMBRANE, 3500, "255149988"),
    ("beta-catenin", Pattern.MEMBRANE, 3500, "991400000"),
    ("PDGFRb", Pattern.CYTOPLASM, 2500, "009200000"),
    ("CD79a", Pattern.CYTOPLASM, 3000, "000090000"),
    ("LaminB1", Pattern.NUCLEOPLASM, 3500, "896699996"),
    ("pS6", Pattern.CYTOPLASM, 2500, "492221113"),
    ("CD27", Pattern.MEMBRANE, 2000, "000049690"),
    ("LAG3", Pattern.GRANULES, 1200, "000001940"),
    ("CK7", Pattern.FIBRES, 4500, "960000000"),
    ("TOM20", Pattern.GRANULES, 3000, "893322225"),
    ("HLA-A", Pattern.MEMBRANE, 3500, "334899999"),
    ("Bcl-2", Pattern.CYTOPLASM, 2000, "210098771"),
)


def panel(count: int) -> list[Marker]:
    """DNA, then real markers, the most telling first. Beyond the fortieth they are made up.

    >>> [marker.name for marker in panel(4)], panel(41)[-1].name
    (['DNA', 'panCK', 'CD45', 'CD3'], 'Marker41')
    """
    rows = list(_MARKERS)
    rng = np.random.default_rng(0)
    for number in range(len(rows) + 2, count + 1):
        ninths = "".join(rng.choice(list("00259"), len(CELL_TYPES)))
        rows.append((f"Marker{number}", Pattern(int(rng.integers(1, Pattern.AUTOFLUORESCENCE))), 3000, ninths))
    dna = Marker("DNA", Pattern.CHROMATIN, 9000, (0.62, 0.75, 0.65, 0.7, 1, 1, 1, 1, 0.65), spread=0.22)
    antibodies = [
        Marker(name, pattern, brightness, tuple(max(int(digit) / 9, _UNSPECIFIC) for digit in ninths))
        for name, pattern, brightness, ninths in rows
    ]
    return [dna, *antibodies][:count]
