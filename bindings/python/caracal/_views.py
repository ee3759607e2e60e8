"""The caller's arrays as the library's views. The arrays must outlive the views."""

import functools
from collections.abc import Callable
from typing import TypeVar

import numpy as np

from ._errors import invalid
from ._library import MEMORIES, VALUE_TYPES, Dense
from ._packages import Array, DType, Gpu, Package, package_of

Answer = TypeVar("Answer")


class Operand:
    """An array or a sparse matrix of the caller's, its package, and where it is."""

    def __init__(self, given: object) -> None:
        self.package: Package = package_of(given)
        self.array: Array = self.package.adopt(given)
        # `array` is cut off from PyTorch's graph. This is not, and is None if there is no graph.
        self.tracked: Array | None = None
        self.is_transformed: bool = self.package.is_transformed(given)
        if self.is_transformed or self.package.is_tracked(given):
            self.tracked = given
        self.shape: tuple[int, ...] = tuple(self.array.shape)
        self.dtype: DType = self.package.dtype(self.array)
        self.is_sparse: bool = self.package.is_sparse(self.array)
        self.gpu: Gpu | None = self.package.gpu(self.array)
        self.memory: int = MEMORIES.index("device" if self.gpu else "host")

    def with_numbers(self, work: Callable[["Operand"], Answer]) -> Answer:
        """Calls `work` with this operand, where the library can read it and what is made of it."""
        if not self.is_transformed:
            return work(self)
        from ._torch_transforms import outside_transforms

        return outside_transforms(lambda plain: work(Operand(plain)), self.array)

    def columns_view(
        self, packed: Array, rows: int, columns: int, dtype: DType, by_rows: bool = False
    ) -> Dense:
        """For an array that is where this operand is, and holds a column or a row at a time."""
        return Dense(
            values=self.package.address(packed),
            rows=rows,
            cols=columns,
            row_stride=columns if by_rows else 0,
            col_stride=1 if by_rows else 0,
            type=VALUE_TYPES.index(dtype),
            memory=self.memory,
        )


@functools.cache
def value_type(*dtypes: DType) -> DType:
    """The least of the library's types that holds all of these, as SciPy chooses it."""
    for dtype in dtypes:
        if not np.can_cast(dtype, np.complex128):
            raise TypeError(f"Caracal takes numbers up to float64 and complex128, but not {dtype}")
    return np.result_type(np.float32, *dtypes)


def check_square(matrix: Operand) -> None:
    if len(matrix.shape) != 2 or matrix.shape[0] != matrix.shape[1]:
        raise invalid(f"the matrix must be square, but has the shape {matrix.shape}")


def check_right_hand_side(b: Operand, rows: int) -> None:
    if len(b.shape) not in (1, 2) or b.shape[0] != rows:
        raise invalid(f"b must have the shape ({rows},) or ({rows}, k), but has {b.shape}")
