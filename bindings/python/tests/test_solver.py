"""What Caracal adds to SciPy's calls: refactoring, options, results, exceptions and threads."""

import contextlib
import copy
import ctypes
import gc
import os
import pickle
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import scipy.sparse

import caracal
from caracal import _library
from caracal._packages import Gpu
from caracal._solver import Solver
from systems import (
    VALUE_TYPES,
    Array,
    assert_close,
    assert_factors,
    hermitian,
    numbers,
    path_laplacian,
    unsymmetric,
)


def with_duplicates() -> Array:
    """[[4, 1], [2, 3]], unsorted."""
    return scipy.sparse.csr_array(([1.0, 1, 3, 3, 2], [1, 0, 0, 1, 0], [0, 3, 5]))


def test_nothing_of_the_callers_changes() -> None:
    A, b = with_duplicates(), np.array([6.0, 8.0])
    before = pickle.dumps((A, b))
    assert_close(caracal.spsolve(A, b), [1.0, 2.0])
    lu = caracal.splu(A)
    lu.refactor(A)
    assert_close(lu.solve(b), [1.0, 2.0])
    assert pickle.dumps((A, b)) == before


def test_the_callers_matrix_may_change_afterwards() -> None:
    A = with_duplicates()
    lu = caracal.splu(A)
    A.data[:] = 0
    A.indices[:] = 0
    assert_close(lu.solve([6, 8]), [1.0, 2.0])
    A.data[:], A.indices[:] = [1, 0, 0, 2, 0], [1, 0, 0, 0, 1]
    lu.refactor(A)
    assert_close(lu.solve([6, 8]), [4.0, 6.0])


@pytest.mark.parametrize("name", ["csr", "csc", "coo", "lil"])
def test_refactor_takes_a_matrix(name: str) -> None:
    A, b = unsymmetric(), numbers(40)
    lu = caracal.splu(A.asformat(name))
    assert_factors(A, lu.L, lu.U, lu.perm_r, lu.perm_c)
    analyze_ms = lu.results["analyze_ms"]
    A.data *= numbers(A.nnz, seed=5)
    lu.refactor(A.asformat(name))
    assert_close(A @ lu.solve(b), b)
    assert_factors(A, lu.L, lu.U, lu.perm_r, lu.perm_c)
    assert lu.results["analyze_ms"] == analyze_ms


def test_refactor_takes_values_of_any_type() -> None:
    A = with_duplicates()
    lu = caracal.splu(A)
    lu.refactor(2j * A.data)
    assert_close(lu.solve([6, 8]), [-0.5j, -1j])
    lu.refactor([0, 1, 1, 4, 0])
    assert_close(lu.solve([6, 8]), [3.0, 2.0])


def test_refactor_pivots_again() -> None:
    lu = caracal.splu(scipy.sparse.csr_array([[4.0, 1], [1, 3]]))
    lu.refactor([1e-20, 1, 1, 1e-20])
    assert_close(lu.solve([2, 1]), [1.0, 2.0])


def test_refactor_refuses_another_size() -> None:
    A = unsymmetric()
    lu = caracal.splu(A)
    for other in (unsymmetric(41), A[:, 1:], A.data[1:], 1.0):
        with pytest.raises(caracal.InvalidInputError):
            lu.refactor(other)
    assert_close(A @ lu.solve(numbers(40)), numbers(40))


