"""What differs between the arrays of SciPy, CuPy and PyTorch."""

import contextlib
import functools
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse

from ._errors import invalid
from ._library import FORMATS

Array = Any  # dense or sparse, of any of the packages
DType = np.dtype[Any]
Context = contextlib.AbstractContextManager[object]


class Gpu(NamedTuple):
    """An array's device, and the caller's current stream there."""

    number: int
    stream: Any
    stream_handle: int


class Parts(NamedTuple):
    """A sparse matrix's arrays. `major` is the offsets, or the rows of the COO format."""

    format: str
    major: Array
    minor: Array
    values: Array


class Package(ABC):
    """Operations on one package's arrays. None changes an argument, or leaves its device."""

    @abstractmethod
    def adopt(self, given: Array) -> Array:
        """What the caller gave, as a plain array or a sparse matrix."""

    @abstractmethod
    def is_sparse(self, array: Array) -> bool: ...

    @abstractmethod
    def dtype(self, array: Array) -> DType: ...

    @abstractmethod
    def address(self, array: Array) -> int: ...

    @abstractmethod
    def gpu(self, array: Array) -> Gpu | None:
        """None for an array on the host."""

    @abstractmethod
    def parts(self, matrix: Array) -> Parts:
        """Converts the matrix only if the library does not take its format."""

    @abstractmethod
    def packed(self, array: Array, dtype: DType, copy: bool = False) -> Array:
        """The array with this type, row after row without gaps."""

    @abstractmethod
    def empty_like(self, array: Array) -> Array: ...

    @abstractmethod
    def zeros(self, count: int, like: Array) -> Array:
        """A vector with the type and the device of another array."""

    @abstractmethod
    def dense_columns(self, sparse: Array, first: int, count: int, by_rows: bool) -> Array:
        """A new array, best laid out as asked. A sparse vector counts as one column."""

    @abstractmethod
    def to_sparse(self, dense: Array, by_rows: bool) -> Array:
        """A block for `join_columns`, which may share the memory of `dense`."""

    @abstractmethod
    def join_columns(self, blocks: Sequence[Array], like: Array) -> Array:
        """Puts results of `to_sparse` side by side, in the format of another sparse matrix."""

    @abstractmethod
    def from_host(self, array: Array, beside: Array) -> Array:
        """A NumPy array or a SciPy CSC array, on the device of another array."""

    @abstractmethod
    def to_host(self, array: Array) -> Array:
        """A dense array as NumPy's, which may share its memory."""

    def is_by_rows(self, sparse: Array) -> bool:
        """Whether `to_sparse` makes this format more quickly from rows than from columns."""
        return False

    def is_tracked(self, given: Array) -> bool:
        """Whether the caller wants derivatives with respect to this array."""
        return False

    def is_transformed(self, given: Array) -> bool:
        """Whether a transform of `torch.func` hides the numbers of this array, or of its copies."""
        return False

    def working_on(self, array: Array) -> Context:
        """The context that operations on this array need."""
        return contextlib.nullcontext()


