"""What runs when a JAX program reaches a solve, and the solvers that are kept for later ones."""

import functools
import threading
from collections.abc import Hashable
from typing import Any, NamedTuple

from ._buffers import Buffer, Lent
from ._library import FORMATS, INDEX_TYPES, VALUE_TYPES, Dense, Matrix
from ._solver import Solver

Options = tuple[tuple[str, Any], ...]  # names and hashable values

_KEPT_PATTERNS = 4


class _Batch(NamedTuple):
    """k systems of the order n, with m right-hand sides each."""

    coordinates: Buffer  # (k or 1, 2, entries): the rows, then the columns
    values: Buffer  # (k, entries)
    b: Buffer  # (k, m, n)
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


def _columns(buffer: Buffer, member: int) -> Dense:
    return Dense(
        values=buffer.address(member),
        rows=buffer.shape[-1],
        cols=buffer.shape[1] if len(buffer.shape) == 3 else 1,
        type=VALUE_TYPES.index(buffer.dtype),
        memory=buffer.memory,
    )


class _Factors:
    """One pattern's analysis, and the factors of its latest values."""

    def __init__(self, gpu: int | None, options: Options) -> None:
        self._options = dict(options)
        if gpu is not None and self._options.get("backend") != "cpu":
            self._options = {"backend": "gpu", "devices": gpu, **self._options}
        self._solver: Solver | None = None
        self._lock = threading.Lock()  # XLA may run several callbacks at once

    def solve(self, batch: _Batch, member: int, fingerprint: bytes, operation: int) -> None:
        with self._lock:
            # A solver that fails is not put back, so nothing of a bad matrix reaches the next one.
            solver, self._solver = self._solver, None
            solver = solver or self._analyze(batch.matrix(member))
            if solver.factored != fingerprint:
                solver.run("factor_view", _columns(batch.values, member))
                solver.factored = fingerprint
            solver.run(
                "solve_view", operation, _columns(batch.b, member), _columns(batch.x, member)
            )
            self._solver = solver

    def _analyze(self, matrix: Matrix) -> Solver:
        solver = Solver(None)
        for name, value in self._options.items():
            solver.set(name, value)
        solver.run("analyze", matrix)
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
    """Factors and solves the members in turn. Each has a fingerprint of its pattern and its values.

    Reading the fingerprints waits for XLA's stream, and the library's calls block. So the solvers
    are in order with that stream, though they do not use it.
    """
    batch = _Batch(*map(Buffer, (*inputs, x)))
    kind = (batch.b.shape[2], batch.values.shape[1], batch.values.dtype, batch.coordinates.dtype)
    for member, (pattern, values) in enumerate(Buffer(fingerprints).read(context)):
        factors = _factors_for((pattern.tobytes(), kind), batch.x.gpu, options)
        factors.solve(batch, member, values.tobytes(), operation)
