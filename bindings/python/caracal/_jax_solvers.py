"""What runs when a JAX program reaches a solve, and the solvers that are kept for later ones."""

import functools
import itertools
import threading
from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np

from ._batch_solver import BatchSolver
from ._buffers import Buffer, Lent
from ._library import FORMATS, INDEX_TYPES, VALUE_TYPES, Dense, Matrix
from ._solver import Solver

Options = tuple[tuple[str, Any], ...]  # names and hashable values

_KEPT_PATTERNS = 4


class _Batch(NamedTuple):
    """k systems of the order n, with m right-hand sides each."""

    coordinates: Buffer  # (k or 1, 2, entries): the rows, then the columns
    values: Buffer  # (k, entries)
    b: Buffer  # (m, k, n)
    x: Buffer  # as b

    def matrix(self, member: int) -> Matrix:
        order, entries = self.b.shape[2], self.values.shape[1]
        rows, index_type = self.coordinates.address(member), self.coordinates.dtype
        return Matrix(
            rows=order,
            cols=order,
            entries=entries,
            row=rows,
            col=rows + entries * index_type.itemsize,
            values=self.values.address(member),
            format=FORMATS.index("coo"),
            type=VALUE_TYPES.index(self.values.dtype),
            start_type=INDEX_TYPES.index(index_type),
            index_type=INDEX_TYPES.index(index_type),
            memory=self.values.memory,
        )

    def values_of(self, members: range) -> Dense:
        rows = len(members) * self.values.shape[1]
        return _view(self.values, self.values.address(members.start), rows)

    def columns_of(self, buffer: Buffer, members: range) -> Dense:
        """Those members' rows of b or x."""
        count, all_members, order = buffer.shape
        view = _view(buffer, buffer.address(members.start, axis=1), len(members) * order)
        view.cols, view.col_stride = count, all_members * order
        return view


def _view(buffer: Buffer, address: int, rows: int) -> Dense:
    value_type = VALUE_TYPES.index(buffer.dtype)
    return Dense(values=address, rows=rows, cols=1, type=value_type, memory=buffer.memory)


class _Factors:
    """The analysis for one pattern and count of members, and the factors of its latest values."""

    def __init__(self, gpu: int | None, options: Options) -> None:
        self._options = dict(options)
        if gpu is not None and self._options.get("backend") != "cpu":
            self._options = {"backend": "gpu", "devices": gpu, **self._options}
        self._solver: Solver | None = None
        self._lock = threading.Lock()  # XLA may run several callbacks at once

    def solve(self, batch: _Batch, members: range, fingerprint: bytes, operation: int) -> None:
        with self._lock:
            # A solver that fails is not put back, so nothing of a bad matrix reaches the next one.
            solver, self._solver = self._solver, None
            solver = solver or self._analyze(batch.matrix(members.start), len(members))
            if solver.factored != fingerprint:
                solver.run("factor_view", batch.values_of(members))
                solver.factored = fingerprint
            b, x = (batch.columns_of(buffer, members) for buffer in (batch.b, batch.x))
            solver.run("solve_view", operation, b, x)
            self._solver = solver

    def _analyze(self, model: Matrix, count: int) -> Solver:
        solver, counts = (BatchSolver(None), [count]) if count > 1 else (Solver(None), [])
        for name, value in self._options.items():
            solver.set(name, value)
        solver.run("analyze", model, *counts)
        return solver


@functools.lru_cache(_KEPT_PATTERNS)
def _factors_for(pattern: Hashable, gpu: int | None, options: Options) -> _Factors:
    return _Factors(gpu, options)


def clear_cache() -> None:
    """Frees the analyses and factors that `spsolve` has kept."""
    _factors_for.cache_clear()


def solve_batch(
    operation: int, options: Options, context: Lent, x: Lent, fingerprints: Lent, *inputs: Lent
) -> None:
    """Members in a row that share their pattern are one batch. As a rule, all of them do.

    `fingerprints` has those of each member's pattern, and then those of its values. Reading them
    waits for XLA's stream, and the library's calls block. So the solvers are in order with that
    stream, though they do not use it.
    """
    batch = _Batch(*map(Buffer, (*inputs, x)))
    kind = (batch.b.shape[2], batch.values.shape[1], batch.values.dtype, batch.coordinates.dtype)
    patterns, values = Buffer(fingerprints).read(context)
    changes = 1 + np.flatnonzero((patterns[1:] != patterns[:-1]).any(axis=1))
    for first, end in itertools.pairwise([0, *changes.tolist(), len(patterns)]):
        factors = _factors_for((patterns[first].tobytes(), end - first, kind), batch.x.gpu, options)
        factors.solve(batch, range(first, end), values[first:end].tobytes(), operation)
