"""Run numbered tasks in processes that never outlive their parent.

`ProcessPoolExecutor` will not do. When one of its processes dies it fails every task, and when the parent is killed
its processes wait for ever.
"""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection, wait
from threading import Thread
from typing import Any, Final, Generic, TypeVar

from wavesmith.errors import Error
from wavesmith.stop_signals import STOP_SIGNALS, stopping_tidily

T = TypeVar("T")

_GRACE_SECONDS: Final = 5.0  # For a worker to stop the clang that it started, before it is killed itself.
_POLL_SECONDS: Final = 0.5
_CAN_BLOCK_SIGNALS: Final = hasattr(signal, "pthread_sigmask")


class Workers(Generic[T]):
    """Calls `work(task)` for each task in up to `count` processes, from the start of the `with` block to its end."""

    def __init__(self, work: Callable[[int], T], tasks: Iterable[int], count: int) -> None:
        self._work = work
        self._waiting = deque(tasks)
        self._count = count
        self._processes: dict[Connection, multiprocessing.Process] = {}
        self._running: dict[Connection, int] = {}

    def __enter__(self) -> Workers[T]:
        try:
            self._hire()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_exception: object) -> None:
        for process in self._processes.values():
            process.terminate()
        for connection in list(self._processes):
            self._dismiss(connection)

    def results(self) -> Iterator[tuple[int, T | Exception]]:
        """Each task as it ends, with what it returned or raised. A worker that dies fails only the task that it had."""
        while self._running or self._waiting:
            if not self._running:  # No process could be started.
                task = self._waiting.popleft()
                yield task, _attempt(self._work, task)
                continue
            for connection in wait(list(self._running)):
                assert isinstance(connection, Connection)
                yield self._running.pop(connection), self._collect(connection)
            self._hire()

    def _hire(self) -> None:
        if multiprocessing.current_process().daemon:  # It may have no children.
            return
        with suppress(OSError):  # The system is out of processes or descriptors, so fewer do the work.
            while self._waiting and len(self._running) < self._count:
                self._assign(self._start())

    def _start(self) -> Connection:
        ours, theirs = multiprocessing.Pipe()
        process = multiprocessing.Process(target=_serve, args=(self._work, theirs))
        with theirs, _signals_blocked():
            process.start()
            self._processes[ours] = process
        return ours

    def _assign(self, connection: Connection) -> None:
        task = self._running[connection] = self._waiting.popleft()
        with suppress(OSError):  # The worker is dead, which `_collect` reports.
            connection.send(task)

    def _collect(self, connection: Connection) -> T | Exception:
        try:
            result: T | Exception = connection.recv()
        except (EOFError, OSError):
            return Error(_cause_of_death(self._dismiss(connection)))
        if self._waiting:
            self._assign(connection)
        else:
            self._processes[connection].terminate()
        return result

    def _dismiss(self, connection: Connection) -> int:
        """Wait for a worker that is ending, and return its exit code."""
        process = self._processes[connection]
        process.join(_GRACE_SECONDS)
        process.kill()
        process.join()
        connection.close()
        del self._processes[connection]
        return process.exitcode or 0


def _cause_of_death(exit_code: int) -> str:
    if exit_code >= 0:
        return f"a worker process ended early, with status {exit_code}"
    advice = "; if memory ran out, use fewer jobs" * (-exit_code not in STOP_SIGNALS)
    return f"a worker process was killed by signal {-exit_code} ({signal.strsignal(-exit_code)}){advice}"


@contextmanager
def _signals_blocked() -> Iterator[None]:
    """Hold signals back until the parent has recorded the new process, and that has its own handlers."""
    if not _CAN_BLOCK_SIGNALS or multiprocessing.get_start_method() == "forkserver":  # The server would keep the mask.
        yield
        return
    before = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _attempt(work: Callable[[int], T], task: int) -> T | Exception:
    try:
        return work(task)
    except Exception as error:
        return error


def _serve(work: Callable[[int], Any], connection: Connection) -> None:
    """The life of a worker, which its parent ends with SIGTERM."""
    signal.set_wakeup_fd(-1)  # It would tell the parent's event loop of this process's signals.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches every process, and the parent decides.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    with stopping_tidily(), suppress(EOFError, OSError):
        Thread(target=_end_with_parent, args=(os.getppid(),), daemon=True).start()
        if _CAN_BLOCK_SIGNALS:  # Only now, so that the thread keeps them blocked and they interrupt the work.
            signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
        while True:
            connection.send(_attempt(work, connection.recv()))


def _end_with_parent(parent_id: int) -> None:
    """The parent's other children can hold its sentinel open after its death, so its id is watched too."""
    parent = multiprocessing.parent_process()
    while parent is not None and parent.is_alive() and os.getppid() == parent_id:
        parent.join(_POLL_SECONDS)
    os.kill(os.getpid(), signal.SIGTERM)
