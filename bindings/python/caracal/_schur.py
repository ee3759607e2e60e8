"""The Schur complement that `schur` returns."""

import math
from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np

from ._errors import DoubtfulError, error_for, invalid
from ._library import Dense
from ._lu import LU
from ._packages import Array, DType
from ._pattern import Pattern
from ._solver import DerivedSolver, Option, Result
from ._uncompiled import uncompiled
from ._views import Operand, check_right_hand_side, check_square, value_type

_RESULTS = {
    "backend": "text",
    **dict.fromkeys(("solved_columns", "failed_index"), "int"),
    **dict.fromkeys(("lu_entries", "delayed_pivots", "peak_device_bytes"), "int"),
    **dict.fromkeys(("backward_error", "lu_flops"), "real"),
}


def _refuse_gradients() -> NoReturn:
    raise invalid("a tensor requires a gradient, which a Schur complement does not give: detach it")


class _SchurSolver(DerivedSolver):
    """A caracal_schur, which answers the calls that `LU` makes of a caracal_solver."""

    _prefix = "caracal_schur_"

    # The arguments that only a Schur complement has.
    kept: Array = None
    complement: Dense | None = None

    def _call(self, name: str, *arguments: object) -> Any:  # noqa: ANN401
        if name == "analyze":
            arguments = (*arguments, len(self.kept), self.kept.ctypes.data)
        elif name == "factor_view":
            name, arguments = "factor", (*arguments, self.complement)
        return super()._call(name, *arguments)


class _Interior(LU):
    """Takes matrices and values as `LU` does, and has the complement of the last."""

    _solver_class = _SchurSolver
    _solver: _SchurSolver

    def __init__(self, matrix: Operand, kept: Array, options: Mapping[str, Option]) -> None:
        self.kept = kept
        self.complement: Array = None
        super().__init__(matrix, value_type(matrix.dtype), matrix.gpu, options)

    @property
    def inertia(self) -> None:
        """A `SingularError` asks for it."""

    def _track(self, given: Operand) -> NoReturn:
        _refuse_gradients()

    def _analyze(self, pattern: Pattern, values: Operand) -> None:
        self.complement = None
        self._solver.kept = self.kept.astype(pattern.index_type)
        super()._analyze(pattern, values)

    def _factor(self, values: Operand) -> None:
        count = len(self.kept)
        self.complement = None
        matrix = values.package.zeros(count * count, like=values.array).reshape(count, count)
        self._solver.complement = values.columns_view(matrix, count, count, values.dtype, True)
        try:
            super()._factor(values)
        except DoubtfulError as doubt:
            self.complement = doubt.x = matrix
            raise
        finally:
            self._values = self._solver.factored = None  # which only copies of an `LU` need
        self.complement = matrix

    def _packed(self, name: str, given: object, operand: Operand) -> tuple[Array, Dense]:
        """The operand's columns one after another, and their view."""
        if operand.tracked is not None:
            _refuse_gradients()
        self._check_type(name, given, operand)
        package, array = operand.package, operand.array
        count = math.prod(operand.shape[1:])
        with package.working_on(array):
            columns = package.dense_columns(array, 0, count, False) if operand.is_sparse else array
            packed = package.packed(columns.reshape(operand.shape[0], count).T, self.dtype)
        self._follow(operand)
        return packed, operand.columns_view(packed, operand.shape[0], count, self.dtype)

    @uncompiled
    def apply(self, call: str, rows: int, b: object, *x_kept: object) -> Array:
        """Condenses or expands. The result has that many rows, and is otherwise like b."""
        loads = Operand(b)
        check_right_hand_side(loads, self.shape[0])
        count = math.prod(loads.shape[1:])
        with self._solver.lock:
            inputs = [self._packed("a b", b, loads)]
            for given in x_kept:
                known, shape = Operand(given), (len(self.kept), *loads.shape[1:])
                if known.shape != shape:
                    raise invalid(f"x_kept must have the shape {shape}, but has {known.shape}")
                inputs.insert(0, self._packed("an x_kept", given, known))
            with loads.package.working_on(loads.array):
                packed = loads.package.zeros(count * rows, like=inputs[-1][0])
            result = packed.reshape(count, rows).T if len(loads.shape) == 2 else packed
            target = loads.columns_view(packed, rows, count, self.dtype)
            self._follow(loads)
            try:
                self._solver.run(call, *(view for _, view in inputs), target)
            except DoubtfulError as doubt:
                doubt.x = result
                raise
        return result


def _unknowns(kept: object, n: int) -> Array:
    """A copy on the host. The library finds repeats, but could not see what 32 bits cut off."""
    given = Operand(kept)
    if (
        given.is_sparse
        or len(given.shape) != 1
        or (given.shape[0] and given.dtype.kind not in "iu")
    ):
        raise invalid("kept must be a vector of integers")
    unknowns = given.package.to_host(given.array)
    outside = np.flatnonzero((unknowns < 0) | (unknowns >= n))
    if len(outside):
        item = outside[0]
        raise invalid(f"item {item} of kept is {unknowns[item]}, but the unknowns are 0 to {n - 1}")
    return unknowns.astype(np.int64)


class Schur:
    """A Schur complement, made by `schur`. Threads may share it, and then take turns."""

    def __init__(self, matrix: Operand, kept: object, options: Mapping[str, Option]) -> None:
        self._interior = _Interior(matrix, _unknowns(kept, matrix.shape[0]), options)

    def __enter__(self) -> "Schur":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a caracal.Schur cannot be copied or pickled, since the C library holds its factors"
        )

    @property
    def matrix(self) -> Array:
        """The dense complement in the order of `kept`, with the package and device of A."""
        if self._interior.complement is None:
            raise error_for("out_of_order", "there is no complement: refactor must succeed first")
        return self._interior.complement

    @property
    def dtype(self) -> DType:
        """The type of the values that were last factored, and of all results."""
        return self._interior.dtype

    @property
    def results(self) -> dict[str, Result]:
        """What the library tells, such as "backend", "backward_error" and "solved_columns"."""
        return self._interior._solver.listed_results(_RESULTS)

    def condense(self, b: object) -> Array:
        """The right-hand side g of `matrix @ x_kept = g`, for that of A x = b."""
        return self._interior.apply("condense", len(self._interior.kept), b)

    def expand(self, x_kept: object, b: object) -> Array:
        """All of x, from its kept unknowns. It has the shape, package and device of b."""
        return self._interior.apply("expand", self._interior.shape[0], b, x_kept)

    def refactor(self, A: object) -> None:
        """Takes a matrix or values as `LU.refactor` does. `matrix` becomes a new array."""
        self._interior.refactor(A)

    def close(self) -> None:
        """Frees the factors now, rather than when the object is collected. `matrix` stays."""
        self._interior.close()


@uncompiled
def schur(A: object, kept: object, **caracal_options: Option) -> Schur:
    """Eliminates all unknowns of a square matrix but those that `kept` lists.

    A is as for `splu`, and the keywords are Caracal's options. Only the interior, which is A
    without the kept rows and columns, must be regular. Otherwise this raises `SingularError`.
    """
    matrix = Operand(A)
    check_square(matrix)
    return Schur(matrix, kept, caracal_options)
