"""`caracal.jax.spsolve`, on the CPU and on the GPU."""

import functools
import os
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pytest
import scipy.sparse

import caracal
from systems import (
    VALUE_TYPES,
    Array,
    assert_close,
    dense,
    members_like,
    numbers,
    small_system,
    solve_each,
    unsymmetric,
)

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # leaves room for other tests
jax = pytest.importorskip("jax")
sparse = pytest.importorskip("jax.experimental.sparse")
check_grads = pytest.importorskip("jax.test_util").check_grads
jnp = jax.numpy
spsolve = caracal.jax.spsolve

jax.config.update("jax_enable_x64", True)

Solve = Callable[[Array, Array], Array]

# JAX raises the latter from a function that it has run before.
FAILURES = (jax.errors.JaxRuntimeError, ValueError)


@pytest.fixture(params=["cpu", "gpu"], autouse=True)
def platform(request: pytest.FixtureRequest) -> Iterator[str]:
    if request.param == "gpu" and not (jax.default_backend() != "cpu" and caracal.has_cuda()):
        pytest.skip("no GPU")
    caracal.jax.clear_cache()
    with jax.default_device(jax.devices(request.param)[0]):
        yield request.param


def solver_for(A: Array, **options: str | float) -> Solve:
    return lambda values, b: spsolve(values, A.indices, A.indptr, b, None, None, **options)


def dense_solver_for(A: Array) -> Solve:
    def solve(values: Array, b: Array) -> Array:
        matrix = jnp.zeros(A.shape, values.dtype).at[A.tocoo().row, A.indices].add(values)
        return jnp.linalg.solve(matrix, b)

    return solve


def assert_same(transform: Callable[[Solve], Solve], A: Array, values: Array, b: Array) -> None:
    """Compares with JAX's dense solve, which runs on the CPU."""
    found = jax.jit(transform(solver_for(A)))(values, b)
    with jax.default_device(jax.devices("cpu")[0]):
        expected = jax.jit(transform(dense_solver_for(A)))(values, b)
    for pair in zip(jax.tree.leaves(found), jax.tree.leaves(expected), strict=True):
        assert_close(*pair)


def gradient(solve: Solve) -> Solve:
    found: Solve = jax.grad(lambda values, b: (abs(solve(values, b)) ** 2).sum(), (0, 1))
    return found


@pytest.mark.parametrize("dtype", VALUE_TYPES)
def test_types_and_shapes(platform: str, dtype: str) -> None:
    A = unsymmetric(40, dtype)
    for b in (numbers(40, dtype), numbers((40, 3), dtype), numbers((40, 0), dtype)):
        x = spsolve(A.data, A.indices, A.indptr, b)
        assert_close(x, np.linalg.solve(dense(A), b))
        assert x.devices() == {jax.devices(platform)[0]}


def test_types_are_promoted_as_by_jax() -> None:
    weak, single = jnp.full(1, 3.0), jnp.full(1, 3, "float32")
    wide, narrow = jnp.full(1, 3, "int64"), jnp.full(1, 3, "int32")
    for values, b in ((weak, weak), (weak, single), (wide, wide), (narrow, narrow), (wide, single)):
        assert_close(spsolve(values, [0], [0, 1], b), jnp.linalg.solve(values[None], b))


def test_without_doubles() -> None:
    A, b = unsymmetric(40, "float32"), np.arange(40)
    with jax.enable_x64(False):
        assert_close(solver_for(A)(A.data, b), np.linalg.solve(dense(A), b).astype("float32"))


def test_wide_indices_and_options() -> None:
    A, b = unsymmetric(), numbers(40, "complex128")
    indices, indptr = A.indices.astype("int64"), A.indptr.astype("int64")
    x = spsolve(A.data, indices, indptr, b, tol=1e-6, reorder=1, ordering="amd", backend="cpu")
    assert_close(A @ np.asarray(x), b)


@pytest.mark.parametrize("name", ["BCOO", "BCSR"])
def test_matrices_with_padding(name: str) -> None:
    A, b = small_system("lu"), numbers(5)
    matrix = getattr(sparse, name).fromdense(dense(A), nse=A.nnz + 3)
    assert_close(jax.jit(spsolve)(matrix, b), np.linalg.solve(dense(A), b))
    found = jax.grad(lambda M: (spsolve(M, b) ** 2).sum(), allow_int=True)(matrix).data
    expected = gradient(solver_for(A))(A.data, b)[0]
    assert_close(found, np.append(expected, np.zeros(3)))


@pytest.mark.parametrize(
    ("factorization", "dtype"),
    [("lu", "float64"), ("lu", "complex128"), ("cholesky", "float64"), ("ldl", "complex128")],
)
def test_derivatives(factorization: str, dtype: str) -> None:
    A = small_system(factorization, dtype)
    b = numbers((A.shape[0], 2), dtype)
    assert_same(gradient, A, A.data, b)
    solve = solver_for(A, factorization=factorization)
    mirror = np.lexsort((A.tocoo().row, A.indices))

    def solve_mirrored(values: Array, b: Array) -> Array:
        return solve(values + values[mirror].conj(), b)

    checked = solve if factorization == "lu" else solve_mirrored
    check_grads(jax.jit(checked), (jnp.asarray(A.data), jnp.asarray(b)), order=2)


def test_hessian_and_scan() -> None:
    def hessian(solve: Solve) -> Solve:
        found: Solve = jax.hessian(lambda values, b: (solve(values, b) ** 2).sum())
        return found

    def steps(solve: Solve) -> Solve:
        return gradient(
            lambda values, b: jax.lax.fori_loop(0, 3, lambda _, x: solve(values + x.mean(), x), b)
        )

    A = small_system("lu")
    for transform in (hessian, steps):
        assert_same(transform, A, A.data, numbers(5))


