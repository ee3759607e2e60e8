"""The functions that take the place of SciPy's."""

from collections.abc import Callable, Mapping

from ._errors import invalid
from ._library import OPERATIONS
from ._lu import LU
from ._packages import Array
from ._solver import Option
from ._uncompiled import uncompiled
from ._views import Operand, check_right_hand_side, check_square, value_type

_ORDERING_OF_PERMC_SPEC = {
    "NATURAL": "natural",
    "MMD_AT_PLUS_A": "amd",
    "MMD_ATA": "colamd",
    "COLAMD": "colamd",
}


def _with_ordering(permc_spec: object, options: dict[str, Option]) -> dict[str, Option]:
    if permc_spec is None:
        return options
    ordering = _ORDERING_OF_PERMC_SPEC.get(str(permc_spec).upper())
    if ordering is None:
        known = ", ".join(_ORDERING_OF_PERMC_SPEC)
        raise invalid(f"permc_spec is {permc_spec!r}, but must be one of {known}")
    return {"ordering": ordering, **options}


@uncompiled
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


@uncompiled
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
    if matrix.tracked is not None or rhs.tracked is not None:
        # The factors stay open for the backward pass.
        return lu._solve_tracked(rhs, OPERATIONS.index("N"), shape)
    with lu:
        return lu._solve(rhs, OPERATIONS.index("N"), shape, like)


@uncompiled
def factorized(A: object, **caracal_options: Option) -> Callable[..., Array]:
    """The function that solves with A, as `scipy.sparse.linalg.factorized` returns it."""
    matrix = Operand(A)
    check_square(matrix)
    return LU(matrix, value_type(matrix.dtype), matrix.gpu, caracal_options).solve
