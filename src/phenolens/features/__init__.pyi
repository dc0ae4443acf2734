from .field import compile_kernels as compile_kernels
from .field import measure as measure
from .selection import FEATURE_SETS as FEATURE_SETS