def test_a_failed_refactor_leaves_no_factors() -> None:
    lu = caracal.splu([[4, 1], [2, 3]])
    assert lu.U.nnz == 3
    with pytest.raises(caracal.SingularError):
        lu.refactor([1, 2, 2, 4])
    with pytest.raises(caracal.CaracalError) as caught:
        lu.solve([1, 1])
    assert caught.value.status == "out_of_order"
    with pytest.raises(caracal.CaracalError):
        _ = lu.U
    lu.refactor([4, 1, 2, 3])
    assert_close(lu.solve([6, 8]), [1.0, 2.0])


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
def test_copies_are_independent(duplicate: Callable[[caracal.LU], caracal.LU]) -> None:
    A, b = unsymmetric(), numbers(40)
    values = A.data.copy()
    lu = caracal.splu(A, ordering="amd")
    x = lu.solve(b)
    lu.L.data[:] = 0
    A.data[:] = 0
    twin = duplicate(lu)
    lu.refactor(2j * values)
    lu.set(tolerance=1e-30)
    assert np.array_equal(twin.solve(b), x)
    assert twin.results["ordering"] == "amd"
    assert_factors(unsymmetric(), twin.L, twin.U, twin.perm_r, twin.perm_c)
    lu.set(tolerance=1e-14)
    twin.refactor(4 * values)
    assert_close(lu.solve(b), x / 2j)
    lu.close()
    assert_close(duplicate(twin).solve(b), x / 4)
    with pytest.raises(caracal.CaracalError, match="closed"):
        duplicate(lu)


def test_a_copy_of_a_failure_has_no_factors() -> None:
    lu = caracal.splu([[4, 1], [2, 3]])
    with pytest.raises(caracal.SingularError):
        lu.refactor([1, 2, 2, 4])
    twin = copy.copy(lu)
    with pytest.raises(caracal.CaracalError) as caught:
        twin.solve([1, 1])
    assert caught.value.status == "out_of_order"
    twin.refactor([4, 1, 2, 3])
    assert_close(twin.solve([6, 8]), [1.0, 2.0])


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_pickling_is_refused(protocol: int) -> None:
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(caracal.splu([[2]]), protocol)


def test_wide_indices_and_spare_room() -> None:
    A = with_duplicates()
    A.indices = np.append(A.indices, 99).astype("int64")
    A.data = np.append(A.data, np.nan)
    assert_close(caracal.spsolve(A, [6, 8]), [1.0, 2.0])
    A.indptr[-1] = 1000
    with pytest.raises(caracal.InvalidInputError, match="lengths"):
        caracal.splu(A)


def test_no_rows() -> None:
    lu = caracal.splu(scipy.sparse.csr_array((0, 0)))
    assert lu.solve(np.empty(0)).shape == lu.perm_r.shape == (0,)
    assert lu.L.shape == copy.copy(lu).L.shape == (0, 0)


def test_options_and_results(tmp_path: Path) -> None:
    assert {"backend", "ordering", "tolerance"} <= set(caracal.option_names())
    A = unsymmetric()
    lu = caracal.splu(A, ordering="nd", matching=True, threads=1, trace=tmp_path / "trace.json")
    lu.solve(numbers(40))
    wanted = {"status": "ok", "ordering": "nd", "matching": "on", "rows": 40, "nnz": A.nnz}
    assert wanted.items() <= lu.results.items()
    assert float(lu.results["backward_error"]) <= 1e-14
    assert (tmp_path / "trace.json").exists()
    assert caracal.splu(A, backend="cpu", devices=[0, 1]).results["devices"] == 2
    assert caracal.splu(A, matching=np.False_).results["matching"] == "off"


@pytest.mark.parametrize(
    "keywords", [{"colour": "red"}, {"ordering": "best"}, {"asynchronous": True}, {"permc_spec": 1}]
)
def test_bad_options_are_named(keywords: dict[str, Any]) -> None:
    with pytest.raises(ValueError, match=next(iter(keywords))):
        caracal.splu(unsymmetric(), **keywords)


