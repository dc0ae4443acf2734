"""The tree's regions as GeoJSON that QuPath reads."""

import uuid
from collections.abc import Iterator
from functools import reduce
from typing import Any

import shapely
from shapely.affinity import translate
from shapely.geometry import mapping
from shapely.geometry.base import BaseGeometry

from phenolens.phenotyping.recipes import BaseRecipe, Combined, Region
from phenolens.phenotyping.tree import Node, Tree

Feature = dict[str, Any]

_OPERATIONS = {"union": shapely.union, "intersection": shapely.intersection, "difference": shapely.difference}


def region_features(tree: Tree) -> dict[str, list[Feature]]:
    """For each image with regions, an annotation for each node that was drawn on it."""
    features: dict[str, list[Feature]] = {}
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


def _annotation(node: Node, image: str, outline: BaseGeometry) -> Feature:
    colour = list(bytes.fromhex(node.colour[1:]))
    return {
        "type": "Feature",
        "id": str(uuid.uuid5(uuid.NAMESPACE_OID, f"{image}/{node.id}")),
        # Our (0, 0) is the first pixel's centre, and QuPath's is its corner.
        "geometry": mapping(translate(outline, 0.5, 0.5)),
        "properties": {
            "objectType": "annotation",
            "name": node.name,
            "color": colour,
            "classification": {"name": "Ignore*" if node.exclusion else node.name, "color": colour},
            "metadata": {"image": image, "note": node.note},
        },
    }
