"""A caracal_solver: its life, options, results and statuses."""

import itertools
import logging
import math
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_int
from typing import Any, cast

import numpy as np

from ._errors import CaracalError, error_for, invalid
from ._library import RESULT_KINDS, Options, library, relaying_monitor
from ._monitor import Monitor, Progress
from ._packages import Gpu

Option = str | float | np.bool_ | os.PathLike[str] | Sequence[int] | Progress
Result = int | float | str


def option_text(value: Option) -> bytes:
    if isinstance(value, bool | np.bool_):
        return b"on" if value else b"off"
    if isinstance(value, str | os.PathLike):
        return os.fsencode(value)
    numbers = value if isinstance(value, Sequence) else [value]
    return ",".join(map(str, numbers)).encode()


def _destroy(destroy: Callable[[int], None], handle: int, gpu: Gpu | None) -> None:
    """Takes `gpu` to keep its stream alive, since the solver uses that to the last."""
    destroy(handle)


class Solver:
    _prefix = "caracal_"  # of the library's calls that take this kind of handle

    def __init__(self, gpu: Gpu | None, handle: int | None = None) -> None:
        """Owns `handle`, or else a new solver."""
        self._gpu = gpu
        self.stream_handle = gpu.stream_handle if gpu else 0
        self._calls = library().calls
        self._monitor = Monitor()
        self._is_in_call = False
        self.factored: object = None  # stands for the values last factored, for those who share it
        self._handle = handle or self._function("create")(
            Options(stream=self.stream_handle, monitor=relaying_monitor())
        )
        self._destroy = weakref.finalize(
            self, _destroy, self._function("destroy"), self._handle, gpu
        )
        # At exit a daemon thread may still be in a call, and the system frees everything anyway.
        self._destroy.atexit = False
        self.lock = threading.RLock()  # a solver takes one call at a time

    def clone(self) -> "Solver":
        """A solver with this one's analysis and options, but without its factors or its trace."""
        with self.lock:
            handle = self._call("clone", None)
        if not handle:
            raise error_for("out_of_memory", "out of memory for a copy of the factorization")
        twin = Solver(self._gpu, handle)
        twin._monitor.progress = self._monitor.progress
        return twin

    def close(self) -> None:
        with self.lock:
            self.check_idle()
            self._destroy()
            self.factored = None

    def check_idle(self) -> None:
        """The lock is reentrant, so it does not stop a callback or a signal's handler."""
        if self._is_in_call:
            raise error_for("out_of_order", "the factorization is in the middle of another call")

    def _function(self, name: str) -> Any:  # noqa: ANN401
        return getattr(self._calls, self._prefix + name)

    def _check_open(self) -> None:
        if not self._destroy.alive:
            raise error_for("out_of_order", "the factorization has been closed")
        self.check_idle()

    def _call(self, name: str, *arguments: object) -> Any:  # noqa: ANN401
        self._check_open()
        function = self._function(name)
        # Solves come in thousands, and would drown a program's own log.
        level = logging.INFO if name in ("analyze", "factor", "factor_view") else logging.DEBUG
        try:
            self._is_in_call = True
            return self._monitor.watch(level, function, self._handle, *arguments)
        finally:
            self._is_in_call = False

    def message(self) -> str:
        return str(self._call("message").decode(errors="replace"))

    def _error(self, status: int) -> CaracalError:
        name = self._calls.caracal_status_name(status).decode()
        message = self.message()
        if name == "no_gpu" and library().why_no_cuda:
            message = f"no GPU: {library().why_no_cuda}"
        index = self._call("get_int", b"failed_index")
        return error_for(name, message, index if index >= 0 else None)

    def run(self, name: str, *arguments: object) -> None:
        """Makes the library's call of that name, and raises any status but "ok"."""
        with self.lock:
            status = self._call(name, *arguments)
            if status != 0:
                raise self._error(status)

    def set(self, name: str, value: Option) -> None:
        if name == "progress":
            with self.lock:
                self._monitor.progress = cast(Progress, value)
            return
        text = option_text(value)
        if name == "asynchronous" and text == b"on":
            raise invalid("the option asynchronous is not for Python, whose calls always block")
        if name == "trace" and not isinstance(value, str | os.PathLike):
            raise invalid(f"the option trace is {value!r}, but must be a path, or '' for none")
        self.run("set", name.encode(), text)

    def result(self, name: str, kind: str) -> Result:
        with self.lock:
            value: Result | bytes = self._call(f"get_{kind}", name.encode())
        return value.decode() if isinstance(value, bytes) else value

    def results(self) -> dict[str, Result]:
        results = {}
        kind = c_int()
        with self.lock:
            for index in itertools.count():
                name = self._calls.caracal_result_name(index, kind)
                if name is None:
                    break
                results[name.decode()] = self.result(name.decode(), RESULT_KINDS[kind.value])
        return results


class DerivedSolver(Solver):
    """A Schur complement or a batch, whose results are all numbers that one call gives."""

    def _call(self, name: str, *arguments: object) -> Any:  # noqa: ANN401
        if name == "get_int":
            number = super()._call("get", *arguments)
            return -1 if math.isnan(number) else int(number)
        if name == "get_text":  # of the backend, which is the only one
            return b"gpu" if super()._call("get", b"on_gpu") == 1 else b"cpu"
        return super()._call("get" if name == "get_real" else name, *arguments)

    def listed_results(self, kinds: Mapping[str, str]) -> dict[str, Result]:
        with self.lock:
            return {name: self.result(name, kind) for name, kind in kinds.items()}
