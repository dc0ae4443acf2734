"""From microscopy images to cell phenotypes.

`__init__.pyi` lists the public names. Each is imported when it is first used, so `import phenolens` costs nothing.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
