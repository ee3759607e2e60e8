"""The library's statuses as exceptions."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

from numpy.linalg import LinAlgError


class Inertia(NamedTuple):
    """The counts of a symmetric or Hermitian matrix's eigenvalues."""

    positive: int
    negative: int
    zero: int


class CaracalError(RuntimeError):
    """Any status but "ok".

    `status` is its name. `index` is the row or column that the message names, if it names one.
    Where members of a batch have failed a solve, `statuses` has a name for each member, and `x` has
    the solutions of the others.
    """

    statuses: list[str] | None = None
    x: Any = None

    def __init__(self, message: str, status: str, index: int | None = None) -> None:
        super().__init__(message, status, index)
        self.status = status
        self.index = index

    def __str__(self) -> str:
        return str(self.args[0])


class DoubtfulError(CaracalError, LinAlgError):
    """The result is "inaccurate" or "ill_conditioned". After a solve, `x` is the best one found."""


class SingularError(CaracalError, LinAlgError):
    """The matrix is "singular" or "structurally_singular"."""

    # The count has a cost, so it waits until it is asked for. A slot is left out of a pickle.
    __slots__ = ("find_inertia",)
    find_inertia: Callable[[], Inertia | None]

    @functools.cached_property
    def inertia(self) -> Inertia | None:
        """What `lu.inertia` would be, where `splu` has raised this error and returned no `lu`."""
        return self.find_inertia() if hasattr(self, "find_inertia") else None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), self.args, {**vars(self), "inertia": self.inertia}


class NotDefiniteError(CaracalError, LinAlgError):
    """Cholesky was asked for, but the matrix is "not_definite". `index` is the column."""


class InvalidInputError(CaracalError, ValueError):
    """An argument is "invalid_input" or "not_finite"."""


class OutOfMemoryError(CaracalError, MemoryError):
    """The host or the device is "out_of_memory"."""


class GPUError(CaracalError):
    """There is "no_gpu", or CUDA reported a "gpu_error"."""


_CLASS_OF_STATUS: dict[str, type[CaracalError]] = {
    "inaccurate": DoubtfulError,
    "ill_conditioned": DoubtfulError,
    "singular": SingularError,
    "structurally_singular": SingularError,
    "not_definite": NotDefiniteError,
    "invalid_input": InvalidInputError,
    "not_finite": InvalidInputError,
    "out_of_memory": OutOfMemoryError,
    "no_gpu": GPUError,
    "gpu_error": GPUError,
}


def error_for(status: str, message: str, index: int | None = None) -> CaracalError:
    return _CLASS_OF_STATUS.get(status, CaracalError)(message, status, index)


def leaves_x(error: CaracalError) -> bool:
    """Whether the solve that has raised this has still written x."""
    return isinstance(error, DoubtfulError) or error.statuses is not None


def invalid(message: str) -> CaracalError:
    return error_for("invalid_input", message)