class SciPy(Package):
    def __init__(self, dense: ModuleType, sparse: ModuleType) -> None:
        self.dense = dense
        self.sparse = sparse

    def adopt(self, given: Array) -> Array:
        return given if self.is_sparse(given) else np.asarray(given)

    def is_sparse(self, array: Array) -> bool:
        return type(array) is not self.dense.ndarray and bool(self.sparse.issparse(array))

    def dtype(self, array: Array) -> DType:
        dtype: DType = array.dtype
        return dtype

    def address(self, array: Array) -> int:
        return int(array.ctypes.data)

    def gpu(self, array: Array) -> Gpu | None:
        return None

    def parts(self, matrix: Array) -> Parts:
        if not self.is_sparse(matrix):
            rows, columns = matrix.nonzero()
            return Parts("coo", rows, columns, matrix[rows, columns])
        if matrix.format == "bsr":
            matrix = matrix.tocoo()  # which, unlike CSR, keeps the order of `data`
        if matrix.format == "coo":
            return Parts("coo", matrix.row, matrix.col, matrix.data)
        if matrix.format not in FORMATS:
            matrix = matrix.tocsr()
        return Parts(matrix.format, matrix.indptr, matrix.indices, matrix.data)

    def packed(self, array: Array, dtype: DType, copy: bool = False) -> Array:
        return array.astype(dtype, order="C", copy=copy or not array.flags.aligned)

    def empty_like(self, array: Array) -> Array:
        return self.dense.empty_like(array)

    def zeros(self, count: int, like: Array) -> Array:
        return self.dense.zeros(count, like.dtype)

    def dense_columns(self, sparse: Array, first: int, count: int, by_rows: bool) -> Array:
        if sparse.ndim == 1:
            return sparse.toarray()[:, None]
        if count < sparse.shape[1]:
            sparse = sparse.tocsc()[:, first : first + count]
        return sparse.toarray("C" if by_rows else "F")

    def is_by_rows(self, sparse: Array) -> bool:
        return bool(sparse.format == "csr")

    def to_sparse(self, dense: Array, by_rows: bool) -> Array:
        """SciPy's own conversion goes through coordinates, and takes longer than the solve."""
        lines = dense if by_rows else dense.T
        count, length = lines.shape
        indices = np.tile(np.arange(length, dtype=np.int32), count)
        start = np.arange(count + 1, dtype=np.int32) * length
        kind = self.sparse.csr_array if by_rows else self.sparse.csc_array
        block = kind((lines.ravel(), indices, start), shape=dense.shape)
        if not block.data.all():
            block.eliminate_zeros()
        return block

    def join_columns(self, blocks: Sequence[Array], like: Array) -> Array:
        joined = blocks[0]
        if len(blocks) > 1:
            joined = self.sparse.hstack(blocks, format=joined.format)
        if like.format in ("csr", "csc"):
            return type(like)(joined)
        return self.to_csc(joined)

    def from_host(self, array: Array, beside: Array) -> Array:
        return array

    def to_host(self, array: Array) -> Array:
        return array

    def to_csc(self, matrix: Array) -> Array:
        """Older versions of CuPy have sparse matrices, but no sparse arrays."""
        return getattr(self.sparse, "csc_array", self.sparse.csc_matrix)(matrix)


class CuPy(SciPy):
    def adopt(self, given: Array) -> Array:
        return given

    def address(self, array: Array) -> int:
        return int(array.data.ptr)

    def gpu(self, array: Array) -> Gpu | None:
        with self.working_on(array):
            stream = self.dense.cuda.get_current_stream()
            return Gpu(self.dense.cuda.runtime.getDevice(), stream, stream.ptr)

    def packed(self, array: Array, dtype: DType, copy: bool = False) -> Array:
        return array.astype(dtype, order="C", copy=copy)

    def dense_columns(self, sparse: Array, first: int, count: int, by_rows: bool) -> Array:
        if sparse.ndim == 1:
            return sparse.toarray()[:, None]
        return sparse.tocsc()[:, first : first + count].toarray()

    def is_by_rows(self, sparse: Array) -> bool:
        return False

    def to_sparse(self, dense: Array, by_rows: bool) -> Array:
        return self.sparse.csc_matrix(dense)

    def from_host(self, array: Array, beside: Array) -> Array:
        with self.working_on(beside):
            is_sparse = scipy.sparse.issparse(array)
            return self.to_csc(array) if is_sparse else self.dense.asarray(array)

    def to_host(self, array: Array) -> Array:
        return self.dense.asnumpy(array)

    def working_on(self, array: Array) -> Context:
        dense = array.data if self.is_sparse(array) else array
        device: Context = self.dense.cuda.Device(dense.device.id)
        return device


