"""Sparse LU on the GPU, or on the CPU where there is none.

`spsolve` and `splu` take the place of SciPy's. They also take CuPy and PyTorch arrays, which stay
on the GPU.
"""

from importlib.metadata import version

from ._errors import (
    CaracalError,
    DoubtfulError,
    GPUError,
    InvalidInputError,
    OutOfMemoryError,
    SingularError,
)
from ._library import has_cuda, option_names
from ._lu import LU, splu, spsolve

__version__ = version("caracal-lu")

__all__ = [
    "LU",
    "CaracalError",
    "DoubtfulError",
    "GPUError",
    "InvalidInputError",
    "OutOfMemoryError",
    "SingularError",
    "has_cuda",
    "option_names",
    "splu",
    "spsolve",
]
