"""The operator for the shift-invert mode of SciPy's `eigsh` and `eigs`."""

import cmath
import contextlib
import numbers

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from ._deflation import Pencil, find_cluster
from ._errors import SingularError, error_for, invalid
from ._lu import LU
from ._packages import Array, DType, SciPy
from ._solver import Option
from ._views import Operand, check_square, value_type

_EPSILON = float(np.finfo(float).eps)
# Shares of each row's size to add to the diagonal, until no pivot is exactly zero.
_NUDGES = (4 * _EPSILON, 50 * _EPSILON, 1000 * _EPSILON)
_MOST_SWEEPS = 5
_TOLERANCE = 1e-14  # the backward error at which refinement stops
_WORST_ERROR = 1e-10


def _on_host(given: object, name: str) -> Array:
    if isinstance(given, scipy.sparse.linalg.LinearOperator):
        raise invalid(f"{name} is a LinearOperator, but must be a matrix, to be factored")
    matrix = Operand(given)
    check_square(matrix)
    if type(matrix.package) is not SciPy:
        raise invalid(f"{name} must be a matrix of SciPy or NumPy, as for eigsh and eigs")
    value_type(matrix.dtype)
    return scipy.sparse.csr_array(matrix.array, copy=True)


def _is_hermitian(matrix: Array, row_size: Array) -> bool:
    """To within the rounding of an assembly, which sums the two triangles in different orders."""
    skew = abs(matrix - matrix.conj().T) @ np.ones(len(row_size))
    return bool((skew <= 8 * _EPSILON * row_size).all())


def _pencil(A: Array, sigma: complex, M: Array) -> Pencil:
    """In double precision, since floats would round away how near the shift is."""
    A, M = (matrix.astype(np.result_type(matrix.dtype, float)) for matrix in (A, M))
    ones = np.ones(A.shape[0])
    mass_size = abs(M) @ ones
    row_size = abs(A) @ ones + abs(sigma) * mass_size
    is_empty = row_size == 0  # such as that of a graph's lone vertex
    row_size[is_empty] = 1 if is_empty.all() else row_size[~is_empty].min()
    S = A - sigma * M
    is_hermitian = _is_hermitian(S, row_size) and _is_hermitian(M, mass_size)
    return Pencil((S + S.conj().T) / 2 if is_hermitian else S, M, row_size, is_hermitian)


def _factor(pencil: Pencil, options: dict[str, Option]) -> tuple[Pencil, LU]:
    """The library's check is off, as it refuses the huge solutions that are wanted here."""

    def nudged(nudge: float) -> tuple[Pencil, LU]:
        S = scipy.sparse.csr_array(pencil.S + scipy.sparse.diags(nudge * pencil.row_size))
        return pencil._replace(S=S), LU(Operand(S), S.dtype, None, {**options, "check": False})

    for nudge in _NUDGES[:-1]:
        with contextlib.suppress(SingularError):
            return nudged(nudge)
    return nudged(_NUDGES[-1])


class _Inverse:
    def __init__(self, pencil: Pencil, dtype: DType, options: dict[str, Option]) -> None:
        self._pencil, self._lu = _factor(pencil, options)
        self._dtype = dtype
        self._cluster = find_cluster(self._pencil, self._lu, float(np.finfo(dtype).eps))

    def __call__(self, b: Array) -> Array:
        if np.iscomplexobj(b) and self._dtype.kind != "c":
            return self(b.real) + 1j * self(b.imag)
        columns = np.asarray(b, self._lu.dtype).reshape(len(b), -1)
        x = self._solve_rest(columns)
        if self._cluster:
            x += self._cluster.solve(columns)
        return x.reshape(b.shape).astype(np.result_type(self._dtype, b.dtype), copy=False)

    def _solve_rest(self, b: Array) -> Array:
        """Solves outside the cluster, and refines there."""
        cluster, weights = self._cluster, 1 / self._pencil.row_size[:, None]
        b_size = abs(weights * b).max(axis=0)
        x = np.zeros_like(b)
        residual = cluster.without_loads(b) if cluster else b
        for _ in range(_MOST_SWEEPS):
            step = self._lu.solve(residual)
            x += cluster.without_modes(step) if cluster else step
            residual = b - self._pencil.S @ x
            if cluster:
                residual = cluster.without_loads(residual)
            size = np.maximum(abs(x).max(axis=0) + b_size, np.finfo(float).tiny)
            error = (abs(weights * residual).max(axis=0) / size).max(initial=0)
            if error <= _TOLERANCE:
                break
        if not error <= _WORST_ERROR:
            message = f"a solve with A - sigma M has the backward error {error:.1e}; move sigma"
            raise error_for("inaccurate", message)
        return x


def shift_invert(
    A: object, sigma: complex, M: object = None, **caracal_options: Option
) -> "scipy.sparse.linalg.LinearOperator":
    """The inverse of A - sigma M, for `OPinv` of `eigsh` or `eigs` with the same `sigma` and `M`.

    M is the identity by default. sigma may be an eigenvalue, as 0 is for a free structure.
    For the other keywords, see `splu`.
    """
    if not isinstance(sigma, numbers.Complex) or not cmath.isfinite(sigma):
        raise invalid(f"sigma is {sigma!r}, but must be a finite number")
    stiffness = _on_host(A, "A")
    n = stiffness.shape[0]
    mass = _on_host(scipy.sparse.identity(n, stiffness.dtype) if M is None else M, "M")
    if mass.shape != stiffness.shape or n == 0:
        raise invalid(f"A is {stiffness.shape} and M is {mass.shape}: they must match, with rows")
    shift = complex(sigma) if sigma.imag else float(sigma.real)
    dtype = value_type(stiffness.dtype, mass.dtype)
    if sigma.imag:
        dtype = np.result_type(dtype, np.complex64)
    inverse = _Inverse(_pencil(stiffness, shift, mass), dtype, caracal_options)
    return scipy.sparse.linalg.LinearOperator((n, n), inverse, matmat=inverse, dtype=dtype)
