"""Matrices and measures that the tests share."""

from typing import Any

import numpy as np
import scipy.sparse

Array = Any  # dense or sparse, of any package

VALUE_TYPES = ["float64", "float32", "complex128", "complex64"]


def dense(array: Array) -> Array:
    return array.toarray() if scipy.sparse.issparse(array) else np.asarray(array)


def numbers(shape: int | tuple[int, ...], dtype: str = "float64", seed: int = 0) -> Array:
    real, imaginary = np.random.default_rng(seed).uniform(1, 2, (2, *np.atleast_1d(shape)))
    return (real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def unsymmetric(n: int = 40, dtype: str = "float64") -> Array:
    """A well-conditioned CSR array, whose large entries are off the diagonal."""
    generator = np.random.default_rng(1)
    rows = np.tile(np.arange(n), 4)
    columns = np.concatenate([generator.permutation(n) for _ in range(4)])
    values = numbers(4 * n, dtype)
    values[:n] *= 10
    return scipy.sparse.csr_array((values, (rows.astype("int32"), columns.astype("int32"))), (n, n))


def hermitian(diagonal: Array, dtype: str = "float64") -> Array:
    """A CSR array with that diagonal. The other entries of a row sum to under 12 in size."""
    n = len(diagonal)
    lower = scipy.sparse.diags([numbers(n - k, dtype, seed=k) for k in (1, 7)], [-1, -7])
    return scipy.sparse.csr_array(
        lower + lower.conj().T + scipy.sparse.diags(diagonal), dtype=dtype
    )


def small_system(factorization: str, dtype: str = "float64") -> Array:
    """A CSR array that gets these factors by itself, and is small enough for finite differences."""
    if factorization == "lu":
        return unsymmetric(5, dtype)
    signs = np.resize([1, -1] if factorization == "ldl" else [1], 8)
    return hermitian(13.0 * signs, dtype)


def path_laplacian(n: int) -> Array:
    """Singular, but for rounding."""
    weights = numbers(n - 1)
    diagonal = np.append(weights, 0) + np.append(0, weights)
    return scipy.sparse.diags([-weights, diagonal, -weights], [-1, 0, 1], format="csr")


def members_like(A: Array, count: int) -> Array:
    """Values for a batch, of which each is up to a tenth above A's."""
    return (A.data * (0.9 + 0.1 * numbers((count, A.nnz)))).astype(A.dtype)


def solve_each(A: Array, values: Array, b: Array, trans: str = "N") -> Array:
    """What a batch should find, by dense solves."""
    entries = A.tocoo()
    matrices = np.zeros((len(values), *A.shape), values.dtype)
    for matrix, own in zip(matrices, values, strict=True):
        np.add.at(matrix, (entries.row, entries.col), own)
    matrices = matrices if trans == "N" else matrices.swapaxes(1, 2)
    columns = b if b.ndim == 3 else b[..., None]
    return np.linalg.solve(matrices.conj() if trans == "H" else matrices, columns).reshape(b.shape)


def assert_close(found: Array, expected: Array) -> None:
    found, expected = dense(found), dense(expected)
    assert found.shape == expected.shape
    assert found.dtype == expected.dtype
    tolerance = 500 * np.finfo(found.dtype).eps * np.abs(expected).max(initial=0)
    assert np.abs(found - expected).max(initial=0) <= tolerance


def assert_factors(A: Array, L: Array, U: Array, perm_r: Array, perm_c: Array) -> None:
    """Pr A Pc = L U, with Pr and Pc built as SciPy's manual builds them."""
    n = A.shape[0]
    Pr = scipy.sparse.csc_array((np.ones(n, A.dtype), (perm_r, np.arange(n))))
    Pc = scipy.sparse.csc_array((np.ones(n, A.dtype), (np.arange(n), perm_c)))
    L, U = dense(L), dense(U)
    assert np.array_equal(L, np.tril(L, -1) + np.eye(n))
    assert np.array_equal(U, np.triu(U))
    assert_close(L @ U, Pr @ A @ Pc)


def backward_error(A: Array, x: Array, b: Array) -> float:
    return float(abs(b - A @ x).max() / (abs(A).sum(axis=1).max() * abs(x).max() + abs(b).max()))
