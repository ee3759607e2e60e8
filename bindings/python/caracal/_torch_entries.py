"""A matrix's stored values as a vector in PyTorch's graph, with derivatives of any order."""

from typing import Any, NamedTuple

import torch

from ._errors import invalid
from ._packages import Array, PyTorch

Context = Any  # of a torch.autograd.Function

_CONSTRUCTORS = ("SparseCooTensorWithDimsAndTensorsBackward", "SparseCompressedTensorBackward")


class Entries(NamedTuple):
    """Copies, so that the caller may change the tensors that they came from."""

    values: Array
    rows: Array
    columns: Array

    def is_tracked(self) -> bool:
        return PyTorch(torch).is_tracked(self.values)


class _Layout:
    """Where a sparse tensor stores its entries."""

    def __init__(self, matrix: Array) -> None:
        parts = PyTorch(torch).parts(matrix.detach())
        self.shape = matrix.shape
        self.offsets = parts.major.clone() if parts.format == "csr" else None
        lines, within = (part.to(torch.int64, copy=True) for part in (parts.major, parts.minor))
        if parts.format != "coo":
            entries = torch.arange(len(within), device=within.device)
            lines = torch.searchsorted(lines, entries, right=True) - 1
        self.rows, self.columns = (within, lines) if parts.format == "csc" else (lines, within)

    def places(self) -> Array:
        return self.rows * self.shape[1] + self.columns

    def has_duplicates(self) -> bool:
        return len(self.places().unique()) < len(self.rows)

    def spread(self, values: Array) -> Array:
        """The tensor of these values. It is COO in place of CSC, which PyTorch cannot add up."""
        values = values.resolve_conj().resolve_neg().contiguous()
        unchecked = {"device": values.device, "check_invariants": False}
        if self.offsets is None:
            indices = torch.stack([self.rows, self.columns])
            return torch.sparse_coo_tensor(indices, values, self.shape, **unchecked)
        offsets, columns = self.offsets.clone(), self.columns.to(self.offsets.dtype, copy=True)
        return torch.sparse_csr_tensor(offsets, columns, values, self.shape, **unchecked)

    def gather(self, matrix: Array) -> Array:
        """What a tensor of any layout and pattern has at these entries."""
        if matrix.layout == torch.strided:
            return matrix[self.rows, self.columns]
        theirs, values = _Layout(matrix), PyTorch(torch).parts(matrix).values
        places, which = torch.cat([self.places(), theirs.places()]).unique(return_inverse=True)
        mine, others = which.split([len(self.rows), len(values)])
        return values.new_zeros(len(places)).index_add(0, others, values)[mine]


class _Gather(torch.autograd.Function):  # type: ignore[misc]
    """In place of `Tensor.values`, whose backward pass PyTorch cannot always differentiate."""

    @staticmethod
    def forward(context: Context, matrix: Array, layout: _Layout, is_own: bool) -> Array:
        context.layout = layout
        context.set_materialize_grads(False)
        return matrix.values().clone() if is_own else layout.gather(matrix.detach())

    @staticmethod
    def backward(context: Context, gradient: Array) -> tuple[Array, None, None]:
        return None if gradient is None else _Spread.apply(gradient, context.layout), None, None


class _Spread(torch.autograd.Function):  # type: ignore[misc]
    """The adjoint of `_Gather`."""

    @staticmethod
    def forward(context: Context, values: Array, layout: _Layout) -> Array:
        context.layout = layout
        context.set_materialize_grads(False)
        return layout.spread(values)

    @staticmethod
    def backward(context: Context, gradient: Array) -> tuple[Array, None]:
        return None if gradient is None else _Gather.apply(gradient, context.layout, False), None


def _with_graph(of_values: tuple[Array], of_matrix: tuple[Array]) -> tuple[Array] | None:
    """A hook for a constructor's node, which gives the same gradient but does not detach it."""
    if of_values[0] is None or not (torch.is_grad_enabled() and of_matrix[0].requires_grad):
        return None
    made = torch._C._current_autograd_node()._saved_result
    if made.ndim != 2 or of_values[0].ndim != 1:  # batches, blocks or dense dimensions
        return None
    return (_Gather.apply(of_matrix[0], _Layout(made), False),)


def _keep_second_derivatives(matrix: Array) -> None:
    """Mends the calls of `torch.sparse_coo_tensor` and its kin from which the matrix comes.

    Their backward pass detaches the gradient of their values. So second derivatives would lack
    terms, and no error would say so.
    """
    nodes = [matrix.grad_fn]
    while nodes:
        node = nodes.pop()
        if node is None or "caracal_has_seen" in node.metadata:
            continue
        node.metadata["caracal_has_seen"] = True
        if node.name().startswith(_CONSTRUCTORS):
            node.register_hook(_with_graph)
        else:
            nodes += [earlier for earlier, _ in node.next_functions]


def entries_of_matrix(matrix: Array) -> Entries:
    if matrix.layout == torch.strided:
        # The zeros have gradients too, though the solver leaves them out.
        lines = torch.arange(len(matrix), device=matrix.device)
        rows, columns = lines.repeat_interleave(len(lines)), lines.repeat(len(lines))
        return Entries(matrix.flatten().clone(), rows, columns)
    if matrix.layout not in (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc):
        raise invalid(f"gradients need the layout COO, CSR or CSC, but A has {matrix.layout}")
    _keep_second_derivatives(matrix)
    # A gradient with duplicates would mean their sum, which is too much.
    is_coo = matrix.layout == torch.sparse_coo
    matrix = matrix.coalesce() if is_coo else matrix
    layout = _Layout(matrix)
    if not is_coo and layout.has_duplicates():
        raise invalid("PyTorch allows duplicate entries only in the layout COO, as do gradients")
    return Entries(_Gather.apply(matrix, layout, True), layout.rows, layout.columns)


def entries_of_vector(values: Array, coordinates: Array) -> Entries:
    """The vector may have spare room after the last entry."""
    rows, columns = coordinates
    return Entries(values[: len(rows)].clone(), rows, columns)
