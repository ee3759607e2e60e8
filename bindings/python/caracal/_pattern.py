"""Where a matrix stores its entries, and how to move values from one such pattern to another."""

import functools

import numpy as np
import scipy.sparse

from ._errors import invalid
from ._library import FORMATS, INDEX_TYPES, VALUE_TYPES, Matrix
from ._packages import Array, DType, Parts
from ._views import Operand

# A grown pattern keeps the entries that it has lost, if they add at most this share to it.
_MOST_PADDING = 0.25


@functools.cache
def _index_type(*given: DType) -> DType:
    is_narrow = all(np.can_cast(dtype, np.int32) for dtype in given)
    return np.dtype(np.int32 if is_narrow else np.int64)


class Pattern:
    """A copy of a matrix's indices, on its device, which `refactor` compares with later ones."""

    def __init__(self, matrix: Operand, parts: Parts) -> None:
        self.package = matrix.package
        self.rows = matrix.shape[0]
        self.format = parts.format
        self.memory = matrix.memory
        self.stored = len(parts.values)
        self.entries = self._count_entries(parts)
        self.index_type = _index_type(*map(self.package.dtype, (parts.major, parts.minor)))
        self.major = self.package.packed(parts.major, self.index_type, copy=True)
        self.minor = self.package.packed(parts.minor, self.index_type, copy=True)
        self._coordinates: dict[object, Array] = {}

    def _count_entries(self, parts: Parts) -> int:
        """The library cannot see the lengths of arrays, so they are checked here."""
        is_coo = parts.format == "coo"
        lengths = (len(parts.major), len(parts.minor), len(parts.values))
        if lengths[:2] == (self.stored if is_coo else self.rows + 1, self.stored):
            entries = self.stored if is_coo else parts.major[-1].item()
            if 0 <= entries <= self.stored:
                return int(entries)
        raise invalid(f"the arrays of the matrix have the lengths {lengths}, which do not fit it")

    def _places(self) -> Array:
        """Row times the order, plus column, for each entry. On the host."""
        major = self.package.to_host(self.major).astype(np.int64)
        minor = self.package.to_host(self.minor)[: self.entries].astype(np.int64)
        if self.format != "coo":
            counts = np.diff(major)
            if major[0] != 0 or (counts < 0).any():
                raise invalid("the offsets of the matrix must start at 0, and never decrease")
            major = np.repeat(np.arange(self.rows), counts)
        for indices in (major, minor):
            if len(indices) and not 0 <= indices.min() <= indices.max() < self.rows:
                raise invalid(f"an index of the matrix is out of the range 0 to {self.rows - 1}")
        return minor * self.rows + major if self.format == "csc" else major * self.rows + minor

    def coordinates(self, beside: Operand) -> Array:
        """The entries' rows above their columns, in the package and on the device of an array."""
        where = (type(beside.package), beside.gpu and beside.gpu.number)
        if where not in self._coordinates:
            on_host = np.stack(np.divmod(self._places(), self.rows))
            self._coordinates[where] = beside.package.from_host(on_host, beside.array)
        return self._coordinates[where]

    @functools.cached_property
    def distinct(self) -> tuple[Array, Array]:
        """The places that have entries, in rising order, and the first entry at each."""
        return np.unique(self._places(), return_index=True)

    @functools.cached_property
    def _duplicates(self) -> tuple[Array, Array]:
        """The stored entries that repeat an earlier one, and for each the first at its place."""
        _, first, which = np.unique(self._places(), return_index=True, return_inverse=True)
        later = np.flatnonzero(first[which] != np.arange(self.entries))
        return later, first[which[later]]

    def summed(self, values: Operand) -> Array:
        """The values with each sum of duplicates in the first of them, and zeros in the others.

        They are a vector, or a row for each member of a batch.
        """
        later, first = self._duplicates
        if not len(later):
            return values.array
        sums = values.package.to_host(values.array).copy()
        with np.errstate(all="ignore"):  # the library refuses a sum that is not finite
            np.add.at(sums.T, first, sums.T[later])
        sums[..., later] = 0
        return values.package.from_host(sums, beside=values.array)

    def convert(self, values: Operand, dtype: DType) -> Operand:
        """A packed copy of the values with this type, which means the same matrix.

        `toarray` sums duplicates in the values' own type, where True + True is True and integers
        wrap. The library would sum them in `dtype`, so it gets each sum and zeros instead.
        """
        array = values.array if values.dtype == dtype else self.summed(values)
        return Operand(values.package.packed(array, dtype, copy=True))

    def is_beside(self, operand: Operand) -> bool:
        return type(operand.package) is type(self.package) and operand.memory == self.memory

    def is_that_of(self, matrix: Operand, parts: Parts) -> bool:
        """Whether the matrix is beside this pattern, and has the same entries in the same order."""
        pairs = ((parts.major, self.major), (parts.minor, self.minor))
        return (
            self.is_beside(matrix)
            and (parts.format, len(parts.values)) == (self.format, self.stored)
            and all(new.shape == old.shape and (new == old).all() for new, old in pairs)
        )

    def view(self, values: Array | None, dtype: DType) -> Matrix:
        major = self.package.address(self.major)
        minor = self.package.address(self.minor)
        return Matrix(
            rows=self.rows,
            cols=self.rows,
            entries=self.entries,
            start=None if self.format == "coo" else major,
            row={"coo": major, "csc": minor}.get(self.format),
            col=None if self.format == "csc" else minor,
            values=None if values is None else self.package.address(values),
            format=FORMATS.index(self.format),
            type=VALUE_TYPES.index(dtype),
            start_type=INDEX_TYPES.index(self.index_type),
            index_type=INDEX_TYPES.index(self.index_type),
            memory=self.memory,
        )


class Placement:
    """Where the entries of one pattern lie among the stored values of another."""

    def __init__(self, source: Pattern, target: Pattern) -> None:
        self.source = source
        self.target = target
        self.is_complete = True  # whether the target has a place for each entry
        if source is target:
            return
        places, first = source.distinct
        known, known_first = target.distinct
        found = np.searchsorted(known, places)
        self.is_complete = np.array_equal(np.append(known, -1)[found], places)
        if self.is_complete:
            # Duplicates and spare room go to one more position, past the target's last.
            self._positions = np.full(source.stored, target.stored)
            self._positions[first] = known_first[found]

    def move(self, values: Operand, dtype: DType) -> Operand:
        """As `Pattern.convert`, but in the target's order, with zeros where the source has none."""
        if self.source is self.target:
            return self.source.convert(values, dtype)
        package = values.package
        has_duplicates = len(self.source.distinct[0]) < self.source.entries
        summed = self.source.summed(values) if has_duplicates else values.array
        summed = package.packed(summed, dtype)
        moved = package.zeros(self.target.stored + 1, like=summed)
        moved[package.from_host(self._positions, beside=summed)] = summed
        return Operand(moved[:-1])


def grown(old: Pattern, new: Pattern) -> Pattern:
    """The pattern to analyze for `new`, which has entries that `old` lacks.

    Entries that cancel now and then come back. If they were dropped, each return would take another
    analysis. But an unrelated pattern should not pay for the fill of the old one.
    """
    places = new.distinct[0]
    lost = np.setdiff1d(old.distinct[0], places, assume_unique=True)
    if not 0 < len(lost) <= _MOST_PADDING * len(places):
        return new
    rows, columns = np.divmod(np.sort(np.concatenate([places, lost])), new.rows)
    both = Operand(scipy.sparse.coo_array((np.ones(len(rows)), (rows, columns)), (new.rows,) * 2))
    return Pattern(both, both.package.parts(both.array))
