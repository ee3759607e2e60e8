"""`splu_batch` with SciPy's arrays."""

import copy
import gc
import pickle
import weakref
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse

import caracal
from systems import (
    VALUE_TYPES,
    Array,
    assert_close,
    hermitian,
    members_like,
    numbers,
    path_laplacian,
    solve_each,
    unsymmetric,
)

K, N = 5, 40


@pytest.mark.parametrize("dtype", VALUE_TYPES)
@pytest.mark.parametrize("format", ["csr", "csc", "coo"])
def test_types_formats_and_shapes(format: str, dtype: str) -> None:
    A = unsymmetric(N, dtype).asformat(format)
    values = members_like(A, K)
    batch = caracal.splu_batch(A, values)
    assert (batch.shape, batch.dtype) == ((K, N, N), np.dtype(dtype))
    for shape in ((K, N), (K, N, 1), (K, N, 3), (K, N, 0)):
        b = numbers(shape, dtype)
        for trans in "NTH":
            assert_close(batch.solve(b, trans), solve_each(A, values, b, trans))
    assert batch.statuses == batch.messages == ["ok"] * K


def test_refactor_analyzes_only_for_another_count_or_type(calls: Counter[str]) -> None:
    A, b = unsymmetric(), numbers((K, N))
    values = members_like(A, K)
    batch = caracal.splu_batch(A, values)
    for new, analyses in ((values[::-1], 1), (values[:2], 2), (1j * values[:2], 3), (values, 4)):
        batch.refactor(new)
        assert_close(batch.solve(b[: len(new)]), solve_each(A, new, b[: len(new)]))
        assert calls["analyze"] == analyses
    assert (batch.backward_errors < 1e-15).all()
    assert [batch.results[name] for name in ("members", "plans", "failed_index")] == [K, 1, -1]


def test_strided_arrays_and_lists_are_read_and_left_alone() -> None:
    A = unsymmetric()
    values, b = np.asfortranarray(members_like(A, 2 * K))[::2], numbers((3, N, K)).T[:, ::-1]
    expected = solve_each(A, values, b)
    values.flags.writeable = b.flags.writeable = False
    assert_close(caracal.splu_batch(A, values).solve(b), expected)
    assert_close(caracal.splu_batch(A.toarray(), values.tolist()).solve(b.tolist()), expected)
    same = np.broadcast_to(b[0], b.shape)
    assert_close(caracal.splu_batch(A, values).solve(same), solve_each(A, values, same))


def test_the_values_give_the_type() -> None:
    A = scipy.sparse.coo_array(([1j, 2, 3], ([0, 1, 1], [0, 1, 1])))
    for given, dtype, x in (("bool", "float32", 1), ("int64", "float64", 0.5)):
        batch = caracal.splu_batch(A, np.ones((2, 3), given))
        assert_close(batch.solve(np.ones((2, 2), "int8")), np.array([[1, x]] * 2, dtype))
        with pytest.raises(TypeError, match="cannot take"):
            batch.solve(np.ones((2, 2), complex))


def test_spare_room_after_the_entries() -> None:
    A = scipy.sparse.csr_array(np.diag([1.0, 2]))
    A.data, A.indices = np.append(A.data, 0), np.append(A.indices, A.indices[:1])
    batch = caracal.splu_batch(A, [[1, 2, np.nan], [4, 8, np.nan]])
    assert_close(batch.solve(np.ones((2, 2))), [[1, 0.5], [0.25, 0.125]])


@pytest.mark.parametrize("model", [True, 1.0, 0.0, np.nan])
def test_a_mere_pattern_leaves_the_pivots_to_a_member(model: float) -> None:
    A, b = unsymmetric(), numbers((K, N))
    values = members_like(A, K)
    pattern = scipy.sparse.csr_array((np.full(A.nnz, model), A.indices, A.indptr))
    batch = caracal.splu_batch(pattern, values)
    first = scipy.sparse.csr_array((values[0], A.indices, A.indptr))
    assert np.array_equal(batch.solve(b), caracal.splu_batch(first, values).solve(b))


def test_a_model_that_the_options_refuse_is_passed_over() -> None:
    A = hermitian(np.full(N, 13.0))
    values = np.outer([1, 2], A.data)
    A.data = numbers(A.nnz)
    assert caracal.splu_batch(A, values, factorization="ldl").statuses == ["ok", "ok"]


def test_empty_batches() -> None:
    A = unsymmetric()
    batch = caracal.splu_batch(A, np.empty((0, A.nnz)))
    assert batch.solve(np.empty((0, N, 2))).shape == (0, N, 2)
    assert not (batch.statuses or batch.messages or batch.inertia or len(batch.backward_errors))
    batch = caracal.splu_batch(scipy.sparse.csr_array((0, 0)), np.empty((2, 0)))
    assert batch.solve(np.empty((2, 0))).shape == (2, 0)


@pytest.mark.parametrize("shape", [(K, N), (K, N, 2)])
def test_failed_members_cost_only_themselves(shape: tuple[int, ...]) -> None:
    A, b = unsymmetric(), numbers(shape)
    values = members_like(A, K)
    expected = solve_each(A, values, b)
    values[0], values[3, 7] = 0, np.inf
    batch = caracal.splu_batch(A, values)
    assert batch.statuses == ["singular", "ok", "ok", "not_finite", "ok"]
    b[4, 0] = np.nan
    with pytest.raises(caracal.SingularError, match=r"3 of 5 .* Member 0") as caught:
        batch.solve(b)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert error.statuses == ["singular", "ok", "ok", "not_finite", "not_finite"]
        assert (error.status, error.inertia, error.x.shape) == ("singular", None, shape)
        assert_close(error.x[1:3], expected[1:3])
        assert np.isnan(error.x[[0, 3, 4]]).all()
    assert batch.statuses == caught.value.statuses
    assert "not finite" in batch.messages[3]
    assert list(batch.backward_errors < 1e-15) == [False, True, True, False, False]
    assert batch.results["failed_members"] == 3
    assert batch.results["failed_index"] == caught.value.index
    batch.refactor(members_like(A, K))
    assert_close(batch.solve(numbers(shape)), expected)


