#!/usr/bin/env python3
"""Recovers the conductivity of a plate from its temperatures, by gradient descent in PyTorch.

The square plate is held at zero around its edge, and heated at nine spots in turn. A thermometer
sits on every other cell of every other row. Each step factors once, and solves twice: for the
temperatures, and for the gradient of their misfit. It runs on the GPU if there is one.

    python3 examples/conductivity.py [CELLS_A_SIDE [STEPS]]
"""

import sys

import torch

import caracal

SHADES = " .:-=+*#%@"
SMOOTHING = 1e-5


def bump(side: int, x: float, y: float, radius: float) -> torch.Tensor:
    centers = (torch.arange(side, dtype=torch.float64) + 0.5) / side
    return torch.exp(-((centers[:, None] - y) ** 2 + (centers - x) ** 2) / radius**2)


class Plate:
    """Finite volumes for -div(k grad u) = heat. The field is log k, so that k stays positive."""

    def __init__(self, side: int) -> None:
        cells = torch.arange(side * side).reshape(side, side)
        # The two cells at each inner face, and the one at each outer face.
        self.first = torch.cat([cells[:-1].flatten(), cells[:, :-1].flatten()])
        self.second = torch.cat([cells[1:].flatten(), cells[:, 1:].flatten()])
        self.edge = torch.cat([cells[0], cells[-1], cells[:, 0], cells[:, -1]])
        self.thermometers = cells[::2, ::2].flatten()
        spots = [bump(side, x, y, 0.1) for x in (0.2, 0.5, 0.8) for y in (0.2, 0.5, 0.8)]
        self.heat = torch.stack(spots, dim=2).reshape(side * side, -1)

        rows = torch.cat([cells.flatten(), self.first, self.second])
        columns = torch.cat([cells.flatten(), self.second, self.first])
        values = self.values(torch.zeros(side * side, dtype=torch.float64))
        with torch.sparse.check_sparse_tensor_invariants():
            self.lu = caracal.splu(torch.sparse_coo_tensor(torch.stack([rows, columns]), values))

    def values(self, field: torch.Tensor) -> torch.Tensor:
        """The diagonal, the entries above it, and those below."""
        k = field.exp()
        faces = 2 / (1 / k[self.first] + 1 / k[self.second])
        diagonal = torch.zeros_like(k).index_add(0, self.edge, 2 * k[self.edge])
        diagonal = diagonal.index_add(0, self.first, faces).index_add(0, self.second, faces)
        return torch.cat([diagonal, -faces, -faces])

    def readings(self, field: torch.Tensor) -> torch.Tensor:
        self.lu.refactor(self.values(field))
        return self.lu.solve(self.heat)[self.thermometers]

    def roughness(self, field: torch.Tensor) -> torch.Tensor:
        return (field[self.first] - field[self.second]).square().sum()


def recover(plate: Plate, measured: torch.Tensor, steps: int) -> torch.Tensor:
    field = torch.zeros(len(plate.heat), dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.Adam([field], lr=0.05)
    for step in range(steps):
        optimizer.zero_grad()
        misfit = (plate.readings(field) - measured).square().sum() / measured.square().sum()
        (misfit + SMOOTHING * plate.roughness(field)).backward()
        optimizer.step()
        if step % 50 == 0:
            print(f"step {step:4}: misfit {misfit.item():.1e}")
    return field.detach()


def draw(truth: torch.Tensor, found: torch.Tensor) -> None:
    """Side by side. A character is twice as high as it is wide."""
    pictures = torch.nn.functional.adaptive_avg_pool2d(torch.stack([truth, found]), (18, 36))
    levels = (pictures - truth.min()) / (truth.max() - truth.min()) * len(SHADES)
    print(f"\n{'true conductivity':^38} {'recovered':^38}")
    for lines in levels.long().clamp(0, len(SHADES) - 1).transpose(0, 1).tolist():
        print(*("|" + "".join(SHADES[level] for level in line) + "|" for line in lines))


def main(side: int = 32, steps: int = 300) -> int:
    if torch.cuda.is_available() and caracal.has_cuda():
        torch.set_default_device("cuda")
    truth = 1.5 * bump(side, 0.3, 0.35, 0.18) - bump(side, 0.7, 0.7, 0.15)
    plate = Plate(side)
    found = recover(plate, plate.readings(truth.flatten()), steps).reshape(side, side)
    draw(truth, found)
    error, results = ((found - truth).norm() / truth.norm()).item(), plate.lu.results
    print(f"\nerror {error:.1%}, by {results['factorization']} on the {results['backend']}")
    return 0 if error < 0.2 else 1


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
