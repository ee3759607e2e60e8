#!/usr/bin/env python3
"""Writes matrices whose graphs have no small separators, as Matrix Market files."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp

BORDER_ROWS = 200


def with_strong_diagonal(matrix: sp.spmatrix) -> sp.spmatrix:
    return matrix + sp.diags(1 + np.ravel(abs(matrix).sum(axis=1)))


def unsymmetric_trefethen(n: int, random: np.random.Generator) -> sp.spmatrix:
    """Entries lie where the row and the column differ by a power of two."""
    distances = [sign * 2**k for k in range((n - 1).bit_length()) for sign in (1, -1)]
    diagonals = [random.uniform(0.5, 1, n - abs(distance)) for distance in distances]
    return with_strong_diagonal(sp.diags(diagonals, distances))


def random_matrix(n: int, row_entries: int, random: np.random.Generator) -> sp.spmatrix:
    rows = np.repeat(np.arange(n), row_entries - 1)
    columns = random.integers(n, size=rows.size)
    values = random.uniform(-1, 1, rows.size)
    return with_strong_diagonal(sp.csr_matrix((values, (rows, columns)), shape=(n, n)))


def bordered(n: int, random: np.random.Generator) -> sp.spmatrix:
    """Each other row touches half of the border."""
    shape = (BORDER_ROWS, n - BORDER_ROWS)
    border = sp.csr_matrix(random.uniform(-1, 1, shape) * (random.random(shape) < 0.5))
    return with_strong_diagonal(sp.bmat([[None, border.T], [border, None]]))


def matrices() -> Iterator[tuple[str, sp.spmatrix]]:
    random = np.random.default_rng(0)
    yield "Trefethen_LU", unsymmetric_trefethen(20000, random)
    yield "random6000", random_matrix(6000, 50, random)
    yield "random20000", random_matrix(20000, 5, random)
    yield "border5000", bordered(5000, random)
    yield "border20000", bordered(20000, random)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, matrix in matrices():
        scipy.io.mmwrite(folder / f"{name}.mtx", matrix, symmetry="general")


if __name__ == "__main__":
    main()
