"""Runs Ipopt on the adapter, through CasADi. Usage: ipopt_solves.py ADAPTER TEST"""

import ctypes
import os
import sys
from typing import Any

import casadi
import numpy as np

ADAPTER = {"linear_solver": "ma97", "hsllib": sys.argv[1]}
MUMPS = {"linear_solver": "mumps"}
Model = tuple[dict[str, Any], dict[str, Any]]


def hs71() -> Model:
    x = casadi.SX.sym("x", 4)
    cost = x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2]
    constraints = casadi.vertcat(x[0] * x[1] * x[2] * x[3], casadi.sumsqr(x))
    data = {"x0": [1, 5, 5, 1], "lbx": 1, "ubx": 5, "lbg": [25, 40], "ubg": [np.inf, 40]}
    return {"x": x, "f": cost, "g": constraints}, data


def double_wells() -> Model:
    """It starts near a maximum, which only a true inertia leads away from."""
    x = casadi.SX.sym("x", 600)
    cost = casadi.sumsqr(x**2 - 1) + 0.1 * casadi.sumsqr(x[1:] - x[:-1])
    problem = {"x": x, "f": cost, "g": x[0::3] - x[1::3] ** 3 - x[1::3] + x[2::3]}
    return problem, {"x0": 0.2, "lbg": 0, "ubg": 0}


def repeated_constraint() -> Model:
    x = casadi.SX.sym("x", 50)
    total = casadi.sum1(x)
    problem = {"x": x, "f": casadi.sumsqr(x), "g": casadi.vertcat(total, 2 * total)}
    return problem, {"x0": 0, "lbg": [50, 100], "ubg": [50, 100]}


def solve(model: Model, options: dict[str, Any], times: int = 1) -> tuple[bool, int, float]:
    quiet = {"print_level": 0, "sb": "yes"}
    settings: dict[str, Any] = {"print_time": False, "ipopt": {**quiet, **options}}
    solver = casadi.nlpsol("solver", "ipopt", model[0], settings)
    costs = [float(solver(**model[1])["f"]) for _ in range(times)]
    assert costs == costs[:1] * times
    return solver.stats()["success"], solver.stats()["iter_count"], costs[0]


def assert_matches_mumps(model: Model, options: dict[str, Any], times: int = 1) -> None:
    is_solved, iterations, cost = solve(model, {**ADAPTER, **options}, times)
    peer_is_solved, peer_iterations, peer_cost = solve(model, MUMPS)
    assert is_solved and peer_is_solved, options
    assert abs(cost - peer_cost) <= 1e-7, (options, cost, peer_cost)
    assert iterations <= peer_iterations + 1, (options, iterations, peer_iterations)


def matches_mumps() -> None:
    for model in hs71(), double_wells(), repeated_constraint():
        assert_matches_mumps(model, {}, times=2)


def finds_the_optimum_beside_redundant_constraints() -> None:
    """Their pivots are rounding errors, whose signs can give the count that Ipopt hopes for."""
    random = np.random.default_rng(2)
    x = casadi.SX.sym("x", 30)
    for _ in range(100):
        rows = np.eye(10, 30) + random.random((10, 30)) * (random.random((10, 30)) < 0.15)
        constraints = casadi.DM(rows) @ (x - random.random(30))
        problem = {"x": x, "f": casadi.dot(random.random(30), x), "g": constraints}
        data = {"x0": random.normal(size=30), "lbx": 0, "lbg": 0, "ubg": 0}
        optimum = solve((problem, data), MUMPS)[2]
        problem["g"] = casadi.vertcat(constraints, random.normal(size=(3, 10)) @ constraints)
        is_solved, _, cost = solve((problem, data), ADAPTER)
        assert is_solved and abs(cost - optimum) <= 1e-5, (cost, optimum)


def takes_a_raised_threshold() -> None:
    for model in hs71(), double_wells(), repeated_constraint():
        assert_matches_mumps(model, {"ma97_u": 1e-4})


def takes_each_ordering() -> None:
    """`best` analyzes twice, and the matched ones before each factorization."""
    for order in "amd", "metis", "best", "matched-auto", "matched-amd", "matched-metis":
        assert_matches_mumps(double_wells(), {"ma97_order": order, "ma97_scaling": "mc64"})


def flags_follow_the_values() -> None:
    """Calls the adapter as Ipopt would, with matrices [[a, b], [b, c]] that it seldom meets."""
    adapter = ctypes.CDLL(sys.argv[1])
    control, info = (ctypes.c_int * 64)(), (ctypes.c_int * 64)()
    flag, negative = 0, 14  # their places in `info`
    analysis, factors = ctypes.byref(ctypes.c_void_p()), ctypes.byref(ctypes.c_void_p())
    pattern = (ctypes.c_int * 3)(1, 3, 4), (ctypes.c_int * 3)(1, 2, 2)
    adapter.ma97_default_control_d(control)
    control[0] = 1  # indices count from 1
    adapter.ma97_analyse_d(0, 2, *pattern, None, analysis, control, info, None)
    assert info[flag] == 0

    def solutions(*values: float) -> list[float]:
        """Of two right-hand sides, with a gap between them."""
        x = (ctypes.c_double * 5)(2, 4, 9, 6, 8)
        matrix = (ctypes.c_double * 3)(*values)
        handles = analysis, factors, control, info
        adapter.ma97_factor_solve_d(4, *pattern, matrix, 2, x, 3, *handles, None)
        return list(x)

    for singular in (1, 1, 1), (0, 0, 0), (1, np.nan, 1):
        solutions(*singular)
        assert info[flag] == -7, singular
        assert np.allclose(solutions(0, 2, 0), [2, 1, 9, 4, 3])
        assert (info[flag], info[negative]) == (0, 1)
    not_finite = (ctypes.c_double * 2)(np.inf, 1)
    adapter.ma97_solve_d(0, 1, not_finite, 2, analysis, factors, control, info)
    assert (info[flag], info[negative], list(not_finite)) == (0, 1, [0, 0])

    # Right after Ipopt has raised its threshold, too few negative eigenvalues stand for singular.
    threshold = ctypes.c_double.from_buffer(control, 48)
    threshold.value = 1e-8
    solutions(0, 2, 0)
    threshold.value = 1e-6
    assert solutions(0, 0, 0) == [0, 0, 9, 0, 0]
    assert (info[flag], info[negative]) == (0, -1)
    solutions(0, 0, 0)
    assert info[flag] == -7
    adapter.ma97_finalise_d(analysis, factors)


def logs() -> None:
    assert solve(hs71(), {**ADAPTER, "ma97_print_level": 1})[0]


def refuses_bad_options() -> None:
    for options in "ordering=none_such", "none_such=1", "backend", "factorization=lu":
        os.environ["CARACAL_IPOPT_OPTIONS"] = options
        assert not solve(hs71(), ADAPTER)[0]


globals()[sys.argv[2]]()
