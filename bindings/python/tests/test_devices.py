"""CuPy's and PyTorch's arrays. Each case is skipped without its package or a GPU."""

import contextlib
import copy
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pytest
import scipy.sparse

import caracal
from systems import (
    VALUE_TYPES,
    Array,
    assert_close,
    assert_factors,
    dense,
    members_like,
    numbers,
    solve_each,
    unsymmetric,
)

pytestmark = pytest.mark.filterwarnings("ignore:Sparse .*:UserWarning")

Stream = Any

N = 40
FORMATS = ["csr", "csc", "coo"]
BUSY_CYCLES = 100_000_000


class Torch:
    def __init__(self, device: str) -> None:
        self.torch = pytest.importorskip("torch")
        self.device = device
        self.backend = "gpu" if device == "cuda" else "cpu"
        if device == "cuda" and not self.torch.cuda.is_available():
            pytest.skip("no GPU")

    def put(self, array: Array) -> Array:
        tensor = self.torch.tensor(dense(array))
        if scipy.sparse.issparse(array):
            tensor = tensor.to_sparse(layout=getattr(self.torch, f"sparse_{array.format}"))
        return tensor.to(self.device)

    def get(self, tensor: Array) -> Array:
        assert tensor.device.type == self.device
        return tensor.cpu().to_dense().numpy()

    def format(self, tensor: Array) -> str:
        return str(tensor.layout).removeprefix("torch.sparse_")

    def new_stream(self) -> Stream:
        return self.torch.cuda.stream(self.torch.cuda.Stream())

    def keep_busy(self) -> None:
        self.torch.cuda._sleep(BUSY_CYCLES)


class CuPy:
    backend = "gpu"

    def __init__(self) -> None:
        self.cupy = pytest.importorskip("cupy", reason="no CuPy, which needs a GPU")
        self.sparse = pytest.importorskip("cupyx.scipy.sparse")
        if not self.cupy.is_available():
            pytest.skip("no GPU")

    def put(self, array: Array) -> Array:
        if scipy.sparse.issparse(array):
            return getattr(self.sparse, f"{array.format}_matrix")(array)
        return self.cupy.asarray(array)

    def get(self, array: Array) -> Array:
        return dense(array.get())

    def format(self, array: Array) -> str:
        return str(array.format)

    def new_stream(self) -> Stream:
        return self.cupy.cuda.Stream(non_blocking=True)

    def keep_busy(self) -> None:
        loop = f"for (auto start = clock64(); clock64() - start < {BUSY_CYCLES};);"
        spin = self.cupy.RawKernel(f'extern "C" __global__ void spin() {{ {loop} }}', "spin")
        spin((1,), (1,), ())


Kind = Torch | CuPy


@pytest.fixture(params=["torch_cpu", "torch_cuda", "cupy"])
def kind(request: pytest.FixtureRequest) -> Kind:
    made = CuPy() if request.param == "cupy" else Torch(request.param.removeprefix("torch_"))
    if made.backend == "gpu" and not caracal.has_cuda():
        pytest.skip("built without CUDA")
    return made


@pytest.mark.parametrize("dtype", VALUE_TYPES)
@pytest.mark.parametrize("name", FORMATS)
def test_formats_and_types(kind: Kind, name: str, dtype: str) -> None:
    A, b = unsymmetric(N, dtype).asformat(name), numbers(N, dtype)
    their_A, their_b = kind.put(A), kind.put(b)
    assert_close(kind.get(caracal.spsolve(their_A, their_b)), np.linalg.solve(dense(A), b))
    assert np.array_equal(kind.get(their_A), dense(A))
    assert np.array_equal(kind.get(their_b), b)


def test_converted_duplicates_are_summed_in_their_own_type(kind: Kind) -> None:
    """The matrix is [[1, 0], [1, 1]], with its first entry stored twice."""
    pattern = scipy.sparse.coo_array((np.ones(4), ([0, 1, 1, 0], [0, 0, 1, 0])))
    lu = caracal.splu(pattern)
    lu.refactor(kind.put(np.ones(4, bool)))
    assert_close(lu.solve(np.array([1, 3], "float32")), np.array([1, 2], "float32"))


def test_a_copy_has_its_own_values(kind: Kind) -> None:
    A, b = unsymmetric(), numbers(N)
    lu = caracal.splu(kind.put(A))
    values = kind.put(2 * A.data)
    lu.refactor(values)
    values *= 2
    twin = copy.copy(lu)
    lu.refactor(values)
    assert twin.results["backend"] == kind.backend
    assert_close(2 * A @ kind.get(twin.solve(kind.put(b))), b)


