"""The same calls, made of SciPy and of Caracal, give the same kinds of results."""

import inspect
from collections.abc import Callable

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg

import caracal
from systems import VALUE_TYPES, Array, assert_close, assert_factors, dense, numbers, unsymmetric

pytestmark = pytest.mark.filterwarnings("ignore::scipy.sparse.SparseEfficiencyWarning")

CLASSES = [
    getattr(scipy.sparse, f"{name}_{kind}")
    for name in ("csr", "csc", "coo", "bsr", "dia", "dok", "lil")
    for kind in ("array", "matrix")
]
NUMBER_TYPES = [*VALUE_TYPES, "int8", "int16", "int32", "int64", "uint64"]
N = 40


def assert_same_spsolve(A: Array, b: Array, permc_spec: str | None = None) -> None:
    x = caracal.spsolve(A, b, permc_spec, use_umfpack=False)
    expected = scipy.sparse.linalg.spsolve(A, b, permc_spec, use_umfpack=False)
    assert type(x) is type(expected)
    assert_close(x, expected)


@pytest.mark.parametrize("name", ["spsolve", "splu", "factorized"])
def test_arguments_have_scipys_names_and_order(name: str) -> None:
    ours = list(inspect.signature(getattr(caracal, name)).parameters)
    assert ours[:-1] == list(inspect.signature(getattr(scipy.sparse.linalg, name)).parameters)


@pytest.mark.parametrize("convert", [*CLASSES, dense])
def test_every_format(convert: Callable[[Array], Array]) -> None:
    A = convert(unsymmetric())
    assert_same_spsolve(A, numbers(N))
    X = caracal.spsolve(A, scipy.sparse.csc_array(np.eye(N, 3)))
    assert X.format == ("csr" if getattr(A, "format", None) == "csr" else "csc")
    assert_close(X, np.linalg.inv(dense(A))[:, :3])
    assert_close(caracal.splu(A).solve(numbers(N)), np.linalg.solve(dense(A), numbers(N)))


@pytest.mark.parametrize("matrix_type", NUMBER_TYPES)
def test_types_of_spsolve(matrix_type: str) -> None:
    for b_type in [*NUMBER_TYPES, "bool"]:
        assert_same_spsolve(unsymmetric(N, matrix_type), numbers(N, b_type))


@pytest.mark.parametrize("matrix_type", NUMBER_TYPES)
def test_types_of_solve(matrix_type: str) -> None:
    A = unsymmetric(N, matrix_type)
    ours, theirs = caracal.splu(A), scipy.sparse.linalg.splu(A)
    assert_close(ours.solve([1.5] * N), theirs.solve(np.full(N, 1.5, "float32")))
    for b_type in NUMBER_TYPES:
        b = numbers(N, b_type)
        try:
            expected = theirs.solve(b)
        except TypeError:
            with pytest.raises(TypeError, match=b_type):
                ours.solve(b)
        else:
            assert_close(ours.solve(b), expected)


DENSE_SIDES = {
    "vector": numbers(N),
    "column": numbers((N, 1)),
    "by_rows": numbers((N, 5)),
    "by_columns": numbers((5, N)).T,
    "many": numbers((N, 70)),
    "none": numbers((N, 0)),
    "strided": numbers((2 * N, 6))[::2, ::3],
    "reversed": numbers(N)[::-1],
    "broadcast": np.broadcast_to(2.0, (N, 3)),
    "byte_swapped": numbers(N).astype(">f8"),
    "unaligned": np.frombuffer(b"\0" + numbers(N).tobytes(), offset=1),
}


@pytest.mark.parametrize("name", DENSE_SIDES)
def test_dense_right_hand_sides(name: str) -> None:
    A, b = unsymmetric(), DENSE_SIDES[name]
    assert_same_spsolve(A, b)
    assert_close(caracal.splu(A).solve(b), scipy.sparse.linalg.splu(A).solve(b))


def test_factorized() -> None:
    A, b = unsymmetric().tocsc(), numbers((N, 2))
    assert_close(caracal.factorized(A, ordering="amd")(b), scipy.sparse.linalg.factorized(A)(b))


