"""The batch that `splu_batch` returns."""

import contextlib
import copy
import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, NoReturn

import numpy as np

from ._batch_solver import BatchSolver
from ._errors import Inertia, InvalidInputError, NotDefiniteError, SingularError, invalid
from ._lu import LU
from ._packages import Array, DType
from ._pattern import Pattern
from ._solver import Option, Result
from ._uncompiled import uncompiled
from ._views import Operand, check_square, value_type

if TYPE_CHECKING:
    from ._torch_entries import Entries

_RESULTS = {
    "backend": "text",
    **dict.fromkeys(("members", "failed_members", "lone_members", "failed_index"), "int"),
    **dict.fromkeys(("parts", "plans", "is_symmetric", "lu_entries", "launches"), "int"),
    "peak_device_bytes": "int",
    "lu_flops": "real",
}


class _Members(LU):
    """The block-diagonal matrix of all members, for `LU`'s solves, gradients and copies."""

    _solver_class = BatchSolver
    _solver: BatchSolver

    def __init__(self, matrix: Operand, values: Operand, options: Mapping[str, Option]) -> None:
        self.count = 0
        matrix.tracked = None  # no x depends on the model
        super().__init__(matrix, value_type(values.dtype), values.gpu or matrix.gpu, options)

    def _start(self, matrix: Operand) -> None:
        with matrix.package.working_on(matrix.array):
            parts = matrix.package.parts(matrix.array)
            self._first = Pattern(matrix, parts)
            stored = parts.values[: self._first.entries]
            self._model: Operand | None = None
            if matrix.dtype.kind != "b" and not (stored == stored[:1]).all():
                self._model = self._first.convert(Operand(stored), value_type(matrix.dtype))

    def _split(self, given: Operand) -> tuple[Pattern, Operand]:
        if given.is_sparse or given.shape[1:] != (self._first.stored,):
            raise invalid(
                f"the values must be a dense array of the shape (k, {self._first.stored}), "
                f"but have the shape {given.shape}"
            )
        return self._first, Operand(given.array[:, : self._first.entries])

    def _track(self, given: Operand) -> "Entries":
        from ._torch_entries import entries_of_members

        coordinates = given.with_numbers(self._first.coordinates)
        return entries_of_members(given.tracked, coordinates, self.shape[0])

    def _refactor(self, source: Pattern, stored: Operand, entries: "Entries | None") -> None:
        values = source.convert(stored, value_type(stored.dtype))
        self._entries = entries
        self._factor(values)

    def _factor(self, values: Operand) -> None:
        self.count, self.dtype = values.shape[0], values.dtype
        self._values = self._solver.factored = values
        if self._solver.analyzed != (self.count, self.dtype):
            self._solver.analyzed = None
            self._device = self._listed_device
            self._analyze_model()
            self._note_device()
            self._solver.analyzed = (self.count, self.dtype)
        self._follow(values)
        view = values.columns_view(values.array, math.prod(values.shape), 1, self.dtype)
        self._solver.run("factor_view", view)

    def _analyze_model(self) -> None:
        """Without values that can choose the pivots, the library takes those of a member."""
        pattern, model = self._first, self._model
        if model and np.can_cast(model.dtype, self.dtype, "same_kind"):
            with pattern.package.working_on(model.array), np.errstate(all="ignore"):
                typical = Operand(pattern.package.packed(model.array, self.dtype))
            self._follow(typical)
            # What is wrong with the pattern itself comes up again below.
            with contextlib.suppress(SingularError, NotDefiniteError, InvalidInputError):
                self._solver.run("analyze", pattern.view(typical.array, self.dtype), self.count)
                return
        self._follow(Operand(pattern.minor))
        self._solver.run("analyze", pattern.view(None, self.dtype), self.count)

    def _right_hand_side(self, b: Operand) -> Operand:
        """Each member's rows follow those of the one before."""
        k, n = self.count, self.shape[0]
        if b.is_sparse or len(b.shape) > 3 or b.shape[:2] != (k, n):
            raise invalid(
                f"b must be a dense array of the shape ({k}, {n}) or ({k}, {n}, m), "
                f"but has the shape {b.shape}"
            )
        with b.package.working_on(b.array):
            array = b.array if b.tracked is None else b.tracked
            return Operand(array.reshape(k * n, math.prod(b.shape[2:])))


class BatchLU:
    """The factors of many matrices with one pattern, its members. `splu_batch` makes it.

    Threads may share it, and then take turns. A copy, shallow or deep, has an analysis and factors
    of its own. It cannot be pickled.
    """

    def __init__(self, members: _Members) -> None:
        self._members = members

    def __enter__(self) -> "BatchLU":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __copy__(self) -> "BatchLU":
        return BatchLU(copy.copy(self._members))

    def __deepcopy__(self, memo: dict[int, object]) -> "BatchLU":
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a caracal.BatchLU cannot be pickled, since the C library holds its factors; "
            "pickle the matrix and the values, and call splu_batch where they are loaded"
        )

    def solve(self, b: object, trans: str = "N") -> Array:
        """Solves with each member, as `LU.solve` does. b has the shape (k, n) or (k, n, m).

        If any member fails, this raises the error of the worst. Its `statuses` has a name for each
        member, and its `x` has the solutions of those that are "ok".
        """
        return self._members.solve(b, trans)

    def refactor(self, values: object) -> None:
        """Factors new values of the shape (k, entries). Another k or type takes a new analysis.

        A member that fails raises nothing here. `statuses` tells of it, and `solve` raises.
        """
        self._members.refactor(values)

    def set(self, **options: Option) -> None:
        """Changes options. Those of the analysis, such as `ordering`, wait for another analysis."""
        self._members.set(**options)

    def close(self) -> None:
        """Frees the factors now, rather than when the object is collected."""
        self._members.close()

    @property
    def shape(self) -> tuple[int, int, int]:
        """(k, n, n), for k members."""
        return (self._members.count, *self._members.shape)

    @property
    def dtype(self) -> DType:
        """The type of the values that were last factored, and of x."""
        return self._members.dtype

    @property
    def statuses(self) -> list[str]:
        """The name of each member's status in the last factorization or solve, such as "ok"."""
        return self._members._solver.statuses()

    @property
    def messages(self) -> list[str]:
        """The same in words."""
        return self._members._solver.messages()

    @property
    def backward_errors(self) -> Array:
        """A NumPy vector with each member's in the last solve, or NaN where it has no x."""
        return self._members._solver.of_members("backward_error")

    @property
    def inertia(self) -> list[Inertia | None]:
        """For each member, how many eigenvalues have each sign, or None where that is not known."""
        return self._members._solver.inertia()

    @property
    def results(self) -> dict[str, Result]:
        """What the library tells of the whole batch, such as "backend" and "failed_members"."""
        return self._members._solver.listed_results(_RESULTS)


@uncompiled
def splu_batch(A: object, values: object, **caracal_options: Option) -> BatchLU:
    """Factors k matrices that have the pattern of A. The keywords are Caracal's options.

    `values` has the shape (k, entries), and each row follows A's `data`. A's own values choose the
    pivots, so they should be typical. If they are booleans or all equal, the first member's do.
    A member that fails raises nothing here. `statuses` tells of it, and `solve` raises.
    """
    matrix = Operand(A)
    check_square(matrix)
    members = _Members(matrix, Operand(values), caracal_options)
    members.refactor(values)
    return BatchLU(members)
