"""One lazy reader for every image format, and streaming writers."""

from phenolens.formats.images.endings import image_stem, is_image, is_vendor_image, natural_key
from phenolens.formats.images.image import Image, Level, Series, Source
from phenolens.formats.images.masks import open_mask
from phenolens.formats.images.reader import open_image, series_in, sources_in
from phenolens.formats.images.tiff_writer import write_mask_tiff, write_ome_tiff, write_tiff
from phenolens.formats.images.zarr_writer import write_ome_zarr

__all__ = [
    "Image",
    "Level",
    "Series",
    "Source",
    "image_stem",
    "is_image",
    "is_vendor_image",
    "natural_key",
    "open_image",
    "open_mask",
    "series_in",
    "sources_in",
    "write_mask_tiff",
    "write_ome_tiff",
    "write_ome_zarr",
    "write_tiff",
]