class PyTorch(Package):
    def __init__(self, torch: ModuleType) -> None:
        self.torch = torch

    def adopt(self, given: Array) -> Array:
        if given.device.type not in ("cpu", "cuda"):
            raise invalid(f"a tensor is on the device {given.device}, but must be on cpu or cuda")
        if self.is_sparse(given) and self.is_transformed(given):
            raise invalid(
                "the transforms of torch.func take no sparse tensors: call splu outside, and give "
                "refactor a vector of values"
            )
        if self.is_sparse(given) and given.dense_dim() > 0:
            raise invalid("a sparse tensor has dense dimensions")
        return given.detach()

    def is_transformed(self, given: Array) -> bool:
        try:
            (self.torch.empty(0) if self.is_sparse(given) else given.detach()).data_ptr()
        except RuntimeError:
            return True
        return False

    def is_tracked(self, given: Array) -> bool:
        if given.requires_grad and self.torch.is_grad_enabled():
            return True
        unpack_dual = self.torch.autograd.forward_ad.unpack_dual
        return not self.is_sparse(given) and unpack_dual(given).tangent is not None

    def is_sparse(self, array: Array) -> bool:
        return bool(array.layout != self.torch.strided)

    def dtype(self, array: Array) -> DType:
        name = str(array.dtype).removeprefix("torch.")
        return np.dtype({"bfloat16": "float32", "complex32": "complex64"}.get(name, name))

    def address(self, array: Array) -> int:
        return int(array.data_ptr())

    def gpu(self, array: Array) -> Gpu | None:
        if not array.is_cuda:
            return None
        stream = self.torch.cuda.current_stream(array.device)
        return Gpu(array.device.index, stream, stream.cuda_stream)

    def parts(self, matrix: Array) -> Parts:
        if matrix.layout == self.torch.sparse_csr:
            return Parts("csr", matrix.crow_indices(), matrix.col_indices(), matrix.values())
        if matrix.layout == self.torch.sparse_csc:
            return Parts("csc", matrix.ccol_indices(), matrix.row_indices(), matrix.values())
        if matrix.layout != self.torch.sparse_coo:
            matrix = matrix.to_sparse_coo()
        rows, columns = matrix._indices()  # `indices` refuses a tensor that is not coalesced
        return Parts("coo", rows, columns, matrix._values())

    def packed(self, array: Array, dtype: DType, copy: bool = False) -> Array:
        cast = array.to(getattr(self.torch, dtype.name), copy=copy)
        # A conjugated or negated view has the original numbers in memory.
        return cast.resolve_conj().resolve_neg().contiguous()

    def empty_like(self, array: Array) -> Array:
        return array.new_empty(array.shape)

    def zeros(self, count: int, like: Array) -> Array:
        return like.new_zeros(count)

    def dense_columns(self, sparse: Array, first: int, count: int, by_rows: bool) -> Array:
        if sparse.ndim == 1:
            return sparse.to_dense()[:, None]
        return sparse.to_sparse_coo().narrow_copy(1, first, count).to_dense()

    def to_sparse(self, dense: Array, by_rows: bool) -> Array:
        return dense.to_sparse_coo()

    def join_columns(self, blocks: Sequence[Array], like: Array) -> Array:
        joined = self.torch.cat(blocks, dim=1).coalesce()
        if like.layout in (self.torch.sparse_csr, self.torch.sparse_csc):
            return joined.to_sparse(layout=like.layout)
        return joined

    def from_host(self, array: Array, beside: Array) -> Array:
        if not scipy.sparse.issparse(array):
            return self.torch.as_tensor(array, device=beside.device)
        arrays = map(self.torch.from_numpy, (array.indptr, array.indices, array.data))
        return self.torch.sparse_csc_tensor(
            *arrays, array.shape, device=beside.device, check_invariants=False
        )

    def to_host(self, array: Array) -> Array:
        return self.packed(array, self.dtype(array)).cpu().numpy()


_SCIPY = SciPy(np, scipy.sparse)


@functools.cache
def _cupy() -> CuPy:
    import cupyx.scipy.sparse

    return CuPy(sys.modules["cupy"], cupyx.scipy.sparse)


def package_of(array: object) -> Package:
    """A package that the caller has not imported cannot have made the array."""
    torch = sys.modules.get("torch")
    if torch and isinstance(array, torch.Tensor):
        return PyTorch(torch)
    cupy = sys.modules.get("cupy")
    if cupy and (isinstance(array, cupy.ndarray) or _cupy().is_sparse(array)):
        return _cupy()
    return _SCIPY