def test_backward_reuses_the_factors(calls: Counter[str]) -> None:
    A = small_system("lu")
    compiled = jax.jit(gradient(solver_for(A)))
    for step in (1, 2):
        jax.block_until_ready(compiled(step * A.data, numbers(5)))
        assert (calls["analyze"], calls["factor_view"], calls["solve_view"]) == (1, step, 2 * step)


def test_backward_after_the_factors_are_gone() -> None:
    A, b = small_system("lu"), numbers(5)
    solve = solver_for(A)
    x, backward = jax.vjp(solve, A.data, b)
    expected = np.asarray(backward(x)[0])
    for other in (-A.data, A.data[::-1] + 20 * A.data, A.data * np.resize([1, -1], A.nnz)):
        solve(other, b).block_until_ready()
        assert_close(backward(x)[0], expected)
    caracal.jax.clear_cache()
    assert_close(backward(x)[0], expected)


def test_vmap_over_b_is_one_solve(calls: Counter[str]) -> None:
    A = small_system("lu")
    assert_same(lambda solve: jax.vmap(solve, (None, 2)), A, A.data, numbers((5, 2, 3)))
    assert calls["factor_view"] == calls["solve_view"] == 1


def test_vmap_over_values_is_one_batch(calls: Counter[str]) -> None:
    A = small_system("lu", "complex128")
    values, B = A.data * numbers((3, A.nnz)), numbers((3, 5), "complex128")
    over_values = functools.partial(jax.vmap, in_axes=(0, None))
    over_b = functools.partial(jax.vmap, in_axes=(None, 0))
    assert_same(jax.vmap, A, values, B)
    assert calls["factor_view"] == calls["solve_view"] == 1
    assert_same(lambda solve: over_values(over_b(solve)), A, values, B[:2])
    assert_same(lambda solve: over_b(over_values(solve)), A, values, B[:2])
    assert_same(lambda solve: gradient(over_values(solve)), A, values, B[0])
    assert_same(lambda solve: jax.vmap(gradient(solve)), A, values, B)
    assert calls["analyze"] == calls["factor_view"] == 1
    calls.clear()
    assert_same(lambda solve: over_values(over_values(solve)), A, np.stack([values, -values]), B[0])
    assert calls["analyze"] == calls["factor_view"] == calls["solve_view"] == 1


def test_a_batch_is_factored_again_if_any_member_changes(calls: Counter[str]) -> None:
    A, b = small_system("lu"), numbers((3, 5, 2))
    values = members_like(A, 3)
    solve = jax.jit(jax.vmap(solver_for(A)))
    for step in (1, 2, 3):
        assert_close(solve(values, b), solve_each(A, values, b))
        assert (calls["analyze"], calls["factor_view"]) == (1, step)
        values = values * np.array([[1], [1], [2]])
    assert solve(values[:0], b[:0]).shape == (0, 5, 2)


def test_vmap_over_patterns() -> None:
    """The members differ only in their indices."""
    matrices, b = np.stack([np.eye(5)[np.roll(range(5), k)] for k in range(6)]), numbers(5)
    batch = sparse.BCOO.fromdense(matrices, n_batch=1)
    assert_close(jax.vmap(spsolve, (0, None))(batch, b), b @ matrices)


def test_mapped_patterns_that_are_equal_make_batches(calls: Counter[str]) -> None:
    shifted = np.stack([np.eye(5)[np.roll(range(5), k)] for k in (0, 1, 1, 1, 2, 2)])
    matrices, b = shifted * numbers((6, 5, 5)), numbers((6, 5, 2))
    batch = sparse.BCOO.fromdense(matrices, n_batch=1)
    assert_close(jax.vmap(spsolve)(batch, b), np.linalg.solve(matrices, b))
    assert calls["solve_view"] == 3


def test_a_bad_status_raises() -> None:
    A, b = scipy.sparse.csr_array([[1.0, 2], [2, 5]]), np.ones(2)
    singular = np.array([1.0, 2, 2, 4])
    solve = solver_for(A)
    for function in (solve, jax.jit(lambda values, b: 0 * solve(values, b)), gradient(solve)):
        for _ in range(2):
            with pytest.raises(FAILURES, match=r"SingularError|DoubtfulError"):
                jax.device_get(function(singular, b))
            jax.device_get(function(A.data, b))
    with pytest.raises(FAILURES, match=r"(Singular|Doubtful)Error: 1 of 3 .* Member 1"):
        jax.device_get(jax.vmap(solve, (0, None))(np.stack([A.data, singular, A.data]), b))
    with pytest.raises(FAILURES, match="InvalidInputError"):
        jax.device_get(jax.vjp(solve, A.data, b)[1](b * np.nan))
    assert_close(solve(A.data, b), [3.0, -1.0])


def test_bad_arguments() -> None:
    ones = np.ones(2)
    for indices, indptr in (([0, 2], [0, 1, 2]), ([0, 1], [0, 1, 3]), ([0, 1], [1, 1, 2])):
        with pytest.raises(FAILURES, match="InvalidInputError"):
            jax.device_get(spsolve(ones, indices, indptr, ones))
    with pytest.raises(caracal.InvalidInputError, match="b must have"):
        spsolve(ones, [0, 1], [0, 1, 2], np.ones(3))
    with pytest.raises(caracal.InvalidInputError, match="do not fit"):
        spsolve(ones, [0], [0, 1, 2], ones)
    with pytest.raises(caracal.InvalidInputError, match="square"):
        spsolve(sparse.BCOO.fromdense(np.ones((2, 3))), ones)
    with pytest.raises(TypeError, match="BCOO"):
        spsolve(np.eye(2), ones)
