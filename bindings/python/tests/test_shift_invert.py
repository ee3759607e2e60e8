"""`shift_invert` under SciPy's `eigsh` and `eigs`, beside dense eigenvalues."""

import numpy as np
import pytest
import scipy.linalg
import scipy.sparse
import scipy.sparse.linalg

import caracal
from systems import Array, assert_close, dense, hermitian, numbers, path_laplacian, unsymmetric

# Before 1.15, ARPACK uses its start as it is unless it is given an M, and so loses digits.
IS_OLD_ARPACK = np.lib.NumpyVersion(scipy.__version__) < "1.15.0"
COUNT = 9
OFFSETS = [0, 1e-14, -1e-12, 1e-9, 1e-6, 1e-2]


def line(n: int, wind: float = 0) -> Array:
    return scipy.sparse.diags([-1 - wind, 2.0, -1 + wind], [-1, 0, 1], shape=(n, n))


def unit_mass(n: int, dtype: str = "float64") -> Array:
    return scipy.sparse.identity(n, dtype) if IS_OLD_ARPACK else None


def line_spectrum(n: int, wind: float) -> Array:
    return 2 - 2 * np.sqrt(1 - wind**2) * np.cos(np.pi * np.arange(1, n + 1) / (n + 1))


def line_error(n: int, wind: float, sigma: float, inverse: object) -> float:
    """Of the four least eigenvalues, as a share of the first gap."""
    spectrum = line_spectrum(n, wind)
    start = np.random.default_rng(1).normal(size=n)
    A = line(n, wind)
    values, _ = scipy.sparse.linalg.eigs(A, 4, unit_mass(n), sigma=sigma, OPinv=inverse, v0=start)
    return float(abs(np.sort(values) - spectrum[:4]).max() / (spectrum[1] - spectrum[0]))


def free_beam(nodes: int) -> Array:
    """Bending by finite differences. It has two rigid modes, and is stiff."""
    curvature = scipy.sparse.diags([1.0, -2.0, 1.0], [0, 1, 2], shape=(nodes - 2, nodes))
    return curvature.T @ curvature


def free_truss(nodes: int = 40) -> tuple[Array, Array]:
    """Steel bars in space, which have six rigid modes. The triangles differ by rounding."""
    points = np.random.default_rng(0).uniform(size=(nodes, 3))
    ends = [(i, j) for i in range(nodes) for j in range(max(i - 6, 0), i)]
    strain = np.zeros((len(ends), nodes, 3))
    for bar, (i, j) in enumerate(ends):
        strain[bar, i], strain[bar, j] = points[i] - points[j], points[j] - points[i]
    B = scipy.sparse.csr_array(strain.reshape(len(ends), -1))
    K = B.T @ (scipy.sparse.diags(2e11 * numbers(len(ends))) @ B)
    return K, scipy.sparse.diags(7800 * numbers(3 * nodes))


def worst_miss(A: Array, sigma: float, M: Array, spectrum: Array, k: int) -> float:
    """Of the distances from sigma, over three starts, as a share of the farthest."""
    solver = scipy.sparse.linalg.eigs if dense(A - A.T).any() else scipy.sparse.linalg.eigsh
    inverse = caracal.shift_invert(A, sigma, M)
    distances = np.sort(abs(spectrum - sigma))[:k]
    starts = np.random.default_rng(7).normal(size=(3, len(spectrum))).astype(A.dtype)
    runs = [solver(A, k, M, sigma=sigma, OPinv=inverse, v0=start)[0] for start in starts]
    return float(abs(np.sort(abs(np.array(runs) - sigma)) - distances).max() / distances[-1])


def assert_eigenpairs(
    A: Array, sigma: complex, M: Array, spectrum: Array, tolerance: float = 1e-5
) -> None:
    size = abs(dense(A)).max()
    is_symmetric = A.dtype.kind != "c" and abs(dense(A - A.T)).max() <= 1e-14 * size
    solver = scipy.sparse.linalg.eigsh if is_symmetric else scipy.sparse.linalg.eigs
    start = np.random.default_rng(0).normal(size=A.shape[0]).astype(A.dtype)
    inverse = caracal.shift_invert(A, sigma, M)
    values, vectors = solver(A, COUNT, M, sigma=sigma, OPinv=inverse, v0=start)
    distances = np.sort(abs(spectrum - sigma))[:COUNT]
    assert abs(np.sort(abs(values - sigma)) - distances).max() <= tolerance * distances[-1]
    residual = A @ vectors - (vectors if M is None else M @ vectors) * values
    assert (abs(residual).max(axis=0) <= tolerance * size * abs(vectors).max(axis=0)).all()


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128"])
@pytest.mark.parametrize("sigma", [0.5, 2, 0.5 + 1j])
def test_it_is_the_inverse(dtype: str, sigma: complex) -> None:
    A, M = unsymmetric(40, dtype), scipy.sparse.diags(numbers(40, dtype))
    inverse, S = caracal.shift_invert(A, sigma, M), dense(A) - sigma * dense(M)
    assert inverse.dtype == S.dtype
    for b in (numbers(40, dtype), numbers((40, 3), dtype), 1j * numbers((40, 1), dtype)):
        assert_close(inverse @ b, np.linalg.solve(S, b))


