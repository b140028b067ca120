"""End a process tidily when a signal asks it to stop."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final, NoReturn

STOP_SIGNALS: Final = tuple(getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name))


class _Stopped(BaseException):
    """Unwinds the stack, past every `except Exception`."""


class _Deferral:
    depth = 0
    has_signal = False


@contextmanager
def stop_deferred() -> Iterator[None]:
    """Let a signal unwind only after this block, which starts something and arranges for its end.

    Blocking the signals would do the same, but a program that the block starts would inherit that.
    """
    _Deferral.depth += 1
    try:
        yield
    finally:
        _Deferral.depth -= 1
        if _Deferral.has_signal and not _Deferral.depth:
            raise _Stopped


@contextmanager
def stopping_tidily() -> Iterator[None]:
    """Within this, a signal runs the pending `finally` blocks, and only then kills the process.

    Whoever started the process still sees that it died of that signal. One that is ignored, as under nohup, stays so.
    """
    received: list[int] = []
    handled = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    report_unraisable = sys.unraisablehook

    def unwind(number: int, _frame: object) -> None:
        received.append(number)
        if _Deferral.depth:
            _Deferral.has_signal = True
        elif len(received) == 1:  # A second signal would interrupt the tidying.
            raise _Stopped

    def die_if_stopped(unraisable: Any) -> None:
        """Python drops an exception that is raised in a finaliser, and would carry on."""
        if received:
            _die_of(received[0])
        report_unraisable(unraisable)

    sys.unraisablehook = die_if_stopped
    try:
        try:
            for number in handled:
                signal.signal(number, unwind)
            yield
        finally:
            for number in handled:
                signal.signal(number, signal.SIG_DFL)
    finally:
        if received:
            _die_of(received[0])


def _die_of(number: int) -> NoReturn:
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
    os._exit(128 + number)  # The first process of a container survives its own signals.
