"""The eigenvectors of a pencil (S, M) whose eigenvalues are at 0, or far nearer to it than others.

Rounding changes a solve with S by as much as its size along those vectors, and differently each
time. Lanczos and Arnoldi take the operator for linear, and then return wrong eigenvalues without a
sign. So these vectors are projected out of each solve, and get a small dense inverse of their own.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from ._lu import LU
from ._packages import Array

_EPSILON = float(np.finfo(float).eps)
_FIRST_WIDTH = 8  # a free body has 6 modes at 0
_MOST_WIDTH = 128
_LEAST_GAP = 1e3  # the ratio of two eigenvalues in a row that sets the lesser ones apart


class Pencil(NamedTuple):
    S: Array
    M: Array
    row_size: Array  # the sum of the sizes of the terms that made each row of S
    is_hermitian: bool

    def scale(self, basis: Array) -> float:
        """The eigenvalue that S's rows would give these vectors if nothing cancelled."""
        weights = (abs(basis) ** 2).sum(axis=1)
        mass = weights @ (abs(self.M) @ np.ones(len(weights)))
        return float(weights @ self.row_size / mass) if mass else 0.0


class Cluster(NamedTuple):
    """A basis, a basis from the left with left' M right = I, and S's inverse between the two."""

    right: Array
    left_adjoint: Array
    mass_right: Array  # M right
    left_mass: Array  # left' M
    inverse: Array

    def solve(self, b: Array) -> Array:
        return self.right @ (self.inverse @ (self.left_adjoint @ b))

    def without_loads(self, b: Array) -> Array:
        return b - self.mass_right @ (self.left_adjoint @ b)

    def without_modes(self, x: Array) -> Array:
        return x - self.right @ (self.left_mass @ x)


def _iterate(step: Callable[[Array], Array], basis: Array, count: int) -> tuple[Array, Array]:
    """Subspace iteration. Gives an orthonormal basis, and how much each vector last grew."""
    for _ in range(count):
        basis, triangle = scipy.linalg.qr(step(basis), mode="economic", check_finite=False)
    return basis, abs(triangle.diagonal())


def _nearest(pencil: Pencil, lu: LU) -> tuple[Array, Array]:
    """Rough vectors and reciprocal sizes of the least eigenvalues, past any that repeats near 0."""
    n = lu.shape[0]
    generator = np.random.default_rng(0)
    width = _FIRST_WIDTH
    while True:
        start = generator.standard_normal((n, min(width, n)))
        basis, growth = _iterate(lambda block: lu.solve(pencil.M @ block), start, 3)
        nearness = growth[-1] * pencil.scale(basis)
        repeats = nearness > 1e-3 / _EPSILON or (nearness > 1e5 and growth[0] < 1.1 * growth[-1])
        if not repeats or width >= min(n, _MOST_WIDTH):
            return basis, growth
        width *= 2


def _bounded_inverse(block: Array, floor: float) -> Array:
    """Moves the eigenvalues off 0, by about `floor` if they are nearer than that."""
    identity = np.eye(len(block))
    move = 0.0
    while scipy.linalg.svdvals(block + move * identity)[-1] < floor / 2:
        move = 2 * move or floor
    return np.linalg.inv(block + move * identity)


def _spread_inverse(block: Array, overlap: Array, floor: float) -> Array:
    """Gives the eigenvalues below `floor` distinct sizes near it, and keeps the symmetry.

    Lanczos then uses up the cluster before it turns to the rest. Equal eigenvalues would make it
    mix the two in one vector, where the rounding of the large part spoils the small one.
    """
    values, vectors = scipy.linalg.eigh(block, overlap)
    is_low = abs(values) < floor
    values[is_low] = floor / np.linspace(5, 1, is_low.sum())
    return (vectors / values) @ vectors.conj().T @ overlap


def find_cluster(pencil: Pencil, lu: LU, epsilon: float) -> Cluster | None:
    """`lu` has factored S. `epsilon` is that of the eigensolver's arithmetic."""
    basis, growth = _nearest(pencil, lu)
    gaps = np.flatnonzero(growth[:-1] > _LEAST_GAP * growth[1:]) + 1
    if not len(gaps):
        return None
    # Each step gains at least the gap's three digits.
    right, _ = _iterate(lambda block: lu.solve(pencil.M @ block), basis[:, : gaps[-1]], 3)
    left, mass_adjoint = right, pencil.M.conj().T
    if not pencil.is_hermitian:
        left, _ = _iterate(lambda block: lu.solve(mass_adjoint @ block, "H"), right, 6)
    mass_right = pencil.M @ right
    overlap = left.conj().T @ mass_right
    if scipy.linalg.svdvals(overlap)[-1] <= 1e-8 * np.linalg.norm(mass_right):
        return None  # the gap splits a defective eigenvalue, which no projection can
    left_adjoint = np.linalg.solve(overlap, left.conj().T)
    scale = pencil.scale(right)
    distance = scale / max(growth[gaps[0]] * scale, 1.0)  # to the others, unless A's rows are less
    block = left.conj().T @ (pencil.S @ right)
    if pencil.is_hermitian and np.linalg.eigvalsh(overlap)[0] > 0:
        # A lower floor would do, but older ARPACKs may start from a vector that mixes the parts.
        inverse = _spread_inverse(block, overlap, epsilon**0.6 * distance)
    else:
        # Arnoldi loses epsilon times distance over floor in the others, so this evens the errors.
        inverse = _bounded_inverse(np.linalg.solve(overlap, block), epsilon**0.5 * distance)
    left_mass = (mass_adjoint @ left_adjoint.conj().T).conj().T
    return Cluster(right, left_adjoint, mass_right, left_mass, inverse)
