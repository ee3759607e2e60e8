"""The operator for the shift-invert mode of SciPy's `eigsh` and `eigs`."""

import cmath
import numbers
from collections.abc import Callable

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from ._deflation import deflate, find_nearest
from ._errors import error_for, invalid
from ._inverse import Inverse
from ._packages import Array, DType, SciPy
from ._pencil import EPSILON, Pencil, factor, make_pencil
from ._solver import Option
from ._trials import Trials, farthest_allowed, worst_error
from ._views import Operand, check_square, value_type

# Before this version, ARPACK first applies the operator to its start only if it is given an M.
_IS_OLD_ARPACK = np.lib.NumpyVersion(scipy.__version__) < "1.15.0"
_LIMITS = np.array([1e-3, 1e-2, 0.1, 1])  # the errors to try for, as shares of the worst allowed
_TOO_SENSITIVE = (
    "ARPACK would get some of the {} eigenvalues nearest to sigma wrong, since they are defective,"
    " ill-conditioned or at very unlike distances; pass a lower k if you need fewer, move sigma"
    " further from them, use doubles, or scale A and M to be closer to symmetric"
)
_TOO_FAR = (
    "the eigenvalues are up to {:.0e} from sigma, where ARPACK in {} stops before it has converged;"
    " scale A and sigma down, or pass a lower k if you need fewer"
)


def _on_host(given: object, name: str) -> Array:
    if isinstance(given, scipy.sparse.linalg.LinearOperator):
        raise invalid(f"{name} is a LinearOperator, but must be a matrix, to be factored")
    matrix = Operand(given)
    check_square(matrix)
    if type(matrix.package) is not SciPy:
        raise invalid(f"{name} must be a matrix of SciPy or NumPy, as for eigsh and eigs")
    value_type(matrix.dtype)
    return scipy.sparse.csr_array(matrix.array, copy=True)


def _first_to_pass(
    trials: Trials, plain: Inverse, ways: list[Callable[[float], Inverse]]
) -> Inverse:
    """Each way moves the eigenvalues at sigma off it, so that their gain spoils the others less.

    Those eigenvalues come back wrong by the move, so the least one that serves is taken.
    """
    worst = worst_error(plain.dtype)
    plain_error = trials.error(plain, worst)
    near_misses = []
    for way in ways:
        for limit in worst * _LIMITS:
            if plain_error <= limit:
                return plain
            move = limit / 10 * trials.reach
            inverse = way(move)
            error = trials.error(inverse, limit)
            if error <= limit:
                return inverse
            if error <= worst:
                near_misses.append((error, way, move))  # not the inverse, which holds factors
    # The best of many was also lucky, so it must pass more runs.
    for _, way, move in sorted(near_misses, key=lambda miss: miss[0])[:2]:
        inverse = way(move)
        if trials.error(inverse, worst, runs=9) <= worst:
            return inverse
    raise error_for("ill_conditioned", _TOO_SENSITIVE.format(trials.count))


def _best_inverse(
    pencil: Pencil, mass: Array, dtype: DType, k: int, options: dict[str, Option]
) -> Inverse:
    """The plain inverse, one with a cluster set apart, or one at a slightly moved shift."""
    epsilon = float(np.finfo(dtype).eps)
    is_start_raw = _IS_OLD_ARPACK and mass is None
    nudged, lu = factor(pencil, options)
    nearest = find_nearest(nudged, lu, epsilon)
    plain = Inverse(nudged, lu, dtype)
    is_all_at_sigma = (abs(pencil.S).sum(axis=1) <= EPSILON * pencil.row_size).all()
    # The search saw fewer eigenvalues than the caller may ask for, hence the margin.
    may_be_far = nearest.growth[-1] * farthest_allowed(dtype) < 1e3
    if is_all_at_sigma or not (nearest.is_uneven or may_be_far):
        return plain
    deflation = deflate(nudged, lu, nearest)

    def moved(move: float) -> Inverse:
        return Inverse(*factor(pencil.moved(move), options), dtype)

    def deflated(floor: float) -> Inverse:
        assert deflation
        return Inverse(nudged, lu, dtype, deflation.bounded(floor, is_start_raw))

    # Floats have too few digits for one floor to suit every spectrum.
    if deflation and deflation.is_definite and epsilon == EPSILON and not may_be_far:
        return deflated(epsilon**0.6 * deflation.distance)
    trials = Trials(pencil, mass, dtype, nearest, k)
    if trials.count < 1:
        return plain  # too small for ARPACK
    if not trials.find_reference(options):
        raise error_for("ill_conditioned", _TOO_SENSITIVE.format(trials.count))
    if trials.farthest > farthest_allowed(dtype):
        raise error_for("ill_conditioned", _TOO_FAR.format(trials.farthest, dtype))
    return _first_to_pass(trials, plain, [deflated, moved] if deflation else [moved])


def shift_invert(
    A: object, sigma: complex, M: object = None, *, k: int = 20, **caracal_options: Option
) -> "scipy.sparse.linalg.LinearOperator":
    """The inverse of A - sigma M, for `OPinv` of `eigsh` or `eigs` with the same `sigma` and `M`.

    M is the identity by default. sigma may be an eigenvalue, as 0 is for a free structure. `k` is
    the most eigenvalues that you will ask for. If they are too ill-conditioned for ARPACK, it
    raises `DoubtfulError`. For the other keywords, see `splu`.
    """
    if not isinstance(k, numbers.Integral) or k < 1:
        raise invalid(f"k is {k!r}, but must be a positive integer")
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
    pencil = make_pencil(stiffness, shift, mass, float(np.finfo(dtype).eps))
    inverse = _best_inverse(pencil, None if M is None else mass, dtype, int(k), caracal_options)
    return scipy.sparse.linalg.LinearOperator((n, n), inverse, matmat=inverse, dtype=dtype)
