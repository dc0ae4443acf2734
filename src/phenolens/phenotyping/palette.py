"""Colours for nodes and classes."""

PALETTE = (
    *("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00"),  # Okabe and Ito's.
    *("#99ddff", "#ee8866", "#44bb99", "#ffaabb", "#bbcc33", "#aa4499", "#eedd88", "#999933"),  # Paul Tol's.
)
"""From palettes made for colour-blind readers."""

GREY = "#9aa4b2"


def colour_at(index: int) -> str:
    return PALETTE[index % len(PALETTE)]
