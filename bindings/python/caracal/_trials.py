"""Runs of ARPACK that tell how wrong its eigenvalues would be with an inverse.

Unless a pencil is Hermitian and definite, no cheap bound tells that. Condition numbers are too
gloomy by many digits, and a wrong eigenvalue can have a small residual. So the eigenvalues are
compared with a reference, which has other factors, at a shift that is well off every eigenvalue.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse
import scipy.sparse.linalg

from ._deflation import Nearest
from ._errors import DoubtfulError, SingularError
from ._inverse import Inverse
from ._packages import Array, DType
from ._pencil import EPSILON, Pencil, factor, is_semidefinite
from ._solver import Option

_RESTARTS = 30
_MARGIN = 5  # how much worse than the trials the caller's start may do
_SPARE = 4  # more eigenvalues for the reference, whose nearest are not quite those of sigma
_REFERENCE_TRIES = 4
_REFERENCE_MOVE = 0.07  # as a share of the reach. It is not round, as spectra often are


class _Run(NamedTuple):
    values: Array  # less sigma
    vectors: Array
    is_complete: bool


def worst_error(dtype: DType) -> float:
    """The most that an eigenvalue may be off, as a share of its distance from sigma."""
    return 1e-4 if np.finfo(dtype).eps <= EPSILON else 2e-2


def farthest_allowed(dtype: DType) -> float:
    """ARPACK's tolerance is never below eps^(5/3), so it takes small Ritz values for converged."""
    return float(worst_error(dtype) / float(np.finfo(dtype).eps) ** (5 / 3))


def _reach(values: Array) -> float:
    """The distance to the sixth eigenvalue that is not at sigma. Nearer ones are judged by it."""
    sizes = np.sort(abs(values))
    return float(sizes[sizes >= 1e-3 * sizes[-1]][:6][-1])


class Trials:
    """`mass` is the M that the caller gives to ARPACK, which takes its inner product from it."""

    def __init__(self, pencil: Pencil, mass: Array, dtype: DType, nearest: Nearest, k: int) -> None:
        self._pencil = pencil
        self._mass = mass
        self._has_norm = mass is None or is_semidefinite(pencil.M, float(np.finfo(dtype).eps))
        self._rank = int(np.count_nonzero(abs(pencil.M).sum(axis=1)))  # or more than it
        self._scale = pencil.scale(nearest.basis)
        self.count = min(nearest.at_sigma + k, self._rank - 2)
        self.reach = self._scale / max(nearest.growth[-1] * self._scale, 1.0)
        self._move = 0.0
        self._reference = np.empty(0)

    def find_reference(self, options: dict[str, Option]) -> bool:
        """How far off its shift should be depends on the eigenvalues, so it may take some tries."""
        for _ in range(_REFERENCE_TRIES):
            move = _REFERENCE_MOVE * self.reach
            inverse = Inverse(*factor(self._pencil.moved(move), options), self._pencil.S.dtype)
            run = self._run(inverse, min(self.count + _SPARE, self._rank - 2), seed=0)
            if run is None:
                self.reach *= 10
                continue
            self._move, self._reference = move, run.values - move
            guess, self.reach = self.reach, _reach(self._reference)
            if guess / 5 < self.reach < 5 * guess and abs(run.values).min() > move / 100:
                break
        return len(self._reference) > 0

    @property
    def farthest(self) -> float:
        return float(np.sort(abs(self._reference))[: self.count][-1])

    def error(self, inverse: Inverse, limit: float, runs: int = 3) -> float:
        """The worst of some runs, or the first that is above `limit`.

        False eigenvalues come by chance, and depend on how many are asked for.
        """
        error = 0.0
        for seed in range(1, runs + 1):
            count = self.count if seed % 2 else (self.count + 1) // 2
            run = self._run(inverse, count, seed)
            if run is None or inverse.has_nearly_failed:
                return np.inf
            error = max(error, _MARGIN * self._difference(run), self._backward_error(run))
            if error > limit:
                break
        return error

    def _run(self, inverse: Inverse, count: int, seed: int) -> _Run | None:
        n, dtype = len(self._pencil.units), inverse.dtype
        operator = scipy.sparse.linalg.LinearOperator((n, n), inverse, dtype=dtype)
        mass = None if self._mass is None else self._mass.astype(dtype)
        if not self._has_norm:
            operator, mass = operator @ scipy.sparse.linalg.aslinearoperator(mass), None
        is_symmetric = self._pencil.is_hermitian and self._has_norm and dtype.kind == "f"
        solver = scipy.sparse.linalg.eigsh if is_symmetric else scipy.sparse.linalg.eigs
        start = np.random.default_rng(seed).standard_normal(n).astype(dtype)
        width = min(max(2 * count + 1, 20), self._rank)
        try:
            with np.errstate(all="ignore"):
                # Of its first argument, this mode uses only the shape and type.
                values, vectors = solver(
                    operator, count, mass, 0, v0=start, ncv=width, maxiter=_RESTARTS, OPinv=operator
                )
        except scipy.sparse.linalg.ArpackNoConvergence as error:
            values, vectors = error.eigenvalues, error.eigenvectors
        except (scipy.sparse.linalg.ArpackError, DoubtfulError, SingularError):
            return None
        # Eigenvalues far beyond the size of these rows, or infinite ones, are lost at any sigma.
        is_kept = abs(values) < 1e3 * self._scale
        if not is_kept.any():
            return None
        return _Run(values[is_kept].astype(complex), vectors[:, is_kept], len(values) >= count)

    def _difference(self, run: _Run) -> float:
        """How far the run is from the reference, as a share of the distance from sigma.

        They are compared as sets and only as far as both reach, since two right answers may break
        a tie differently or miss a copy of a repeated eigenvalue.
        """
        values, reference = run.values, self._reference
        differences = abs(values[:, None] - reference) - 100 * EPSILON * self._scale
        false = differences.min(axis=1) / np.maximum(abs(values), self.reach)
        missed = differences.min(axis=0) / np.maximum(abs(reference), self.reach)
        is_covered = abs(values + self._move) < 0.999 * abs(reference + self._move).max()
        is_passed = run.is_complete & (abs(reference) < 0.999 * abs(values).max())
        if not is_covered.any():
            return float(false.min())
        return float(max(false[is_covered].max(), missed[is_passed].max(initial=0)))

    def _backward_error(self, run: _Run) -> float:
        pencil = self._pencil
        x = run.vectors / pencil.units[:, None]
        residual = abs(pencil.S @ x - (pencil.M @ x) * run.values)
        distances = np.maximum(abs(run.values), self.reach)
        size = pencil.row_size[:, None] + np.outer(abs(pencil.M).sum(axis=1), distances)
        return float(np.nan_to_num((residual / size).max(axis=0) / abs(x).max(axis=0), nan=1).max())
