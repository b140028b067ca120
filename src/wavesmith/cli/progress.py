"""A progress bar for a long launch or a long batch."""

from __future__ import annotations

import sys
from contextlib import suppress
from time import monotonic
from typing import TYPE_CHECKING, Final

from wavesmith.terminal import printable

if TYPE_CHECKING:
    from rich.progress import Progress

_QUIET_SECONDS: Final = 1.0


class ProgressBar:
    """A bar on standard error, shown if that is a terminal and the work takes a while. It vanishes at the end."""

    def __init__(self, title: str, unit: str = "work-groups") -> None:
        self._title = printable(title)
        self._unit = unit
        self._start = monotonic()
        self._bar: Progress | None = None

    def __enter__(self) -> ProgressBar:
        return self

    def __exit__(self, *_exception: object) -> None:
        if self._bar is not None:
            with suppress(OSError):  # The terminal has hung up.
                self._bar.stop()

    def update(self, finished: int, total: int) -> None:
        if self._bar is None and monotonic() - self._start >= _QUIET_SECONDS and sys.stderr.isatty():
            self._bar = self._show()
        if self._bar is not None:
            self._bar.update(self._bar.task_ids[0], completed=finished, total=total)

    def _show(self) -> Progress:
        from rich.console import Console
        from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

        name = TextColumn("{task.description}", markup=False)
        columns = name, BarColumn(), MofNCompleteColumn(), self._unit, TimeRemainingColumn()
        bar = Progress(*columns, console=Console(stderr=True, soft_wrap=True), transient=True)
        bar.add_task(self._title, total=None)
        bar.start()
        return bar
