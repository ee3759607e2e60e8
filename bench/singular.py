#!/usr/bin/env python3
"""The time to learn that a system has no solution, beside a regular one's first answer."""

import argparse
import re
import time
from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

import caracal

SAMPLES = 3


def floating_grid(side: int, dimensions: int) -> sp.csr_matrix:
    diagonal = np.r_[1, np.full(side - 2, 2), 1]
    chain = sp.diags([-0.7, 0.7 * diagonal, -0.7], [-1, 0, 1], shape=(side, side))
    grid = chain
    for _ in range(dimensions - 1):
        grid = sp.kronsum(grid, chain)
    return sp.csr_matrix(grid)


def with_repeated_rows(matrix: sp.csr_matrix, count: int) -> sp.csr_matrix:
    source = np.arange(matrix.shape[0])
    for row in np.linspace(0, len(source), count + 2, dtype=int)[1:-1] + 5:
        source[row + 1] = row
    return sp.csr_matrix(matrix[source])


def pairs(side: int, dimensions: int) -> Iterator[tuple[str, sp.spmatrix, sp.spmatrix]]:
    """Each singular matrix comes with a regular one of its kind."""
    floating = floating_grid(side, dimensions)
    held = sp.csr_matrix(floating + sp.identity(floating.shape[0]))
    unsymmetric = held.copy()
    unsymmetric.data *= np.random.default_rng(0).uniform(0.9, 1, held.nnz)
    yield "a floating grid", floating, held
    yield "two floating grids", sp.block_diag([floating] * 2), sp.block_diag([held] * 2)
    yield "a repeated row", with_repeated_rows(unsymmetric, 1), unsymmetric
    yield "five repeated rows", with_repeated_rows(unsymmetric, 5), unsymmetric
    yield "five repeated columns", with_repeated_rows(unsymmetric, 5).T, unsymmetric


def first_answer(matrix: sp.spmatrix, backend: str) -> tuple[float, str]:
    """The least seconds to analyze, factor and solve, and the rank deficiency that was told."""
    columns = sp.csc_matrix(matrix)
    b = np.random.default_rng(1).random(columns.shape[0])
    seconds = []
    deficiency = "none"
    for _ in range(SAMPLES):
        start = time.perf_counter()
        try:
            caracal.splu(columns, backend=backend).solve(b)
        except caracal.CaracalError as error:
            told = re.search(r"at least (\d+)", str(error))
            deficiency = told.group(1) if told else "unknown"
        seconds.append(time.perf_counter() - start)
    return min(seconds), deficiency


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--square", type=int, default=500, help="side of the 2D grid")
    parser.add_argument("--cube", type=int, default=50, help="side of the 3D grid")
    options = parser.parse_args()
    print("grid\tmatrix\tsingular_ms\tregular_ms\tratio\tdeficiency")
    for side, dimensions in ((options.square, 2), (options.cube, 3)):
        for name, singular, regular in pairs(side, dimensions):
            refusal, deficiency = first_answer(singular, options.backend)
            answer, _ = first_answer(regular, options.backend)
            times = f"{1e3 * refusal:.0f}\t{1e3 * answer:.0f}\t{refusal / answer:.2f}"
            print(f"{side}^{dimensions}\t{name}\t{times}\t{deficiency}", flush=True)


if __name__ == "__main__":
    main()
