"""Refined solves with a shifted pencil, with a cluster of its eigenvectors set apart or without."""

import numpy as np

from ._deflation import Cluster
from ._errors import error_for
from ._lu import LU
from ._packages import Array, DType
from ._pencil import Pencil

_MOST_SWEEPS = 5
_TOLERANCE = 1e-14  # the backward error at which refinement stops
_WORST_ERROR = 1e-10


class Inverse:
    def __init__(
        self, pencil: Pencil, lu: LU, dtype: DType, cluster: Cluster | None = None
    ) -> None:
        self._pencil = pencil
        self._lu = lu
        self.dtype = dtype
        self._cluster = cluster
        self.has_nearly_failed = False  # in some solve so far, so that a later one may
        self._root_mass = np.sqrt(abs(pencil.M.diagonal()))

    def __call__(self, b: Array) -> Array:
        if np.iscomplexobj(b) and self.dtype.kind != "c":
            return self(b.real) + 1j * self(b.imag)
        units = self._pencil.units[:, None]
        columns = units * np.asarray(b, self._lu.dtype).reshape(len(b), -1)
        x = self._solve_rest(columns)
        if self._cluster:
            x += self._cluster.solve(columns)
        dtype = np.result_type(self.dtype, b.dtype)
        largest = float(np.finfo(dtype).max)
        # ARPACK takes the plain norm of x, and the square of its norm in M.
        mass_norm = (self._root_mass @ abs(x)).max(initial=0)
        x *= units
        if abs(x).sum(axis=0).max(initial=0) > largest or mass_norm > largest**0.5:
            message = f"a solve with A - sigma M overflows {dtype}; move sigma, or use doubles"
            raise error_for("ill_conditioned", message)
        return x.reshape(b.shape).astype(dtype, copy=False)

    def _solve_rest(self, b: Array) -> Array:
        """Solves outside the cluster, and refines there."""
        cluster, weights = self._cluster, 1 / self._pencil.row_size[:, None]
        b_size = abs(weights * b).max(axis=0)
        x = np.zeros_like(b)
        residual = cluster.without_loads(b) if cluster else b
        for _ in range(_MOST_SWEEPS):
            step = self._lu.solve(residual)
            x += cluster.without_modes(step) if cluster else step
            residual = b - self._pencil.S @ x
            if cluster:
                residual = cluster.without_loads(residual)
            size = np.maximum(abs(x).max(axis=0) + b_size, np.finfo(float).tiny)
            error = (abs(weights * residual).max(axis=0) / size).max(initial=0)
            if error <= _TOLERANCE:
                break
        self.has_nearly_failed |= bool(error > _WORST_ERROR / 10)
        if not error <= _WORST_ERROR:
            message = f"a solve with A - sigma M has the backward error {error:.1e}; move sigma"
            raise error_for("inaccurate", message)
        return x
