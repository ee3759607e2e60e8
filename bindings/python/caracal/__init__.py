"""Sparse LU, Cholesky and LDL' on the GPU, or on the CPU where there is none.

`spsolve` and `splu` take the place of SciPy's. They also take CuPy and PyTorch arrays, which stay
on the GPU.
"""

from importlib.metadata import version

from ._calls import factorized, splu, spsolve
from ._errors import (
    CaracalError,
    DoubtfulError,
    GPUError,
    Inertia,
    InvalidInputError,
    NotDefiniteError,
    OutOfMemoryError,
    SingularError,
)
from ._library import has_cuda, option_names
from ._lu import LU, SignAndLog
from ._shift_invert import shift_invert

__version__ = version("caracal-lu")

__all__ = [
    "LU",
    "CaracalError",
    "DoubtfulError",
    "GPUError",
    "Inertia",
    "InvalidInputError",
    "NotDefiniteError",
    "OutOfMemoryError",
    "SignAndLog",
    "SingularError",
    "factorized",
    "has_cuda",
    "option_names",
    "shift_invert",
    "splu",
    "spsolve",
]
