"""The operator for the shift-invert mode of SciPy's `eigsh` and `eigs`."""

import cmath
import contextlib
import numbers
import warnings
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

from ._deflation import Cluster, Pencil, find_clusters, find_nearest, gaps_in
from ._errors import DoubtfulError, SingularError, error_for, invalid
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
_TOO_NEAR = (
    "sigma is too near an eigenvalue that is defective, very ill-conditioned or hardly more than"
    " rounding from the next, so the others would be wrong; move sigma, or scale A and M to be"
    " closer to symmetric"
)
_TOO_SENSITIVE = (
    "the eigenvalues near sigma are so ill-conditioned that eigs may return wrong ones; move"
    " sigma further from them, or scale A and M to be closer to symmetric"
)
# Before this version, ARPACK first applies the operator to its start only if it is given an M.
_IS_OLD_ARPACK = np.lib.NumpyVersion(scipy.__version__) < "1.15.0"
_TRIAL_STEPS = 20  # ARPACK's default
_TRIAL_STARTS = 4
_TRIAL_RESTARTS = 30
_TRIAL_PAIRS = 6  # the eigenpairs that a trial judges, beyond those at sigma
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


class _Inverse:
    def __init__(
        self, pencil: Pencil, lu: LU, dtype: DType, cluster: Cluster | None = None
    ) -> None:
        self._pencil = pencil
        self._lu = lu
        self._dtype = dtype
        self._cluster = cluster
        self.cluster_size = len(cluster.inverse) if cluster else 0

    def __call__(self, b: Array) -> Array:
        if np.iscomplexobj(b) and self._dtype.kind != "c":
            return self(b.real) + 1j * self(b.imag)
        columns = np.asarray(b, self._lu.dtype).reshape(len(b), -1)
        x = self._solve_rest(columns)
        if self._cluster:
            x += self._cluster.solve(columns)
        dtype = np.result_type(self._dtype, b.dtype)
        if abs(x).sum(axis=0).max(initial=0) > np.finfo(dtype).max:  # so that norms fit too
            message = f"a solve with A - sigma M overflows {dtype}; move sigma, or use doubles"
            raise error_for("ill_conditioned", message)
        return x.reshape(b.shape).astype(dtype, copy=False)

    def step(self, x: Array) -> Array:
        """The product whose eigenvalues ARPACK finds, in its precision."""
        return self((self._pencil.M @ x).astype(self._dtype))

    def first_vector(self, start: Array) -> Array:
        """Where the caller's ARPACK begins."""
        return start.astype(self._dtype) if self._pencil.is_start_raw else self.step(start)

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


def _orthogonalize(x: Array, V: Array) -> tuple[Array, Array]:
    """A unit vector v, or 0 if V spans x, and the coefficients of x in the columns of V and v."""
    along = np.zeros(V.shape[1], V.dtype)
    sizes = []
    for _ in range(3):  # twice is not enough where all but rounding cancels
        part = V.conj().T @ x
        x = x - V @ part
        along += part
        sizes.append(scipy.linalg.norm(x))
    if sizes[-1] <= max(sizes[-2] / 2, np.finfo(V.dtype).tiny):
        return np.zeros_like(x), np.append(along, 0)
    return x / sizes[-1], np.append(along, sizes[-1])


def _arnoldi(inverse: _Inverse, n: int, dtype: DType) -> tuple[Array, Array]:
    """V and H with inverse.step(V[:, :-1]) = V H, made as ARPACK would make them."""
    generator = np.random.default_rng(0)
    steps = min(n, _TRIAL_STEPS + inverse.cluster_size)
    V = np.zeros((n, steps + 1), dtype, order="F")
    H = np.zeros((steps + 1, steps), dtype)
    start = inverse.first_vector(generator.standard_normal(n))
    V[:, 0] = start / scipy.linalg.norm(start)
    for j in range(1, steps + 1):
        V[:, j], H[: j + 1, j - 1] = _orthogonalize(inverse.step(V[:, j - 1]), V[:, :j])
        if not H[j, j - 1]:
            V[:, j], _ = _orthogonalize(generator.standard_normal(n).astype(dtype), V[:, :j])
    return V, H


