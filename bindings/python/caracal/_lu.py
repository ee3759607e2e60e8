"""`spsolve`, `splu`, and the factorization that it returns."""

import contextlib
from collections.abc import Mapping
from typing import NamedTuple, NoReturn

import numpy as np
from numpy.linalg import LinAlgError

from ._errors import DoubtfulError, InvalidInputError, invalid
from ._export import Exported, export
from ._library import OPERATIONS, current_gpu
from ._packages import Array, DType, Gpu
from ._solver import Option, Result, Solver, option_text
from ._views import Operand, Pattern, check_right_hand_side, check_square, value_type

_ORDERING_OF_PERMC_SPEC = {
    "NATURAL": "natural",
    "MMD_AT_PLUS_A": "amd",
    "MMD_ATA": "colamd",
    "COLAMD": "colamd",
}

# A sparse right-hand side is made dense in blocks of about this many entries.
_BLOCK_ENTRIES = 1 << 24


class Inertia(NamedTuple):
    """The counts of a symmetric or Hermitian matrix's eigenvalues."""

    positive: int
    negative: int
    zero: int


class LU:
    """A factorization, made by `splu`. Threads may share it, and then take turns.

    A copy, shallow or deep, has factors of its own. It cannot be pickled.
    """

    shape: tuple[int, int]
    dtype: DType

    def __init__(
        self, matrix: Operand, dtype: DType, gpu: Gpu | None, options: Mapping[str, Option]
    ) -> None:
        self.shape = (matrix.shape[0], matrix.shape[1])
        self.dtype = dtype
        self._exported: Exported | None = None
        self._values: Operand | None = None  # those last factored, for copies
        self._solver = Solver(gpu)
        if gpu and options.get("backend") != "cpu":
            options = {"backend": "gpu", "devices": gpu.number, **options}
        self.set(**options)
        listed = option_text(options.get("devices", ""))
        self._listed_device = int(listed.split(b",")[0]) if listed else None
        self._device = self._listed_device
        with matrix.package.working_on(matrix.array):
            parts = matrix.package.parts(matrix.array)
            self._pattern = Pattern(matrix, parts)
            values = self._pattern.convert(Operand(parts.values), dtype)
            self._follow(values)
            self._solver.run("analyze", self._pattern.view(values.array, dtype))
            self._note_device()
            self._factor(values)

    def __copy__(self) -> "LU":
        """Shares the analysis, which never changes, and factors the same values again."""
        twin = object.__new__(type(self))
        with self._solver.lock:
            vars(twin).update(vars(self), _solver=self._solver.clone(), _device=self._listed_device)
        if twin._values is not None:
            # The original's caller has been told what is wrong with these values.
            known = contextlib.suppress(LinAlgError, InvalidInputError)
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

    def solve(self, rhs: object, trans: str = "N") -> Array:
        """Solves A x = rhs, or with A's transpose ("T") or conjugate transpose ("H").

        x has the shape, package and device of `rhs`, and the type `dtype` of A's values.
        """
        if trans.upper() not in OPERATIONS:
            raise invalid(f"trans must be 'N', 'T' or 'H', but is {trans!r}")
        b = Operand(rhs)
        check_right_hand_side(b, self.shape[0])
        with self._solver.lock:
            is_list = isinstance(rhs, list | tuple)  # whose numbers have no precision to keep
            if not np.can_cast(b.dtype, self.dtype, "same_kind" if is_list else "safe"):
                raise TypeError(f"factors of {self.dtype} cannot solve for a b of {b.dtype}")
            return self._solve(b, OPERATIONS.index(trans.upper()), b.shape, like=b)

    def refactor(self, A: object) -> None:
        """Factors new values with the old analysis.

        `A` is a matrix that stores the same entries in the same order as the first one, or is a
        vector of just their values, such as `A.data`. Its type becomes the new `dtype`.
        After a failure, `solve` fails too until a later `refactor` succeeds.
        """
        given = Operand(A)
        with self._solver.lock, given.package.working_on(given.array):
            self._check_device(given)
            if given.is_sparse or len(given.shape) == 2:
                check_square(given)
                parts = given.package.parts(given.array)
                self._pattern.check_same(given, parts)
                given = Operand(parts.values)
            if given.shape != (self._pattern.stored,):
                raise invalid(
                    f"the values must be a vector of the shape ({self._pattern.stored},), "
                    f"but have the shape {given.shape}"
                )
            self._factor(self._pattern.convert(given, value_type(given.dtype)))

    def set(self, **options: Option) -> None:
        """Changes options. Those of the analysis, such as `ordering`, come too late here."""
        for name, value in options.items():
            self._solver.set(name, value)

    def close(self) -> None:
        """Frees the factors now, rather than when the object is collected."""
        with self._solver.lock:
            self._solver.close()
            self._values = None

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

    def _export(self) -> Exported:
        with self._solver.lock:
            if self._exported is None:
                package, beside = self._pattern.package, self._pattern.minor
                arrays = (package.from_host(array, beside) for array in export(self._solver))
                self._exported = Exported(*arrays)
            return self._exported

    def _note_device(self) -> None:
        if self._device is None and self._solver.result("backend", "text") == "gpu":
            self._device = current_gpu()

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

    def _factor(self, values: Operand) -> None:
        """Takes values from `Pattern.convert`, which nobody changes."""
        self.dtype = values.dtype
        self._exported = None
        self._values = values
        self._follow(values)
        view = values.columns_view(values.array, self._pattern.entries, 1, self.dtype)
        self._solver.run("factor_view", view)

    def _solve(self, b: Operand, operation: int, shape: tuple[int, ...], like: Operand) -> Array:
        """x has this shape. It is sparse, with the format of `like`, if it and b are matrices."""
        doubts: list[DoubtfulError] = []
        with b.package.working_on(b.array):
            if b.is_sparse and len(shape) == 2:
                x = b.package.join_columns(self._solve_blocks(b, operation, doubts), like.array)
            else:
                columns = b.package.dense_columns(b.array, 0, 1) if b.is_sparse else b.array
                x = self._solve_dense(b, columns, operation, doubts).reshape(shape)
        if doubts:
            doubts[0].x = x
            raise doubts[0]
        return x

    def _solve_blocks(self, b: Operand, operation: int, doubts: list[DoubtfulError]) -> list[Array]:
        rows, count = b.shape
        width = max(_BLOCK_ENTRIES // max(rows, 1), 1)
        blocks = []
        for first in range(0, max(count, 1), width):
            columns = b.package.dense_columns(b.array, first, min(width, count - first))
            blocks.append(b.package.to_sparse(self._solve_dense(b, columns, operation, doubts)))
        return blocks

    def _solve_dense(
        self, b: Operand, columns: Array, operation: int, doubts: list[DoubtfulError]
    ) -> Array:
        """Solves for some of b's columns, or for a vector. Keeps a doubtful status for later."""
        transposed = b.package.packed(columns.T if columns.ndim == 2 else columns[None], self.dtype)
        solution = b.package.empty_like(transposed)
        count, rows = transposed.shape
        views = [b.columns_view(array, rows, count, self.dtype) for array in (transposed, solution)]
        self._follow(b)
        try:
            self._solver.run("solve_view", operation, *views)
        except DoubtfulError as doubt:
            doubts.append(doubt)
        return solution.T


def _with_ordering(permc_spec: object, options: dict[str, Option]) -> dict[str, Option]:
    if permc_spec is None:
        return options
    ordering = _ORDERING_OF_PERMC_SPEC.get(str(permc_spec).upper())
    if ordering is None:
        known = ", ".join(_ORDERING_OF_PERMC_SPEC)
        raise invalid(f"permc_spec is {permc_spec!r}, but must be one of {known}")
    return {"ordering": ordering, **options}


def splu(
    A: object,
    permc_spec: str | None = None,
    diag_pivot_thresh: float | None = None,
    relax: int | None = None,
    panel_size: int | None = None,
    options: Mapping[str, object] | None = None,
    **caracal_options: Option,
) -> LU:
    """Factors a square matrix of SciPy, CuPy or PyTorch, as `scipy.sparse.linalg.splu` does.

    `permc_spec`, or "ColPerm" in `options`, picks the nearest of Caracal's orderings. The rest of
    SciPy's arguments tune SuperLU, and have no effect. Other keywords are Caracal's options, such
    as `ordering="nd"` or `backend="cpu"`.
    """
    matrix = Operand(A)
    check_square(matrix)
    permc_spec_in_force = (options or {}).get("ColPerm", permc_spec)
    all_options = _with_ordering(permc_spec_in_force, caracal_options)
    return LU(matrix, value_type(matrix.dtype), matrix.gpu, all_options)


def spsolve(
    A: object,
    b: object,
    permc_spec: str | None = None,
    use_umfpack: bool = True,
    **caracal_options: Option,
) -> Array:
    """Solves A x = b, as `scipy.sparse.linalg.spsolve` does, and checks the solution.

    x has the package and device of b. It is a vector if b has one column, and otherwise is
    sparse if b is. `use_umfpack` has no effect. For the other keywords, see `splu`.
    """
    matrix = Operand(A)
    rhs = Operand(b)
    check_square(matrix)
    check_right_hand_side(rhs, matrix.shape[0])
    dtype = value_type(matrix.dtype, rhs.dtype)
    shape = rhs.shape[:1] if rhs.shape[1:] == (1,) else rhs.shape
    like = matrix if matrix.is_sparse and type(matrix.package) is type(rhs.package) else rhs
    lu = LU(matrix, dtype, matrix.gpu or rhs.gpu, _with_ordering(permc_spec, caracal_options))
    with contextlib.closing(lu):
        return lu._solve(rhs, OPERATIONS.index("N"), shape, like)
