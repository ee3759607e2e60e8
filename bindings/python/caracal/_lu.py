"""The factorization that `splu` returns."""

import contextlib
import math
from collections.abc import Callable, Mapping
from ctypes import c_double
from typing import TYPE_CHECKING, NamedTuple, NoReturn

import numpy as np

from ._errors import (
    CaracalError,
    DoubtfulError,
    Inertia,
    InvalidInputError,
    NotDefiniteError,
    SingularError,
    invalid,
    leaves_x,
)
from ._export import Exported, export
from ._library import OPERATIONS, current_gpu, has_cuda
from ._monitor import LOGGER
from ._packages import Array, DType, Gpu
from ._pattern import Pattern, Placement, grown
from ._solver import Option, Result, Solver, option_text
from ._uncompiled import uncompiled
from ._views import Operand, check_right_hand_side, value_type

if TYPE_CHECKING:
    from ._torch_entries import Entries

# A sparse right-hand side is made dense in blocks of about this many entries.
_BLOCK_ENTRIES = 1 << 24


class SignAndLog(NamedTuple):
    """A determinant. The sign is complex if the matrix is, and 0 if that is singular."""

    sign: float | complex
    logabsdet: float


class LU:
    """A factorization, made by `splu`. Threads may share it, and then take turns.

    A copy, shallow or deep, has factors of its own. It cannot be pickled.
    """

    shape: tuple[int, int]
    dtype: DType
    _solver_class: type[Solver] = Solver

    @uncompiled
    def __init__(
        self, matrix: Operand, dtype: DType, gpu: Gpu | None, options: Mapping[str, Option]
    ) -> None:
        self.shape = (matrix.shape[0], matrix.shape[1])
        self.dtype = dtype
        self._exported: Exported | None = None
        self._values: Operand | None = None  # those last factored, for copies
        self._is_singular = False  # as the last factorization found
        self._solver = self._solver_class(gpu)
        self._spare: Solver | None = None  # a clone, for gradients of solves with earlier values
        self._entries = None if matrix.tracked is None else self._track(matrix)
        self._listed_device: int | None = None
        if gpu and options.get("backend") != "cpu":
            options = {"backend": "gpu", "devices": gpu.number, **options}
        self.set(**options)
        self._device: int | None = self._listed_device
        matrix.with_numbers(self._start)

    def __enter__(self) -> "LU":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @uncompiled
    def __copy__(self) -> "LU":
        """Shares the analysis, which never changes, and factors the same values again."""
        with self._solver.lock:
            twin = self._replace(_solver=self._solver.clone(), _device=self._listed_device)
        if twin._values is not None:
            # The original's caller has been told what is wrong with these values.
            known = contextlib.suppress(
                DoubtfulError, SingularError, NotDefiniteError, InvalidInputError
            )
            with known, twin._values.package.working_on(twin._values.array):
                twin._factor(twin._values)
                twin._note_device()
        return twin

    def __deepcopy__(self, memo: dict[int, object]) -> "LU":
        return self.__copy__()

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            "a caracal.LU cannot be pickled, since the C library holds its factors; "
            "pickle the matrix, and call splu where it is loaded"
        )

    @uncompiled
    def solve(self, rhs: object, trans: str = "N") -> Array:
        """Solves A x = rhs, or with A's transpose ("T") or conjugate transpose ("H").

        x has the shape, package and device of `rhs`, and the type `dtype` of A's values. It has
        gradients if `rhs` is a tensor that requires them, or if the values last factored were.
        """
        if trans.upper() not in OPERATIONS:
            raise invalid(f"trans must be 'N', 'T' or 'H', but is {trans!r}")
        given = Operand(rhs)
        with self._solver.lock:
            b = self._right_hand_side(given)
            self._check_type("a b", rhs, b)
            operation = OPERATIONS.index(trans.upper())
            if b.tracked is not None or (self._entries and self._entries.is_tracked()):
                return self._solve_tracked(b, operation, given.shape)
            return self._solve(b, operation, given.shape, like=b)

    @uncompiled
    def refactor(self, A: object) -> None:
        """Factors new values, with the old analysis where that serves.

        `A` is a matrix of the same shape. Its entries may come in any order, and may be fewer. If
        it has new ones, it is analyzed. Or `A` is a vector of values in the order of the first
        matrix's `data`. Its type becomes the new `dtype`.
        An `A` of the wrong shape or type leaves the old factors. After any other failure, `solve`
        fails too until a later `refactor` succeeds.
        """
        given = Operand(A)
        with self._solver.lock, given.package.working_on(given.array):
            self._solver.check_idle()
            self._check_device(given)
            source, stored = given.with_numbers(self._split)
            entries = None if given.tracked is None else self._track(given)
            given.with_numbers(lambda _: self._refactor(source, stored, entries))

    def condition(self) -> float:
        """Estimates the condition number in the 1-norm, from below. It is inf if A is singular."""
        estimate = c_double()
        with self._solver.lock:
            if self._is_singular:
                return math.inf
            try:
                self._solver.run("condition", estimate)
            except DoubtfulError as doubt:
                if estimate.value != math.inf:
                    doubt.x = estimate.value
                    raise
        return estimate.value

    def slogdet(self) -> SignAndLog:
        """The determinant as `sign * exp(logabsdet)`, as `numpy.linalg.slogdet` gives it."""
        sign, log_abs = (c_double * 2)(), c_double(-math.inf)

        def answer() -> SignAndLog:
            return SignAndLog(complex(*sign) if self.dtype.kind == "c" else sign[0], log_abs.value)

        with self._solver.lock:
            try:
                if not self._is_singular:
                    self._solver.run("determinant", sign, log_abs)
            except SingularError:
                sign[:], log_abs.value = [0, 0], -math.inf
            except DoubtfulError as doubt:
                doubt.x = answer()
                raise
            return answer()

    def set(self, **options: Option) -> None:
        """Changes options. Those of the analysis, such as `ordering`, wait for another analysis."""
        for name, value in options.items():
            self._solver.set(name, value)
            self._spare = None
            if name == "devices":
                listed = option_text(value)
                self._listed_device = int(listed.split(b",")[0]) if listed else None

    def close(self) -> None:
        """Frees the factors now, rather than when the object is collected."""
        with self._solver.lock:
            self._solver.close()
            self._values = self._spare = self._entries = None
            self._is_singular = False

    @property
    def results(self) -> dict[str, Result]:
        """All that the library tells, such as "backend", "factor_ms" and "backward_error"."""
        return self._solver.results()

    @property
    def nnz(self) -> int:
        """The entries of L and U that the analysis counted."""
        entries = int(self._solver.result("lu_entries", "int"))
        is_lu = self._solver.result("factorization", "text") == "lu"
        return entries if is_lu else 2 * entries - self.shape[0]

    @property
    def inertia(self) -> Inertia | None:
        """How many eigenvalues have each sign, or None where that is not known."""
        with self._solver.lock:
            counts = [self._solver.result(f"{sign}_eigenvalues", "int") for sign in Inertia._fields]
        return None if counts[0] == -1 else Inertia(*map(int, counts))

    @property
    def L(self) -> Array:
        """The lower factor of Pr A Pc = L U, with a diagonal of ones, in CSC format."""
        return self._export().L

    @property
    def U(self) -> Array:
        """The upper factor, in CSC format."""
        return self._export().U

    @property
    def perm_r(self) -> Array:
        """Row i of A is row perm_r[i] of L U."""
        return self._export().perm_r

    @property
    def perm_c(self) -> Array:
        """Column j of A is column perm_c[j] of L U."""
        return self._export().perm_c

    def _replace(self, **attributes: object) -> "LU":
        """An LU that shares all of this one's other attributes."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), **attributes)
        return twin

    @uncompiled
    def _export(self) -> Exported:
        with self._solver.lock:
            if self._exported is None:
                package, beside = self._first.package, self._first.minor
                arrays = (package.from_host(array, beside) for array in export(self._solver))
                self._exported = Exported(*arrays)
            return self._exported

    def _note_device(self) -> None:
        if self._device is None and has_cuda() and self._solver.result("backend", "text") == "gpu":
            self._device = current_gpu()

    def _right_hand_side(self, b: Operand) -> Operand:
        """The caller's b as a vector, or as a matrix of columns."""
        check_right_hand_side(b, self.shape[0])
        return b

    def _check_type(self, name: str, given: object, operand: Operand) -> None:
        is_list = isinstance(given, list | tuple)  # whose numbers have no precision to keep
        if not np.can_cast(operand.dtype, self.dtype, "same_kind" if is_list else "safe"):
            raise TypeError(f"factors of {self.dtype} cannot take {name} of {operand.dtype}")

    def _check_device(self, operand: Operand) -> None:
        if operand.gpu and self._device not in (None, operand.gpu.number):
            raise invalid(
                f"an array is on GPU {operand.gpu.number}, but the factors on GPU {self._device}"
            )

    def _follow(self, operand: Operand) -> None:
        """Orders the next call after the caller's work. Calls block, so later work is safe too."""
        self._check_device(operand)
        if operand.gpu and operand.gpu.stream_handle != self._solver.stream_handle:
            operand.gpu.stream.synchronize()

    def _split(self, given: Operand) -> tuple[Pattern, Operand]:
        """The pattern and the values of what `refactor` was given."""
        if not given.is_sparse and len(given.shape) != 2:
            if given.shape != (self._first.stored,):
                raise invalid(
                    f"the values must be a vector of the shape ({self._first.stored},), "
                    f"but have the shape {given.shape}"
                )
            return self._first, given
        if given.shape != self.shape:
            raise invalid(f"the matrix must have the shape {self.shape}, but has {given.shape}")
        parts = given.package.parts(given.array)
        for known in dict.fromkeys((self._placement.source, self._placement.target)):
            if known.is_that_of(given, parts):
                return known, Operand(parts.values)
        return Pattern(given, parts), Operand(parts.values)

    def _start(self, matrix: Operand) -> None:
        with matrix.package.working_on(matrix.array):
            parts = matrix.package.parts(matrix.array)
            self._first = Pattern(matrix, parts)
            # That of the latest matrix, in the pattern that was analyzed.
            self._placement = Placement(self._first, self._first)
            values = self._first.convert(Operand(parts.values), self.dtype)
            try:
                self._analyze(self._first, values)
                self._is_analyzed = True
                self._factor(values)
            except SingularError as error:
                error.find_inertia = lambda: self.inertia
                raise

    def _refactor(self, source: Pattern, stored: Operand, entries: "Entries | None") -> None:
        dtype = value_type(stored.dtype)
        placement = self._placement
        if source is not placement.source:
            placement = Placement(source, placement.target)
        must_analyze = not (placement.is_complete and self._is_analyzed)
        if not placement.is_complete:
            LOGGER.info("refactor: the pattern has grown, and is analyzed again")
            placement = Placement(source, grown(placement.target, source))
        values = placement.move(stored, dtype)
        if must_analyze:
            self._analyze(placement.target, values)
        self._placement, self._is_analyzed, self._entries = placement, True, entries
        self._factor(values)

    def _analyze(self, pattern: Pattern, values: Operand) -> None:
        """The old analysis and its factors are lost, even if this fails."""
        self._is_analyzed = self._is_singular = False
        self._exported = self._values = self._spare = self._solver.factored = None
        self._device = self._listed_device
        if not pattern.is_beside(values):  # a view has all its arrays in one memory
            on_host = values.package.to_host(values.array)
            values = Operand(pattern.package.from_host(on_host, beside=pattern.minor))
        self._follow(values)
        self._solver.run("analyze", pattern.view(values.array, values.dtype))
        self._note_device()

    def _factor(self, values: Operand) -> None:
        """Takes values in the analyzed order, which nobody changes."""
        self.dtype = values.dtype
        self._exported = None
        self._values = self._solver.factored = values
        self._follow(values)
        view = values.columns_view(values.array, self._placement.target.entries, 1, self.dtype)
        self._is_singular = False
        try:
            self._solver.run("factor_view", view)
        except SingularError:
            self._is_singular = True
            raise

    def _track(self, given: Operand) -> "Entries":
        """Takes a matrix or a vector of values. The import is late, since it brings in PyTorch."""
        from ._torch_entries import entries_of_matrix, entries_of_vector

        if len(given.shape) == 2:
            return entries_of_matrix(given.tracked)
        return entries_of_vector(given.tracked, given.with_numbers(self._first.coordinates))

    def _solve_tracked(self, b: Operand, operation: int, shape: tuple[int, ...]) -> Array:
        from ._torch_solve import solve

        return solve(self._lasting_solve(), self._entries, b, self.dtype, operation, shape)

    def _lasting_solve(self) -> Callable[[Array, int], Array]:
        """A function that solves with the present values, even after `refactor` or `close`.

        It uses the present factors while they last, and then factors again in the spare solver. All
        such functions share that one, so a graph of many steps holds only two sets of factors.
        """
        spare = self._spare = self._spare or self._solver.clone()
        values = self._values
        # The graph may come to hold this function. If that held the graph in turn, through
        # `_entries`, the cycle would pass through C++ where Python cannot collect it.
        present = self._replace(_entries=None, _exported=None)
        later = present._replace(_solver=spare)

        @uncompiled
        def solve(rhs: Array, operation: int) -> Array:
            b = Operand(rhs)
            with present._solver.lock:
                if values is None or present._solver.factored is values:
                    return present._solve(b, operation, b.shape, like=b)
            with spare.lock, values.package.working_on(values.array):
                if spare.factored is not values:
                    try:
                        later._factor(values)
                    except BaseException:
                        spare.factored = None  # so that another backward pass tries again
                        raise
                return later._solve(b, operation, b.shape, like=b)

        return solve

    def _solve(self, b: Operand, operation: int, shape: tuple[int, ...], like: Operand) -> Array:
        """x has this shape. It is sparse, with the format of `like`, if it and b are matrices."""
        doubts: list[CaracalError] = []
        with b.package.working_on(b.array):
            if b.is_sparse and len(shape) == 2:
                x = self._solve_sparse(b, operation, like.array, doubts)
            else:
                columns = b.package.dense_columns(b.array, 0, 1, False) if b.is_sparse else b.array
                x = self._solve_dense(b, columns, operation, doubts).reshape(shape)
        if doubts:
            doubts[0].x = x
            try:
                raise doubts[0]
            finally:
                doubts.clear()  # the traceback holds this list, and a cycle would keep the factors
        return x

    def _solve_sparse(
        self, b: Operand, operation: int, like: Array, doubts: list[CaracalError]
    ) -> Array:
        package = b.package
        rows, count = b.shape
        width = max(_BLOCK_ENTRIES // max(rows, 1), 1)
        by_rows = package.is_by_rows(like)
        blocks = []
        for first in range(0, max(count, 1), width):
            columns = package.dense_columns(b.array, first, min(width, count - first), by_rows)
            solution = self._solve_dense(b, columns, operation, doubts, by_rows)
            blocks.append(package.to_sparse(solution, by_rows))
        return package.join_columns(blocks, like)

    def _solve_dense(
        self,
        b: Operand,
        columns: Array,
        operation: int,
        doubts: list[CaracalError],
        by_rows: bool = False,
    ) -> Array:
        """Solves for some of b's columns, or for a vector. Keeps an error that leaves an x."""
        if columns.ndim == 1:
            columns = columns[:, None]
        rows, count = columns.shape
        given = b.package.packed(columns if by_rows else columns.T, self.dtype)
        # Columns that were made dense are ours to overwrite, which spares the host fresh pages.
        solution = given if b.is_sparse and not b.gpu else b.package.empty_like(given)
        views = [b.columns_view(x, rows, count, self.dtype, by_rows) for x in (given, solution)]
        self._follow(b)
        try:
            self._solver.run("solve_view", operation, *views)
        except CaracalError as error:
            if not leaves_x(error):
                raise
            doubts.append(error)
        return solution if by_rows else solution.T
