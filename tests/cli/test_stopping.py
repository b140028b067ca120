"""Signals and dead workers. An input that is a named pipe keeps its worker busy for as long as a test needs."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

import wavesmith
from wavesmith.workers import Workers

pytestmark = [pytest.mark.usefixtures("samples"), pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")]


@pytest.fixture
def start():
    """Start a command in a process group of its own, which is killed after the test."""
    started = []

    def start(*arguments, **options):
        for name in ("a.ll", "b.ll"):
            os.mkfifo(name)
        process = subprocess.Popen(
            [sys.executable, *arguments],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: [signal.signal(number, signal.SIG_DFL) for number in (signal.SIGINT, signal.SIGHUP)],
            **options,
        )
        started.append(process)
        return process

    yield start
    for process in started:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def compiling(*names):
    return "-m", "wavesmith", "compile", "--mcpu", "gfx942", "-j", "2", *names


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def messages(process):
    """Standard error ends only when every process that has it is gone."""
    return process.communicate(timeout=120)[1]


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_leaves_only_the_finished_outputs(start, number, send):
    process = start(*compiling("a.ll", "saxpy.ll", "b.ll"))
    before = set(os.listdir())
    with open("a.ll", "w"), open("b.ll", "w"):
        while not os.path.exists("saxpy.hsaco"):
            assert process.poll() is None
            time.sleep(0.01)
        send(process.pid, number)
        assert (messages(process), process.returncode) == ("", -number)
    assert set(os.listdir()) - before <= {"saxpy.hsaco"}


def test_dead_workers_fail_only_their_own_inputs(start):
    process = start(*compiling("a.ll", "b.ll", "saxpy.ll", "reduce.ll"))
    with open("a.ll", "w"), open("b.ll", "w"):
        for worker in children(process.pid):
            os.kill(worker, signal.SIGKILL)
        lines = messages(process).splitlines()
    assert [line.partition(" (")[0] for line in lines] == [
        f"{name}.ll: error: a worker process was killed by signal 9" for name in "ab"
    ]
    assert process.returncode == 1
    assert [list(wavesmith.load(f"{name}.hsaco").kernels) for name in ("saxpy", "reduce")] == [["saxpy"], ["reduce"]]


def test_a_signal_ends_clang_too(start):
    Path("clang").write_text("#!/bin/sh\nexec cat a.ll\n")
    Path("clang").chmod(0o755)
    Path("k.cl").touch()
    process = start(*compiling("k.cl", "saxpy.ll"), env=os.environ | {"WAVESMITH_CLANG": "./clang"})
    with open("a.ll", "wb", buffering=0) as pipe:
        process.terminate()
        assert messages(process) == ""
        with pytest.raises(BrokenPipeError):
            pipe.write(b"nobody reads this")


def test_a_deferred_signal_waits_for_its_block(start):
    script = """
import signal, sys
from wavesmith.stop_signals import stop_deferred, stopping_tidily
with stopping_tidily():
    with stop_deferred():
        signal.raise_signal(signal.SIGTERM)
        print("inside", file=sys.stderr)
    print("after", file=sys.stderr)
"""
    process = start("-c", script)
    assert (messages(process), process.returncode) == ("inside\n", -signal.SIGTERM)


SHARING = """
import os, signal, wavesmith, wavesmith.compiler
parent, compile_share = os.getpid(), wavesmith.compiler.compile_share
wavesmith.compiler.compile_share = lambda *share: compile_share(*share) if os.getpid() == parent else {}
try:
    wavesmith.compile("define void @a() {{ ret void }} define void @b() {{ ret void }}", mcpu="gfx942", jobs=2)
except wavesmith.Error as error:
    raise SystemExit(str(error))
"""


def test_the_library_reports_a_dead_worker(start):
    process = start("-c", SHARING.format("os.kill(os.getpid(), signal.SIGKILL)"))
    assert messages(process).startswith("a worker process was killed by signal 9")


def test_the_librarys_workers_end_with_their_parent(start):
    process = start("-c", SHARING.format("open('a.ll').read()"))
    with open("a.ll", "w"):
        process.kill()
        assert messages(process) == ""


def test_the_work_is_done_here_if_no_process_can_start(monkeypatch):
    def fail():
        raise BlockingIOError

    monkeypatch.setattr(os, "fork", fail)
    with Workers(lambda task: task * task, range(3), 2) as workers:
        assert dict(workers.results()) == {0: 0, 1: 1, 2: 4}
