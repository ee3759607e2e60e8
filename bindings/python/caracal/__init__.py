"""Sparse LU, Cholesky and LDL' on the GPU, or on the CPU where there is none.

`spsolve` and `splu` take the place of SciPy's. They also take CuPy and PyTorch arrays, which stay
on the GPU, and give PyTorch its gradients. `caracal.jax.spsolve` is for JAX. `splu_batch` factors
many matrices of one pattern at once.
"""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

from ._batch import BatchLU, splu_batch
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
from ._schur import Schur, schur
from ._shift_invert import shift_invert

__version__ = version("caracal-lu")

__all__ = [
    "LU",
    "BatchLU",
    "CaracalError",
    "DoubtfulError",
    "GPUError",
    "Inertia",
    "InvalidInputError",
    "NotDefiniteError",
    "OutOfMemoryError",
    "Schur",
    "SignAndLog",
    "SingularError",
    "factorized",
    "has_cuda",
    "option_names",
    "schur",
    "shift_invert",
    "splu",
    "splu_batch",
    "spsolve",
]

if TYPE_CHECKING:
    from . import jax as jax
else:

    def __getattr__(name: str) -> object:
        """Imports JAX only for those who use `caracal.jax`."""
        if name == "jax":
            return import_module(".jax", __name__)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
