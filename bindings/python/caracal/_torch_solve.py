"""A solve in PyTorch's graph.

With M for A, its transpose or its conjugate transpose, M x = b gives M dx = db - dM x. So if g is
the gradient of x, that of b is the y with M^H y = g, and that of M[i, j] is -y[i] conj(x[j]). These
are made of differentiable operations, this solve among them, which gives the higher derivatives.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch

from ._errors import CaracalError, invalid
from ._library import OPERATIONS
from ._packages import Array, DType, PyTorch
from ._torch_entries import Context, Entries, keep_second_derivatives
from ._views import Operand

_PLAIN, _TRANSPOSED, _ADJOINT = map(OPERATIONS.index, "NTH")

# Products of an entry and a right-hand side are formed in blocks of about this many.
_BLOCK_PRODUCTS = 1 << 24


class _System(NamedTuple):
    """The factors, and where A's tracked values lie. The places are None if there are none."""

    solve: Callable[[Array, int], Array]
    rows: Array
    columns: Array

    def places(self, operation: int) -> tuple[Array, Array]:
        """Those of the values in M."""
        return (self.rows, self.columns) if operation == _PLAIN else (self.columns, self.rows)


def _outer_at(rows: Array, columns: Array, y: Array, x: Array) -> Array:
    """These entries of y x^H."""
    width = max(_BLOCK_PRODUCTS // max(len(rows), 1), 1)
    blocks = zip(y.split(width, dim=1), x.conj().split(width, dim=1), strict=True)
    return sum((left[rows] * right[columns]).sum(dim=1) for left, right in blocks)


def _is_last_pass() -> bool:
    """Whether this backward pass frees the graph. PyTorch has no public way to ask."""
    keeps_graph = getattr(torch._C._autograd, "_get_current_graph_task_keep_graph", None)
    return keeps_graph is not None and not keeps_graph()


class _Solve(torch.autograd.Function):  # type: ignore[misc]
    """b is a matrix. `values` only ties x to the graph, since the factors have the numbers."""

    @staticmethod
    def forward(values: Array, b: Array, system: _System, operation: int) -> Array:
        if PyTorch(torch).is_transformed(b):
            raise invalid("is_grads_batched and vectorize cannot map a solve: use torch.func")
        return system.solve(b, operation).detach()  # a view could not be changed in place

    @staticmethod
    def setup_context(
        context: Context, inputs: tuple[Array, Array, _System, int], x: Array
    ) -> None:
        values, _, context.system, context.operation = inputs
        context.set_materialize_grads(False)
        context.save_for_backward(values, None if values is None else x)
        context.save_for_forward(values, x)

    @staticmethod
    def vmap(
        info: object,
        axes: tuple[int, ...],
        values: Array,
        b: Array,
        system: _System,
        operation: int,
    ) -> tuple[Array, int]:
        """One solve of many columns. Only b is mapped, since no mapped values are ever factored."""
        b = b.movedim(axes[1], 2)
        return _Solve.apply(values, b.flatten(1), system, operation).reshape(b.shape), 2

    @staticmethod
    def backward(context: Context, g: Array) -> tuple[Array, Array, None, None]:
        if g is None:
            return None, None, None, None
        values, x = context.saved_tensors
        system, operation = context.system, context.operation
        if operation == _TRANSPOSED:
            y = _Solve.apply(values, g.conj(), system, _PLAIN).conj()
        else:
            y = _Solve.apply(values, g, system, _ADJOINT if operation == _PLAIN else _PLAIN)
        of_values = None
        if context.needs_input_grad[0]:
            rows, columns = system.places(operation)
            of_values = -_outer_at(rows, columns, y, x)
            of_values = of_values.conj_physical() if operation == _ADJOINT else of_values
        if _is_last_pass():
            del context.system  # a loss that is kept should not keep the factors
        return of_values, y, None, None

    @staticmethod
    def jvp(context: Context, d_values: Array, d_b: Array, *unused: None) -> Array:
        values, x = context.saved_tensors
        system, operation = context.system, context.operation
        d_b = torch.zeros_like(x) if d_b is None else d_b
        if d_values is not None:
            rows, columns = system.places(operation)
            d_values = d_values.conj() if operation == _ADJOINT else d_values
            d_b = d_b.index_add(0, rows, -d_values[:, None] * x[columns])
        return _Solve.apply(values, d_b, system, operation)


def solve(
    with_factors: Callable[[Array, int], Array],
    entries: Entries | None,
    b: Operand,
    dtype: DType,
    operation: int,
    shape: tuple[int, ...],
) -> Array:
    """x has this type and shape."""
    if not isinstance(b.package, PyTorch) or b.is_sparse:
        raise invalid(
            "gradients need a b that is a dense tensor: convert b, or use torch.no_grad()"
        )
    given = (b.array if b.tracked is None else b.tracked).to(getattr(torch, dtype.name))
    keep_second_derivatives(given)
    values = rows = columns = None
    if entries:
        values = entries.values.to(given.device, given.dtype)
        rows, columns = entries.rows.to(given.device), entries.columns.to(given.device)
    block = given[:, None] if given.ndim == 1 else given
    try:
        x = _Solve.apply(values, block, _System(with_factors, rows, columns), operation)
    except CaracalError as error:
        if error.x is not None:
            error.x = error.x.reshape(shape)
        raise
    return x.reshape(shape)
