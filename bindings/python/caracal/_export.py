"""The library's factors in SciPy's convention: Pr A Pc = L U, without scalings."""

import ctypes
from typing import NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike

from ._library import VALUE_TYPES, Factors, Matrix, library
from ._packages import Array
from ._solver import Solver


class Exported(NamedTuple):
    L: Array
    U: Array
    perm_r: Array
    perm_c: Array


def _copy(address: int | None, count: int, dtype: DTypeLike) -> Array:
    array = np.empty(count, dtype)
    if address:
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
    return array


def _unscaled(factor: Matrix, row_scale: Array, column_scale: Array) -> Array:
    start = _copy(factor.start, factor.cols + 1, np.int64) if factor.start else np.zeros(1, int)
    rows = _copy(factor.row, start[-1], np.int32)
    values = _copy(factor.values, start[-1], VALUE_TYPES[factor.type])
    values /= row_scale[rows] * np.repeat(column_scale, np.diff(start))
    if start[-1] <= np.iinfo(np.int32).max:
        start = start.astype(np.int32)
    return scipy.sparse.csc_array((values, rows, start), shape=(factor.rows, factor.cols))


def _inverse(order: Array) -> Array:
    return np.argsort(order).astype(np.int32)


def _convert(factors: Factors) -> Exported:
    """The scales are powers of two, so taking them out is exact. L keeps its diagonal of ones."""
    n = factors.L.rows
    row_order = _copy(factors.row_order, n, np.int32)
    column_order = _copy(factors.col_order, n, np.int32)
    row_scale = _copy(factors.row_scale, n, np.float64)[row_order]
    column_scale = _copy(factors.col_scale, n, np.float64)[column_order]
    return Exported(
        L=_unscaled(factors.L, row_scale, 1 / row_scale),
        U=_unscaled(factors.U, row_scale, column_scale),
        perm_r=_inverse(row_order),
        perm_c=_inverse(column_order),
    )


def export(solver: Solver) -> Exported:
    factors = Factors()
    try:
        solver.run("export_factors", factors)
        return _convert(factors)
    finally:
        library().calls.caracal_free_factors(factors)
