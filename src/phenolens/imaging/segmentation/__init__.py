"""Nuclei and cells from a nuclear channel and, if there is one, a cell channel. Lengths are in pixels.

`segment` is the one call for an image in memory, with any `Method`. For a plate or a slide: `survey` chooses patches,
`estimate_diameter` and `fit` learn from them, `segment_tile` works on one tile and `stitch` joins the tiles.

`__init__.pyi` lists the public names. Each is imported on first use, so the settings load neither numba nor OpenCV.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