def _difference(first: Array, second: Array, distance: float) -> float:
    """How far two runs' distances from sigma differ, relative to each or to `distance`.

    They are compared as sets and only as far as both reach, since two right answers may break a
    tie differently or miss a copy of a repeated eigenvalue.
    """
    differences = abs(first[:, None] - second)
    sizes = np.concatenate([first, second])
    misses = np.concatenate([differences.min(axis=1), differences.min(axis=0)])
    is_reached = sizes <= min(first.max(), second.max())
    return float((misses / np.maximum(sizes, distance))[is_reached].max())


def _scatter(inverse: _Inverse, n: int, dtype: DType, count: int, distance: float) -> float:
    """How far ARPACK's `count` nearest eigenvalues depend on its start."""
    count = min(count, n - 2)
    if count < 1:
        return 0.0
    operator = scipy.sparse.linalg.LinearOperator((n, n), inverse.step, dtype=dtype)
    runs: list[Array] = []
    scatter = 0.0
    for start in np.random.default_rng(0).standard_normal((_TRIAL_STARTS, n)).astype(dtype):
        v0 = inverse.first_vector(start) if _IS_OLD_ARPACK else start
        try:
            gains = scipy.sparse.linalg.eigs(operator, count, v0=v0, maxiter=_TRIAL_RESTARTS)[0]
        except scipy.sparse.linalg.ArpackError:
            break  # no evidence, and the caller's run will say so itself if it fails too
        runs.append(1 / np.maximum(abs(gains), np.finfo(dtype).eps / distance))
        scatter = max(scatter, _difference(runs[0], runs[-1], distance))
        if scatter > _worst_error(dtype):
            break
    return scatter


class _Trial(NamedTuple):
    """What rounding and moves do to the eigenpairs nearest to sigma.

    Errors are relative to each eigenvalue's distance from sigma. For those at sigma, they are
    relative to the next one's.
    """

    residual: float = np.inf
    scatter: float = 0.0  # a very ill-conditioned eigenvalue can be wrong with a small residual

    @property
    def error(self) -> float:
        return max(self.residual, self.scatter)


def _worst_error(dtype: DType) -> float:
    """The error of a trial that is too large to return: 1e-4 in double precision."""
    return float(np.finfo(dtype).eps ** 0.25)


def _try(pencil: Pencil, inverse: _Inverse, dtype: DType) -> _Trial:
    """Judges an inverse by a short run of Arnoldi's method, against the pencil as it was given.

    Lack of convergence does not count, since ARPACK goes on where the trial stops.
    """
    n = len(pencil.row_size)
    epsilon = float(np.finfo(dtype).eps)
    V, H = _arnoldi(inverse, n, dtype)
    values, left, right = scipy.linalg.eig(H[:-1].astype(complex), left=True)
    order = np.argsort(-abs(values))
    gains = np.append(abs(values[order]), 0)
    gaps = gaps_in(gains if len(values) == n else gains[:-1])  # all n may be at sigma
    at_sigma = gaps[0] if len(gaps) else 0
    scale = pencil.scale(V @ H[:, :1] / scipy.linalg.norm(H[:, 0]))
    distance = scale / max(gains[at_sigma] * scale, 1.0)
    # Eigenvalues far beyond the size of these rows, or infinite ones, are lost at any sigma here.
    count = max(1, (gains[: at_sigma + _TRIAL_PAIRS] * scale > 1e-3).sum())
    left = left[:, order[:count]]
    right = right[:, order[:count]]
    weights = 1 / np.maximum(gains[:count] * distance, 1)

    loads = pencil.M @ (V[:, :-1] @ right)
    x = V @ (H @ right)
    rounding = 8 * epsilon * (abs(pencil.S) @ abs(x))
    excess = np.maximum(abs(pencil.S @ x - loads) - rounding, 0)
    residuals = weights * np.linalg.norm(excess, axis=0) / np.linalg.norm(loads, axis=0)
    residual = float(residuals.max())
    if distance < 100 * _EPSILON * scale:
        return _Trial()  # the run never got beyond rounding, where residuals say nothing

    # First-order bounds on the Ritz values spare most pencils the dearer look at the scatter.
    cosines = abs((left.conj() * right).sum(axis=0))
    noise = weights * epsilon * np.linalg.norm(H.astype(complex), 2)
    worst = _worst_error(dtype)
    if residual > worst or (noise <= worst * cosines * gains[:count]).all():
        return _Trial(residual)
    return _Trial(residual, _scatter(inverse, n, dtype, count, distance))