@pytest.mark.parametrize("offset", OFFSETS)
def test_a_free_structure_at_zero(offset: float) -> None:
    K, M = free_truss()
    spectrum = scipy.linalg.eigvalsh(dense(K), dense(M))
    assert spectrum[5] < 1e-9 * spectrum[6]
    assert_eigenpairs(K, offset * spectrum[6], M, spectrum)
    with pytest.raises(np.linalg.LinAlgError):
        caracal.splu(K).solve(numbers(120))


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize(
    ("A", "index"),
    [
        pytest.param(line(61), 30, id="zero_diagonal"),
        pytest.param(scipy.sparse.diags(np.arange(60.0)), 17, id="zero_row"),
        pytest.param(scipy.sparse.kronsum(line(11), line(11)), 1, id="double"),
        pytest.param(scipy.sparse.kronsum(line(11, 0.1), line(9, 0.05)), 5, id="unsymmetric"),
        pytest.param(hermitian(numbers(60), "complex128"), 20, id="complex"),
        pytest.param(
            scipy.sparse.block_diag([path_laplacian(40), path_laplacian(30), [[0]]]), 0, id="parts"
        ),
    ],
)
def test_on_and_beside_an_eigenvalue(A: Array, index: int, offset: float) -> None:
    spectrum = np.sort(scipy.linalg.eigvals(dense(A)).real)
    assert_eigenpairs(A, spectrum[index].round(15) + offset, None, spectrum)


@pytest.mark.parametrize(("n", "wind"), [(60, 0.29), (60, 0.3), (40, 0.475), (100, 0.2)])
@pytest.mark.parametrize("share", [1e-3, 1e-2, -0.1, 0.5, -1])
def test_convection_off_an_eigenvalue(n: int, wind: float, share: float) -> None:
    """Subspace iteration shows gaps here that the eigenvalues do not have."""
    first, second = line_spectrum(n, wind)[:2]
    sigma = first + share * (second - first)
    inverse = caracal.shift_invert(line(n, wind), sigma, unit_mass(n), k=4)
    x = np.linalg.solve(dense(line(n, wind)) - sigma * np.eye(n), np.ones(n))
    assert abs(inverse @ np.ones(n) - x).max() <= 1e-8 * abs(x).max()
    assert line_error(n, wind, sigma, inverse) <= 1e-5


@pytest.mark.parametrize("wind", [0.1, 0.2, 0.3, 0.35, 0.4])
@pytest.mark.parametrize("offset", [0, 1e-14, -1e-11])
def test_convection_on_an_eigenvalue(wind: float, offset: float) -> None:
    sigma = line_spectrum(60, wind)[0] + offset
    inverse = caracal.shift_invert(line(60, wind), sigma, unit_mass(60), k=4)
    assert line_error(60, wind, sigma, inverse) <= 2e-4


@pytest.mark.parametrize(("n", "index"), [(100, 0), (100, 33), (2000, 0)])
def test_a_hopeless_eigenvalue_is_refused(n: int, index: int) -> None:
    with pytest.raises(caracal.DoubtfulError, match="ill-conditioned"):
        caracal.shift_invert(line(n, 0.55), line_spectrum(n, 0.55)[index])


def test_hopeless_eigenvalues_off_sigma_are_refused() -> None:
    """The inverse is right, and the residuals are small, but ARPACK's eigenvalues are not."""
    with pytest.raises(caracal.DoubtfulError, match="ill-conditioned"):
        caracal.shift_invert(line(100, 0.55), line_spectrum(100, 0.55)[:2].mean())


@pytest.mark.parametrize("wind", [0.3, 0.4, 0.45, 0.5])
@pytest.mark.parametrize("index", [2, 4, 6])
def test_the_farther_eigenvalues_are_right_or_refused(wind: float, index: int) -> None:
    spectrum = line_spectrum(41, wind)
    try:
        assert worst_miss(line(41, wind), spectrum[index], unit_mass(41), spectrum, 16) <= 1e-4
    except caracal.DoubtfulError as error:
        assert wind > 0.3 and "lower k" in str(error)


