"""Which channel shows the nuclei, judged by its name."""

import re
from collections.abc import Sequence

# Best first: DNA dyes, then summed nuclear channels and intercalators of mass imaging, then histones.
_NUCLEAR = tuple(
    re.compile(rf"(?<![a-z0-9])({names})(?![a-z])", re.IGNORECASE)
    for names in (
        r"dapi|hoechst|hoe|draq[57]|(orig|ds)?dna(?![ _-]?(pk|pol))|syto|sytox|to-?pro",
        r"nuc|nuclei|nucleus|nuclear|ir\(?19[13](\)?di)?|19[13]ir|iridium",
        r"histone ?h3|histone|hh3|h3(?![0-9])|h2b",
    )
)


def nuclear_channel(names: Sequence[str]) -> str | None:
    """The first of the channels most likely to be a nuclear stain, or None if no name says so.

    >>> nuclear_channel(["CD3", "HH3", "DNA1_Ir191", "DNA2_Ir193"]), nuclear_channel(["pHH3", "H3K27"])
    ('DNA1_Ir191', None)
    """
    return next((name for pattern in _NUCLEAR for name in names if pattern.search(name)), None)