@pytest.mark.parametrize("trace", [None, False, True])
def test_a_trace_needs_a_path(trace: bool, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ValueError, match="trace"):
        caracal.splu(unsymmetric(), trace=trace)
    caracal.splu(unsymmetric(), trace="")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("A", "b", "kind", "status"),
    [
        ([[1, 2], [2, 4]], [1, 1], np.linalg.LinAlgError, "singular"),
        ([[1, 2], [0, 0]], [1, 1], caracal.SingularError, "structurally_singular"),
        ([[np.nan, 1], [1, 2]], [1, 1], ValueError, "not_finite"),
        ([[2, 1], [1, 2]], [1, np.inf], ValueError, "not_finite"),
        ([[1, 2, 3], [4, 5, 6]], [1, 1], ValueError, "invalid_input"),
        ([[2, 1], [1, 2]], [1, 1, 1], ValueError, "invalid_input"),
        ([[2, 1], [1, 2]], np.ones((2, 1, 1)), ValueError, "invalid_input"),
        (None, [1], ValueError, "invalid_input"),
    ],
)
def test_statuses_become_exceptions(A: Array, b: Array, kind: type, status: str) -> None:
    with pytest.raises(caracal.CaracalError) as caught:
        caracal.spsolve(A, b)
    assert isinstance(caught.value, kind)
    assert caught.value.status == status


def test_an_exception_names_the_row() -> None:
    with pytest.raises(RuntimeError, match="1") as caught:
        caracal.splu([[1, 0, 2], [0, 0, 0], [3, 0, 4]])
    assert pickle.loads(pickle.dumps(caught.value)).index == 1


@pytest.mark.parametrize("dtype", ["longdouble", "object", "U3"])
def test_other_types_are_refused(dtype: str) -> None:
    with pytest.raises(TypeError, match="Caracal takes"):
        caracal.spsolve(unsymmetric(), np.ones(40, dtype))


def test_a_nearly_singular_system_is_no_success() -> None:
    with pytest.raises(np.linalg.LinAlgError):
        caracal.spsolve(path_laplacian(200), np.ones(200))


@pytest.mark.parametrize("b", [numbers(40), numbers((40, 2)), scipy.sparse.csr_array(np.eye(40))])
def test_a_doubtful_solution_comes_with_its_exception(b: Array) -> None:
    lu = caracal.splu(unsymmetric())
    good = lu.solve(b)
    lu.set(tolerance=1e-30)
    with pytest.raises(caracal.DoubtfulError) as caught:
        lu.solve(b)
    assert caught.value.status == "inaccurate"
    assert_close(pickle.loads(pickle.dumps(caught.value)).x, good)


@pytest.mark.parametrize("b", [np.ones(200), scipy.sparse.csr_array(np.ones((200, 2)))])
def test_a_caught_doubt_frees_the_factors_without_the_collector(b: Array) -> None:
    lu = caracal.splu(path_laplacian(200))
    solver = weakref.ref(lu._solver)
    gc.disable()
    try:
        with contextlib.suppress(caracal.DoubtfulError):
            lu.solve(b)
            pytest.fail("this system has no solution")
        del lu
        assert solver() is None
    finally:
        gc.enable()


def inertia_by_eigenvalues(A: Array) -> caracal.Inertia:
    eigenvalues = np.linalg.eigvalsh(A.toarray().astype("complex128"))
    is_zero = abs(eigenvalues) < 1e-12
    assert np.all(is_zero | (abs(eigenvalues) > 1e-3))
    positive, negative = (np.sum(~is_zero & (sign * eigenvalues > 0)) for sign in (1, -1))
    return caracal.Inertia(int(positive), int(negative), int(is_zero.sum()))


@pytest.mark.parametrize("dtype", VALUE_TYPES)
def test_the_inertia_follows_the_values(dtype: str) -> None:
    lu = caracal.splu(hermitian(np.full(80, 12.0), dtype))
    assert lu.results["factorization"] == "cholesky"
    assert lu.inertia == caracal.Inertia(positive=80, negative=0, zero=0)
    for diagonal in (np.full(80, 1.0), np.full(80, -2.0), np.full(80, 1e-9)):
        A = hermitian(diagonal, dtype)
        lu.refactor(A)
        assert lu.results["factorization"] == "ldl"
        assert lu.inertia == inertia_by_eigenvalues(A)