@pytest.mark.parametrize("mass", [1e-4, 1e-2, 1])
@pytest.mark.parametrize("drag", [0.02, 0.1])
def test_a_damped_free_beam(mass: float, drag: float) -> None:
    """In companion form, the norm that ARPACK takes from M is far from the plain one."""
    K, unit = 1e8 * free_beam(40), scipy.sparse.identity(40)
    squares = np.append([0, 0], np.linalg.eigvalsh(dense(K))[2:])
    damping = drag * squares[2] ** 0.5 + 1e-5 * squares
    root = np.sqrt(damping**2 / 4 - squares + 0j)
    spectrum = np.append(-damping / 2 + root, -damping / 2 - root)
    C = damping[0] * unit + 1e-5 * K
    A = scipy.sparse.bmat([[None, unit], [-mass * K, -mass * C]])
    assert worst_miss(A, 0, scipy.sparse.block_diag([unit, mass * unit]), spectrum, 9) <= 1e-4


@pytest.mark.parametrize("seed", range(4))
def test_floats_scatter_a_repeated_eigenvalue(seed: int) -> None:
    generator = np.random.default_rng(seed)
    parts = []
    for size in generator.integers(3, 20, 12):
        slopes = np.diff(np.eye(size), axis=0) * generator.uniform(0.7, 1.3, (size - 1, 1))
        parts.append(slopes.T @ slopes)
    A = scipy.sparse.block_diag(parts, "csr", "float32")
    spectrum = np.linalg.eigvalsh(dense(A).astype(float))
    assert worst_miss(A, 0, unit_mass(len(spectrum), "float32"), spectrum, 16) <= 2e-3


def test_eigenvalues_that_close_in_on_sigma_without_a_gap() -> None:
    spectrum = np.append(1 + np.geomspace(1e-13, 1e-2, 9), np.linspace(2, 5, 51))
    Q = np.linalg.qr(np.random.default_rng(0).normal(size=(60, 60)))[0]
    A = Q * spectrum @ Q.T
    assert worst_miss((A + A.T) / 2, 1, unit_mass(60), spectrum, 16) <= 1e-6


@pytest.mark.parametrize(("dtype", "size"), [("float32", 1e13), ("float64", 1e28)])
def test_eigenvalues_beyond_arpacks_tolerance_are_refused(dtype: str, size: float) -> None:
    with pytest.raises(caracal.DoubtfulError, match="scale A and sigma down"):
        caracal.shift_invert((size * line(80)).astype(dtype), 0)


def test_a_norm_that_would_overflow_is_refused() -> None:
    A, M = (1e-20 * line(80)).astype("float32"), scipy.sparse.identity(80, "float32")
    with pytest.raises(caracal.DoubtfulError, match="overflows"):
        caracal.shift_invert(A, -1e-21, M) @ np.ones(80, "float32")


def test_buckling_has_an_indefinite_mass() -> None:
    K, G = line(60), scipy.sparse.diags(np.linspace(-1, 1.3, 60))
    spectrum = 1 / scipy.linalg.eigvalsh(dense(G), dense(K))
    for sigma in (1 / (1 / spectrum).max(), 1 / (1 / spectrum).min()):
        inverse = caracal.shift_invert(K, sigma, G)
        values, _ = scipy.sparse.linalg.eigsh(
            K, 5, G, sigma=sigma, OPinv=inverse, mode="buckling", v0=numbers(60)
        )
        assert abs(values[:, None] / spectrum - 1).min(axis=1).max() <= 1e-6


@pytest.mark.parametrize("k", [0, 2.5, None])
def test_a_bad_k_is_named(k: int) -> None:
    with pytest.raises(caracal.InvalidInputError, match="k is"):
        caracal.shift_invert(line(5), 0, k=k)


@pytest.mark.parametrize(
    ("size", "dtype"), [(2, "float64"), (3, "float64"), (5, "float32"), (30, "float64")]
)
def test_a_defective_eigenvalue_is_right_or_refused(size: int, dtype: str) -> None:
    spectrum = np.append(np.ones(size), np.arange(2.0, 40))
    A = scipy.sparse.diags([spectrum, 1.0 * (spectrum[1:] == 1)], [0, 1], dtype=dtype)
    try:
        assert_eigenpairs(A, 1, unit_mass(len(spectrum), dtype), spectrum, 1e-4)
    except caracal.DoubtfulError as error:
        assert size > 2 and "move sigma" in str(error)


