"""A forked child solves on the CPU, though its parent's threads stayed behind."""

import ctypes.util
import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable

import numpy as np
import pytest
import scipy.sparse

import caracal

pytestmark = [
    pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning"),
]

PATIENCE_IN_SECONDS = 120
LINE = scipy.sparse.diags([-1.25, 2.0, -0.75], [-1, 0, 1], shape=(150, 150))
A = scipy.sparse.kronsum(LINE, LINE, format="csr")
B = A @ np.ones(A.shape[0])


def factored() -> caracal.LU:
    return caracal.splu(A, backend="cpu", threads=3, ordering="nd")


def assert_in_a_child(test: Callable[[], bool]) -> None:
    child = multiprocessing.get_context("fork").Process(target=lambda: sys.exit(not test()))
    child.start()
    child.join(PATIENCE_IN_SECONDS)
    status = child.exitcode
    child.kill()
    assert status == 0


def test_a_new_solver() -> None:
    x = factored().solve(B)
    assert_in_a_child(lambda: np.array_equal(factored().solve(B), x))


def test_an_inherited_solver_in_a_child_and_a_grandchild() -> None:
    lu = factored()
    x = lu.solve(B)

    def refactors() -> bool:
        lu.refactor(2 * A)
        return np.array_equal(lu.solve(2 * B), x)

    def refactors_and_forks() -> bool:
        assert_in_a_child(refactors)
        return refactors()

    assert_in_a_child(refactors_and_forks)
    assert np.array_equal(lu.solve(B), x)


def test_an_inherited_batch() -> None:
    values, b = np.outer([1, 2, 3], A.data), np.stack([B] * 3)
    batch = caracal.splu_batch(A, values, backend="cpu", threads=3)
    x = batch.solve(b)

    def refactors() -> bool:
        batch.refactor(2 * values)
        return np.array_equal(batch.solve(2 * b), x)

    assert_in_a_child(refactors)


IMPORT_AFTER_THE_FORK = """
import ctypes, os, signal, sys
import numpy, scipy.sparse

libc = ctypes.CDLL(None)
ctypes.CDLL("libgomp.so.1").GOMP_parallel(libc.getpid, None, 3, 0)
if os.fork() == 0:
    signal.alarm(int(sys.argv[1]))
    import caracal
    A = scipy.sparse.diags([-1.0, 4.0, -2.0], [-1, 0, 1], shape=(50000, 50000), format="csr")
    x = caracal.splu(A, backend="cpu", threads=3).solve(A @ numpy.ones(50000))
    os._exit(not numpy.allclose(x, 1))
sys.exit(os.wait()[1] != 0)
"""


@pytest.mark.skipif(not ctypes.util.find_library("gomp"), reason="no libgomp")
def test_a_child_that_imports_caracal_after_another_library_had_threads() -> None:
    command = [sys.executable, "-c", IMPORT_AFTER_THE_FORK, str(PATIENCE_IN_SECONDS)]
    subprocess.run(command, check=True)
