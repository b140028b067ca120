"""The commands, the errors and the fuzzer, for the R600 family."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

import wavesmith
from support.vliw_kernels import CHIPS, build, bundles, kernel, launch, put
from tools.bench.scaling_kernels import SHAPES
from tools.fuzz.generate import generate
from tools.fuzz.run import choose_settings, compare, run_on_host
from wavesmith.cli import compile as compile_command
from wavesmith.cli import llc
from wavesmith.compiler import pass_names
from wavesmith.r600 import pipeline

IDS = kernel(put("%id"))
RECURSIVE = "define i32 @again(i32 %x) {\n%y = call i32 @again(i32 %x)\nret i32 %y\n}"


@pytest.mark.parametrize("seed", [*range(9), 199])
def test_random_programs_agree_with_the_host(seed):
    chip = CHIPS[seed % 3]
    program = generate(seed, mcpu=chip)
    for setting in choose_settings(seed, program, 2 if seed == 199 else 1, chip):
        assert compare(program, setting, run_on_host(program)) is None, setting


@pytest.mark.parametrize(
    ("chip", "source", "culprit", "message"),
    [
        ("rv770", IDS, "store i32", "rv770 runs only shaders, and has no global stores"),
        ("r600", kernel("call void @llvm.r600.group.barrier()"), "barrier", "has no barriers"),
        ("cypress", kernel("%r = call i32 @again(i32 %id)", before=RECURSIVE), "%r = call", "it is recursive"),
        ("cypress", kernel("call void @absent()", before="declare void @absent()"), "call void", "it is not defined"),
        ("cedar", kernel("%r = fadd double %d, 1.0", "double %d"), "fadd", "double-precision"),
        ("cayman", kernel("%r = atomicrmw add ptr addrspace(1) %out, i64 1 monotonic"), "atomicrmw", "atomic access"),
        ("cypress", kernel("%r = alloca i32, i32 %id, addrspace(5)"), "alloca", "not a fixed part"),
        ("cypress", kernel("call void @llvm.r600.kill(float 1.0)"), "kill", "only a pixel shader"),
        (
            "cypress",
            kernel("%r = load i32, ptr addrspace(1) @g", before="@g = addrspace(1) global i32 1"),
            "load",
            "'g'",
        ),
        ("cypress", 'target triple = "amdgcn-amd-amdhsa"' + IDS, "triple", "needs the triple r600"),
    ],
)
def test_what_cannot_be_compiled_is_a_located_error(chip, source, culprit, message):
    with pytest.raises(wavesmith.CompileError, match=message) as caught:
        wavesmith.compile(source, mcpu=chip)
    assert culprit in caught.value.source_line


def test_spills_that_overflow_scratch_are_refused_for_that_reason(monkeypatch):
    monkeypatch.setattr(pipeline, "MOST_VECTORS", 8)
    with pytest.raises(wavesmith.CompileError, match="more than the 8 places in scratch memory"):
        wavesmith.compile(
            SHAPES["pressure"](120).replace("amdgcn.workitem.id", "r600.read.tidig"), mcpu="cypress", max_vgprs=6
        )


def test_a_chip_without_scratch_can_run_out_of_registers():
    vectors = "".join(f"%x{n} = fmul <4 x float> %in, splat (float {n + 2}.0)\n" for n in range(4))
    exports = "".join(f"call void @llvm.r600.store.swizzle(<4 x float> %x{n}, i32 {n}, i32 0)\n" for n in range(4))
    source = f"define amdgpu_ps void @main(<4 x float> inreg %in) {{\n{vectors}{exports}ret void\n}}"
    assert wavesmith.compile(source, mcpu="rv770", max_vgprs=5).shaders["main"].vgprs == 5
    with pytest.raises(wavesmith.CompileError, match="3 registers are too few, and rv770 cannot spill"):
        wavesmith.compile(source, mcpu="rv770", max_vgprs=3)


def test_the_ir_can_name_the_chip():
    code = wavesmith.compile(IDS.replace(") {\n", ') "target-cpu"="barts" {\n', 1))
    assert code.target.processor.name == "barts"
    assert launch(code).tolist() == list(range(128))


def test_pointers_in_memory_have_32_bits():
    body = "%end = getelementptr { ptr, ptr addrspace(1) }, ptr null, i32 1\n%size = ptrtoint ptr %end to i32\n"
    assert (launch(build(kernel(body + put("%size")), "cypress")) == 8).all()


def test_a_maths_function_of_c_needs_no_library():
    body = f"%y = call float @fabsf(float %x)\n%r = fptosi float %y to i32\n{put('%r')}"
    assert (launch(build(kernel(body, "float %x", "declare float @fabsf(float)"), "cypress"), -7.5) == 7).all()


@pytest.mark.parametrize(("chip", "slots"), [("cypress", 5), ("cayman", 4)])
def test_independent_work_fills_bundles(chip, slots):
    lines = [f"%a{n} = xor i32 %id, {n % 4 + 2}\n%b{n} = sub i32 %a{n}, %k{n}" for n in range(20)]
    lines += [f"%c{n + 1} = xor i32 {f'%c{n}' if n else 0}, %b{n}" for n in range(20)]
    code = build(kernel("\n".join([*lines, put("%c20")]), ", ".join(f"i32 %k{n}" for n in range(20))), chip)
    assert max(len(bundle.instructions) for bundle in bundles(code)) == slots
    assert "PV." in code.assembly


def test_the_commands(tmp_path):
    source = tmp_path / "ids.ll"
    source.write_text(IDS)
    assert llc.main(["-march=r600", "-mcpu=cayman", "-filetype=obj", "-verify-machineinstrs", str(source)]) == 0
    result = CliRunner().invoke(compile_command.command, [str(source), "--mcpu=cayman", "--print-after=gather"])
    assert result.exit_code == 0
    assert "; after gather" in result.stderr
    for suffix in (".o", ".hsaco"):
        assert launch(wavesmith.load(source.with_suffix(suffix))).tolist() == list(range(128))


def test_every_pass_prints(capsys):
    wavesmith.compile(IDS, mcpu="cypress", print_after=pass_names(is_r600=True))
    printed = capsys.readouterr().err
    assert all(f"; after {name}\n" in printed for name in pass_names(is_r600=True))


def test_compiling_for_gcn_imports_nothing_of_r600():
    script = (
        "import sys, wavesmith; wavesmith.compile('define amdgpu_kernel void @k() { ret void }', mcpu='gfx1100');"
        "sys.exit(any('r600' in name for name in sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