@pytest.mark.parametrize("seed", range(3))
def test_mode_shapes_of_stiff_free_beams(seed: int) -> None:
    """Rounding puts the six rigid modes' eigenvalues close together, and far from 0."""
    K = scipy.sparse.block_diag([free_beam(nodes) for nodes in (150, 160, 170)], format="csr")
    start = np.random.default_rng(seed).normal(size=480)
    M = unit_mass(480)
    inverse = caracal.shift_invert(K, 0, M)
    values, vectors = scipy.sparse.linalg.eigsh(K, 12, M, sigma=0, OPinv=inverse, v0=start)
    assert np.linalg.norm(K @ vectors - vectors * values, axis=0).max() <= 2e-7 * values.max()


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("index", [0, 11])
@pytest.mark.parametrize("share", [0, 1])
def test_unknowns_with_unlike_units(share: float, index: int, seed: int) -> None:
    units = scipy.sparse.diags(10 ** np.random.default_rng(seed).uniform(-6, 6, 80))
    K = units @ line(80) @ units
    spectrum = line_spectrum(80, 0)
    assert worst_miss((K + K.T) / 2, share * spectrum[index], units @ units, spectrum, 5) <= 1e-8


def test_more_null_vectors_than_any_search_takes() -> None:
    A = scipy.sparse.block_diag([path_laplacian(3) * (1 + part / 7) for part in range(140)])
    start = np.random.default_rng(0).normal(size=420)
    inverse = caracal.shift_invert(A, 0, unit_mass(420))
    values, _ = scipy.sparse.linalg.eigsh(A, 143, unit_mass(420), sigma=0, OPinv=inverse, v0=start)
    assert abs(np.sort(values) - np.linalg.eigvalsh(dense(A))[:143]).max() <= 1e-5


@pytest.mark.parametrize("n", [1, 2, 3, 200])
def test_few_distinct_eigenvalues(n: int) -> None:
    """Arnoldi's method runs out of vectors."""
    for A in (scipy.sparse.identity(n), scipy.sparse.kron(np.eye(n), [[1.0, 1], [0, 2]])):
        first = np.eye(A.shape[0])[0]
        assert (caracal.shift_invert(A, 1) @ first)[0] > 1e5


@pytest.mark.parametrize("sigma", [np.array(0.5), np.array(3), np.array(0.5 + 1j), np.float32(0.5)])
def test_sigma_from_numpy(sigma: Array) -> None:
    x = np.linalg.solve(dense(line(6)) - sigma * np.eye(6), np.ones(6))
    assert_close(caracal.shift_invert(line(6), sigma) @ np.ones(6), x)


def test_more_null_vectors_than_the_first_search_takes() -> None:
    A = scipy.sparse.block_diag([path_laplacian(5 + size) for size in range(11)])
    inverse = caracal.shift_invert(A, 0)
    null = scipy.linalg.null_space(dense(A))
    block = null.T @ (inverse @ null)
    gains = np.linalg.eigvalsh(block)
    assert len(gains) == 11 and 1e8 < gains[0] < gains[-1] < 1e14
    assert abs(block - block.T).max() <= 1e-12 * gains[-1]


def test_a_wide_gap_does_not_move_regular_eigenvalues() -> None:
    diagonal = np.append([1.0, 2, 3], 1e12 * np.arange(1, 40))
    inverse = caracal.shift_invert(scipy.sparse.diags(diagonal), 0)
    assert np.allclose(inverse @ diagonal, 1, rtol=1e-9)


def test_a_singular_mass() -> None:
    A, M, b = line(30), scipy.sparse.diags(np.eye(30)[3] + np.eye(30)[20]), numbers(30)
    assert np.allclose((A - 0.01 * M) @ (caracal.shift_invert(A, 0.01, M) @ b), b, rtol=1e-9)


def test_single_precision() -> None:
    A = path_laplacian(40).astype("float32")
    assert_eigenpairs(A, 0, None, np.linalg.eigvalsh(dense(A).astype(float)), 1e-2)


@pytest.mark.parametrize(
    ("A", "sigma", "M", "cause"),
    [
        (line(5), np.nan, None, "sigma"),
        (line(5), np.array(np.inf), None, "sigma"),
        (line(5), np.ones(2), None, "sigma"),
        (line(5), None, None, "sigma"),
        (line(5), 0, line(6), "match"),
        (np.ones((2, 3)), 0, None, "square"),
        (np.diag([1, np.inf]), 0, None, "finite"),
        (scipy.sparse.linalg.aslinearoperator(line(5)), 0, None, "LinearOperator"),
    ],
)
def test_bad_input_is_named(A: Array, sigma: complex, M: Array, cause: str) -> None:
    with pytest.raises(caracal.InvalidInputError, match=cause):
        caracal.shift_invert(A, sigma, M)
