"""PyTorch's derivatives, on the CPU and on the GPU."""

import copy
import gc
import itertools
import subprocess
import sys
import weakref
from collections import Counter
from collections.abc import Callable

import numpy as np
import pytest
import scipy.sparse

import caracal
from systems import Array, assert_close, dense, members_like, numbers, small_system, unsymmetric

torch = pytest.importorskip("torch")

pytestmark = [
    pytest.mark.filterwarnings("ignore:Sparse .*:UserWarning"),
    pytest.mark.filterwarnings("ignore:.*torch.jit.script.*:DeprecationWarning"),
]

FORMATS = ["csr", "csc", "coo"]
DOUBLES = ["float64", "complex128"]


@pytest.fixture(params=["cpu", "cuda"])
def device(request: pytest.FixtureRequest) -> str:
    if request.param == "cuda" and not (torch.cuda.is_available() and caracal.has_cuda()):
        pytest.skip("no GPU")
    return str(request.param)


def leaf(array: Array, device: str) -> Array:
    return torch.tensor(array, device=device, requires_grad=True)


def get(tensor: Array) -> Array:
    return tensor.detach().cpu().to_dense().resolve_conj().numpy()


def with_values(A: Array, values: Array) -> Array:
    """The tensor with the format and the pattern of a SciPy array."""
    arrays = [np.stack([A.row, A.col])] if A.format == "coo" else [A.indptr, A.indices]
    indices = (torch.tensor(array, device=values.device).long() for array in arrays)
    make = getattr(torch, f"sparse_{A.format}_tensor")
    return make(*indices, values, A.shape, device=values.device, check_invariants=True)


def with_duplicates(A: Array) -> Array:
    """The same matrix in COO format, out of order, with three entries split in halves."""
    A = A.tocoo()
    order = np.append(np.arange(A.nnz)[::-1], [0, 1, 2])
    values = np.where(order < 3, 0.5, 1) * A.data[order]
    return scipy.sparse.coo_array((values, (A.row[order], A.col[order])), A.shape)


def dense_solve(A: Array, values: Array, b: Array) -> Array:
    """PyTorch's own solve, with the pattern of A."""
    places = tuple(torch.tensor(i, device=b.device).long() for i in (A.tocoo().row, A.tocoo().col))
    return torch.linalg.solve(values.new_zeros(A.shape).index_put(places, values, True), b)


def assert_same_gradients(x: Array, expected: Array, inputs: tuple[Array, ...]) -> None:
    """Also those of the gradients, which `gradgradcheck` passes over if they have no graph."""
    results = []
    for solution in (x, expected):
        first = torch.autograd.grad(solution.abs().pow(3).sum(), inputs, create_graph=True)
        size = sum(gradient.abs().square().sum() for gradient in first)
        results.append((solution, *first, *torch.autograd.grad(size, inputs, retain_graph=True)))
    for found, wanted in zip(*results, strict=True):
        assert found.device == wanted.device
        assert_close(get(found), get(wanted))


def check(function: Callable[..., Array], *inputs: Array, forward: bool = False) -> None:
    # A GPU adds in an order that varies.
    options = {"nondet_tol": 1e-12, "fast_mode": True}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=forward, **options)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=forward, **options)


# PyTorch itself has no gradients for the making of a complex CSR or CSC tensor.
@pytest.mark.parametrize(
    ("name", "dtype"),
    [("csr", "float64"), ("csc", "float64"), *itertools.product(["coo", "duplicates"], DOUBLES)],
)
def test_spsolve(device: str, name: str, dtype: str) -> None:
    A = small_system("lu", dtype)
    A = with_duplicates(A) if name == "duplicates" else A.asformat(name)
    values, b = leaf(A.data, device), leaf(numbers(5, dtype), device)
    check(lambda values, b: caracal.spsolve(with_values(A, values), b), values, b)
    x = caracal.spsolve(with_values(A, values * values), b)
    assert_same_gradients(x, dense_solve(A, values * values, b), (values, b))


@pytest.mark.parametrize("dtype", DOUBLES)
@pytest.mark.parametrize("trans", "NTH")
def test_refactor_and_blocks(device: str, trans: str, dtype: str) -> None:
    A = with_duplicates(small_system("lu", dtype))
    values, B = leaf(A.data, device), leaf(numbers((5, 2), dtype), device)
    lu = caracal.splu(with_values(A, values.detach()))

    def solve(values: Array, B: Array) -> Array:
        lu.refactor(values)
        return lu.solve(B, trans)

    check(solve, values, B, forward=True)
    check(lambda values: solve(values, B.detach()), values, forward=True)
    check(lambda B: solve(values.detach(), B), B, forward=True)
    assert lu.results["backend"] == ("gpu" if device == "cuda" else "cpu")


