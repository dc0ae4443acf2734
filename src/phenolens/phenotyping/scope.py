"""Which cells a view is about."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

from phenolens.phenotyping.recipes import InImage, InNode, Mask, Recipe
from phenolens.phenotyping.snapshot import Snapshot
from phenolens.phenotyping.tree import ROOT


class Scope(BaseModel):
    """A view shows everything, the active subset or the selection, of the study or of one image."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    show: Literal["everything", "subset", "selection"] = "subset"
    node: int = ROOT
    selection: Recipe | None = None
    image: str | None = None

    def shown(self, now: Snapshot) -> Mask:
        if self.show == "selection":
            return self.selected(now)
        return self._in_image(now, now.select(InNode(node=self.node if self.show == "subset" else ROOT)))

    def subset(self, now: Snapshot) -> Mask:
        """The active one. The page opens on the root, for which no mask of a hundred plates' cells is made."""
        return self._in_image(now, now.included if self.node == ROOT else now.select(InNode(node=self.node)))

    def selected(self, now: Snapshot) -> Mask:
        """Excluded cells can be selected only while their exclusion is the active subset."""
        if self.selection is None:
            return now.mask_of([])
        mask = now.select(self.selection)
        if now.tree.is_excluded(self.node):
            mask |= now.evaluate(self.selection) & now.select(InNode(node=self.node))
        return self._in_image(now, mask)

    def _in_image(self, now: Snapshot, mask: Mask) -> Mask:
        return mask if self.image is None else mask & now.evaluate(InImage(image=self.image))
