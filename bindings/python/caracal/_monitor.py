"""Watching a call of the library: its log, its progress, and Ctrl-C."""

import ctypes
import logging
import sys
import threading
import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from ._errors import CaracalError, error_for, invalid
from ._library import WAKE, Relay, library

Progress = bool | Callable[[str, float], object] | None
Answer = TypeVar("Answer")

LOGGER = logging.getLogger("caracal")

# Python handles a signal only while it runs, so a long call wakes it this often.
_PERIOD_SECONDS = 0.1
_QUIET_SECONDS = 1.0
_STAGE_WIDTH = len("lone members")  # the longest, so that each line covers the last
_BAR_WIDTH = 20


class Watcher:
    """What Python does with the reports of one solver, and the exception that ended that."""

    def __init__(self) -> None:
        self.progress: Progress = None
        self.level = logging.DEBUG
        self.started = 0.0
        self.drawn = 0  # the length of the line on the terminal
        self.error: BaseException | None = None

    def listen(self, relay: Relay) -> Iterator[None]:
        """Takes one report for each `next`.

        ctypes would print an exception and carry on. A function cannot prevent that, since a
        pending Ctrl-C is raised on entry, before its `try`. A generator resumes inside the `try`.
        """
        while True:
            try:
                while True:
                    yield
                    self._report(relay)
            except GeneratorExit:
                return
            except BaseException as error:
                self.error = error
                relay.is_cancelled = True

    def _report(self, relay: Relay) -> None:
        if relay.line is not None:
            self.erase()
            LOGGER.log(self.level, "%s", relay.line.decode(errors="replace"))
        elif callable(self.progress):
            self.progress(relay.stage.decode(), relay.fraction)
        elif self.progress or (self.progress is None and self._keeps_someone_waiting()):
            self._draw(relay.stage.decode(), relay.fraction)

    def _keeps_someone_waiting(self) -> bool:
        return (
            time.monotonic() - self.started >= _QUIET_SECONDS
            and threading.current_thread() is threading.main_thread()  # there is only one line
            and sys.stderr is not None
            and sys.stderr.isatty()
        )

    def _draw(self, stage: str, fraction: float) -> None:
        bar = "#" * int(fraction * _BAR_WIDTH)
        seconds = time.monotonic() - self.started
        name = stage.ljust(_STAGE_WIDTH)
        line = f"caracal: {name} [{bar:{_BAR_WIDTH}}] {fraction:4.0%} {seconds:.0f} s"
        self.drawn = len(line)
        print(f"\r{line}", end="", file=sys.stderr, flush=True)

    def raise_error(self) -> None:
        """Another solver's error, from a callback, must not pass for the status of this call."""
        if self.error is not None:
            try:
                if isinstance(self.error, CaracalError):
                    message = f"cancelled, since a callback has failed: {self.error}"
                    raise error_for("cancelled", message) from self.error
                raise self.error
            finally:
                self.error = None  # whose traceback would keep the factors alive

    def erase(self) -> None:
        if self.drawn:
            print(f"\r{' ' * self.drawn}\r", end="", file=sys.stderr, flush=True)
            self.drawn = 0


class Monitor:
    """Connects relay.c with a `Watcher`, for one call at a time."""

    def __init__(self) -> None:
        self._relay = Relay(period=_PERIOD_SECONDS)
        self._address = ctypes.addressof(self._relay)
        self._swap = library().calls.caracal_relay_swap
        self._watcher = Watcher()
        # The relay holds the generator, which gets an alias so that the two make no cycle.
        listener = self._watcher.listen(Relay.from_address(self._address))
        next(listener)
        self._relay.wake = self._wake = WAKE(listener.__next__)

    @property
    def progress(self) -> Progress:
        return self._watcher.progress

    @progress.setter
    def progress(self, progress: Progress) -> None:
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise invalid(f"progress is {progress!r}, but must be None, a bool or a function")
        self._watcher.progress = progress
        self._relay.period = 0 if callable(progress) else _PERIOD_SECONDS

    def watch(self, level: int, function: Callable[..., Answer], *arguments: object) -> Answer:
        """Calls the library, and raises what a signal's handler, the log or `progress` raised."""
        relay, watcher = self._relay, self._watcher
        relay.due = relay.is_cancelled = 0
        relay.wants_log = LOGGER.isEnabledFor(level)
        watcher.level, watcher.started, watcher.error = level, time.monotonic(), None
        earlier = self._swap(self._address)
        try:
            answer = function(*arguments)
        finally:
            self._swap(earlier)
            watcher.erase()
        watcher.raise_error()
        return answer