@pytest.mark.parametrize("dtype", DOUBLES)
@pytest.mark.parametrize("factorization", ["cholesky", "ldl"])
def test_symmetric_factors(device: str, factorization: str, dtype: str) -> None:
    A = small_system(factorization, dtype).tocoo()
    values, b = leaf(A.data, device), leaf(numbers(8, dtype), device)
    lu = caracal.splu(with_values(A, values))
    assert_same_gradients(lu.solve(b), dense_solve(A, values, b), (values, b))
    assert lu.results["factorization"] == factorization
    mirror = np.lexsort((A.row, A.col)).tolist()

    def solve(values: Array, b: Array) -> Array:
        lu.refactor(values + values[mirror].conj())
        return lu.solve(b, "T")

    check(solve, values, b, forward=True)
    assert lu.results["factorization"] == factorization


@pytest.mark.parametrize("dtype", DOUBLES)
@pytest.mark.parametrize("name", [*FORMATS, "dense"])
def test_a_matrix_that_is_a_leaf(device: str, name: str, dtype: str) -> None:
    A, b = unsymmetric(40, dtype), numbers(40, dtype)
    expected = -np.outer(np.linalg.solve(dense(A).T, np.ones(40)), np.linalg.solve(dense(A), b))
    matrix = torch.tensor(dense(A), device=device)
    if name != "dense":
        matrix = matrix.to_sparse(layout=getattr(torch, f"sparse_{name}"))
        expected *= dense(A) != 0
    lu = caracal.splu(matrix.requires_grad_())
    for _ in range(2):
        lu.solve(torch.tensor(b, device=device)).real.sum().backward()
    assert matrix.grad.layout == (torch.sparse_coo if name == "csc" else matrix.layout)
    assert_close(get(matrix.grad), 2 * expected.conj())


@pytest.mark.parametrize("dtype", DOUBLES)
@pytest.mark.parametrize("name", ["csr", "coo"])
def test_gradcheck_of_a_sparse_input(name: str, dtype: str) -> None:
    layout = getattr(torch, f"sparse_{name}")
    matrix = torch.tensor(dense(small_system("lu", dtype))).to_sparse(layout=layout)
    inputs = (matrix.requires_grad_(), leaf(numbers(5, dtype), "cpu"))
    assert torch.autograd.gradcheck(caracal.spsolve, inputs, masked=True)


@pytest.mark.parametrize("name", FORMATS)
def test_a_matrix_that_is_used_twice(device: str, name: str) -> None:
    A = small_system("lu").asformat(name)
    values, b = leaf(A.data, device), leaf(numbers(5), device)
    matrix = with_values(A, values)
    x = caracal.spsolve(matrix, caracal.spsolve(matrix, b))
    assert_same_gradients(x, dense_solve(A, values, dense_solve(A, values, b)), (values, b))


def test_a_matrix_that_is_computed(device: str) -> None:
    A = with_duplicates(small_system("lu"))
    values, b = leaf(A.data, device), leaf(numbers(5), device)
    matrix = (2 * with_values(A, values) + with_values(A, values.square())).coalesce()
    expected = dense_solve(A, 2 * values + values.square(), b)
    assert_same_gradients(caracal.spsolve(matrix, b), expected, (values, b))


@pytest.mark.parametrize("way", ["transposed", "dense", "rebuilt", "vector", "b"])
def test_second_derivatives_pass_any_constructor(device: str, way: str) -> None:
    A = small_system("lu")
    A.sort_indices()
    coo = A.tocoo()
    values, b = leaf(A.data, device), leaf(numbers(5), device)
    matrix, loads = with_values(coo, values), b
    lu = caracal.splu(with_values(coo, values.detach()))
    if way == "transposed":
        matrix = with_values(A, values).t()
    elif way == "dense":
        matrix = matrix.to_dense()
    elif way == "rebuilt":
        matrix = with_values(coo, matrix.coalesce().values())
    elif way == "vector":
        matrix = matrix.coalesce().values()
    else:
        loads = torch.sparse_coo_tensor(torch.arange(5, device=device)[None], b).to_dense()
    lu.refactor(matrix)
    x = lu.solve(loads, "T" if way == "transposed" else "N")
    assert_same_gradients(x, dense_solve(A, values, b), (values, b))


