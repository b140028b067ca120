"""tinygrad with wavesmith as its compiler. No test here gives it an LLVM library unless it says so."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from tinygrad import Context, Tensor, TinyJit, Variable, dtypes
from tinygrad.device import CompileError
from tinygrad.runtime.support.elf import elf_loader

import wavesmith
from support.examples import run_example
from support.paths import EXAMPLES
from wavesmith.integrations.tinygrad import emulate
from wavesmith.integrations.tinygrad.renderer import WavesmithCompiler


@pytest.fixture(params=["gfx942", "gfx1100", "gfx1201"])
def runs(request):
    with emulate(request.param) as runs, Context(PARALLEL=0, CACHELEVEL=0):
        yield runs


def normal(*shape):
    return np.random.default_rng(len(shape)).standard_normal(shape).astype(np.float32)


def run_python(tmp_path, script, **environment):
    """In a process of its own, since `install` lasts."""
    environment = os.environ | {"XDG_CACHE_HOME": str(tmp_path), "DEV": "NULL:AMDLLVM:gfx1100"} | environment
    prelude = """
from tinygrad import Tensor
from tinygrad.codegen import to_program_cache
from wavesmith.integrations.tinygrad import install

def compile_two_kernels():
    known = set(to_program_cache)
    Tensor.realize(Tensor.empty(64).exp(), Tensor.empty(64).sum())
    binaries = [program.src[3].arg for key, program in to_program_cache.items() if key not in known]
    # The type of the ELF file tells them apart: only wavesmith links.
    print(*("wavesmith" if binary[16] == 3 else "llvm" for binary in binaries))
"""
    result = subprocess.run([sys.executable, "-c", prelude + script], env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout.splitlines()


def test_example(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert "NumPy's" in run_example("tinygrad_layer", cwd=tmp_path)


def test_worker_processes_use_wavesmith_and_load_no_llvm(tmp_path):
    (tmp_path / "libLLVM.so").write_text("not a library")
    script = (
        "install()\ncompile_two_kernels()\nfrom tinygrad.engine import worker\nprint(worker.worker_pool is not None)"
    )
    printed = run_python(tmp_path, script, PARALLEL="1", LLVM_PATH=str(tmp_path / "libLLVM.so"))
    assert printed == ["wavesmith wavesmith", "True"]


def test_the_two_compilers_share_no_cached_kernel(tmp_path):
    (library,) = Path("/usr/lib").glob("*/libLLVM-22.so")  # tinygrad would take any other in place of a missing one.
    with_llvm = {"PARALLEL": "0", "LLVM_PATH": str(library)}
    script = "compile_two_kernels()\ninstall()\ninstall()\ncompile_two_kernels()"
    for cached in ({}, {"ASSERT_COMPILE": "1"}):
        assert run_python(tmp_path, script, **with_llvm, **cached) == ["llvm llvm", "wavesmith wavesmith"]


def test_the_loader_finds_the_descriptor_and_nothing_to_relocate():
    binary = WavesmithCompiler("gfx1100").compile((EXAMPLES / "reduce.ll").read_text())
    image, sections, relocations = elf_loader(binary)
    start = {section.name: section.header.sh_addr for section in sections}
    descriptor, kernel = image[start[".rodata"] :], wavesmith.load(binary).kernels["reduce"]
    assert relocations == []
    assert int.from_bytes(descriptor[:4], "little") == kernel.lds_bytes > 0
    assert start[".rodata"] + int.from_bytes(descriptor[16:24], "little") == start[".text"]
    assert not kernel.descriptor.workgroup_processor_mode


def test_errors_are_tinygrads():
    with pytest.raises(CompileError, match="unknown processor"):
        WavesmithCompiler("gfx1999").compile("")


def test_reductions(runs):
    x = normal(20, 256)
    assert_allclose(Tensor(x).std(axis=1).numpy(), x.std(axis=1, ddof=1), rtol=1e-5)
    assert_array_equal(Tensor(x).argmax(axis=1).numpy(), x.argmax(axis=1))


@pytest.mark.parametrize("dtype", ["half", "bfloat16"])
def test_tensor_cores(runs, dtype):
    x = np.round(normal(32, 32) * 4)
    factor = Tensor(x).cast(getattr(dtypes, dtype)).realize()
    assert_array_equal(factor.matmul(factor, dtype=dtypes.float).numpy(), x @ x)


def test_padded_convolution(runs):
    x, weights = normal(1, 2, 9, 9), normal(54).reshape(3, 2, 3, 3)
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x[0], ((0, 0), (1, 1), (1, 1))), (3, 3), (1, 2))
    expected = np.einsum("cyxij,ocij->oyx", windows, weights)
    assert_allclose(Tensor(x).conv2d(Tensor(weights), padding=1).numpy()[0], expected, atol=1e-5)


def test_jit_with_a_variable_length(runs):
    x = normal(50)
    tensor, total = Tensor(x).realize(), TinyJit(lambda tensor, length: tensor[:length].sum().realize())
    for length in (3, 17, 50, 8):
        assert_allclose(total(tensor, Variable("n", 1, 50).bind(length)).item(), x[:length].sum(), rtol=1e-5)
    assert len(runs) == 4
