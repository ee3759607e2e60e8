"""The log, progress and Ctrl-C."""

import copy
import ctypes
import functools
import logging
import operator
import pty
import signal
import sys
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse

import caracal
from caracal._library import WAKE
from systems import assert_close, numbers, unsymmetric

LINE = scipy.sparse.diags([-1.25, 2.0, -0.75], [-1, 0, 1], shape=(40, 40))
GRID = scipy.sparse.kronsum(LINE, LINE, format="csr")


@pytest.fixture
def without_delays(monkeypatch: pytest.MonkeyPatch) -> None:
    """Makes every call count as a long one."""
    monkeypatch.setattr("caracal._monitor._PERIOD_SECONDS", 0)
    monkeypatch.setattr("caracal._monitor._QUIET_SECONDS", 0)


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
    """The signal comes while C runs, so that it is pending when the library next wakes Python."""
    lu, b = caracal.splu(GRID), numbers(1600)
    relay = lu._solver._monitor._relay
    listen = lu._solver._monitor._wake
    # `map` and `list` run no bytecode between the two calls, which would handle the signal early.
    calls = [functools.partial(ctypes.CDLL(None)["raise"], int(signal.SIGINT)), listen]
    relay.wake = WAKE(functools.partial(list, map(operator.methodcaller("__call__"), calls)))
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            lu.refactor(GRID)
    finally:
        signal.signal(signal.SIGINT, handler)
    relay.wake = listen
    assert lu.results["status"] == "cancelled"
    assert capfd.readouterr().err == ""
    lu.refactor(GRID)
    assert np.allclose(GRID @ lu.solve(b), b)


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
