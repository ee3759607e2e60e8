"""The log, progress and Ctrl-C."""

import copy
import ctypes
import functools
import itertools
import logging
import operator
import pty
import signal
import sys
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse

import caracal
from caracal._library import WAKE
from caracal._solver import Solver
from systems import Array, assert_close, members_like, numbers, solve_each, unsymmetric

LINE = scipy.sparse.diags([-1.25, 2.0, -0.75], [-1, 0, 1], shape=(40, 40))
GRID = scipy.sparse.kronsum(LINE, LINE, format="csr")


@pytest.fixture
def without_delays(monkeypatch: pytest.MonkeyPatch) -> None:
    """Makes every call count as a long one."""
    monkeypatch.setattr("caracal._monitor._PERIOD_SECONDS", 0)
    monkeypatch.setattr("caracal._monitor._QUIET_SECONDS", 0)


def interrupt(solver: Solver, call: Callable[[], object]) -> None:
    """The signal comes while C runs, so that it is pending when the library next wakes Python."""
    relay, listen = solver._monitor._relay, solver._monitor._wake
    # `map` and `list` run no bytecode between the two calls, which would handle the signal early.
    calls = [functools.partial(ctypes.CDLL(None)["raise"], int(signal.SIGINT)), listen]
    relay.wake = WAKE(functools.partial(list, map(operator.methodcaller("__call__"), calls)))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            call()
    finally:
        signal.signal(signal.SIGINT, handler)
    relay.wake = listen


def with_a_lone_member() -> Array:
    """Three sets of values for `unsymmetric()`. The last is singular."""
    values = members_like(unsymmetric(), 3)
    values[2] = 0
    return values


def test_the_log_has_levels(caplog: pytest.LogCaptureFixture) -> None:
    lu = caracal.splu(unsymmetric())
    assert not caplog.records
    for level, phases in ((logging.INFO, ["factor"]), (logging.DEBUG, ["factor", "solve"])):
        caplog.clear()
        caplog.set_level(level, "caracal")
        copy.copy(lu).solve(numbers(40))
        assert [line.split(":")[0] for line in caplog.messages if "ladder" not in line] == phases
        assert {record.name for record in caplog.records} == {"caracal"}


def test_a_function_gets_every_stage_of_its_own_solver() -> None:
    def stages(_: int) -> list[str]:
        reports: list[tuple[str, float]] = []

        def note(stage: str, fraction: float) -> None:
            assert_close(caracal.spsolve([[2]], [6]), [3.0])  # other solvers may be used here
            reports.append((stage, fraction))

        caracal.spsolve(unsymmetric(), numbers(40), progress=note)
        assert all(0 <= fraction <= 1 for _, fraction in reports)
        return [stage for stage, _ in reports]

    alone = stages(0)
    assert {"ordering", "factoring", "solving"} <= set(alone)
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(stages, range(6))) == [alone] * 6


@pytest.mark.parametrize("stage", ["ordering", "factoring"])
def test_an_exception_of_the_function_ends_the_call(stage: str) -> None:
    stages = []

    def stop(now: str, fraction: float) -> None:
        stages.append(now)
        if now == stage:
            raise TimeoutError

    lu, b = caracal.splu(scipy.sparse.identity(1600)), numbers(1600)
    lu.set(progress=stop)
    with pytest.raises(TimeoutError):
        lu.refactor(GRID)
    assert stages.index(stage) == len(stages) - 1
    lu.set(progress=None)
    with pytest.raises(caracal.CaracalError, match="factor"):
        lu.solve(b)
    lu.refactor(GRID)
    assert np.allclose(GRID @ lu.solve(b), b)


@pytest.mark.usefixtures("without_delays")
def test_ctrl_c_ends_a_call_from_within(capfd: pytest.CaptureFixture[str]) -> None:
    lu, b = caracal.splu(GRID), numbers(1600)
    interrupt(lu._solver, lambda: lu.refactor(GRID))
    assert lu.results["status"] == "cancelled"
    assert capfd.readouterr().err == ""
    lu.refactor(GRID)
    assert np.allclose(GRID @ lu.solve(b), b)


@pytest.mark.usefixtures("without_delays")
def test_ctrl_c_ends_a_batchs_calls() -> None:
    A, b = unsymmetric(), numbers((3, 40))
    values = members_like(A, 3)
    batch = caracal.splu_batch(A, values)
    interrupt(batch._members._solver, lambda: batch.refactor(values))
    assert batch.statuses == ["cancelled"] * 3
    batch.refactor(values)
    interrupt(batch._members._solver, lambda: batch.solve(b))
    assert batch.statuses == ["cancelled"] * 3
    assert_close(batch.solve(b), solve_each(A, values, b))


