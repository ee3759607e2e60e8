"""`refactor` of matrices that store other entries than the first one, or in another order."""

import copy
import logging

import numpy as np
import pytest
import scipy.sparse

import caracal
from systems import Array, assert_close, assert_factors, dense, hermitian, numbers, unsymmetric

N = 40


@pytest.fixture(autouse=True)
def keep_the_log(caplog: pytest.LogCaptureFixture) -> None:
    caplog.set_level(logging.INFO, "caracal")


def analyses(caplog: pytest.LogCaptureFixture) -> int:
    return sum(message.startswith("analyze") for message in caplog.messages)


def assert_refactors(lu: caracal.LU, A: Array) -> None:
    lu.refactor(A)
    b = numbers(N)
    assert_close(lu.solve(b), np.linalg.solve(dense(A), b))


def shuffled(A: Array) -> Array:
    """With each entry split in two."""
    A = A.tocoo()
    order = np.random.default_rng(0).permutation(2 * A.nnz) % A.nnz
    return scipy.sparse.coo_array((A.data[order] / 2, (A.row[order], A.col[order])), A.shape)


def with_diagonal(A: Array, offset: int) -> Array:
    return A + scipy.sparse.eye(N, k=offset)


@pytest.mark.parametrize("first", [unsymmetric(), unsymmetric().tocsc(), shuffled(unsymmetric())])
def test_other_orders_and_fewer_entries(first: Array, caplog: pytest.LogCaptureFixture) -> None:
    A = unsymmetric()
    fewer = A.multiply(A > 1.3)
    assert fewer.nnz < A.nnz
    lu = caracal.splu(first)
    product = scipy.sparse.diags(numbers(N)) @ A  # which SciPy leaves unsorted
    for other in (product, A.tocsc(), shuffled(A), 3 * shuffled(A), fewer, 1j * fewer, dense(A), A):
        assert_refactors(lu, other)
    assert analyses(caplog) == 1


def test_entries_that_come_and_go_are_analyzed_once(caplog: pytest.LogCaptureFixture) -> None:
    A = unsymmetric()
    lu = caracal.splu(A)
    for offset in (25, -25, 25, -25):
        assert_refactors(lu, with_diagonal(A, offset))
        assert_refactors(lu, A)
    assert analyses(caplog) == 3


def test_an_unrelated_pattern_replaces_the_old_one() -> None:
    lu, other = caracal.splu(unsymmetric()), hermitian(np.full(N, 12.0))
    assert_refactors(lu, other)
    assert (lu.results["nnz"], lu.inertia) == (other.nnz, (N, 0, 0))
    assert_factors(other, lu.L, lu.U, lu.perm_r, lu.perm_c)


def test_a_vector_keeps_the_order_of_the_first_matrix() -> None:
    A, b = unsymmetric(), numbers(N)
    lu = caracal.splu(A)
    for between in (A.tocsc(), with_diagonal(A, 1), A.T):
        lu.refactor(between)
        lu.refactor(2 * A.data)
        assert_close(2 * A @ lu.solve(b), b)


def test_copies_grow_apart() -> None:
    A, b = unsymmetric(), numbers(N)
    lu = caracal.splu(A)
    before = copy.copy(lu)
    lu.refactor(with_diagonal(A, 1))
    after = copy.copy(lu)
    assert_refactors(lu, A.T)
    assert_close(A @ before.solve(b), b)
    assert_close(with_diagonal(A, 1) @ after.solve(b), b)
    assert_refactors(before, with_diagonal(A, 2))


def test_a_failed_analysis_leaves_no_factors_and_is_made_up_for() -> None:
    A = unsymmetric()
    lu = caracal.splu(A)
    with pytest.raises(caracal.SingularError):
        lu.refactor(scipy.sparse.eye(N, k=1))
    for failed in (lu, copy.copy(lu)):
        with pytest.raises(caracal.CaracalError) as caught:
            failed.solve(numbers(N))
        assert caught.value.status == "out_of_order"
        assert_refactors(failed, A)


def test_duplicates_are_summed_in_their_own_type() -> None:
    lu = caracal.splu([[1, 1], [1, 2]])
    lu.refactor(scipy.sparse.coo_array((np.ones(3, bool), ([0, 1, 0], [0, 1, 0]))))
    assert_close(lu.solve([3, 4]), np.array([3, 4], "float32"))


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [("indices", N, "range"), ("indices", -1, "range"), ("indptr", 99, "decrease")],
)
def test_a_broken_matrix_is_refused(name: str, value: int, cause: str) -> None:
    A, b = unsymmetric(), numbers(N)
    lu = caracal.splu(A)
    getattr(A, name)[1] = value
    with pytest.raises(caracal.InvalidInputError, match=cause):
        lu.refactor(A)
    assert_close(unsymmetric() @ lu.solve(b), b)