def test_the_inertia_counts_zero_eigenvalues() -> None:
    A = scipy.sparse.block_diag([path_laplacian(30), -path_laplacian(20)], format="csr")
    assert caracal.splu(A).inertia == inertia_by_eigenvalues(A) == (29, 19, 2)


@pytest.mark.parametrize("stores_zero", [False, True])
def test_the_error_of_a_singular_matrix_has_its_inertia(stores_zero: bool) -> None:
    A = scipy.sparse.csr_array(([2.0, 0.0, -3.0], [0, 1, 2], [0, 1, 2, 3]))
    if not stores_zero:
        A.eliminate_zeros()
    with pytest.raises(caracal.SingularError) as caught:
        caracal.splu(A)
    assert caught.value.status == ("singular" if stores_zero else "structurally_singular")
    for error in (pickle.loads(pickle.dumps(caught.value)), copy.copy(caught.value), caught.value):
        assert (error.inertia, error.status) == ((1, 1, 1), caught.value.status)


def test_only_hermitian_factors_have_an_inertia() -> None:
    A = hermitian(np.full(40, 12.0))
    assert caracal.splu(A, factorization="lu").inertia is None
    assert caracal.splu(A, matching=True).inertia is None
    complex_symmetric = caracal.splu((1 + 1j) * A)
    assert complex_symmetric.results["factorization"] == "ldl"
    assert complex_symmetric.inertia is None
    lu, b = caracal.splu(A), numbers(40)
    assert lu.inertia == (40, 0, 0)
    A.data[1] += 1
    lu.refactor(A)
    assert lu.results["factorization"] == "lu"
    assert lu.inertia is None
    assert_close(A @ lu.solve(b), b)


def test_cholesky_names_the_column_that_is_not_definite() -> None:
    diagonal = np.full(40, 12.0)
    lu = caracal.splu(hermitian(diagonal), factorization="cholesky")
    diagonal[17] = -12
    with pytest.raises(caracal.NotDefiniteError, match="column 17") as caught:
        lu.refactor(hermitian(diagonal))
    assert isinstance(caught.value, np.linalg.LinAlgError)
    assert (caught.value.status, caught.value.index) == ("not_definite", 17)
    assert lu.inertia is None
    with pytest.raises(caracal.InvalidInputError, match="mirror image"):
        caracal.splu(unsymmetric(), factorization="cholesky")


@pytest.mark.parametrize("dtype", VALUE_TYPES)
@pytest.mark.parametrize(("diagonal", "name"), [(12.0, "cholesky"), (1e-9, "ldl")])
def test_symmetric_factors_are_exported_as_l_and_u(dtype: str, diagonal: float, name: str) -> None:
    A = hermitian(np.full(80, diagonal), dtype)
    lu = caracal.splu(A)
    assert_factors(A, lu.L, lu.U, lu.perm_r, lu.perm_c)
    assert lu.results["factorization"] == name


def test_nnz_counts_both_sides_of_symmetric_factors() -> None:
    lu = caracal.splu(path_laplacian(40), ordering="natural")
    assert (lu.results["lu_entries"], lu.nnz) == (40 + 39, 40 + 2 * 39)


@pytest.mark.parametrize("dtype", VALUE_TYPES)
def test_condition_and_determinant(dtype: str) -> None:
    for A in (unsymmetric(41, dtype), -unsymmetric(41, dtype), hermitian(np.ones(40), dtype)):
        lu, exact = caracal.splu(A), A.toarray().astype(complex)
        assert 1 / 3 <= lu.condition() / abs(np.linalg.cond(exact, 1)) <= 1.001
        found = lu.slogdet()
        assert isinstance(found.sign, complex) == (A.dtype.kind == "c")
        assert np.allclose(found, np.linalg.slogdet(exact), atol=1e4 * np.finfo(dtype).eps)


