"""What a study holds, with its labellings and its tree."""

from dataclasses import dataclass, replace

from phenolens.columns import bare
from phenolens.errors import counted, listing
from phenolens.files import PathLike
from phenolens.study import overview


@dataclass(frozen=True)
class Overview(overview.Overview):
    labellings: dict[str, list[str]]
    """The classes of each labelling that was computed or that people made."""
    nodes: int
    """Without the root."""

    def facts(self) -> dict[str, str]:
        named = (f"{name} ({len(own)} class{'es' * (len(own) != 1)})" for name, own in self.labellings.items())
        facts = {"Labellings": listing(named, 20), "Tree": counted(self.nodes, "node") * bool(self.nodes)}
        return super().facts() | {heading: text for heading, text in facts.items() if text}

    def summary(self) -> dict[str, object]:
        return super().summary() | {"labellings": self.labellings, "nodes": self.nodes}


def info(study: PathLike) -> Overview:
    """Sum up what a study holds, and list its problems, such as edits and labellings that no longer apply."""
    stored = overview.info(study)
    if not stored.edits:  # Then no cell table is read.
        return Overview(**vars(stored), labellings={}, nodes=0)
    from phenolens.phenotyping.workspace import Workspace

    now = Workspace(study).now()
    problems = list(dict.fromkeys(stored.problems + now.problems))
    labellings = {bare(name): now.legend(name).classes for name in now.made_labellings}
    return Overview(**vars(replace(stored, problems=problems)), labellings=labellings, nodes=len(list(now.tree)) - 1)
