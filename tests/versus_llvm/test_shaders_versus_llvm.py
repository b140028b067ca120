"""LLVM's shaders do on the emulator what ours do, and have the same register settings."""

import subprocess

import pytest

import wavesmith
from support.random_shaders import RandomShader
from support.shader_cases import CASES
from support.shader_cases.data_shares import atomics_in_gds
from support.shader_cases.support import PROCESSORS, TRIPLES, X, case_name
from wavesmith.checker.report import check_file
from wavesmith.codeobject.assembly.assembler import assemble
from wavesmith.codeobject.shader_config import RSRC1


class Llc:
    def __init__(self, mcpu):
        self.mcpu = mcpu

    def output(self, text, filetype):
        if "alwaysinline" in text:
            text = subprocess.check_output(["opt-22", "-passes=always-inline", "-S"], input=text, text=True)
        return subprocess.check_output(["llc-22", f"-mcpu={self.mcpu}", f"-filetype={filetype}"], input=text.encode())

    def __call__(self, text):
        return wavesmith.load(self.output(text, "obj"))


@pytest.mark.parametrize(("case", "mcpu"), CASES, ids=case_name)
def test_case(case, mcpu):
    if case is atomics_in_gds and mcpu.startswith("gfx1"):
        pytest.skip("llc-22 crashes on atomics in GDS from gfx10 on")
    case(Llc(mcpu), mcpu)


@pytest.mark.parametrize("seed", range(4))
def test_the_model_of_random_shaders_holds_for_llvm(seed):
    shader, mcpu = RandomShader(seed), ("gfx900", "gfx1100")[seed % 2]
    shader.check(Llc(mcpu)(shader.text(mcpu)), seed)


STAGES = ("cs", "ps", "vs", "gs", "hs", "es", "ls")
WORK = """
  %array = alloca [400 x float], addrspace(5)
  %at = getelementptr float, ptr addrspace(5) %array, i32 %index
  store volatile float %x, ptr addrspace(5) %at
  store volatile float %x, ptr addrspace(3) @own
  store volatile float %x, ptr addrspace(3) @shared"""
VARIABLES = "@own = internal addrspace(3) global [1500 x i32] poison\n@shared = addrspace(3) global [900 x i32] poison"
ATTRIBUTES = (
    '"denormal-fp-math-f32"="preserve-sign,preserve-sign" "amdgpu-no-workgroup-id-y"',
    '"denormal-fp-math"="preserve-sign" "amdgpu-ieee"="true" "amdgpu-dx10-clamp"="false"',
)


def shader_text(name, stage, body="", attributes=""):
    arguments = "i32 inreg %table, i32 inreg %index, float %x"
    return f"define amdgpu_{stage} void @{name}({arguments}) {attributes} {{{body}\n  ret void\n}}"


def pixel_shader(name, used, reserved):
    arguments = ", ".join(f"float %x{at}" for at in range(18))
    stores = "".join(f"\n  store volatile float %x{at}, ptr addrspace(1) null" for at in range(18) if used >> at & 1)
    return f'define amdgpu_ps void @{name}({arguments}) "InitialPSInputAddr"="{reserved}" {{{stores}\n  ret void\n}}'


def without_counts(registers):
    return {address: value & ~(0x3FF * (address in RSRC1.values())) for address, value in registers.items()}


@pytest.mark.parametrize("triple", TRIPLES[:2])
@pytest.mark.parametrize("mcpu", [*PROCESSORS, "gfx90a"])
def test_register_settings(mcpu, triple):
    functions = [shader_text(f"{stage}{at}", stage, body) for stage in STAGES for at, body in enumerate(("", WORK))]
    functions += [shader_text(f"mode{at}", "cs", "", attributes) for at, attributes in enumerate(ATTRIBUTES)]
    inputs = [(0, 0), (1 << 8, 0), (1 << 11 | 1 << 4, 0), (1 << 11, 2), (0x20106, 0xF000), (1 << 9, 1 << 5)]
    functions += [pixel_shader(f"inputs{at}", *each) for at, each in enumerate(inputs)]
    text = "\n".join([f'target triple = "{triple}"', VARIABLES, "define void @plain() {\n  ret void\n}", *functions])
    ours, theirs = wavesmith.compile(text, mcpu=mcpu).shaders, Llc(mcpu)(text).shaders
    assert len(theirs) == len(functions) and list(ours) == list(theirs)
    for name, shader in theirs.items():
        assert list(without_counts(ours[name].registers).items()) == list(without_counts(shader.registers).items()), (
            name
        )


@pytest.mark.parametrize("mcpu", PROCESSORS)
def test_pal_metadata(mcpu):
    functions = [shader_text(stage, stage, WORK) for stage in STAGES if stage != "ps"] + [
        pixel_shader("ps", 1 << 9, 32)
    ]
    text = "\n".join([f'target triple = "{TRIPLES[2]}"', VARIABLES, *functions])
    found = []
    for code in (wavesmith.compile(text, mcpu=mcpu), Llc(mcpu)(text)):
        (pipeline,) = code.metadata["amdpal.pipelines"]
        stages = pipeline[".hardware_stages"]
        found.append(without_counts({4 * number: value for number, value in pipeline[".registers"].items()}))
        found.append({stage: entry | {".sgpr_count": 0, ".vgpr_count": 0} for stage, entry in stages.items()})
    assert found[:2] == found[2:]


@pytest.mark.parametrize("triple", TRIPLES)
def test_each_reads_the_other_s_assembly(triple):
    text = "\n".join([f'target triple = "{triple}"', VARIABLES, shader_text("main", "ps", WORK)])
    llc, ours = Llc("gfx900"), wavesmith.compile(text, mcpu="gfx900")
    theirs = llc(text)

    def by_llvm_mc(code):
        command = ["llvm-mc-22", f"-triple={code.assembly.split(chr(34))[1].rpartition('--')[0]}", "-mcpu=gfx900"]
        return wavesmith.load(subprocess.check_output([*command, "-filetype=obj"], input=code.assembly.encode()))

    ours_of_theirs = wavesmith.CodeObject(assemble(llc.output(text, "asm"), "llc.s"))
    for original, copy in ((ours, by_llvm_mc(ours)), (theirs, by_llvm_mc(theirs)), (theirs, ours_of_theirs)):
        assert copy.shaders == original.shaders
        assert copy.object_file.sections[".text"].data == original.object_file.sections[".text"].data
        assert check_file(copy.object_file)["findings"] == []
        assert wavesmith.emulate_shader(copy, "main", [0, 0, X]).instructions > 3