def test_a_batch_reports_its_stages() -> None:
    stages: list[str] = []
    batch = caracal.splu_batch(unsymmetric(), with_a_lone_member())
    batch.set(progress=lambda stage, _: stages.append(stage))
    batch.refactor(with_a_lone_member())
    with pytest.raises(caracal.SingularError):
        batch.solve(numbers((3, 40)))
    in_turn = [stage for stage, _ in itertools.groupby(stages)]
    assert in_turn == ["factoring", "lone members", "solving", "lone members"]


@pytest.mark.parametrize("stage", ["ordering", "factoring", "lone members"])
def test_an_exception_of_the_function_leaves_a_batch_without_factors(stage: str) -> None:
    def stop(now: str, fraction: float) -> None:
        if now == stage:
            raise TimeoutError

    A, b, values = unsymmetric(), numbers((3, 40)), with_a_lone_member()
    batch = caracal.splu_batch(A, values[:1])
    batch.set(progress=stop)
    with pytest.raises(TimeoutError):
        batch.refactor(values)
    batch.set(progress=None)
    with pytest.raises(caracal.CaracalError) as caught:
        batch.solve(b)
    assert (caught.value.status, caught.value.statuses) == ("out_of_order", None)
    batch.refactor(values)
    assert batch.statuses == ["ok", "ok", "singular"]


@pytest.mark.parametrize(
    "error",
    [caracal.SingularError("other", "singular"), caracal.DoubtfulError("other", "inaccurate")],
)
def test_another_solvers_error_in_a_callback_is_no_status(error: caracal.CaracalError) -> None:
    def fail_once(*_: object) -> None:
        if pending:
            raise pending.pop()

    A, values = unsymmetric(), with_a_lone_member()
    pending: list[Exception] = []
    lu = caracal.splu(A, progress=fail_once)
    batch = caracal.splu_batch(A, values, progress=fail_once)
    for call in (
        lambda: lu.solve(numbers(40)),
        lambda: copy.copy(lu),
        lambda: batch.solve(numbers((3, 40))),
        lambda: batch.refactor(values),
        lambda: caracal.splu_batch(A, values, progress=fail_once),
    ):
        pending.append(error)
        with pytest.raises(caracal.CaracalError) as caught:
            call()
        assert (caught.value.status, caught.value.__cause__) == ("cancelled", error)
        assert caught.value.x is caught.value.statuses is None
    pending.append(np.linalg.LinAlgError("NumPy's"))
    with pytest.raises(np.linalg.LinAlgError, match="NumPy's"):
        copy.copy(lu)


@pytest.mark.usefixtures("without_delays")
def test_all_stages_draw_lines_of_one_length(capsys: pytest.CaptureFixture[str]) -> None:
    caracal.splu_batch(unsymmetric(), with_a_lone_member(), progress=True)
    drawn = [line for line in capsys.readouterr().err.split("\r") if line.strip()]
    assert "lone members" in drawn[-1]
    assert len({line.index("%") for line in drawn}) == 1


def test_a_callback_cannot_use_its_own_solver() -> None:
    lu, b = caracal.splu(unsymmetric()), numbers(40)
    for misuse in (lambda *_: lu.close(), lambda *_: lu.refactor(unsymmetric())):
        lu.set(progress=misuse)
        with pytest.raises(caracal.CaracalError, match="middle of another call"):
            lu.solve(b)
    lu.set(progress=False)
    assert_close(unsymmetric() @ lu.solve(b), b)


@pytest.mark.usefixtures("without_delays")
@pytest.mark.parametrize("progress", [None, False, True])
def test_only_a_terminal_gets_progress_unasked(
    progress: bool | None, monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]
) -> None:
    caracal.splu([[2]], progress=progress)
    assert ("factoring" in capsys.readouterr().err) == (progress is True)
    screen, keyboard = pty.openpty()
    with open(keyboard, "w") as terminal, open(screen, "rb") as shown:
        monkeypatch.setattr(sys, "stderr", terminal)
        caracal.splu([[2]], progress=progress)
        print("end", file=terminal, flush=True)
        *drawn, last = shown.readline().decode().strip("\n").rstrip("\r").split("\r")
    assert any("factoring" in line for line in drawn) == (progress is not False)
    assert last == "end" and (not drawn or drawn[-1].isspace())


def test_progress_must_make_sense() -> None:
    with pytest.raises(caracal.InvalidInputError, match="progress"):
        caracal.splu([[2]], progress="yes")


def test_a_monitor_is_freed_with_its_solver() -> None:
    watcher = weakref.ref(caracal.splu([[2]])._solver._monitor._watcher)
    assert watcher() is None
