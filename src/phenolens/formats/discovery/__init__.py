"""What a user's paths hold: plates, slides, folders with a file per channel, and their masks."""

from phenolens.formats.discovery.found import HARMLESS, Discovery, FoundImage
from phenolens.formats.discovery.masks import NamedSource, match_masks
from phenolens.formats.discovery.search import discover, names_images

__all__ = ["HARMLESS", "Discovery", "FoundImage", "NamedSource", "discover", "match_masks", "names_images"]