class _Search:
    """The trials so far. Only the best inverse is kept, since each may have factors of its own."""

    def __init__(self, pencil: Pencil, dtype: DType, first: _Inverse) -> None:
        self._pencil = pencil
        self._dtype = dtype
        self._best_index = 0
        self.best_inverse = first
        self.trials = [self._judge(first)]

    @property
    def error(self) -> float:
        return self.trials[self._best_index].error

    def is_safe(self) -> bool:
        """False eigenvalues come by chance, so scatter with a similar move casts doubt too."""
        worst = _worst_error(self._dtype)
        similar = self.trials[max(self._best_index - 2, 0) : self._best_index + 3]
        return self.error <= worst and all(trial.scatter <= worst for trial in similar)

    def try_each(self, candidates: Iterable[_Inverse]) -> None:
        """Errors fall and then rise along the candidates, so this stops past a good least."""
        last_error = np.inf
        for inverse in candidates:
            trial = self._judge(inverse)
            if trial.error < self.error:
                self._best_index = len(self.trials)
                self.best_inverse = inverse
            self.trials.append(trial)
            if last_error <= min(trial.error, _worst_error(self._dtype)):
                break
            last_error = trial.error

    def _judge(self, inverse: _Inverse) -> _Trial:
        try:
            return _try(self._pencil, inverse, self._dtype)
        except (DoubtfulError, SingularError):
            return _Trial()


def _moved(
    pencil: Pencil, scale: float, dtype: DType, options: dict[str, Option]
) -> Iterator[_Inverse]:
    """The inverses for ever lower shifts. Every eigenvalue comes back higher by the move."""
    for move in scale * _MOVES:
        yield _Inverse(*_factor(pencil._replace(S=pencil.S + move * pencil.M), options), dtype)


def _can_solve(pencil: Pencil, options: dict[str, Option]) -> bool:
    """Whether `splu` would vouch for a solve, which tells that sigma is not on an eigenvalue."""
    b = np.random.default_rng(0).standard_normal(len(pencil.row_size)) * pencil.row_size
    try:
        LU(Operand(pencil.S), pencil.S.dtype, None, {**options, "check": True}).solve(b)
    except (DoubtfulError, SingularError):
        return False
    return True


def _best_inverse(pencil: Pencil, dtype: DType, options: dict[str, Option]) -> _Inverse:
    """The plain inverse, one with a cluster set apart, or one at a slightly moved shift.

    Unless the pencil is Hermitian and definite, no cheap bound tells what each does to Arnoldi's
    method. Condition numbers are too gloomy by many digits, so a short run of it decides.
    """
    epsilon = float(np.finfo(dtype).eps)
    nudged, lu = _factor(pencil, options)
    nearest = find_nearest(nudged, lu)
    is_all_at_sigma = (abs(pencil.S) @ np.ones(lu.shape[0]) <= _EPSILON * pencil.row_size).all()
    plain = _Inverse(nudged, lu, dtype)
    if is_all_at_sigma or not nearest.is_uneven:
        return plain
    clusters, is_sure = find_clusters(nudged, lu, nearest, epsilon)
    deflated = [_Inverse(nudged, lu, dtype, cluster) for cluster in clusters]
    if is_sure:
        return deflated[0]
    worst = _worst_error(dtype)
    search = _Search(pencil, dtype, plain)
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
    pencil = _pencil(stiffness, shift, mass, is_start_raw=_IS_OLD_ARPACK and M is None)
    inverse = _best_inverse(pencil, dtype, caracal_options)
    return scipy.sparse.linalg.LinearOperator((n, n), inverse, matmat=inverse, dtype=dtype)
