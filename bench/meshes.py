#!/usr/bin/env python3
"""Writes symmetric finite-element problems on unstructured meshes, as Matrix Market files.

    meshes.py FOLDER [FAMILY-K...]     by default the eight of the mesh suite

A problem has about K thousand mesh points, in random order. The families:

    plate    diffusion on a graded triangle mesh with holes        positive definite
    heat     diffusion on a graded tetrahedral mesh of a bracket   positive definite
    solid    elasticity on that mesh, 3 unknowns a point           positive definite
    modes    the same, shifted into its spectrum                   indefinite
    stokes   stabilised Stokes flow, 4 unknowns a point            indefinite
    wave     Helmholtz with damping                                complex symmetric
"""

import argparse
import math
import multiprocessing
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse
from scipy.spatial import Delaunay

Array = Any  # dense or sparse

SUITE = "plate-700 heat-60 heat-400 solid-30 solid-120 modes-60 stokes-50 wave-150"


def is_inside(points: Array) -> Array:
    x, y, z = points[:, 0], points[:, 1], points[:, -1]
    if points.shape[1] == 2:
        return (np.hypot(x - 0.3, y - 0.35) > 0.12) & (np.hypot(x - 0.72, y - 0.7) > 0.08)
    return ~((x > 0.55) & (z > 0.5)) & (np.hypot(x - 0.28, z - 0.3) > 0.13)


class Mesh:
    """Linear elements on a Delaunay mesh, less the cells that span a hole or are nearly flat."""

    def __init__(self, size: int, dimensions: int) -> None:
        drawn = int(size * (1.35 if dimensions == 3 else 1.1))
        points = np.random.default_rng(size).random((drawn, dimensions)) ** 1.2
        points = points[is_inside(points)]
        cells = Delaunay(points).simplices
        edges = points[cells[:, 1:]] - points[cells[:, :1]]
        volumes = np.abs(np.linalg.det(edges)) / math.factorial(dimensions)
        longest = np.linalg.norm(edges, axis=2).max(axis=1)
        kept = is_inside(points[cells].mean(axis=1))
        kept &= longest < 5 * size ** (-1 / dimensions)
        kept &= volumes > 1e-3 * longest**dimensions
        used, renumbered = np.unique(cells[kept], return_inverse=True)
        gradients = np.linalg.inv(edges[kept]).transpose(0, 2, 1)

        self.n = len(used)
        self.corners = dimensions + 1
        self.cells = renumbered.reshape(-1, self.corners)
        self.volumes = volumes[kept]
        self.gradients = np.concatenate([-gradients.sum(axis=1, keepdims=True), gradients], axis=1)
        of_cell = (1 + np.eye(self.corners)) / (self.corners * (self.corners + 1))
        self.mass = self.assemble(of_cell[None])
        self.laplacian = self.assemble(self.gradients @ self.gradients.transpose(0, 2, 1))
        penalty = 1e3 * self.laplacian.diagonal() * (points[used, 0] < 0.02)
        self.held = self.laplacian + self.mass + scipy.sparse.diags(penalty)

    def assemble(self, local: Array) -> Array:
        rows = np.repeat(self.cells, self.corners, axis=1).ravel()
        cols = np.tile(self.cells, self.corners).ravel()
        values = (self.volumes[:, None, None] * local).ravel()
        return scipy.sparse.csr_matrix((values, (rows, cols)), shape=(self.n, self.n))

    def derivatives(self, a: int, b: int) -> Array:
        return self.assemble(self.gradients[:, :, None, a] * self.gradients[:, None, :, b])

    def slope(self, a: int) -> Array:
        shape = (len(self.cells), self.corners, self.corners)
        return self.assemble(np.broadcast_to(self.gradients[:, None, :, a] / self.corners, shape))


def elasticity(mesh: Mesh, shift: float) -> Array:
    blocks = [
        [1.5 * mesh.derivatives(a, b) + mesh.derivatives(b, a) for b in range(3)] for a in range(3)
    ]
    for a in range(3):
        blocks[a][a] += mesh.held - shift * mesh.mass
    return scipy.sparse.bmat(blocks)


def stokes(mesh: Mesh) -> Array:
    slopes = [mesh.slope(a) for a in range(3)]
    stabiliser = -0.1 * mesh.n ** (-2 / 3) * mesh.laplacian - 1e-6 * mesh.mass
    rows = [[*(mesh.held if a == b else None for b in range(3)), slopes[a].T] for a in range(3)]
    return scipy.sparse.bmat([*rows, [*slopes, stabiliser]])


def wave(mesh: Mesh) -> Array:
    return mesh.laplacian - (0.4 * mesh.n ** (1 / 3)) ** 2 * (1 + 0.02j) * mesh.mass


FAMILIES: dict[str, Callable[[Mesh], Array]] = {
    "plate": lambda mesh: mesh.held,
    "heat": lambda mesh: mesh.held,
    "solid": lambda mesh: elasticity(mesh, 0),
    "modes": lambda mesh: elasticity(mesh, 400),
    "stokes": stokes,
    "wave": wave,
}


def write(path: Path) -> None:
    family, size = path.stem.split("-")
    mesh = Mesh(1000 * int(size), 2 if family == "plate" else 3)
    A = scipy.sparse.csr_matrix(FAMILIES[family](mesh))
    by_points = np.arange(A.shape[0]).reshape(-1, mesh.n).T.ravel()
    A = A[by_points][:, by_points]
    scipy.io.mmwrite(path, (A + A.T) / 2, symmetry="symmetric")


def problem(name: str) -> str:
    family, _, size = name.partition("-")
    if family not in FAMILIES or not size.isdigit() or int(size) == 0:
        raise argparse.ArgumentTypeError(f"{name} is not a family and a size, such as heat-60")
    return name


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("problems", nargs="*", type=problem)
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    paths = [arguments.folder / f"{name}.mtx" for name in arguments.problems or SUITE.split()]
    with multiprocessing.Pool() as pool:
        pool.map(write, paths, chunksize=1)


if __name__ == "__main__":
    main()
