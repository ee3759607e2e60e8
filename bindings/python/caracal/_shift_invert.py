"""The operator for the shift-invert mode of SciPy's `eigsh` and `eigs`."""

import cmath
import contextlib
import numbers
import warnings
from collections.abc import Iterator

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

from ._deflation import Pencil, find_clusters, find_nearest
from ._errors import DoubtfulError, SingularError, error_for, invalid
from ._inverse import Inverse
from ._lu import LU
from ._packages import Array, DType, SciPy
from ._solver import Option
from ._trials import IS_OLD_ARPACK, Search, worst_error
from ._views import Operand, check_square, value_type

_EPSILON = float(np.finfo(float).eps)
# Shares of each row's size to add to the diagonal, until no pivot is exactly zero.
_NUDGES = (4 * _EPSILON, 50 * _EPSILON, 1000 * _EPSILON)
_TOO_NEAR = (
    "sigma is too near an eigenvalue that is defective, very ill-conditioned or hardly more than"
    " rounding from the next, so the others would be wrong; move sigma, or scale A and M to be"
    " closer to symmetric"
)
_TOO_SENSITIVE = (
    "the eigenvalues near sigma are so ill-conditioned that eigs may return wrong ones; move"
    " sigma further from them, or scale A and M to be closer to symmetric"
)
_MOVES = 10.0 ** np.arange(-13, -2)  # of sigma, as shares of the size of A's rows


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


def _pencil(A: Array, sigma: complex, M: Array, is_start_raw: bool) -> Pencil:
    """In double precision, since floats would round away how near the shift is."""
    A, M = (matrix.astype(np.result_type(matrix.dtype, float)) for matrix in (A, M))
    ones = np.ones(A.shape[0])
    mass_size = abs(M) @ ones
    row_size = abs(A) @ ones + abs(sigma) * mass_size
    is_empty = row_size == 0  # such as that of a graph's lone vertex
    row_size[is_empty] = 1 if is_empty.all() else row_size[~is_empty].min()
    diagonal_size = abs(A.diagonal()) + abs(sigma * M.diagonal())
    diagonal_size = np.where(diagonal_size > _EPSILON * row_size, diagonal_size, row_size)
    S = A - sigma * M
    is_hermitian = _is_hermitian(S, row_size) and _is_hermitian(M, mass_size)
    if is_hermitian:
        S = (S + S.conj().T) / 2
    return Pencil(S, M, row_size, diagonal_size, is_hermitian, is_start_raw)


def _factor(pencil: Pencil, options: dict[str, Option]) -> tuple[Pencil, LU]:
    """The library's check is off, as it refuses the huge solutions that are wanted here."""

    def nudged(nudge: Array) -> tuple[Pencil, LU]:
        S = scipy.sparse.csr_array(pencil.S + scipy.sparse.diags(nudge))
        lu = LU(Operand(S), S.dtype, None, {**options, "check": False})
        return pencil._replace(S=S, nudge=nudge), lu

    # The diagonal's own size comes first, since it does not depend on the units of the unknowns.
    nudges = [_NUDGES[0] * pencil.diagonal_size, *(share * pencil.row_size for share in _NUDGES)]
    for nudge in nudges[:-1]:
        with contextlib.suppress(SingularError):
            return nudged(nudge)
    return nudged(nudges[-1])


def _moved(
    pencil: Pencil, scale: float, dtype: DType, options: dict[str, Option]
) -> Iterator[Inverse]:
    """The inverses for ever lower shifts. Every eigenvalue comes back higher by the move."""
    for move in scale * _MOVES:
        yield Inverse(*_factor(pencil._replace(S=pencil.S + move * pencil.M), options), dtype)


def _can_solve(pencil: Pencil, options: dict[str, Option]) -> bool:
    """Whether `splu` would vouch for a solve, which tells that sigma is not on an eigenvalue."""
    b = np.random.default_rng(0).standard_normal(len(pencil.row_size)) * pencil.row_size
    try:
        LU(Operand(pencil.S), pencil.S.dtype, None, {**options, "check": True}).solve(b)
    except (DoubtfulError, SingularError):
        return False
    return True


def _best_inverse(pencil: Pencil, dtype: DType, options: dict[str, Option]) -> Inverse:
    """The plain inverse, one with a cluster set apart, or one at a slightly moved shift.

    Unless the pencil is Hermitian and definite, no cheap bound tells what each does to Arnoldi's
    method. Condition numbers are too gloomy by many digits, so a short run of it decides.
    """
    epsilon = float(np.finfo(dtype).eps)
    nudged, lu = _factor(pencil, options)
    nearest = find_nearest(nudged, lu)
    is_all_at_sigma = (abs(pencil.S) @ np.ones(lu.shape[0]) <= _EPSILON * pencil.row_size).all()
    plain = Inverse(nudged, lu, dtype)
    if is_all_at_sigma or not nearest.is_uneven:
        return plain
    clusters, is_sure = find_clusters(nudged, lu, nearest, epsilon)
    deflated = [Inverse(nudged, lu, dtype, cluster) for cluster in clusters]
    if is_sure:
        return deflated[0]
    worst = worst_error(dtype)
    search = Search(pencil, dtype, plain)
    if search.error > worst:
        search.try_each(deflated)
        if search.error > epsilon**0.375:  # a move is seldom better, and needs new factors
            search.try_each(_moved(pencil, pencil.scale(nearest.basis[:, :1]), dtype, options))
    elif search.error > epsilon**0.75:
        # Eigenvalues are better than their residuals, so a larger move would only lose digits.
        search.try_each(deflated[:1])
    if search.is_safe():
        return search.best_inverse
    if not _can_solve(pencil, options):
        raise error_for("ill_conditioned", _TOO_NEAR)
    # The inverse is sound, and may serve for fewer eigenvalues than the trials took.
    warnings.warn(_TOO_SENSITIVE, scipy.linalg.LinAlgWarning, stacklevel=3)
    return search.best_inverse if search.error <= worst < search.trials[0].residual else plain


def shift_invert(
    A: object, sigma: complex, M: object = None, **caracal_options: Option
) -> "scipy.sparse.linalg.LinearOperator":
    """The inverse of A - sigma M, for `OPinv` of `eigsh` or `eigs` with the same `sigma` and `M`.

    M is the identity by default. sigma may be an eigenvalue, as 0 is for a free structure.
    Where the eigenvalues are too ill-conditioned for ARPACK, it raises `DoubtfulError` if sigma is
    on one, and otherwise warns. For the other keywords, see `splu`.
    """
    if isinstance(sigma, np.ndarray) and sigma.ndim == 0:
        sigma = sigma.item()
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
    pencil = _pencil(stiffness, shift, mass, is_start_raw=IS_OLD_ARPACK and M is None)
    inverse = _best_inverse(pencil, dtype, caracal_options)
    return scipy.sparse.linalg.LinearOperator((n, n), inverse, matmat=inverse, dtype=dtype)
