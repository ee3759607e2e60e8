"""The buffers that XLA lends to a callback, on the host or on a GPU."""

import ctypes
import functools
import math
from ctypes import byref, c_size_t, c_uint64, c_void_p
from typing import Any

import numpy as np

from ._errors import error_for, invalid
from ._library import MEMORIES

Lent = Any  # a Buffer or an ExecutionContext of jax.experimental.buffer_callback

_DLPACK_CPU, _DLPACK_CUDA = 1, 2


@functools.cache
def _driver() -> ctypes.CDLL:
    return ctypes.CDLL("libcuda.so.1")


def _call_driver(name: str, *arguments: object) -> None:
    code = getattr(_driver(), name)(*arguments)
    if code != 0:
        raise error_for("gpu_error", f"{name} failed with CUDA's error {code}")


class Buffer:
    """A packed array."""

    def __init__(self, lent: Lent) -> None:
        kind, number = lent.__dlpack_device__()
        if kind not in (_DLPACK_CPU, _DLPACK_CUDA):
            raise invalid("an array must be on the CPU or on an NVIDIA GPU")
        self.shape: tuple[int, ...] = tuple(lent.shape)
        self.dtype = np.dtype(lent.dtype)
        self.gpu: int | None = number if kind == _DLPACK_CUDA else None
        self.memory = MEMORIES.index("host" if self.gpu is None else "device")
        self._start: int = (
            np.asarray(lent).ctypes.data
            if self.gpu is None
            else lent.__cuda_array_interface__["data"][0]
        )

    def address(self, index: int, axis: int = 0) -> int:
        """That of the first number with this index. An axis of length 1 serves for any index."""
        size: int = math.prod(self.shape[axis + 1 :]) * self.dtype.itemsize
        return self._start + index % self.shape[axis] * size

    def read(self, context: Lent) -> "np.ndarray[Any, Any]":
        """A copy on the host. On a GPU, this also waits for all earlier work on XLA's stream."""
        copy = np.empty(self.shape, self.dtype)
        if self.gpu is None:
            ctypes.memmove(copy.ctypes.data, self._start, copy.nbytes)
            return copy
        stream, owner = c_void_p(context.stream), c_void_p()
        _call_driver("cuStreamGetCtx", stream, byref(owner))
        _call_driver("cuCtxPushCurrent_v2", owner)
        try:
            to, source = c_void_p(copy.ctypes.data), c_uint64(self._start)
            _call_driver("cuMemcpyDtoHAsync_v2", to, source, c_size_t(copy.nbytes), stream)
            _call_driver("cuStreamSynchronize", stream)
        finally:
            _call_driver("cuCtxPopCurrent_v2", byref(owner))
        return copy
