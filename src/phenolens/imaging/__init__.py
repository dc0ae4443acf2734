"""Pure functions of image arrays: tiling and segmentation."""