def test_condition_and_determinant_of_singular_matrices() -> None:
    lu = caracal.splu([[4, 1], [2, 3]])
    with pytest.raises(caracal.SingularError):
        lu.refactor([1, 2, 2, 4])
    assert (lu.condition(), lu.slogdet()) == (np.inf, (0, -np.inf))
    lu.refactor([4, 1, 2, 3])
    assert np.allclose(lu.slogdet(), (1, np.log(10)))
    exact = scipy.sparse.diags([-1.0, [1, *[2] * 98, 1], -1], [-1, 0, 1], shape=(100, 100))
    with pytest.raises(caracal.DoubtfulError) as caught:
        caracal.splu(exact).slogdet()
    assert caught.value.x.logabsdet < -20
    assert caracal.splu(exact).condition() > 1e15


def test_with_closes_even_after_an_exception() -> None:
    with pytest.raises(KeyError), caracal.splu([[2]]) as lu:
        assert_close(lu.solve([6]), [3.0])
        raise KeyError
    for call in (lambda: lu.solve([6]), lu.condition, lu.slogdet):
        with pytest.raises(caracal.CaracalError, match="closed"):
            call()


def test_too_little_memory() -> None:
    with pytest.raises(MemoryError, match="memory"):
        caracal.splu(unsymmetric(), memory_limit=100)


def test_closing_and_collecting() -> None:
    lu = caracal.splu(unsymmetric())
    lu.close()
    lu.close()
    with pytest.raises(caracal.CaracalError, match="closed"):
        lu.solve(numbers(40))
    solver = weakref.ref(caracal.splu(unsymmetric())._solver)
    assert solver() is None


def test_a_stream_outlives_its_solver(monkeypatch: pytest.MonkeyPatch) -> None:
    ended = []
    calls = _library.library().calls
    destroy = calls.caracal_destroy

    def note_and_destroy(handle: int) -> None:
        ended.append("solver")
        destroy(handle)

    class Stream:
        def __del__(self) -> None:
            ended.append("stream")

    gc.collect()
    monkeypatch.setattr(calls, "caracal_destroy", note_and_destroy)
    Solver(Gpu(0, Stream(), 0))
    assert ended == ["solver", "stream"]


def test_threads_share_a_factorization() -> None:
    lu = caracal.splu(unsymmetric(300))
    sides = [numbers(300, seed=seed) for seed in range(64)]
    with ThreadPoolExecutor(8) as pool:
        assert np.array_equal(list(pool.map(lu.solve, sides)), list(map(lu.solve, sides)))


def test_other_threads_run_during_a_call(tmp_path: Path) -> None:
    """The factorization cannot end until this thread has opened its trace, which is a pipe."""
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    worker = threading.Thread(target=lambda: caracal.splu(unsymmetric(), trace=pipe))
    worker.start()
    worker.join(0.5)
    assert worker.is_alive()
    assert "traceEvents" in pipe.read_text()
    worker.join()


def test_neither_cupy_nor_torch_is_imported(tmp_path: Path) -> None:
    for name in ("cupy", "cupyx", "torch"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('imported')")
    program = "import caracal; caracal.spsolve([[2]], [1]); caracal.splu([[2]]).L"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_structs_match_the_header(tmp_path: Path) -> None:
    header = Path(__file__).parents[3] / "caracal.h"
    if not header.exists():
        pytest.skip("no caracal.h")
    structs: list[Any] = [_library.Matrix, _library.Dense, _library.Options, _library.Factors]
    structs.append(_library.Relay)
    relay = Path(__file__).parents[1] / "relay.c"
    claims = []
    for struct in structs:
        name = f"caracal_{struct.__name__.lower()}"
        claims.append(f"sizeof({name}) == {ctypes.sizeof(struct)}")
        for field, _ in struct._fields_:
            claims.append(f"offsetof({name}, {field}) == {getattr(struct, field).offset}")
    source = tmp_path / "layout.c"
    source.write_text("".join(f'_Static_assert({claim}, "");\n' for claim in claims))
    subprocess.run(
        ["cc", "-fsyntax-only", "-include", relay, "-include", header, source], check=True
    )
