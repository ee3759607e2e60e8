"""Short runs of Arnoldi's method, which tell how well ARPACK would do with an inverse."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse.linalg

from ._deflation import Pencil, gaps_in
from ._errors import DoubtfulError, SingularError
from ._inverse import Inverse
from ._packages import Array, DType

_EPSILON = float(np.finfo(float).eps)
# Before this version, ARPACK first applies the operator to its start only if it is given an M.
IS_OLD_ARPACK = np.lib.NumpyVersion(scipy.__version__) < "1.15.0"
_TRIAL_STEPS = 20  # ARPACK's default
_TRIAL_STARTS = 4
_TRIAL_RESTARTS = 30
_TRIAL_PAIRS = 6  # the eigenpairs that a trial judges, beyond those at sigma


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


def _arnoldi(inverse: Inverse, n: int, dtype: DType) -> tuple[Array, Array]:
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


def _scatter(inverse: Inverse, n: int, dtype: DType, count: int, distance: float) -> float:
    """How far ARPACK's `count` nearest eigenvalues depend on its start."""
    count = min(count, n - 2)
    if count < 1:
        return 0.0
    operator = scipy.sparse.linalg.LinearOperator((n, n), inverse.step, dtype=dtype)
    runs: list[Array] = []
    scatter = 0.0
    for start in np.random.default_rng(0).standard_normal((_TRIAL_STARTS, n)).astype(dtype):
        v0 = inverse.first_vector(start) if IS_OLD_ARPACK else start
        try:
            gains = scipy.sparse.linalg.eigs(operator, count, v0=v0, maxiter=_TRIAL_RESTARTS)[0]
        except scipy.sparse.linalg.ArpackError:
            break  # no evidence, and the caller's run will say so itself if it fails too
        runs.append(1 / np.maximum(abs(gains), np.finfo(dtype).eps / distance))
        scatter = max(scatter, _difference(runs[0], runs[-1], distance))
        if scatter > worst_error(dtype):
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


def worst_error(dtype: DType) -> float:
    """The error of a trial that is too large to return: 1e-4 in double precision."""
    return float(np.finfo(dtype).eps ** 0.25)


def _try(pencil: Pencil, inverse: Inverse, dtype: DType) -> _Trial:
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
    worst = worst_error(dtype)
    if residual > worst or (noise <= worst * cosines * gains[:count]).all():
        return _Trial(residual)
    return _Trial(residual, _scatter(inverse, n, dtype, count, distance))


class Search:
    """The trials so far. Only the best inverse is kept, since each may have factors of its own."""

    def __init__(self, pencil: Pencil, dtype: DType, first: Inverse) -> None:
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
        worst = worst_error(self._dtype)
        similar = self.trials[max(self._best_index - 2, 0) : self._best_index + 3]
        return self.error <= worst and all(trial.scatter <= worst for trial in similar)

    def try_each(self, candidates: Iterable[Inverse]) -> None:
        """Errors fall and then rise along the candidates, so this stops past a good least."""
        last_error = np.inf
        for inverse in candidates:
            trial = self._judge(inverse)
            if trial.error < self.error:
                self._best_index = len(self.trials)
                self.best_inverse = inverse
            self.trials.append(trial)
            if last_error <= min(trial.error, worst_error(self._dtype)):
                break
            last_error = trial.error

    def _judge(self, inverse: Inverse) -> _Trial:
        try:
            return _try(self._pencil, inverse, self._dtype)
        except (DoubtfulError, SingularError):
            return _Trial()
