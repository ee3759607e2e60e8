"""caracal.h for ctypes, which releases the GIL during each call."""

import ctypes
import functools
import itertools
from ctypes import POINTER, Structure, c_char_p, c_double, c_int, c_int32, c_int64, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

# The enumerations, each in the order of its numbers.
VALUE_TYPES = tuple(map(np.dtype, ("float64", "float32", "complex128", "complex64")))
INDEX_TYPES = tuple(map(np.dtype, ("int32", "int64")))
FORMATS = ("csr", "csc", "coo")
MEMORIES = ("auto", "host", "device")
OPERATIONS = ("N", "T", "H")
RESULT_KINDS = ("int", "real", "text")


def _fields(kind: type, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Matrix(Structure):
    _fields_ = (
        *_fields(c_int64, "rows cols entries"),
        *_fields(c_void_p, "start row col values"),
        *_fields(c_int32, "format type start_type index_type base symmetry triangle memory"),
        *_fields(c_int64, "first_row local_rows"),
        ("reserved", c_int64 * 8),
    )


class Dense(Structure):
    _fields_ = (
        ("values", c_void_p),
        *_fields(c_int64, "rows cols row_stride col_stride"),
        *_fields(c_int32, "type memory"),
        ("reserved", c_int64 * 4),
    )


class Options(Structure):
    _fields_ = (
        *_fields(c_int32, "backend ordering matching threads check asynchronous memory ladder"),
        ("tolerance", c_double),
        *_fields(c_void_p, "stream trace"),
        *_fields(c_void_p * 3, "allocator device_allocator"),
        ("memory_limit", c_int64),
        ("device_count", c_int32),
        ("devices", c_int32 * 16),
        ("precision", c_int32),
        ("communicator", c_void_p),
        ("timeout", c_double),
        ("monitor", c_void_p * 3),
        *_fields(c_int32, "factorization reserved_word"),
        ("reserved", c_int64 * 31),
    )


class Factors(Structure):
    _fields_ = (
        *_fields(Matrix, "L U"),
        *_fields(c_void_p, "row_order col_order row_scale col_scale"),
        ("allocator", c_void_p * 3),
        ("reserved", c_int64 * 8),
    )


WAKE = ctypes.CFUNCTYPE(None)


class Relay(Structure):
    """From relay.c."""

    _fields_ = (
        ("wake", WAKE),
        *_fields(c_char_p, "line stage"),
        *_fields(c_double, "fraction period due"),
        *_fields(c_int, "wants_log is_cancelled"),
    )


# The result's type, then those of the arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "status_name": (c_char_p, c_int),
    "create": (c_void_p, POINTER(Options)),
    "clone": (c_void_p, c_void_p, POINTER(Options)),
    "destroy": (None, c_void_p),
    "set": (c_int, c_void_p, c_char_p, c_char_p),
    "option_name": (c_char_p, c_int),
    "analyze": (c_int, c_void_p, POINTER(Matrix)),
    "factor_view": (c_int, c_void_p, POINTER(Dense)),
    "solve_view": (c_int, c_void_p, c_int, POINTER(Dense), POINTER(Dense)),
    "condition": (c_int, c_void_p, POINTER(c_double)),
    "determinant": (c_int, c_void_p, POINTER(c_double), POINTER(c_double)),
    "export_factors": (c_int, c_void_p, POINTER(Factors)),
    "free_factors": (None, POINTER(Factors)),
    "message": (c_char_p, c_void_p),
    "get_int": (c_int64, c_void_p, c_char_p),
    "get_real": (c_double, c_void_p, c_char_p),
    "get_text": (c_char_p, c_void_p, c_char_p),
    "result_name": (c_char_p, c_int, POINTER(c_int)),
    "schur_create": (c_void_p, POINTER(Options)),
    "schur_destroy": (None, c_void_p),
    "schur_set": (c_int, c_void_p, c_char_p, c_char_p),
    "schur_analyze": (c_int, c_void_p, POINTER(Matrix), c_int64, c_void_p),
    "schur_factor": (c_int, c_void_p, POINTER(Dense), POINTER(Dense)),
    "schur_condense": (c_int, c_void_p, POINTER(Dense), POINTER(Dense)),
    "schur_expand": (c_int, c_void_p, POINTER(Dense), POINTER(Dense), POINTER(Dense)),
    "schur_message": (c_char_p, c_void_p),
    "schur_get": (c_double, c_void_p, c_char_p),
    "batch_create": (c_void_p, POINTER(Options)),
    "batch_destroy": (None, c_void_p),
    "batch_set": (c_int, c_void_p, c_char_p, c_char_p),
    "batch_analyze": (c_int, c_void_p, POINTER(Matrix), c_int64),
    "batch_factor": (c_int, c_void_p, POINTER(Dense)),
    "batch_solve": (c_int, c_void_p, c_int, POINTER(Dense), POINTER(Dense)),
    "batch_statuses": (c_int, c_void_p, c_void_p),
    "batch_results": (c_int, c_void_p, c_char_p, c_void_p),
    "batch_message": (c_char_p, c_void_p),
    "batch_member_message": (c_char_p, c_void_p, c_int64),
    "batch_get": (c_double, c_void_p, c_char_p),
    "relay_swap": (c_void_p, c_void_p),
}


class Library(NamedTuple):
    calls: ctypes.CDLL
    why_no_cuda: str | None


def _open(path: Path) -> ctypes.CDLL:
    calls = ctypes.CDLL(str(path))
    for name, (result, *arguments) in _SIGNATURES.items():
        function = getattr(calls, f"caracal_{name}")
        function.restype = result
        function.argtypes = arguments
    return calls


@functools.cache
def library() -> Library:
    """Loads at first use, so that a cuBLAS which PyTorch or CuPy has brought is shared."""
    with_cuda = Path(__file__).with_name("libcaracal_cuda.so")
    why_no_cuda = "this package was built without CUDA"
    if with_cuda.exists():
        try:
            return Library(_open(with_cuda), None)
        except OSError as error:
            why_no_cuda = f"CUDA's libraries did not load: {error}"
    return Library(_open(with_cuda.with_name("libcaracal_cpu.so")), why_no_cuda)


@functools.cache
def relaying_monitor() -> "ctypes.Array[c_void_p]":
    """The `monitor` of every solver's options."""
    callbacks = (library().calls.caracal_relay_log, library().calls.caracal_relay_progress)
    return (c_void_p * 3)(*(ctypes.cast(callback, c_void_p) for callback in callbacks))


def has_cuda() -> bool:
    """Whether the package was built with CUDA and finds its libraries. It may still find no GPU."""
    return library().why_no_cuda is None


def option_names() -> list[str]:
    """The keywords that `spsolve`, `splu` and `LU.set` pass on to the library."""
    names = map(library().calls.caracal_option_name, itertools.count())
    return [name.decode() for name in itertools.takewhile(bool, names)]


def current_gpu() -> int:
    """The device of this thread's CUDA context, which must exist."""
    index = c_int()
    ctypes.CDLL("libcuda.so.1").cuCtxGetDevice(ctypes.byref(index))
    return index.value
