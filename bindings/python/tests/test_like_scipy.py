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


@pytest.mark.parametrize("name", ["spsolve", "splu"])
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


def test_a_solver_preconditions_scipys_gmres() -> None:
    A, b = unsymmetric(), numbers(N)
    M = scipy.sparse.linalg.LinearOperator(A.shape, caracal.splu(A).solve)
    x, failure = scipy.sparse.linalg.gmres(A, b, M=M, restart=1, maxiter=1)
    assert not failure
    assert_close(A @ x, b)
