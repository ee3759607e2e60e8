"""The caller's arrays as the library's views. The arrays must outlive the views."""

import functools

import numpy as np

from ._errors import invalid
from ._library import FORMATS, INDEX_TYPES, MEMORIES, VALUE_TYPES, Dense, Matrix
from ._packages import Array, DType, Gpu, Package, Parts, package_of


class Operand:
    """An array or a sparse matrix of the caller's, its package, and where it is."""

    def __init__(self, given: object) -> None:
        self.package: Package = package_of(given)
        self.array: Array = self.package.adopt(given)
        self.shape: tuple[int, ...] = tuple(self.array.shape)
        self.dtype: DType = self.package.dtype(self.array)
        self.is_sparse: bool = self.package.is_sparse(self.array)
        self.gpu: Gpu | None = self.package.gpu(self.array)
        self.memory: int = MEMORIES.index("device" if self.gpu else "host")

    def columns_view(self, packed: Array, rows: int, columns: int, dtype: DType) -> Dense:
        """For an array that is where this operand is, and holds one column after another."""
        return Dense(
            values=self.package.address(packed),
            rows=rows,
            cols=columns,
            type=VALUE_TYPES.index(dtype),
            memory=self.memory,
        )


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


class Pattern:
    """A copy of a matrix's indices, on its device, which `refactor` compares with later ones."""

    def __init__(self, matrix: Operand, parts: Parts) -> None:
        self.package = matrix.package
        self.rows = matrix.shape[0]
        self.format = parts.format
        self.memory = matrix.memory
        self.stored = len(parts.values)
        self.entries = self._count_entries(parts)
        self.index_type = self._index_type(parts)
        self.major = self.package.packed(parts.major, self.index_type, copy=True)
        self.minor = self.package.packed(parts.minor, self.index_type, copy=True)

    def _count_entries(self, parts: Parts) -> int:
        """The library cannot see the lengths of arrays, so they are checked here."""
        is_coo = parts.format == "coo"
        lengths = (len(parts.major), len(parts.minor), len(parts.values))
        if lengths[:2] == (self.stored if is_coo else self.rows + 1, self.stored):
            entries = self.stored if is_coo else parts.major[-1].item()
            if 0 <= entries <= self.stored:
                return int(entries)
        raise invalid(f"the arrays of the matrix have the lengths {lengths}, which do not fit it")

    def _index_type(self, parts: Parts) -> DType:
        given = map(self.package.dtype, (parts.major, parts.minor))
        is_narrow = all(np.can_cast(dtype, np.int32) for dtype in given)
        return np.dtype(np.int32 if is_narrow else np.int64)

    @functools.cached_property
    def _duplicates(self) -> tuple[Array, Array]:
        """The stored entries that repeat an earlier one, and for each the first at its place."""
        major = self.package.to_host(self.major)
        if self.format != "coo":
            major = np.searchsorted(major[1:], np.arange(self.entries), side="right")
        places = (
            major.astype(np.int64) * self.rows + self.package.to_host(self.minor)[: self.entries]
        )
        _, first, which = np.unique(places, return_index=True, return_inverse=True)
        later = np.flatnonzero(first[which] != np.arange(self.entries))
        return later, first[which[later]]

    def convert(self, values: Operand, dtype: DType) -> Operand:
        """A packed copy of the values with this type, which means the same matrix.

        `toarray` sums duplicates in the values' own type, where True + True is True and integers
        wrap. The library would sum them in `dtype`, so it gets each sum and zeros instead.
        """
        array = values.array
        if values.dtype != dtype and len(self._duplicates[0]):
            later, first = self._duplicates
            sums = values.package.to_host(array).copy()
            with np.errstate(all="ignore"):  # the library refuses a sum that is not finite
                np.add.at(sums, first, sums[later])
            sums[later] = 0
            array = values.package.from_host(sums, beside=array)
        return Operand(values.package.packed(array, dtype, copy=True))

    def check_same(self, matrix: Operand, parts: Parts) -> None:
        if type(matrix.package) is not type(self.package) or matrix.memory != self.memory:
            raise invalid("the matrix is of another package or device than the first one")
        pairs = ((parts.major, self.major), (parts.minor, self.minor))
        if (
            matrix.shape != (self.rows, self.rows)
            or parts.format != self.format
            or not all(new.shape == old.shape and (new == old).all() for new, old in pairs)
        ):
            raise invalid(
                "the matrix must have the format of the first one, and store the same entries in "
                "the same order; call splu for another pattern"
            )

    def view(self, values: Array, dtype: DType) -> Matrix:
        major = self.package.address(self.major)
        minor = self.package.address(self.minor)
        return Matrix(
            rows=self.rows,
            cols=self.rows,
            entries=self.entries,
            start=None if self.format == "coo" else major,
            row={"coo": major, "csc": minor}.get(self.format),
            col=None if self.format == "csc" else minor,
            values=self.package.address(values),
            format=FORMATS.index(self.format),
            type=VALUE_TYPES.index(dtype),
            start_type=INDEX_TYPES.index(self.index_type),
            index_type=INDEX_TYPES.index(self.index_type),
            memory=self.memory,
        )
