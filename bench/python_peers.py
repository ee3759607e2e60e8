#!/usr/bin/env python3
"""Times the Python package beside SciPy's splu and CuPy's, and prints a table of tabs.

    python_peers.py scipy FILE.mtx...      NumPy arrays in and out
    python_peers.py cupy 2d-300 3d-30...   CuPy arrays in and out
    python_peers.py small FILE.mtx...      splu beside SciPy's, in turns and in processor time
    python_peers.py sides FILE.mtx...      sparse right-hand sides beside dense ones, likewise

A problem is a Matrix Market file, or convection and diffusion on a grid, with its side.
"""

import argparse
import functools
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
import scipy.sparse.linalg

import caracal

Array = Any  # dense or sparse, of SciPy or CuPy

COLUMNS = "problem n solver splu_ms refactor_ms solve_ms backward_error lu_entries backend"
ENOUGH_SECONDS = 0.3
MOST_RUNS = 9
TURNS = 15
SIDES = 128


def convection_diffusion(dimensions: int, side: int) -> Array:
    line = scipy.sparse.diags([-1.3, 2.0, -0.7], [-1, 0, 1], shape=(side, side))
    matrix = line
    for _ in range(dimensions - 1):
        matrix = scipy.sparse.kronsum(matrix, line)
    return matrix


def load(problem: str) -> Array:
    if Path(problem).is_file():
        matrix = scipy.io.mmread(problem)
    else:
        matrix = convection_diffusion(*map(int, problem.split("d-")))
    return scipy.sparse.csc_matrix(matrix, dtype=np.result_type(matrix.dtype, float))


def backward_error(A: Array, x: Array, b: Array) -> float:
    return float(abs(b - A @ x).max() / (abs(A).sum(axis=1).max() * abs(x).max() + abs(b).max()))


class Host:
    def __init__(self, counts_cpu_time: bool) -> None:
        self.splu = scipy.sparse.linalg.splu
        self.now = time.process_time if counts_cpu_time else time.perf_counter

    def put(self, array: Array) -> Array:
        return array

    def get(self, array: Array) -> Array:
        return array


class Device:
    def __init__(self) -> None:
        import cupy
        import cupyx.scipy.sparse.linalg

        self.dense = cupy
        self.sparse = cupyx.scipy.sparse
        self.splu = cupyx.scipy.sparse.linalg.splu

    def put(self, array: Array) -> Array:
        is_sparse = scipy.sparse.issparse(array)
        return self.sparse.csc_matrix(array) if is_sparse else self.dense.asarray(array)

    def get(self, array: Array) -> Array:
        return array.get()

    def now(self) -> float:
        self.dense.cuda.Device().synchronize()
        return time.perf_counter()


def timed(place: Host | Device, call: Callable[[], Any]) -> tuple[str, Any]:
    """The median of the milliseconds, and the last result."""
    seconds: list[float] = []
    while len(seconds) < MOST_RUNS and sum(seconds) < ENOUGH_SECONDS:
        result = None  # freed outside the timing
        start = place.now()
        result = call()
        seconds.append(place.now() - start)
    return f"{1e3 * statistics.median(seconds):.2f}", result


def measure(place: Host | Device, splu: Callable[[Any], Any], A: Array) -> list[object]:
    b = A @ (1 + np.arange(A.shape[0]) % 7 / 7)
    their_A, their_b = place.put(A), place.put(b)
    try:
        splu_ms, lu = timed(place, lambda: splu(their_A))
        is_ours = isinstance(lu, caracal.LU)
        refactor_ms = timed(place, lambda: lu.refactor(their_A))[0] if is_ours else "-"
        solve_ms, x = timed(place, lambda: lu.solve(their_b))
    except RuntimeError as error:
        return ["-", "-", "-", getattr(error, "status", "singular"), "-", "-"]
    error_text = f"{backward_error(A, place.get(x), b):.1e}"
    backend = lu.results["backend"] if is_ours else "-"
    return [splu_ms, refactor_ms, solve_ms, error_text, lu.nnz, backend]


def in_turns(calls: dict[str, Callable[[], object]]) -> dict[str, str]:
    """The median milliseconds of processor time. The order changes, so that none gains by it."""
    seconds: dict[str, list[float]] = {name: [] for name in calls}
    generator = np.random.default_rng(0)
    for _ in range(TURNS):
        for name in generator.permutation(list(calls)):
            start = time.process_time()
            calls[name]()
            seconds[name].append(time.process_time() - start)
    return {f"{name}_ms": f"{1e3 * statistics.median(seconds[name]):.3f}" for name in calls}


def small_system(A: Array) -> dict[str, object]:
    b = A @ (1 + np.arange(A.shape[0]) % 7 / 7)
    lu = caracal.splu(A)
    assert backward_error(A, lu.solve(b), b) <= 1e-14
    calls: dict[str, Callable[[], object]] = {
        "scipy": lambda: scipy.sparse.linalg.splu(A),
        "caracal": lambda: caracal.splu(A),
        "amd": lambda: caracal.splu(A, ordering="amd"),
        "refactor": lambda: lu.refactor(A),
    }
    return {"scipy_entries": scipy.sparse.linalg.splu(A).nnz, **in_turns(calls)}


def sparse_sides(A: Array) -> dict[str, object]:
    """Each column has three loads. The dense ones are made beforehand."""
    n = A.shape[0]
    places = (np.random.default_rng(0).integers(n, size=3 * SIDES), np.arange(3 * SIDES) // 3)
    B = scipy.sparse.csc_array((np.ones(3 * SIDES), places), (n, SIDES))
    sides = {"by_columns": B.toarray("F"), "by_rows": B.toarray("C"), "csc": B, "csr": B.tocsr()}
    lu = caracal.splu(A)
    for sparse in (B, B.tocsr()):
        assert backward_error(A, lu.solve(sparse).toarray(), B.toarray()) <= 1e-14
    return {**in_turns({name: functools.partial(lu.solve, b) for name, b in sides.items()})}


def print_table(row_of: Callable[[Array], dict[str, object]], problems: list[str]) -> None:
    for number, problem in enumerate(problems):
        A = load(problem)
        row = {"problem": Path(problem).stem, "n": A.shape[0], **row_of(A)}
        if number == 0:
            print(*row, sep="\t")
        print(*row.values(), sep="\t", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("peer", choices=["scipy", "cupy", "small", "sides"])
    parser.add_argument("problems", nargs="+")
    parser.add_argument("--cpu-time", action="store_true", help="beside SciPy, not wall time")
    arguments = parser.parse_args()
    if arguments.peer in ("small", "sides"):
        print_table(small_system if arguments.peer == "small" else sparse_sides, arguments.problems)
        return
    place = Device() if arguments.peer == "cupy" else Host(arguments.cpu_time)
    solvers: dict[str, Any] = {"caracal": caracal.splu, arguments.peer: place.splu}
    for splu in solvers.values():  # starts CUDA and the threads, and compiles CuPy's kernels
        measure(place, splu, load("3d-16"))
    print(*COLUMNS.split(), sep="\t")
    for problem in arguments.problems:
        A = load(problem)
        for name, splu in solvers.items():
            figures = measure(place, splu, A)
            print(Path(problem).stem, A.shape[0], name, *figures, sep="\t", flush=True)


if __name__ == "__main__":
    main()