def test_second_derivatives_of_blocks_are_refused() -> None:
    values = leaf(numbers((2, 1, 1)), "cpu")
    blocks = torch.sparse_bsr_tensor(torch.arange(3), torch.arange(2), values, (2, 2))
    x = caracal.spsolve(blocks.to_dense(), torch.ones(2))
    (gradient,) = torch.autograd.grad(x.sum(), values, create_graph=True)
    assert_close(get(gradient), -1 / get(values) ** 2)
    with pytest.raises(caracal.InvalidInputError, match="second derivatives"):
        gradient.sum().backward()


def test_nothing_is_dense(device: str) -> None:
    """A dense matrix of this order would take 320 GB."""
    n = 200_000
    A = scipy.sparse.diags([-1.0, 4.0, -2.0], [-1, 0, 1], shape=(n, n), format="coo")
    values, b = leaf(A.data, device), torch.ones(n, dtype=torch.float64, device=device)
    lu = caracal.splu(with_values(A, values))
    lu.solve(b).sum().backward()
    lu.refactor(values)
    lu.solve(b).sum().backward()
    matrix = with_values(A.tocsr(), leaf(A.tocsr().data, device)).detach().requires_grad_()
    lu.refactor(matrix)
    lu.solve(b).sum().backward()
    assert_close(get(values.grad.sum()), 2 * get(matrix.grad.values().sum()))


def test_mixed_types_packages_and_devices(device: str) -> None:
    A = small_system("lu")
    values, b = leaf(A.data, device), leaf(numbers((5, 1), "complex128"), "cpu")
    check(lambda values, b: caracal.spsolve(with_values(A, values), b), values, b)
    lu, single = caracal.splu(A), leaf(numbers(5, "float32"), device)
    lu.solve(single).sum().backward()
    assert_close(get(single.grad), np.linalg.solve(dense(A).T, np.ones(5)).astype("float32"))
    lu.refactor(values)
    real = leaf(numbers(5), device)
    assert_same_gradients(lu.solve(real), dense_solve(A, values, real), (values, real))


def test_backward_reuses_the_factors(device: str, calls: Counter[str]) -> None:
    A = small_system("lu")
    values, b = leaf(A.data, device), leaf(numbers(5), device)
    x = caracal.spsolve(with_values(A, values), b)
    assert_same_gradients(x, dense_solve(A, values, b), (values, b))
    assert calls["analyze"] == calls["factor_view"] == 1


@pytest.mark.parametrize("factorization", ["lu", "cholesky"])
@pytest.mark.parametrize("change", ["values", "pattern", "failure", "close", "inputs"])
def test_backward_after_a_change(device: str, change: str, factorization: str) -> None:
    A = small_system(factorization)
    values, b = leaf(A.data, device), leaf(numbers(A.shape[0]), device)
    given_values, given_b = values.clone(), b.clone()
    lu = caracal.splu(with_values(A, values.detach()))
    lu.refactor(given_values)
    x = lu.solve(given_b)
    if change == "values":
        lu.refactor(leaf(A.data + numbers(A.nnz), device))
    elif change == "pattern":
        lu.refactor(dense(A) + 1)
    elif change == "failure":
        with pytest.raises(caracal.CaracalError):
            lu.refactor(values * np.nan)
        with pytest.raises(caracal.CaracalError):
            lu.solve(b)
    elif change == "close":
        lu.close()
        with pytest.raises(caracal.CaracalError, match="closed"):
            lu.solve(b)
    else:
        given_values *= 2
        given_b *= 3
    assert_same_gradients(x, dense_solve(A, values, b), (values, b))


def test_steps_in_time(device: str, calls: Counter[str]) -> None:
    """Each matrix depends on the last solution, and the backward pass leaves the last factors."""
    A = small_system("lu")
    values, b = leaf(A.data, device), leaf(numbers(5), device)
    lu = caracal.splu(with_values(A, values.detach()))
    x = expected = b
    for _ in range(3):
        lu.refactor(values + x.mean())
        x, expected = lu.solve(x), dense_solve(A, values + expected.mean(), expected)
    last = get(lu.solve(b))
    calls.clear()
    torch.autograd.grad(x.sum(), values, retain_graph=True)
    assert (calls["analyze"], calls["factor_view"]) == (0, 2)
    assert_same_gradients(x, expected, (values, b))
    assert_close(get(lu.solve(b)), last)
    assert_close(get(copy.copy(lu).solve(b)), last)


