"""Registration of slides across stains and modalities: rigid, then affine, then smooth and local.

found = estimate(fixed, moving)  # open images, or `ArrayImage`s
found.failure  # None, or a sentence that says why not
found.fixed_tissue, found.moving_tissue
found.transform.to_fixed(points), found.transform.to_moving(points)
read_warped(moving, found.transform, box, scale)
"""

from phenolens.imaging.registration.estimation import Alignment, estimate
from phenolens.imaging.registration.refinement import Match, refine_tile
from phenolens.imaging.registration.transform import Transform, read_warped

__all__ = ["Alignment", "Match", "Transform", "estimate", "read_warped", "refine_tile"]
