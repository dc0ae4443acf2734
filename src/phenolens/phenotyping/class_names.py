"""How a subclass is spelled."""

SUBCLASS = " / "
"""Between a class and its subclass in a name, as in `T cell / CD8`."""


def own_name(name: str) -> str:
    """A class's name without those of the classes above it.

    >>> own_name("T cell / CD8"), own_name("Tumour")
    ('CD8', 'Tumour')
    """
    return name.rpartition(SUBCLASS)[2]