def test_dense_right_hand_sides(kind: Kind) -> None:
    A, B = unsymmetric(), numbers((N, 6))
    lu = caracal.splu(kind.put(A))
    assert lu.results["backend"] == kind.backend
    X = np.linalg.solve(dense(A).T, B)
    for columns in (slice(None), slice(None, None, 2), slice(1), 3):
        assert_close(kind.get(lu.solve(kind.put(B)[:, columns], "T")), X[:, columns])


@pytest.mark.parametrize("name", FORMATS)
def test_sparse_right_hand_sides(kind: Kind, name: str, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("caracal._lu._BLOCK_ENTRIES", 3 * N)
    A, B = unsymmetric().tocsr(), scipy.sparse.csr_array(np.eye(N, 5)).asformat(name)
    X = caracal.spsolve(kind.put(A), kind.put(B))
    assert kind.format(X) == "csr"
    assert_close(kind.get(X), np.linalg.solve(dense(A), dense(B)))


def test_a_dense_matrix(kind: Kind) -> None:
    x = caracal.spsolve(kind.put(np.array([[4, 1], [2, 3]])), kind.put(np.array([6, 8])))
    assert_close(kind.get(x), [1.0, 2.0])


def test_the_solution_is_where_b_is(kind: Kind) -> None:
    A, b = unsymmetric(), numbers(N)
    x = np.linalg.solve(dense(A), b)
    assert_close(kind.get(caracal.spsolve(A, kind.put(b))), x)
    assert_close(caracal.spsolve(kind.put(A), b), x)
    for backend in ("cpu", kind.backend):
        assert_close(kind.get(caracal.splu(A, backend=backend).solve(kind.put(b))), x)
        assert_close(kind.get(caracal.spsolve(kind.put(A), kind.put(b), backend=backend)), x)


def test_refactor_and_factors(kind: Kind) -> None:
    A, b = unsymmetric(), numbers(N)
    lu = caracal.splu(kind.put(A))
    lu.refactor(kind.put(3 * A.data))
    assert_close(3 * A @ kind.get(lu.solve(kind.put(b))), b)
    lu.refactor(kind.put(2 * A))
    assert kind.format(lu.L) == kind.format(lu.U) == "csc"
    assert_factors(2 * A, *map(kind.get, (lu.L, lu.U, lu.perm_r, lu.perm_c)))


def test_refactor_takes_other_patterns(kind: Kind) -> None:
    A, b = unsymmetric(), numbers(N)
    fewer = A.multiply(abs(A) > 1.1).tocsr()
    more = scipy.sparse.csr_array(fewer + scipy.sparse.eye(N, k=3))
    lu = caracal.splu(kind.put(A))
    for other in (A.tocsc(), fewer, fewer, more, A.T.tocsr(), A.tocoo()):
        for given in (kind.put(other), other):
            lu.refactor(given)
            assert lu.results["backend"] == kind.backend
            assert_close(other @ kind.get(lu.solve(kind.put(b))), b)
    lu.refactor(kind.put(2 * A.data))
    assert_factors(2 * A, *map(kind.get, (lu.L, lu.U, lu.perm_r, lu.perm_c)))


def test_threads_with_their_own_streams(kind: Kind) -> None:
    if kind.backend == "cpu":
        pytest.skip("only GPU arrays have streams")
    A, b = unsymmetric(300), numbers(300)

    def solve(scale: int) -> Array:
        with kind.new_stream():
            return kind.get(caracal.spsolve(kind.put(scale * A), kind.put(scale * b)))

    with ThreadPoolExecutor(4) as pool:
        for x in pool.map(solve, range(1, 9)):
            assert_close(A @ x, b)


def test_exceptions(kind: Kind) -> None:
    A, b = unsymmetric(), numbers(N)
    with pytest.raises(caracal.DoubtfulError) as caught:
        caracal.spsolve(kind.put(A), kind.put(b), tolerance=1e-30)
    assert_close(A @ kind.get(caught.value.x), b)
    with pytest.raises(caracal.SingularError):
        caracal.splu(kind.put(scipy.sparse.csr_array([[1.0, 2], [2, 4]])))


@pytest.mark.parametrize("same_stream", [True, False])
def test_calls_follow_the_current_stream(kind: Kind, same_stream: bool) -> None:
    """The right numbers arrive late, on a stream that the default stream does not wait for."""
    if kind.backend == "cpu":
        pytest.skip("only GPU arrays have streams")
    A, b = unsymmetric(), numbers(N)
    their_A, values, their_b = kind.put(A), kind.put(A.data), kind.put(b)
    values *= 1  # compiles the kernel beforehand
    kind.get(values)  # and waits for it
    with kind.new_stream():
        lu = caracal.splu(their_A)
        lu.solve(their_b)
        stream = contextlib.nullcontext if same_stream else kind.new_stream
        with stream():
            kind.keep_busy()
            values *= 2
            lu.refactor(values)
        with stream():
            kind.keep_busy()
            their_b *= 6
            x = lu.solve(their_b)
    assert_close(A @ kind.get(x), 3 * b)


def test_torchs_lazy_and_uncoalesced_tensors() -> None:
    torch = pytest.importorskip("torch")
    indices = [[0, 0, 0, 1, 1], [1, 0, 0, 1, 0]]
    A = torch.sparse_coo_tensor(indices, [1, 1, 3, 3, 2], check_invariants=True)
    b = torch.tensor([6j, 8j], dtype=torch.complex128)
    assert_close(caracal.spsolve(A, b.conj()), [-1j, -2j])
    assert_close(caracal.spsolve(A, b.conj().imag), [-1.0, -2.0])
    assert not A.is_coalesced()
    blocked = A.to_dense().to_sparse_bsr((1, 1)).to(torch.bfloat16)
    assert_close(caracal.spsolve(blocked, b.imag.half()), np.array([1, 2], "float32"))


@pytest.mark.parametrize("dtype", VALUE_TYPES)
def test_batches(kind: Kind, dtype: str) -> None:
    A = unsymmetric(N, dtype)
    values = members_like(A, 6)
    batch = caracal.splu_batch(kind.put(A), kind.put(values)[::2])
    assert batch.results["backend"] == kind.backend
    for trans, shape in zip("NTH", ((3, N), (3, N, 2), (3, N, 1)), strict=True):
        b = numbers(shape, dtype)
        x = batch.solve(kind.put(b), trans)
        assert_close(kind.get(x), solve_each(A, values[::2], b, trans))
    batch.refactor(kind.put(values.T.copy()).T)
    b = numbers((N, 6), dtype)
    x = copy.copy(batch).solve(kind.put(b).T)
    assert_close(kind.get(x), solve_each(A, values, b.T))


def test_batches_of_mixed_packages(kind: Kind) -> None:
    A, b = unsymmetric(), numbers((3, N))
    values = members_like(A, 3)
    expected = solve_each(A, values, b)
    pattern = scipy.sparse.csr_array((np.ones(A.nnz), A.indices, A.indptr))
    for matrix, given in ((A, kind.put(values)), (kind.put(pattern), values)):
        batch = caracal.splu_batch(matrix, given)
        assert batch.results["backend"] == kind.backend
        assert_close(batch.solve(b), expected)
        assert_close(kind.get(batch.solve(kind.put(b))), expected)
    batch = caracal.splu_batch(kind.put(A), kind.put(values), backend="cpu")
    assert_close(kind.get(batch.solve(kind.put(b))), expected)
    batch = caracal.splu_batch(A, kind.put(values[:0]))
    assert kind.get(batch.solve(kind.put(b[:0]))).shape == (0, N)


def test_a_failed_member(kind: Kind) -> None:
    A, b = unsymmetric(), numbers((3, N, 2))
    values = members_like(A, 3)
    expected = solve_each(A, values, b)
    values[1] = 0
    batch = caracal.splu_batch(kind.put(A), kind.put(values))
    with pytest.raises(caracal.SingularError) as caught:
        batch.solve(kind.put(b))
    assert caught.value.statuses == ["ok", "singular", "ok"]
    expected[1] = np.nan
    np.testing.assert_allclose(kind.get(caught.value.x), expected, atol=1e-13)


def test_a_batch_waits_for_another_stream(kind: Kind) -> None:
    if kind.backend != "gpu":
        pytest.skip("only GPU arrays have streams")
    A, b = unsymmetric(), numbers((3, N))
    values = members_like(A, 3)
    given, loads = kind.put(values), kind.put(b)
    batch = caracal.splu_batch(A, given)
    batch.solve(loads)
    with kind.new_stream():
        kind.keep_busy()
        batch.refactor(2 * given)
        kind.keep_busy()
        x = kind.get(batch.solve(6 * loads))
    assert_close(x, 3 * solve_each(A, values, b))