def test_the_error_is_that_of_a_single_solve() -> None:
    A, b = path_laplacian(N), numbers((2, N))
    regular = (A + scipy.sparse.identity(N)).data
    with pytest.raises(caracal.CaracalError) as single:
        caracal.splu(A).solve(b[1])
    with pytest.raises(type(single.value)) as caught:
        caracal.splu_batch(A, [regular, A.data]).solve(b)
    assert caught.value.statuses == ["ok", single.value.status]
    assert single.value.statuses is None
    for count in (1, 2):
        batch = caracal.splu_batch(A, [-regular] * count, factorization="cholesky")
        with pytest.raises(caracal.NotDefiniteError) as refused:
            batch.solve(b[:count])
        assert refused.value.statuses == ["not_definite"] * count


def test_an_error_does_not_keep_the_factors() -> None:
    batch = caracal.splu_batch(np.eye(2), [[1.0, 0]])
    solver = weakref.ref(batch._members._solver)
    gc.disable()
    try:
        with pytest.raises(caracal.SingularError):
            batch.solve([[1, 1]])
        del batch
        assert solver() is None
    finally:
        gc.enable()


def test_inertia() -> None:
    A = hermitian(np.full(N, 13.0))
    mixed = hermitian(13.0 * np.resize([1, -1, -1, -1], N))
    batch = caracal.splu_batch(A, [A.data, mixed.data, np.nan * A.data])
    assert batch.inertia == [caracal.Inertia(N, 0, 0), caracal.Inertia(10, 30, 0), None]
    assert caracal.splu_batch(unsymmetric(), [unsymmetric().data]).inertia == [None]


def test_calls_that_fail_as_a_whole() -> None:
    A, b = unsymmetric(), numbers((K, N))
    values = members_like(A, K)
    batch = caracal.splu_batch(A, values)
    for wrong in (values[0], values[:, 1:], values[..., None], scipy.sparse.csr_array(values)):
        with pytest.raises(caracal.InvalidInputError, match="the values must"):
            batch.refactor(wrong)
    for wrong in (b[0], b[1:], b.T, b[..., None, None], scipy.sparse.csr_array(b)):
        with pytest.raises(caracal.InvalidInputError, match="b must"):
            batch.solve(wrong)
    assert_close(batch.solve(b), solve_each(A, values, b))
    with pytest.raises(caracal.SingularError) as caught:
        caracal.splu_batch([[1, 2], [0, 0]], np.ones((K, 2)))
    assert (caught.value.status, caught.value.statuses) == ("structurally_singular", None)
    with pytest.raises(caracal.InvalidInputError, match="square"):
        caracal.splu_batch(np.ones((1, 2)), np.ones((K, 2)))
    with pytest.raises(caracal.InvalidInputError, match="always block"):
        caracal.splu_batch(A, values, asynchronous=True)


def test_solves_fail_after_a_refactor_that_has_failed_as_a_whole() -> None:
    A = unsymmetric()
    batch = caracal.splu_batch(A, members_like(A, K), backend="cpu")
    batch.set(devices=[0, 1])
    with pytest.raises(caracal.CaracalError, match="one device"):
        batch.refactor(members_like(A, 2))
    with pytest.raises(caracal.CaracalError) as caught:
        batch.solve(numbers((2, N)))
    assert (caught.value.status, caught.value.statuses) == ("out_of_order", None)


def test_parts() -> None:
    A, b = unsymmetric(), numbers((200, N))
    values = members_like(A, 200)
    batch = caracal.splu_batch(A, values, backend="cpu", memory_limit="400KiB")
    assert batch.results["parts"] != 1
    assert_close(batch.solve(b), solve_each(A, values, b))


def test_copies_and_closing() -> None:
    A, b = unsymmetric(), numbers((K, N))
    values = members_like(A, K)
    with caracal.splu_batch(A, values, ordering="natural") as batch:
        x, entries = batch.solve(b), batch.results["lu_entries"]
        values[:] = A.data[:] = 0
        twins = [copy.copy(batch), copy.deepcopy(batch)]
        batch.refactor(values)
        assert copy.copy(batch).statuses == ["singular"] * K
        with pytest.raises(TypeError, match="pickled"):
            pickle.dumps(batch)
    for twin in twins:
        assert np.array_equal(twin.solve(b), x)
        assert twin.results["lu_entries"] == entries
    for use in (lambda: batch.solve(b), lambda: batch.statuses, lambda: copy.copy(batch)):
        with pytest.raises(caracal.CaracalError, match="closed"):
            use()


def test_each_thread_gets_its_own_statuses() -> None:
    A = unsymmetric()
    batch = caracal.splu_batch(A, members_like(A, K))

    def failed_member(member: int) -> int:
        b: Array = numbers((K, N))
        b[member, 0] = np.nan
        with pytest.raises(caracal.InvalidInputError) as caught:
            batch.solve(b)
        return (caught.value.statuses or []).index("not_finite")

    members = [*range(K)] * 10
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(failed_member, members)) == members
