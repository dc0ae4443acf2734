"""How a subclass is spelled, and what a class's node is called."""

from phenolens.columns import bare

SUBCLASS = " / "
"""Between a class and its subclass in a name, as in `T cell / CD8`."""


def own_name(name: str) -> str:
    """A class's name without those of the classes above it.

    >>> own_name("T cell / CD8"), own_name("Tumour")
    ('CD8', 'Tumour')
    """
    return name.rpartition(SUBCLASS)[2]


def node_name(name: str) -> str:
    """What a class's node is called. A subcluster's number alone would be that of a cluster too.

    >>> node_name("T cell / CD8"), node_name("T cell / 2")
    ('CD8', 'T cell / 2')
    """
    return name if own_name(name).isdigit() else own_name(name)


def qualified(labelling: str, name: str) -> str:
    """The node's name where another node has the usual one."""
    return f"{bare(labelling)} {name}"[-200:]
