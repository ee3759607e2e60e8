"""The pencil (A - sigma M, M), in double precision and in units that suit it, and its factors."""

import contextlib
from typing import NamedTuple

import numpy as np
import scipy.sparse

from ._errors import NotDefiniteError, SingularError
from ._lu import LU
from ._packages import Array
from ._solver import Option
from ._views import Operand

EPSILON = float(np.finfo(float).eps)
# Shares of each row's size to add to the diagonal, until no pivot is exactly zero.
_NUDGES = (4 * EPSILON, 50 * EPSILON, 1000 * EPSILON)


class Pencil(NamedTuple):
    S: Array
    M: Array
    units: Array  # the caller's rows and columns were multiplied by these
    row_size: Array  # the sum of the sizes of the terms that made each row of S
    diagonal_size: Array  # the same for each diagonal entry, or the row's if it is negligible
    is_hermitian: bool
    nudge: Array = 0.0  # what was added to S's diagonal

    def stiffness(self, basis: Array) -> Array:
        """v' S v for each column v, if nothing cancelled."""
        sizes = abs(basis)
        return (sizes * (abs(self.S) @ sizes)).sum(axis=0) + self.diagonal_size @ sizes**2

    def scale(self, basis: Array) -> float:
        """The eigenvalue that S's rows would give these vectors if nothing cancelled."""
        mass = (abs(basis) * (abs(self.M) @ abs(basis))).sum()
        return float(self.stiffness(basis).sum() / mass) if mass else 0.0

    def moved(self, move: float) -> "Pencil":
        """For a shift that is lower by `move`, so that each eigenvalue is higher by it."""
        return self._replace(
            S=self.S + move * self.M,
            row_size=self.row_size + abs(move) * abs(self.M).sum(axis=1),
        )


def _units(A: Array, M: Array) -> Array:
    """Powers of 2 that even out the diagonals, so that no norm depends on the caller's units."""
    stiffness, mass = abs(A.diagonal()), abs(M.diagonal())
    has_both = (stiffness > 0) & (mass > 0)
    rate = np.median(stiffness[has_both] / mass[has_both]) if has_both.any() else 1.0
    size = np.sqrt(stiffness + rate * mass)
    # A multiplier has neither, and takes its size from the unknowns that it constrains.
    borrowed = abs(A) @ (1 / np.where(size > 0, size, np.inf))
    return np.ldexp(1.0, -np.frexp(np.where(size > 0, size, borrowed))[1])


def _is_hermitian(matrix: Array, row_size: Array, epsilon: float) -> bool:
    """To within the rounding of an assembly, which sums the two triangles in different orders."""
    return bool((abs(matrix - matrix.conj().T).sum(axis=1) <= 8 * epsilon * row_size).all())


def make_pencil(A: Array, sigma: complex, M: Array, epsilon: float) -> Pencil:
    """A and M were rounded to `epsilon`. Floats would also round away how near the shift is."""
    A, M = (matrix.astype(np.result_type(matrix.dtype, float)) for matrix in (A, M))
    units = _units(A, M)
    D = scipy.sparse.diags(units)
    A, M = (scipy.sparse.csr_array(D @ matrix @ D) for matrix in (A, M))
    mass_size = abs(M).sum(axis=1)
    row_size = abs(A).sum(axis=1) + abs(sigma) * mass_size
    is_empty = row_size == 0  # such as that of a graph's lone vertex
    row_size[is_empty] = 1 if is_empty.all() else row_size[~is_empty].min()
    diagonal_size = abs(A.diagonal()) + abs(sigma * M.diagonal())
    diagonal_size = np.where(diagonal_size > EPSILON * row_size, diagonal_size, row_size)
    S = A - sigma * M
    is_hermitian = _is_hermitian(S, row_size, epsilon) and _is_hermitian(M, mass_size, epsilon)
    if is_hermitian:
        S = (S + S.conj().T) / 2
    return Pencil(S, M, units, row_size, diagonal_size, is_hermitian)


def factor(pencil: Pencil, options: dict[str, Option]) -> tuple[Pencil, LU]:
    """The library's check is off, as it refuses the huge solutions that are wanted here."""

    def nudged(nudge: Array, jitter: float) -> tuple[Pencil, LU]:
        S = scipy.sparse.csr_array(pencil.S + scipy.sparse.diags(nudge))
        # In a companion form, the diagonal has too little bearing on the pivots that vanish.
        if jitter and not pencil.is_hermitian:
            S.data *= 1 + jitter * np.random.default_rng(0).uniform(-1, 1, S.nnz)
        lu = LU(Operand(S), S.dtype, None, {**options, "check": False})
        return pencil._replace(S=S, nudge=nudge), lu

    tries = [(_NUDGES[0] * pencil.diagonal_size, 0.0)]
    tries += [(share * pencil.row_size, share) for share in _NUDGES]
    for nudge, jitter in tries[:-1]:
        with contextlib.suppress(SingularError):
            return nudged(nudge, jitter)
    return nudged(*tries[-1])


def is_semidefinite(M: Array, epsilon: float) -> bool:
    """Whether M is Hermitian and positive semidefinite but for rounding."""
    size = abs(M).sum(axis=1)
    if not _is_hermitian(M, size, epsilon):
        return False
    lift = scipy.sparse.diags(np.where(size > 0, epsilon**0.5 * size, 1))
    lifted = scipy.sparse.csr_array((M + M.conj().T) / 2 + lift)
    try:
        LU(Operand(lifted), lifted.dtype, None, {"factorization": "cholesky"})
    except NotDefiniteError:
        return False
    return True
