"""A matrix's stored values as a vector in PyTorch's graph, with derivatives of any order."""

import functools
from typing import Any, NamedTuple, NoReturn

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
        package = PyTorch(torch)
        return package.is_transformed(self.values) or package.is_tracked(self.values)


class _Layout:
    """Where a tensor stores its entries. It is a CSR or CSC matrix, or any COO tensor."""

    def __init__(self, tensor: Array) -> None:
        self.shape = tensor.shape
        self.offsets = None
        if tensor.layout == torch.sparse_coo:
            self.indices = tensor.detach()._indices().clone()
            return
        parts = PyTorch(torch).parts(tensor.detach())
        within = parts.minor.long()
        entries = torch.arange(len(within), device=within.device)
        lines = torch.searchsorted(parts.major.long(), entries, right=True) - 1
        self.indices = torch.stack([lines, within] if parts.format == "csr" else [within, lines])
        if parts.format == "csr":
            self.offsets = parts.major.clone()

    def places(self) -> Array:
        places = self.indices.new_zeros(self.indices.shape[1])
        for index, size in zip(self.indices, self.shape, strict=False):
            places = places * size + index
        return places

    def has_duplicates(self) -> bool:
        return bool(len(self.places().unique()) < self.indices.shape[1])

    def spread(self, values: Array, wants_csr: bool) -> Array:
        """The tensor of these values. It is never CSC, which PyTorch cannot add up."""
        values = values.resolve_conj().resolve_neg().contiguous()
        unchecked = {"device": values.device, "check_invariants": False}
        if self.offsets is None or not wants_csr:
            return torch.sparse_coo_tensor(self.indices.clone(), values, self.shape, **unchecked)
        offsets, columns = self.offsets.clone(), self.indices[1].to(self.offsets.dtype, copy=True)
        return torch.sparse_csr_tensor(offsets, columns, values, self.shape, **unchecked)

    def gather(self, tensor: Array) -> Array:
        """What a tensor of any layout and pattern has at these entries."""
        if tensor.layout == torch.strided:
            return tensor[tuple(self.indices)]
        values = tensor._values() if tensor.layout == torch.sparse_coo else tensor.values()
        both = torch.cat([self.places(), _Layout(tensor).places()])
        places, which = both.unique(return_inverse=True)
        mine, others = which.split([self.indices.shape[1], len(values)])
        return values.new_zeros(len(places), *values.shape[1:]).index_add(0, others, values)[mine]


class _Gather(torch.autograd.Function):  # type: ignore[misc]
    """In place of `Tensor.values`, whose backward pass PyTorch cannot always differentiate."""

    @staticmethod
    def forward(context: Context, matrix: Array, layout: _Layout, is_own: bool) -> Array:
        context.layout, context.is_csr = layout, matrix.layout == torch.sparse_csr
        context.set_materialize_grads(False)
        return matrix.values().clone() if is_own else layout.gather(matrix.detach())

    @staticmethod
    def backward(context: Context, gradient: Array) -> tuple[Array, None, None]:
        if gradient is None:
            return None, None, None
        return _Spread.apply(gradient, context.layout, context.is_csr), None, None


class _Spread(torch.autograd.Function):  # type: ignore[misc]
    """The adjoint of `_Gather`."""

    @staticmethod
    def forward(context: Context, values: Array, layout: _Layout, wants_csr: bool) -> Array:
        context.layout = layout
        context.set_materialize_grads(False)
        return layout.spread(values, wants_csr)

    @staticmethod
    def backward(context: Context, gradient: Array) -> tuple[Array, None, None]:
        if gradient is None:
            return None, None, None
        return _Gather.apply(gradient, context.layout, False), None, None


class _Refusal(torch.autograd.Function):  # type: ignore[misc]
    """A gradient that raises if it is differentiated. `source` only ties it to the graph."""

    @staticmethod
    def forward(context: Context, gradient: Array, source: Array) -> Array:
        return gradient.clone()

    @staticmethod
    def backward(context: Context, gradient: Array) -> NoReturn:
        raise invalid("second derivatives cannot pass a compressed tensor of blocks or batches")


def _with_graph(
    made: Array | None, of_values: tuple[Array], of_made: tuple[Array]
) -> tuple[Array] | None:
    """A hook for a constructor's node, which gives the same gradient but does not detach it."""
    if of_values[0] is None or not (torch.is_grad_enabled() and of_made[0].requires_grad):
        return None
    keep_second_derivatives(of_made[0])  # the backward pass calls constructors too
    if made is None:
        # There is no public way to ask, and a hook that held its node would keep the graph alive.
        made = torch._C._current_autograd_node()._saved_result
    if made.layout != torch.sparse_coo and of_values[0].ndim != 1:
        return (_Refusal.apply(of_values[0], of_made[0]),)
    return (_Gather.apply(of_made[0], _Layout(made), False),)


def keep_second_derivatives(tensor: Array) -> None:
    """Mends the calls of `torch.sparse_coo_tensor` and its kin from which the tensor comes.

    Their backward pass detaches the gradient of their values. So second derivatives would lack
    terms, and no error would say so.
    """
    last = tensor.grad_fn
    nodes = [last]
    while nodes:
        node = nodes.pop()
        if node is None or "caracal_has_seen" in node.metadata:
            continue
        node.metadata["caracal_has_seen"] = True
        if node.name().startswith(_CONSTRUCTORS):
            made = tensor.detach() if node is last else None
            node.register_hook(functools.partial(_with_graph, made))
        nodes += [earlier for earlier, _ in node.next_functions]


def entries_of_matrix(matrix: Array) -> Entries:
    keep_second_derivatives(matrix)
    if matrix.layout == torch.strided:
        # The zeros have gradients too, though the solver leaves them out.
        lines = torch.arange(len(matrix), device=matrix.device)
        rows, columns = lines.repeat_interleave(len(lines)), lines.repeat(len(lines))
        return Entries(matrix.flatten().clone(), rows, columns)
    if matrix.layout not in (torch.sparse_coo, torch.sparse_csr, torch.sparse_csc):
        raise invalid(f"gradients need the layout COO, CSR or CSC, but A has {matrix.layout}")
    # A gradient with duplicates would mean their sum, which is too much.
    is_coo = matrix.layout == torch.sparse_coo
    matrix = matrix.coalesce() if is_coo else matrix
    layout = _Layout(matrix)
    if not is_coo and layout.has_duplicates():
        raise invalid("PyTorch allows duplicate entries only in the layout COO, as do gradients")
    return Entries(_Gather.apply(matrix, layout, True), *layout.indices)


def entries_of_vector(values: Array, coordinates: Array) -> Entries:
    """The vector may have spare room after the last entry."""
    keep_second_derivatives(values)
    rows, columns = coordinates
    return Entries(values[: len(rows)].clone(), rows, columns)


def entries_of_members(values: Array, coordinates: Array, order: int) -> Entries:
    """Those of the block-diagonal matrix of a batch, whose members have a row of values each."""
    firsts = order * torch.arange(len(values), device=coordinates.device)
    shifted = coordinates[:, None, :] + firsts[:, None]
    return entries_of_vector(values[:, : coordinates.shape[1]].flatten(), shifted.flatten(1))
