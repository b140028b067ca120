"""No output replaces an input, and one that cannot be written is an ordinary error."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wavesmith
from support.commands import cli, needs_clang, process
from support.debug_ir import with_debug_info
from wavesmith.cli import llc

pytestmark = pytest.mark.usefixtures("samples")

CPU = "--mcpu gfx942"
SAXPY = f"saxpy.ll {CPU} --global-size 1 --local-size 1 --arg arg0.npy --arg f32:1 --arg 2 --arg 1"


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, status=2):
    before = contents()
    assert "would overwrite the input" in cli(command, status).stderr
    assert contents() == before


@pytest.mark.parametrize("spelling", ["{}", "./{}", "{}/", "missing/../{}", "symbolic", "hard", "here/{}"])
@pytest.mark.parametrize(
    ("command", "victim"),
    [
        (f"compile saxpy.ll {CPU} -o {{}}", "saxpy.ll"),
        (f"compile saxpy.ll {CPU} --link reduce.ll -o {{}}", "reduce.ll"),
        ("as lookup.s -o {}", "lookup.s"),
        ("dis lookup.hsaco -o {}", "lookup.hsaco"),
        (f"explain saxpy.ll {CPU} --link reduce.ll --html {{}}", "reduce.ll"),
        (f"explain {SAXPY} --html {{}}", "arg0.npy"),
    ],
)
def test_an_output_is_not_an_input(command, victim, spelling):
    cli("as lookup.s")
    np.save("arg0.npy", np.float32([1]))
    os.symlink(victim, "symbolic")
    os.link(victim, "hard")
    os.symlink(".", "here")
    before = Path(victim).read_bytes()
    assert "would overwrite the input" in cli(command.format(spelling.format(victim)), 2).stderr
    assert Path(victim).read_bytes() == before


def test_a_default_output_is_not_another_input():
    os.symlink("reduce.ll", "saxpy.hsaco")
    assert_refused(f"compile saxpy.ll reduce.ll {CPU}")


def test_llc_keeps_its_input():
    os.rename("saxpy.ll", "saxpy.s")
    before = contents()
    assert llc.main(["-mcpu=gfx942", "saxpy.s"]) == 2
    assert contents() == before


def test_saved_buffers_replace_no_array():
    np.save("arg0.npy", np.float32([1]))
    assert_refused(f"run {SAXPY} --save .")
    cli(f"run {SAXPY} --save out")
    assert np.load("out/arg0.npy") == 3


def test_redirected_streams_count_as_files():
    before = contents()
    with open("saxpy.ll", "rb") as source:
        assert process(f"compile - {CPU} -o saxpy.ll", stdin=source).returncode == 2
    with open("saxpy.ll", "ab") as source:
        assert process(f"compile saxpy.ll {CPU} --emit asm", stdout=source).returncode == 2
    assert contents() == before


@needs_clang
def test_headers_are_inputs():
    Path("first.s").write_text("#define SIZE 4\n")
    Path("first.cl").write_text("kernel void k() {}\n")
    Path("k.cl").write_text('#include "first.s"\nkernel void k(global int *p) { *p = SIZE; }\n')
    assert_refused(f"compile k.cl {CPU} -o first.s")
    assert_refused(f"explain first.cl {CPU} --clang-arg=-includefirst.s --html first.s")
    assert "would overwrite" in cli(f"compile first.cl k.cl {CPU} --emit asm", 1).stderr
    assert Path("first.s").read_text() == "#define SIZE 4\n"
    assert "s_endpgm" in Path("k.s").read_text()


def test_a_source_that_is_shown_is_an_input():
    Path("k.c").write_text("one\ntwo\n")
    Path("k.ll").write_text(with_debug_info("define amdgpu_kernel void @k() { @1\n  ret void @2\n}", "k.c"))
    cli(f"compile k.ll {CPU}")
    assert_refused("dis -S k.hsaco -o k.c")
    assert_refused(f"explain k.ll {CPU} --html k.c")


@pytest.mark.parametrize(
    "command", [f"compile saxpy.ll {CPU} -o build/", "as lookup.s -o build/.", f"explain saxpy.ll {CPU} --html build/"]
)
def test_a_missing_folder_does_not_become_a_file(command):
    assert "No such folder" in cli(command, 1).stderr
    assert not os.path.exists("build")


@pytest.mark.parametrize("jobs", [1, 2])
def test_an_unwritable_output_costs_no_other(jobs):
    os.mkdir("saxpy.hsaco")
    result = process(f"compile saxpy.ll reduce.ll {CPU} -j {jobs}", text=True)
    assert (result.returncode, result.stderr) == (1, "saxpy.hsaco: error: Is a directory\n")
    assert list(wavesmith.load("reduce.hsaco").kernels) == ["reduce"]


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no full device")
@pytest.mark.parametrize("redirection", [">&-", ">/dev/full"])
@pytest.mark.parametrize("command", [f"compile saxpy.ll {CPU} --emit asm", "check lookup.s", "targets", "--help"])
def test_standard_output_may_fail(command, redirection):
    result = in_shell(f"{command} {redirection}")
    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert result.stderr.endswith(("error: Bad file descriptor\n", "error: No space left on device\n"))


def test_standard_input_may_be_closed():
    assert in_shell(f"compile - {CPU} <&-").stderr == "<stdin>: error: Bad file descriptor\n"


@pytest.mark.parametrize("redirection", ["2>&-", "2</dev/null"])
def test_standard_error_may_fail(redirection):
    result = in_shell(f"compile missing.ll saxpy.ll {CPU} -j 2 {redirection}")
    assert (result.returncode, result.stdout) == (1, "")
    assert list(wavesmith.load("saxpy.hsaco").kernels) == ["saxpy"]


def in_shell(arguments):
    command = ["sh", "-c", f'"$0" -m wavesmith {arguments}', sys.executable]
    return subprocess.run(command, capture_output=True, text=True)
