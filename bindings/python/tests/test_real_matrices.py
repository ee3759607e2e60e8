"""Caracal agrees with SciPy on the Matrix Market files in the folder $CARACAL_MATRICES."""

import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import scipy.sparse.linalg

import caracal
from systems import backward_error

# SuperLU needs minutes for some of the larger ones.
MOST_BYTES = 3_000_000
MOST_ROWS = 15_000

FOLDER = os.environ.get("CARACAL_MATRICES")
FILES = sorted(Path(FOLDER).glob("*.mtx")) if FOLDER else []


def is_small(path: Path) -> bool:
    return path.stat().st_size <= MOST_BYTES and scipy.io.mminfo(path)[0] <= MOST_ROWS


CASES = [pytest.param(path, id=path.stem) for path in FILES if is_small(path)]
NO_CASE = pytest.param(None, marks=pytest.mark.skip(reason="no CARACAL_MATRICES"))


@pytest.mark.parametrize("path", CASES or [NO_CASE])
def test_agreement(path: Path) -> None:
    A = scipy.sparse.csc_array(scipy.io.mmread(path)) * 1.0
    exact = 1 + np.arange(A.shape[0]) % 7 / 7
    b = A @ exact
    try:
        theirs = scipy.sparse.linalg.splu(A)
    except RuntimeError:
        with pytest.raises(caracal.SingularError):
            caracal.spsolve(A, b)
        return
    inverse = scipy.sparse.linalg.LinearOperator(
        A.shape, theirs.solve, lambda y: theirs.solve(y, "H"), dtype=A.dtype
    )
    condition = scipy.sparse.linalg.norm(A, 1) * scipy.sparse.linalg.onenormest(inverse, t=1)
    try:
        x = caracal.spsolve(A, b)
    except np.linalg.LinAlgError:
        assert condition > 1e15
        return
    assert backward_error(A, x, b) <= 1e-14
    assert np.linalg.norm(x - theirs.solve(b), 1) <= 1e-14 * condition * np.linalg.norm(exact, 1)
