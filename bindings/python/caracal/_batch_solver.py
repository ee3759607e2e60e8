"""A caracal_batch: its calls, and what it tells of each member."""

from typing import Any

import numpy as np

from ._errors import CaracalError, Inertia
from ._packages import Array, Gpu
from ._solver import DerivedSolver, Option


class BatchSolver(DerivedSolver):
    """Factors and solves as a `Solver` would the block-diagonal matrix of all members.

    A solve raises for a member that fails, and a factorization only if it fails as a whole.
    """

    _prefix = "caracal_batch_"

    def __init__(self, gpu: Gpu | None) -> None:
        super().__init__(gpu)
        self.analyzed: object = None  # stands for what was analyzed, for those who share it
        self._options: dict[str, Option] = {}

    def clone(self) -> "BatchSolver":
        """Has the options, but no analysis, which the library's batches cannot share."""
        with self.lock:
            self._check_open()
            twin = BatchSolver(self._gpu)
            for name, value in self._options.items():
                twin.set(name, value)
        return twin

    def set(self, name: str, value: Option) -> None:
        with self.lock:
            super().set(name, value)
            self._options[name] = value

    def run(self, name: str, *arguments: object) -> None:
        if name not in ("factor_view", "solve_view"):
            super().run(name, *arguments)
            return
        with self.lock:
            self._check_open()
            try:
                super().run(name, *arguments)
            except CaracalError as error:
                if not self._is_of_members(error):
                    raise
                if name == "solve_view":
                    error.statuses = self.statuses()
                    raise

    def _function(self, name: str) -> Any:  # noqa: ANN401
        return super()._function(name.removesuffix("_view"))

    def _is_of_members(self, error: CaracalError) -> bool:
        """Whether the last call has run to its end, and the error is that of its worst member."""
        if error.status == "cancelled":
            return False  # even where the log has raised it, after the library's call had ended
        # A call that fails as a whole gives its own message to every member.
        return self._call("member_message", 0) not in (None, self._call("message"))

    def _count(self) -> int:
        return int(self.result("members", "int"))

    def statuses(self) -> list[str]:
        with self.lock:
            codes = np.empty(self._count(), np.intc)
            self.run("statuses", codes.ctypes.data)
        listed = codes.tolist()
        names = {code: self._calls.caracal_status_name(code).decode() for code in set(listed)}
        return [names[code] for code in listed]

    def messages(self) -> list[str]:
        with self.lock:
            texts = [self._call("member_message", member) for member in range(self._count())]
        return [text.decode(errors="replace") for text in texts]

    def of_members(self, name: str) -> Array:
        """The result of that name for each member."""
        with self.lock:
            results = np.empty(self._count())
            self.run("results", name.encode(), results.ctypes.data)
        return results

    def inertia(self) -> list[Inertia | None]:
        with self.lock:
            columns = [self.of_members(f"{sign}_eigenvalues") for sign in Inertia._fields]
        members = np.stack(columns, axis=1).astype(int).tolist()
        return [None if counts[0] == -1 else Inertia(*counts) for counts in members]