def test_the_factors_are_freed() -> None:
    A = small_system("lu")
    values, b = leaf(A.data, "cpu"), leaf(numbers(5), "cpu")
    for runs_backward in (False, True):
        lu = caracal.splu(with_values(A, values))
        lu.refactor(values + lu.solve(b).mean())
        loss, solver = lu.solve(b).sum(), weakref.ref(lu._solver)
        del lu
        if runs_backward:
            loss.backward()
        else:
            del loss
        gc.collect()
        assert solver() is None


def test_misuse_raises_as_in_pytorch() -> None:
    A = small_system("lu")
    lu, b = caracal.splu(A), leaf(numbers(5), "cpu")
    lu.refactor(leaf(A.data, "cpu"))
    x = lu.solve(b)
    x *= 2
    with pytest.raises(RuntimeError, match="inplace"):
        x.sum().backward()
    loss = lu.solve(b).sum()
    loss.backward()
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


def test_gradients_are_not_dropped_silently() -> None:
    A, b = small_system("lu"), numbers(5)
    lu = caracal.splu(with_values(A, leaf(A.data, "cpu")))
    for other in (b, torch.tensor(b).to_sparse()):
        with pytest.raises(caracal.InvalidInputError, match="dense tensor"):
            lu.solve(other)
    with torch.no_grad():
        assert_close(A @ lu.solve(b), b)
    lu.refactor(A)
    assert not lu.solve(torch.tensor(b)).requires_grad
    with pytest.raises(caracal.InvalidInputError, match="layout"):
        caracal.splu(torch.eye(2).to_sparse_bsr((1, 1)).requires_grad_())
    twice = torch.sparse_csr_tensor([0, 2], [0, 0], [1.0, 1.0], check_invariants=False)
    with pytest.raises(caracal.InvalidInputError, match="duplicate"):
        caracal.splu(twice.requires_grad_())


def test_a_bad_status_raises_in_both_passes(device: str) -> None:
    A, b = unsymmetric(), leaf(numbers(40), device)
    with pytest.raises(caracal.DoubtfulError) as caught:
        caracal.spsolve(A, b, tolerance=1e-30)
    assert_close(A @ get(caught.value.x), get(b))
    lu = caracal.splu(with_values(A, leaf(A.data, device)))
    with pytest.raises(caracal.InvalidInputError):
        (lu.solve(b) * np.nan).sum().backward()
    x = lu.solve(b)
    lu.set(tolerance=1e-30)
    with pytest.raises(caracal.DoubtfulError):
        x.square().sum().backward()


@pytest.mark.parametrize("dtype", DOUBLES)
@pytest.mark.parametrize("is_dense", [False, True])
def test_the_transforms_of_torch_func(device: str, is_dense: bool, dtype: str) -> None:
    A, func = small_system("lu", dtype), torch.func
    data, b = (torch.tensor(a, device=device) for a in (A.data, numbers((5, 2), dtype)))
    ones = torch.ones(A.nnz, dtype=torch.float64, device=device)
    places = tuple(torch.tensor(i, device=device).long() for i in (A.tocoo().row, A.indices))
    lu = caracal.splu(with_values(A, data))

    def solve(values: Array, b: Array) -> Array:
        if is_dense:
            return caracal.spsolve(values.new_zeros(A.shape).index_put(places, values), b)
        lu.refactor(values)
        return lu.solve(b)

    def results(solve: Callable[[Array, Array], Array]) -> list[Array]:
        def loss(weights: Array, b: Array) -> Array:
            return solve(data * weights, solve(data + weights, b)).abs().square().sum()

        return [
            *func.grad(loss, (0, 1))(ones, b),
            func.grad(loss, 1)(ones, b),
            *func.vjp(solve, data, b)[1](b),
            func.jvp(solve, (data, b), (data.flip(0), b))[1],
            func.jacrev(func.grad(lambda weights: loss(weights, b)))(ones),
            func.hessian(lambda weights: loss(weights, b))(ones),
            func.vmap(func.grad(loss), (None, 1))(ones, b),
            func.vmap(solve, (None, 1))(data, b),
        ]

    references = results(lambda values, b: dense_solve(A, values, b))
    for found, expected in zip(results(solve), references, strict=True):
        assert_close(get(found), get(expected))