@pytest.mark.parametrize("dtype", VALUE_TYPES)
@pytest.mark.parametrize("name", ["csr", "csc", "coo"])
@pytest.mark.parametrize(("columns", "width"), [(0, 9), (1, 9), (7, 9), (7, 3)])
def test_a_sparse_solution_stores_no_zeros(
    dtype: str, name: str, columns: int, width: int, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("caracal._lu._BLOCK_ENTRIES", width * N)
    A = scipy.sparse.block_diag([unsymmetric(N // 2, dtype)] * 2)
    B = scipy.sparse.csr_array(np.eye(N, columns, -18, dtype)).asformat(name)
    stored = B.data.copy()
    X = caracal.splu(A).solve(B, "H")
    expected = np.linalg.solve(dense(A).conj().T, dense(B))
    assert_close(X, expected)
    X.check_format()
    assert X.nnz == np.count_nonzero(expected) <= N // 2 * columns
    assert np.array_equal(B.data, stored)


def test_lists() -> None:
    assert_same_spsolve([[4, 1], [2, 3]], [6, 8])


@pytest.mark.parametrize("convert", CLASSES)
@pytest.mark.parametrize("columns", [1, 4])
def test_sparse_right_hand_sides(convert: Callable[[Array], Array], columns: int) -> None:
    for A in (unsymmetric(), scipy.sparse.csc_matrix(unsymmetric())):
        assert_same_spsolve(A, convert(np.eye(N, columns)))


def test_a_sparse_solution_is_made_in_blocks(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("caracal._lu._BLOCK_ENTRIES", 7 * N)
    assert_same_spsolve(unsymmetric(), unsymmetric().T)
    diagonal = scipy.sparse.identity(N, format="csc")
    assert caracal.spsolve(2 * diagonal, diagonal).nnz == N


@pytest.mark.parametrize("dtype", VALUE_TYPES)
@pytest.mark.parametrize("trans", ["N", "T", "H", "t"])
def test_transposes(dtype: str, trans: str) -> None:
    A, b = unsymmetric(N, dtype), numbers((N, 3), dtype)
    assert_close(caracal.splu(A).solve(b, trans), scipy.sparse.linalg.splu(A).solve(b, trans))


@pytest.mark.parametrize("dtype", VALUE_TYPES)
def test_factors(dtype: str) -> None:
    scales = scipy.sparse.diags(np.geomspace(1, 30, N).astype(dtype))
    A = scales @ unsymmetric(N, dtype) @ scales
    ours, theirs = caracal.splu(A), scipy.sparse.linalg.splu(A)
    for lu in (ours, theirs):
        assert_factors(A, lu.L, lu.U, lu.perm_r, lu.perm_c)
    assert ours.shape == theirs.shape
    assert A.nnz < ours.nnz < N * N
    assert ours.L.format == ours.U.format == theirs.L.format
    assert ours.perm_r.dtype == ours.perm_c.dtype == theirs.perm_r.dtype


@pytest.mark.parametrize(
    ("permc_spec", "ordering"),
    [("NATURAL", "natural"), ("colamd", "colamd"), ("MMD_ATA", "colamd"), ("MMD_AT_PLUS_A", "amd")],
)
def test_superlus_keywords(permc_spec: str, ordering: str) -> None:
    A = unsymmetric()
    assert_same_spsolve(A, numbers(N), permc_spec)
    assert caracal.splu(A, permc_spec, 0.1, 1, 10).results["ordering"] == ordering
    options = {"ColPerm": permc_spec, "Equil": False}
    assert caracal.splu(A, options=options).results["ordering"] == ordering


def test_natural_keeps_the_columns() -> None:
    A = scipy.sparse.csc_array([[4.0, 0, 1, 0], [0, 4, 0, 1], [1, 0, 4, 1], [0, 1, 1, 4]])
    lu = caracal.splu(A, "NATURAL")
    assert list(lu.perm_c) == list(lu.perm_r) == [0, 1, 2, 3]
    assert_close(lu.L @ lu.U, A)
    lu = caracal.splu(unsymmetric(), "NATURAL")
    assert list(lu.perm_c) == list(range(lu.shape[0]))
    assert_factors(unsymmetric(), lu.L, lu.U, lu.perm_r, lu.perm_c)


def with_repeats(name: str, repeats: Array) -> Array:
    """[[sum(repeats), 1], [0, 1]], with the 1 of the first row stored amid the repeats."""
    values = np.append(np.insert(repeats, 1, 1), repeats.dtype.type(1))
    columns = np.append(np.insert(np.zeros(len(repeats), int), 1, 1), 1)
    start = [0, len(values) - 1, len(values)]
    if name == "bsr":
        return scipy.sparse.bsr_array((values[:, None, None], columns, start))
    A = scipy.sparse.csr_array((values, columns, start))
    return {"csr": A, "csc": A.T, "coo": A.tocoo()}[name]


@pytest.mark.parametrize("name", ["coo", "csr", "csc", "bsr"])
@pytest.mark.parametrize(
    "repeats",
    [
        np.array([True, True, True]),
        np.array([100, 100], "int8"),
        np.array([200, 58], "uint8"),
        np.array([2**62, 3, -(2**62)], "int64"),
        np.array([2**63, 2**63, 3], "uint64"),
        np.array([1e8, 1, -1e8, 2], "float32"),
        np.array([1e8, 1, -1e8, 2j], "complex64"),
        np.array([1e20, *[1] * 40, -1e20, 2], "float64"),
    ],
    ids=lambda repeats: str(repeats.dtype),
)
def test_a_matrix_means_what_toarray_shows(name: str, repeats: Array) -> None:
    A, b = with_repeats(name, repeats), np.array([3, 1], "float32")
    stored = A.data.copy()
    x = np.linalg.solve(A.toarray().astype(complex), b)
    solutions = [caracal.spsolve(A, b), caracal.spsolve(A, b.astype(complex))]
    lu = caracal.splu(A)
    solutions.append(lu.solve(b))
    for values in (A, A.data.ravel()):
        lu.refactor(np.ones(A.data.size))
        lu.refactor(values)
        solutions.append(lu.solve(b))
    assert np.allclose(solutions, x, rtol=1e-5, atol=0)
    assert np.array_equal(A.data, stored)


def test_a_sparse_b_means_what_toarray_shows() -> None:
    b = with_repeats("coo", np.array([True, True]))
    assert_close(caracal.spsolve(np.eye(2), b), b.toarray().astype(float))


def test_values_of_blocks_come_in_the_order_of_data() -> None:
    A, b = unsymmetric().tobsr((2, 2)), numbers(40)
    lu = caracal.splu(A)
    lu.refactor(A.data.ravel())
    assert_close(A @ lu.solve(b), b)


def test_padding_of_diagonals_is_no_entry() -> None:
    A = scipy.sparse.dia_array(([[np.nan, 1, np.nan], [4, 3, np.nan]], [1, 0]), shape=(2, 2))
    assert_close(caracal.spsolve(A, [6, 6]), [1.0, 2.0])


def test_a_solver_preconditions_scipys_gmres() -> None:
    A, b = unsymmetric(), numbers(N)
    M = scipy.sparse.linalg.LinearOperator(A.shape, caracal.splu(A).solve)
    x, failure = scipy.sparse.linalg.gmres(A, b, M=M, restart=1, maxiter=1)
    assert not failure
    assert_close(A @ x, b)
