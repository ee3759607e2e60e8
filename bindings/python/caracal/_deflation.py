"""The eigenvectors of a pencil (S, M) whose eigenvalues are at 0, or far nearer to it than others.

Rounding changes a solve with S by as much as its size along those vectors, and differently each
time. Lanczos and Arnoldi take the operator for linear, and then return wrong eigenvalues without a
sign. So these vectors are projected out of each solve, and get a small dense inverse of their own.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.linalg

from ._errors import DoubtfulError, SingularError, error_for
from ._lu import LU
from ._packages import Array
from ._pencil import EPSILON, Pencil

_FIRST_WIDTH = 8  # a free body has 6 modes at 0
_MOST_WIDTH = 128
_LEAST_GAP = 1e3  # the ratio of two eigenvalues in a row that sets the lesser ones apart
_WORST_INVARIANCE = 1e-11  # the backward error up to which a basis counts as one of eigenvectors
_OVERFLOW = (
    "a solve with A - sigma M overflows, since the eigenvalues near sigma are defective or very"
    " ill-conditioned; move sigma, or scale A and M to be closer to symmetric"
)


class Cluster(NamedTuple):
    """A basis, a basis from the left with left' M right = I, and S's inverse between the two."""

    right: Array
    left_adjoint: Array
    mass_right: Array  # M right
    left_mass: Array  # left' M
    inverse: Array = None

    def solve(self, b: Array) -> Array:
        return self.right @ (self.inverse @ (self.left_adjoint @ b))

    def without_loads(self, b: Array) -> Array:
        return b - self.mass_right @ (self.left_adjoint @ b)

    def without_modes(self, x: Array) -> Array:
        return x - self.right @ (self.left_mass @ x)


class Nearest(NamedTuple):
    """Rough vectors of the least eigenvalues, and how much a solve makes each grow.

    The growths are the eigenvalues' reciprocal sizes only if the pencil is close to normal.
    Otherwise they can show a gap where there is none, so a gap is only a hint.
    """

    basis: Array
    growth: Array
    at_sigma: int  # how many seem to be far nearer than the rest
    is_uneven: bool  # rounding along some vectors could spoil the others


def _gaps_in(sizes: Array) -> Array:
    """The number of sizes before each steep fall."""
    return np.flatnonzero(sizes[:-1] > _LEAST_GAP * sizes[1:]) + 1


def _iterate(step: Callable[[Array], Array], basis: Array, count: int) -> tuple[Array, Array]:
    """Subspace iteration. Gives an orthonormal basis, and how much each vector last grew."""
    for _ in range(count):
        try:
            image = step(basis)
        except (DoubtfulError, SingularError) as error:  # unchecked, it fails only by overflow
            raise error_for("ill_conditioned", _OVERFLOW) from error
        basis, triangle = scipy.linalg.qr(image, mode="economic", check_finite=False)
    return basis, abs(triangle.diagonal())


def find_nearest(pencil: Pencil, lu: LU, epsilon: float) -> Nearest:
    """`lu` has factored S. The basis widens to get past an eigenvalue that repeats near 0.

    The caller's matrices were rounded to `epsilon`, which scatters the copies of that eigenvalue.
    """
    n = lu.shape[0]
    generator = np.random.default_rng(0)
    width = _FIRST_WIDTH
    while True:
        start = generator.standard_normal((n, min(width, n)))
        basis, first_growth = _iterate(lambda block: lu.solve(pencil.M @ block), start, 1)
        basis, growth = _iterate(lambda block: lu.solve(pencil.M @ block), basis, 2)
        nearness = growth[-1] * pencil.scale(basis)
        repeats = nearness > 1e-3 / epsilon or (nearness > 1e5 and growth[0] < 1.1 * growth[-1])
        if not repeats or width >= min(n, _MOST_WIDTH):
            break
        width *= 2
    is_crowded = repeats and width < n
    at_sigma = width if is_crowded else int(_gaps_in(growth).max(initial=0))
    # Far from normal, later steps can look even although the first magnifies one vector hugely.
    evenness = epsilon ** (1 / 3 if pencil.is_hermitian else 1 / 5)
    is_steep = any(sizes.min() < evenness * sizes.max() for sizes in (first_growth, growth))
    return Nearest(basis, growth, at_sigma, is_steep or at_sigma > 0)


def _is_invariant(pencil: Pencil, basis: Array) -> bool:
    """Whether S basis = M basis B for some B, but for rounding in each row."""
    weights = 1 / pencil.row_size[:, None]
    image = weights * (pencil.S @ basis)
    span = scipy.linalg.qr(weights * (pencil.M @ basis), mode="economic")[0]
    residual = image - span @ (span.conj().T @ image)
    return bool((abs(residual).max(axis=0) <= _WORST_INVARIANCE * abs(basis).max(axis=0)).all())


def _invariant_basis(pencil: Pencil, lu: LU, nearest: Nearest) -> Array | None:
    """The widest basis that ends at a gap, and proves to be one of eigenvectors."""
    for count in _gaps_in(nearest.growth)[::-1]:
        # Each step gains at least a true gap's three digits.
        basis, _ = _iterate(lambda block: lu.solve(pencil.M @ block), nearest.basis[:, :count], 3)
        if _is_invariant(pencil, basis):
            return basis
    return None


def _bounded_inverse(block: Array, floor: float) -> Array:
    """Moves the eigenvalues off 0, by about `floor` if they are nearer than that."""
    values = np.linalg.eigvals(block)
    move = 0.0
    while abs(values + move).min() < floor / 2:
        move = 2 * move or floor
    return np.linalg.inv(block + move * np.eye(len(block)))


def _spread_inverse(pencil: Pencil, basis: Array, floor: float, is_start_raw: bool) -> Array:
    """Gives eigenvalues below `floor` or rounding distinct sizes up to it, and keeps the symmetry.

    Lanczos then uses up the cluster before it turns to the rest. Close eigenvalues would make it
    mix the two in one vector, where the rounding of the large part spoils the small one. The
    reciprocals are Chebyshev points of an interval from 0. To Lanczos the rest is at that end,
    where its polynomials then stay small and do not amplify rounding.
    """
    overlap = basis.conj().T @ (pencil.M @ basis)
    values, vectors = scipy.linalg.eigh(basis.conj().T @ (pencil.S @ basis), overlap)
    modes = basis @ vectors  # they have unit mass
    given = values - pencil.nudge @ abs(modes) ** 2
    is_low = abs(given) < np.maximum(floor, EPSILON * pencil.stiffness(modes))
    count = is_low.sum()
    points = np.sin((np.arange(count, 0, -1) - 0.5) * np.pi / (2 * max(count, 1))) ** 2
    if is_start_raw:
        points = np.linspace(5, 1, count)  # the parts mix anyway, so keep the largest gain low
    values[is_low] = floor * points.min(initial=1) / points
    return (vectors / values) @ vectors.conj().T @ overlap


class Deflation(NamedTuple):
    """The nearest eigenvalues, set apart."""

    pencil: Pencil
    cluster: Cluster  # as yet without its inverse
    block: Array  # S between the cluster's two bases
    is_definite: bool
    distance: float  # from sigma to the other eigenvalues

    def bounded(self, floor: float, is_start_raw: bool) -> Cluster:
        """With the eigenvalues that are nearer to 0 than `floor` moved off it."""
        if self.is_definite:
            inverse = _spread_inverse(self.pencil, self.cluster.right, floor, is_start_raw)
        else:
            inverse = _bounded_inverse(self.block, floor)
        return self.cluster._replace(inverse=inverse)


def deflate(pencil: Pencil, lu: LU, nearest: Nearest) -> Deflation | None:
    right = _invariant_basis(pencil, lu, nearest)
    if right is None:
        return None
    left = right
    mass_adjoint = pencil.M.conj().T
    if not pencil.is_hermitian:
        left, _ = _iterate(lambda block: lu.solve(mass_adjoint @ block, "H"), right, 6)
    mass_right = pencil.M @ right
    overlap = left.conj().T @ mass_right
    overlap_size = abs(left).T @ (abs(pencil.M) @ abs(right))
    if scipy.linalg.svdvals(overlap)[-1] <= 1e-8 * overlap_size.max():
        return None  # the eigenvalues are nearly defective, so a projection loses all digits
    left_adjoint = np.linalg.solve(overlap, left.conj().T)
    left_mass = (mass_adjoint @ left_adjoint.conj().T).conj().T
    scale = pencil.scale(right)
    next_growth = nearest.growth[_gaps_in(nearest.growth)[0]]
    distance = scale / max(next_growth * scale, 1.0)  # to the others, unless A's rows are less
    is_definite = pencil.is_hermitian and np.linalg.eigvalsh(overlap)[0] > 0
    block = left_adjoint @ (pencil.S @ right)
    cluster = Cluster(right, left_adjoint, mass_right, left_mass)
    return Deflation(pencil, cluster, block, is_definite, distance)
