"""`schur` against dense algebra."""

import copy

import numpy as np
import pytest
import scipy.sparse

import caracal
from systems import VALUE_TYPES, Array, assert_close, dense, hermitian, numbers, path_laplacian
from test_devices import Kind, kind  # noqa: F401

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*:UserWarning")

N = 40
KEPT = [31, 2, 17, 3, 39]


def dominant(dtype: str = "float64") -> Array:
    """An unsymmetric CSR array, all of whose interiors are regular."""
    A = hermitian(np.full(N, 20.0), dtype) + scipy.sparse.diags([numbers(N - 3, dtype)], [3])
    return scipy.sparse.csr_array(A, dtype=dtype)


def complement(A: Array, kept: Array) -> Array:
    A, rest = dense(A), np.setdiff1d(np.arange(A.shape[0]), kept)
    solved = np.linalg.solve(A[np.ix_(rest, rest)], A[np.ix_(rest, kept)])
    return A[np.ix_(kept, kept)] - A[np.ix_(kept, rest)] @ solved


@pytest.mark.parametrize("dtype", VALUE_TYPES)
@pytest.mark.parametrize("shape", [(N,), (N, 1), (N, 35), (N, 0)])
def test_condensing_and_expanding_solve_the_system(dtype: str, shape: tuple[int, ...]) -> None:
    for A in (dominant(dtype), hermitian(np.full(N, 20.0), dtype).tocsc()):
        b = numbers(shape, dtype)
        s = caracal.schur(A, KEPT)
        assert (s.results["solved_columns"], s.results["failed_index"]) == (0, -1)
        assert_close(s.matrix, complement(A, KEPT))
        x_kept = np.linalg.solve(s.matrix, s.condense(b))
        assert_close(s.expand(x_kept, b), np.linalg.solve(dense(A), b))


@pytest.mark.parametrize("kept", [[], [7], list(range(N))[::-1]])
def test_any_number_may_be_kept(kept: list[int]) -> None:
    A, x = dominant(), numbers(N)
    s = caracal.schur(A, kept)
    assert s.matrix.shape == (len(kept), len(kept))
    assert_close(s.condense(A @ x), s.matrix @ x[kept])
    assert_close(s.expand(x[kept], A @ x), x)


def test_a_sparse_b_gives_dense_results() -> None:
    A = dominant()
    s = caracal.schur(A, np.array(KEPT, "uint8"))
    assert_close(s.condense(A[:, KEPT]), s.matrix)


def test_refactor_takes_values_and_matrices() -> None:
    A = dominant()
    with caracal.schur(A, KEPT, ordering="amd") as s:
        first = s.matrix
        s.refactor(2 * A.data)
        assert_close(s.matrix, 2 * first)
        grown = A + scipy.sparse.coo_array(([1j], ([0], [N - 1])), A.shape)
        s.refactor(grown)
        assert s.dtype == "complex128"
    assert_close(s.matrix, complement(grown, KEPT))
    with pytest.raises(caracal.CaracalError, match="closed"):
        s.condense(numbers(N))


def test_only_the_interior_must_be_regular() -> None:
    floating = path_laplacian(N)
    s = caracal.schur(floating, [0, N - 1], factorization="cholesky")
    assert np.abs(s.matrix.sum(axis=1)).max() < 1e-13
    with pytest.raises(caracal.SingularError, match="the interior") as caught:
        caracal.schur(scipy.sparse.block_diag([floating, floating]), [0])
    assert caught.value.inertia is None
    with pytest.raises(caracal.NotDefiniteError):
        s.refactor(-floating)
    with pytest.raises(caracal.CaracalError, match="no complement"):
        _ = s.matrix


@pytest.mark.parametrize("kept", [[1, 1], [N], [-1], [2**32], [0.5], [[1]], [True], 3])
def test_a_bad_list_is_refused(kept: object) -> None:
    with pytest.raises(caracal.InvalidInputError, match="kept"):
        caracal.schur(dominant(), kept)


def test_bad_operands_are_refused() -> None:
    s = caracal.schur(dominant(), KEPT)
    with pytest.raises(caracal.InvalidInputError, match="shape"):
        s.condense(numbers(N + 1))
    with pytest.raises(caracal.InvalidInputError, match="x_kept"):
        s.expand(numbers((len(KEPT), 2)), numbers(N))
    with pytest.raises(TypeError, match="complex128"):
        s.condense(numbers(N, "complex128"))
    with pytest.raises(TypeError, match="copied"):
        copy.copy(s)


@pytest.mark.parametrize("dtype", ["float64", "complex64"])
def test_arrays_stay_on_their_device(kind: Kind, dtype: str) -> None:  # noqa: F811
    A, x = dominant(dtype), numbers((N, 3), dtype)
    s = caracal.schur(kind.put(A), kind.put(np.array(KEPT)))
    assert s.results["backend"] == kind.backend
    s.refactor(kind.put(2 * A.data))
    assert_close(kind.get(s.matrix), complement(2 * A, KEPT))
    b = kind.put(2 * A @ x)
    assert_close(kind.get(s.condense(b)), kind.get(s.matrix) @ x[KEPT])
    assert_close(kind.get(s.expand(kind.put(x[KEPT]), b)), x)
    assert_close(kind.get(s.expand(x[KEPT, 0], b[:, 0])), x[:, 0])


def test_gradients_are_refused() -> None:
    torch = pytest.importorskip("torch")
    A = torch.tensor(dense(dominant()))
    s = caracal.schur(A, KEPT)
    with pytest.raises(caracal.InvalidInputError, match="gradient"):
        s.condense(A[0].clone().requires_grad_())
    with pytest.raises(caracal.InvalidInputError, match="gradient"):
        caracal.schur(A.requires_grad_(), KEPT)
