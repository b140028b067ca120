"""LLVM's tools read wavesmith's DWARF, and wavesmith reads LLVM's."""

import subprocess

import pytest

import wavesmith
from tools import llvm_tools
from tools.check import debug_info

SOURCE = """
static int square(int x) { return x * x; }
static int twice(int x, int y) { return square(x) + square(y + 1); }
__attribute__((noinline)) int apart(int x) { return twice(x, 3); }
__attribute__((nodebug, noinline)) int hidden(int x) { return x * 5; }
kernel void first(global int *out, int n) {
    int id = __builtin_amdgcn_workitem_id_x(), sum = 0;
    for (int i = id; i < n; i++)
        sum += out[i] & 1 ? twice(out[i], sum) : apart(sum);
    out[id] = hidden(sum);
}
kernel void second(global int *out) { out[1] = twice(out[0], out[2]); }
"""


def clang(tmp_path, *flags):
    path = tmp_path / "é kernel.cl"
    path.write_text(SOURCE)
    command = ["clang-22", "--target=amdgcn-amd-amdhsa", "-nogpulib", *flags, str(path), "-o", "-"]
    return subprocess.run(command, capture_output=True, check=True).stdout


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
@pytest.mark.parametrize("flags", ["-O2 -g", "-O2 -gline-tables-only", "-O2 -g -Xclang -disable-llvm-passes", "-O0 -g"])
def test_llvm_reads_the_lines_that_were_meant(tmp_path, mcpu, flags):
    text = clang(tmp_path, f"-mcpu={mcpu}", "-S", "-emit-llvm", *flags.split())
    assert debug_info.find_problems(text, mcpu) == []


def test_the_check_notices_missing_lines(tmp_path):
    assert debug_info.find_problems(clang(tmp_path, "-mcpu=gfx942", "-S", "-emit-llvm", "-O2"), "gfx942")


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_inlined_calls_are_read_from_llvms_dwarf(tmp_path, version):
    image = llvm_tools.link(clang(tmp_path, "-mcpu=gfx942", "-c", "-O2", version))
    code, addresses = wavesmith.load(image), debug_info.instruction_addresses(image)
    expected = dict(zip(addresses, debug_info.symbolize(image, addresses), strict=True))
    expected = {address: chain for address, chain in expected.items() if chain[0][1]}
    assert max(map(len, expected.values())) >= 3
    assert {address: debug_info.chain(code.location_at(address)) for address in expected} == expected
