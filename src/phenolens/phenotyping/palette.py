"""Colours for nodes and classes."""

from collections.abc import Mapping, Sequence

PALETTE = (
    *("#56b4e9", "#e69f00", "#009e73", "#cc79a7", "#f0e442", "#0072b2", "#d55e00"),  # Okabe and Ito's.
    *("#99ddff", "#ee8866", "#44bb99", "#ffaabb", "#bbcc33", "#aa4499", "#eedd88", "#999933"),  # Paul Tol's.
)
"""From palettes made for colour-blind readers."""

GREY = "#9aa4b2"


def colour_at(index: int) -> str:
    return PALETTE[index % len(PALETTE)]


def colours_for(names: Sequence[str], known: Mapping[str, str]) -> list[str]:
    """A colour for each name: the one that it is known by, or else the least used.

    >>> colours_for(["new", "old"], {"old": PALETTE[0]}) == [PALETTE[1], PALETTE[0]]
    True
    """
    colours = {name: known[name] for name in names if name in known}
    for name in names:
        colours.setdefault(name, min(PALETTE, key=list(colours.values()).count))
    return [colours[name] for name in names]
