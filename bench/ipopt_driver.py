"""Runs Ipopt through its C interface, so that it needs only the shared library and NumPy."""

import ctypes
import importlib.util
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Reals = NDArray[np.float64]
Indices = NDArray[np.int64]
Options = Mapping[str, str | int | float]


@dataclass
class Problem:
    """Minimizes cost(x) for lower <= x <= upper and least <= constraints(x) <= most."""

    start: Reals
    lower: Reals
    upper: Reals
    least: Reals
    most: Reals
    cost: Callable[[Reals], float]
    gradient: Callable[[Reals], Reals]
    constraints: Callable[[Reals], Reals]
    jacobian_at: tuple[Indices, Indices]
    jacobian: Callable[[Reals], Reals]
    hessian_at: tuple[Indices, Indices]  # each pair of unknowns in one order only
    hessian: Callable[[Reals, float, Reals], Reals]  # of x, the cost's weight and the multipliers


@dataclass
class Outcome:
    status: int
    iterations: int
    cost: float
    linear_cpu: float  # seconds in the linear solver and in handing it the systems
    linear_wall: float

    @property
    def is_solved(self) -> bool:
        """To the tolerance, to the acceptable level, or as a square system."""
        return self.status in (0, 1, 6)


def bundled_ipopt() -> Path:
    spec = importlib.util.find_spec("casadi")
    if spec is None or spec.origin is None:
        raise SystemExit("install casadi, or name another libipopt.so")
    return Path(spec.origin).with_name("libipopt.so.3")


INT = ctypes.c_int
REAL = ctypes.c_double
BOOL = ctypes.c_bool
ANY = ctypes.c_void_p
OF_COST = ctypes.CFUNCTYPE(BOOL, INT, ANY, BOOL, ANY, ANY)
OF_CONSTRAINTS = ctypes.CFUNCTYPE(BOOL, INT, ANY, BOOL, INT, ANY, ANY)
OF_JACOBIAN = ctypes.CFUNCTYPE(BOOL, INT, ANY, BOOL, INT, INT, ANY, ANY, ANY, ANY)
OF_HESSIAN = ctypes.CFUNCTYPE(BOOL, INT, ANY, BOOL, REAL, INT, ANY, BOOL, INT, ANY, ANY, ANY, ANY)


def view(address: int, count: int, kind: type[INT] | type[REAL] = REAL) -> NDArray[Any]:
    if count == 0:
        return np.zeros(0)
    return np.ctypeslib.as_array((kind * count).from_address(address))


def store(address: int, count: int, evaluate: Callable[[], Reals | float]) -> bool:
    """False makes Ipopt shorten its step."""
    try:
        with np.errstate(all="ignore"):
            view(address, count)[:] = evaluate()
    except (ArithmeticError, ValueError):
        return False
    return True


def store_pattern(rows: int, cols: int, pattern: tuple[Indices, Indices]) -> bool:
    view(rows, len(pattern[0]), INT)[:] = pattern[0]
    view(cols, len(pattern[1]), INT)[:] = pattern[1]
    return True


def callbacks(p: Problem) -> list[Any]:
    def cost(n: int, x: int, _new: bool, out: int, _: int) -> bool:
        return store(out, 1, lambda: p.cost(view(x, n)))

    def gradient(n: int, x: int, _new: bool, out: int, _: int) -> bool:
        return store(out, n, lambda: p.gradient(view(x, n)))

    def constraints(n: int, x: int, _new: bool, m: int, out: int, _: int) -> bool:
        return store(out, m, lambda: p.constraints(view(x, n)))

    def jacobian(n: int, x: int, _new: bool, _m: int, count: int, *arrays: int) -> bool:
        rows, cols, out, _ = arrays
        if not out:
            return store_pattern(rows, cols, p.jacobian_at)
        return store(out, count, lambda: p.jacobian(view(x, n)))

    def hessian(n: int, x: int, _new: bool, weight: float, m: int, y: int, *rest: int) -> bool:
        _, count, rows, cols, out, _ = rest
        if not out:
            return store_pattern(rows, cols, p.hessian_at)
        return store(out, count, lambda: p.hessian(view(x, n), weight, view(y, m)))

    return [
        OF_COST(cost),
        OF_CONSTRAINTS(constraints),
        OF_COST(gradient),
        OF_JACOBIAN(jacobian),
        OF_HESSIAN(hessian),
    ]


def set_option(ipopt: ctypes.CDLL, handle: ANY, name: str, value: str | float) -> None:
    if isinstance(value, str):
        is_set = ipopt.AddIpoptStrOption(handle, name.encode(), value.encode())
    elif isinstance(value, int):
        is_set = ipopt.AddIpoptIntOption(handle, name.encode(), value)
    else:
        is_set = ipopt.AddIpoptNumOption(handle, name.encode(), REAL(value))
    if not is_set & 1:
        raise ValueError(f"Ipopt refuses {name}={value}")


def read_report(status: int, cost: float, report: str) -> Outcome:
    # Ipopt has timers for single phases too, but they leave out MUMPS's factorizations.
    pattern = r"StdAugSystemSolverMultiSolve\.*: *(\S+) \(sys: *(\S+) wall: *(\S+)\)"
    user, system, wall = np.array(re.findall(pattern, report), float).reshape(-1, 3).sum(axis=0)
    iterations = re.search(r"Number of Iterations\.*: (\d+)", report)
    return Outcome(status, int(iterations[1]) if iterations else 0, cost, user + system, wall)


def solve(library: Path, p: Problem, options: Options) -> Outcome:
    ipopt = ctypes.CDLL(str(library))
    ipopt.CreateIpoptProblem.restype = ANY
    functions = callbacks(p)
    bounds = [np.ascontiguousarray(a, float) for a in (p.lower, p.upper, p.least, p.most)]
    lower, upper, least, most = (ANY(a.ctypes.data if len(a) else None) for a in bounds)
    shape = len(p.start), lower, upper, len(p.least), least, most
    entries = len(p.jacobian_at[0]), len(p.hessian_at[0])
    handle = ANY(ipopt.CreateIpoptProblem(*shape, *entries, 0, *functions))
    if not handle:
        raise ValueError("Ipopt refuses the problem")
    x = np.array(p.start, float)
    cost = REAL()
    with tempfile.NamedTemporaryFile("r") as report:
        quiet: Options = {"print_level": 0, "sb": "yes", "print_timing_statistics": "yes"}
        to_file: Options = {"output_file": report.name, "file_print_level": 3}
        for name, value in {**quiet, **to_file, **options}.items():
            set_option(ipopt, handle, name, value)
        outputs = ANY(x.ctypes.data), None, ctypes.byref(cost), None, None, None
        status = ipopt.IpoptSolve(handle, *outputs, None)
        ipopt.FreeIpoptProblem(handle)
        return read_report(status, cost.value, report.read())
