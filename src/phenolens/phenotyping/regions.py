"""The tree's regions, to and from QuPath's annotations."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import chain, count
from typing import TYPE_CHECKING

import shapely
from shapely.geometry.base import BaseGeometry

from phenolens.formats import qupath
from phenolens.phenotyping.recipes import BaseRecipe, Combined, Region
from phenolens.phenotyping.tree import Node, Tree

if TYPE_CHECKING:
    from phenolens.phenotyping.workspace import Workspace

_PARTS_AT_ONCE = 1000
_OPERATIONS = {"union": shapely.union, "intersection": shapely.intersection, "difference": shapely.difference}


def region_features(tree: Tree) -> dict[str, list[str]]:
    """For each image with regions, an annotation for each node that was drawn on it."""
    features: dict[str, list[str]] = {}
    for node in tree:
        for image, outline in outlines(node.recipe):
            features.setdefault(image, []).append(_annotation(node, image, outline))
    return features


def outlines(recipe: BaseRecipe) -> Iterator[tuple[str, BaseGeometry]]:
    """What a recipe draws on each image."""
    for image in dict.fromkeys(part.image for part in recipe.walk() if isinstance(part, Region)):
        pieces = shapely.get_parts(shapely.get_parts(_outline(recipe, image)))
        if areas := [piece for piece in pieces if piece.area]:
            yield image, shapely.union_all(areas)


def _outline(recipe: BaseRecipe, image: str) -> BaseGeometry | None:
    """The shapes as they were added and subtracted, or None if the recipe does not choose by shape."""
    if isinstance(recipe, Region):
        # A lasso may cross itself; this repair keeps what the even-odd rule selected.
        return shapely.make_valid(shapely.Polygon(recipe.points if recipe.image == image else None))
    if not isinstance(recipe, Combined):
        return None
    parts = [_outline(part, image) for part in recipe.parts]
    shapes = [part for part in parts if part is not None]
    if not shapes or (recipe.operation == "difference" and parts[0] is None):
        return None
    return reduce(_OPERATIONS[recipe.operation], shapes)


def _annotation(node: Node, image: str, outline: BaseGeometry) -> str:
    group = qupath.classification(qupath.IGNORED if node.exclusion else node.name, node.colour)
    properties = {
        "objectType": "annotation",
        "name": node.name,
        "color": group["color"],
        "classification": group,
        "metadata": {"image": image, "note": node.note},
    }
    return qupath.feature(f"{image}/{node.id}", str(*qupath.geometries([outline])), properties)


def add_regions(work: "Workspace", annotations: Sequence[qupath.Annotation]) -> None:
    """A node for each name, over all images, in one step to undo. Regions that are there already are passed over."""
    by_name: dict[tuple[str, bool], list[qupath.Annotation]] = {}
    for each in annotations:
        by_name.setdefault((each.name.strip()[:150] or "Annotation", each.ignored), []).append(each)
    with work.step("adding regions") as draft:
        for (name, ignored), alike in by_name.items():
            areas = [_area(str(each.image), part) for each in alike for part in shapely.get_parts(each.outline)]
            recipe, tree = _union(areas), draft.now().tree
            if all(node.recipe != recipe or node.exclusion != ignored for node in tree):
                taken = {node.name for node in tree}
                free = next(own for own in chain([name], (f"{name} {at}" for at in count(2))) if own not in taken)
                draft.add_node(free, recipe, colour=alike[0].colour, note=alike[0].note, exclusion=ignored)


def _area(image: str, polygon: shapely.Polygon) -> BaseRecipe:
    outer, *holes = (
        Region(image=image, points=[point[:2] for point in ring.coords]) for ring in shapely.get_rings(polygon)
    )
    return outer - _union(holes) if holes else outer


def _union(parts: Sequence[BaseRecipe]) -> BaseRecipe:
    if len(parts) > _PARTS_AT_ONCE:
        parts = [_union(parts[start : start + _PARTS_AT_ONCE]) for start in range(0, len(parts), _PARTS_AT_ONCE)]
    return parts[0] if len(parts) == 1 else Combined.model_validate({"operation": "union", "parts": parts})
