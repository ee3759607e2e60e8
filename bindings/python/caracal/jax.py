"""`spsolve` for JAX, which works under `jit`, `vmap`, and derivatives of any order."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental.sparse import BCOO, BCSR

from . import _jax_batch
from ._errors import invalid
from ._jax_solvers import Options, clear_cache
from ._library import OPERATIONS
from ._packages import Array, DType
from ._solver import Option

__all__ = ["clear_cache", "spsolve"]


def spsolve(
    data: Array,
    indices: Array = None,
    indptr: Array = None,
    b: Array = None,
    tol: float | None = None,
    reorder: int | None = None,
    **caracal_options: Option,
) -> Array:
    """Solves A x = b, and checks the solution. x has the shape of b, which is (n,) or (n, k).

    Call it as `spsolve(A, b)` with a BCOO or BCSR matrix, or with the arrays of the CSR format as
    `jax.experimental.sparse.linalg.spsolve`, whose `tol` and `reorder` have no effect. Other
    keywords are Caracal's options. A bad status fails the computation, and JAX raises its message.
    """
    options = tuple(
        (name, tuple(value) if isinstance(value, list) else value)  # jit must hash them
        for name, value in sorted(caracal_options.items())
    )
    given = [array for array in (indices, indptr, b) if array is not None]
    if len(given) != (1 if isinstance(data, BCOO | BCSR) else 3):
        raise TypeError("spsolve takes a BCOO or BCSR matrix and b, or data, indices, indptr and b")
    arrays = map(jnp.asarray, given)
    if len(given) == 1:
        return _jitted_for_matrix(options, data, *arrays)
    return _jitted_for_csr(options, jnp.asarray(data), *arrays)


def _solve_matrix(options: Options, A: Array, b: Array) -> Array:
    if A.ndim != 2 or A.n_batch or A.n_dense or A.shape[0] != A.shape[1]:
        raise invalid(f"the matrix must be square, without batch or dense dimensions, but is {A}")
    A = A.to_bcoo() if isinstance(A, BCSR) else A
    coordinates = _as_indices(A.indices.T)
    is_padding = (coordinates >= A.shape[0]).any(axis=0)
    return _solve(options, A.shape[0], coordinates, A.data, is_padding, b)


def _solve_csr(options: Options, data: Array, indices: Array, indptr: Array, b: Array) -> Array:
    if data.ndim != 1 or indices.shape != data.shape or indptr.ndim != 1 or not indptr.size:
        shapes = (data.shape, indices.shape, indptr.shape)
        raise invalid(f"the arrays of the matrix have the shapes {shapes}, which do not fit it")
    order, indptr = len(indptr) - 1, _as_indices(indptr)
    rows = jnp.zeros(len(data), indptr.dtype).at[indptr[1:]].add(1, mode="drop").cumsum()
    # Compiled code cannot raise, so bad offsets become rows that the library will refuse.
    is_valid = (indptr[0] == 0) & (jnp.diff(indptr) >= 0).all() & (indptr[-1] <= len(data))
    rows = jnp.where(is_valid, rows, -1)
    return _solve(options, order, jnp.stack([rows, _as_indices(indices)]), data, rows == order, b)


_jitted_for_matrix = jax.jit(_solve_matrix, static_argnums=0)
_jitted_for_csr = jax.jit(_solve_csr, static_argnums=0)


def _as_indices(array: Array) -> Array:
    if not jnp.issubdtype(array.dtype, jnp.integer):
        raise TypeError(f"the indices of the matrix must be integers, but are {array.dtype}")
    # Without the barrier, XLA would work on constant indices as it compiles, which is slow.
    return lax.optimization_barrier(array.astype("int64" if array.dtype.itemsize > 4 else "int32"))


def _value_type(values: Array, b: Array) -> DType:
    """That of `jnp.linalg.solve`. JAX would let float32 win over int64 and over weak doubles."""
    common: DType = jnp.result_type(values, b)
    is_wide_integer = jnp.issubdtype(common, jnp.integer) and common.itemsize > 4
    return np.dtype("float64" if is_wide_integer else jnp.promote_types("float32", common))


def _solve(
    options: Options, order: int, coordinates: Array, values: Array, is_padding: Array, b: Array
) -> Array:
    """`coordinates` has the rows above the columns. Padding becomes zeros in the first entry."""
    if b.ndim not in (1, 2) or len(b) != order:
        raise invalid(f"b must have the shape ({order},) or ({order}, k), but has {b.shape}")
    dtype = _value_type(values, b)
    if b.size == 0:
        return b.astype(dtype)
    coordinates = jnp.where(is_padding, 0, coordinates)
    values = jnp.where(is_padding, 0, values).astype(dtype)
    rows, columns = coordinates

    # JAX derives all derivatives from this product. The solves are never differentiated.
    def multiply(x: Array) -> Array:
        return jnp.zeros_like(x).at[:, rows].add(values * x[:, columns])

    def solve(operation: int, multiply: object, sides: Array) -> Array:
        return _jax_batch.solve(operation, options, coordinates[None], values[None], sides[None])[0]

    solves = (functools.partial(solve, OPERATIONS.index(name)) for name in "NT")
    x = lax.custom_linear_solve(multiply, b.astype(dtype).reshape(order, -1).T, *solves)
    return x.T.reshape(b.shape)