def test_what_cannot_be_transformed_is_refused() -> None:
    A, b = torch.eye(2), torch.ones(2)
    sparse = A.to_sparse_csr()
    with pytest.raises(caracal.InvalidInputError, match="not over a matrix"):
        torch.func.vmap(caracal.spsolve, (0, None))(torch.stack([A, A]), b)
    with pytest.raises(caracal.InvalidInputError, match="no sparse tensors"):
        torch.func.grad(lambda b: caracal.spsolve(sparse, b).sum())(b)
    with pytest.raises(caracal.InvalidInputError, match="vectorize"):
        torch.autograd.functional.jacobian(caracal.splu(A).solve, b, vectorize=True)


def test_inside_a_compiled_function() -> None:
    A = small_system("lu")
    values, B = leaf(A.data, "cpu"), leaf(numbers((5, 2)), "cpu")
    lu = caracal.splu(A)

    def work(values: Array, B: Array) -> tuple[Array, ...]:
        lu.refactor(2 * values)
        x = lu.solve(B)
        (gradient,) = torch.autograd.grad(x.square().sum(), values)
        condensed = caracal.schur(A, [3, 1]).condense(B.detach())
        return x, gradient, condensed, caracal.spsolve(A, B.detach())

    compiled = torch.compile(work, backend="eager")
    for found, expected in zip(compiled(values, B), work(values, B), strict=True):
        assert_close(get(found), get(expected))


def test_backward_on_a_busy_stream(device: str) -> None:
    if device == "cpu":
        pytest.skip("only GPU arrays have streams")
    A = small_system("lu")
    values, b = leaf(A.data, device), leaf(numbers(5), device)
    lu = caracal.splu(with_values(A, values.detach()))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        lu.refactor(values)
        x = lu.solve(b)
        lu.refactor(2 * values)
        torch.cuda._sleep(100_000_000)
        assert_same_gradients(x, dense_solve(A, values, b), (values, b))


def test_importing_caracal_imports_no_framework() -> None:
    program = "import sys, caracal; assert not {'torch', 'jax'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("format", "dtype", "trans", "shape"),
    [
        ("csr", "float64", "N", (2, 5)),
        ("csc", "complex128", "T", (2, 5)),
        ("coo", "complex128", "H", (2, 5, 2)),
    ],
)
def test_batches(device: str, format: str, dtype: str, trans: str, shape: tuple[int, ...]) -> None:
    A = small_system("lu", dtype)
    A = with_duplicates(A) if format == "coo" else A.asformat(format)
    inputs = (leaf(members_like(A, 2), device), leaf(numbers(shape, dtype), device))
    batch = caracal.splu_batch(A, inputs[0])

    def solve(values: Array, b: Array) -> Array:
        batch.refactor(values)
        return batch.solve(b, trans)

    # Sums by atomic additions on a GPU differ in their last bits.
    quick = {"fast_mode": True, "nondet_tol": 1e-12}
    assert torch.autograd.gradcheck(solve, inputs, check_forward_ad=True, **quick)
    assert torch.autograd.gradgradcheck(solve, inputs, **quick)


def test_the_backward_pass_of_a_batch(device: str, calls: Counter[str]) -> None:
    A = small_system("lu")
    values, b = leaf(members_like(A, 3), device), leaf(numbers((3, 5)), device)
    batch = caracal.splu_batch(A, values)
    loss = batch.solve(b).square().sum()
    expected = torch.autograd.grad(loss, (values, b), retain_graph=True)
    assert (calls["analyze"], calls["factor_view"], calls["solve_view"]) == (1, 1, 2)
    batch.refactor(-values[:2])
    batch.close()
    for found, wanted in zip(torch.autograd.grad(loss, (values, b)), expected, strict=True):
        assert_close(get(found), get(wanted))

    def loss_of(values: Array) -> Array:
        return caracal.splu_batch(A, values).solve(b).square().sum()

    assert_close(get(torch.func.jacrev(loss_of)(values)), get(expected[0]))


def test_a_batch_drops_no_gradient(device: str) -> None:
    A, b = small_system("lu"), numbers((2, 5))
    values = leaf(np.outer([1, 0], A.data), device)
    batch = caracal.splu_batch(with_values(A, values[0]), values)
    with pytest.raises(caracal.InvalidInputError, match="dense tensor"):
        batch.solve(b)
    with pytest.raises(caracal.SingularError) as caught:
        batch.solve(leaf(b, device))
    assert caught.value.statuses == ["ok", "singular"]
    assert_close(get(caught.value.x)[0], np.linalg.solve(dense(A), b[0]))
