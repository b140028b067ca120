"""Target features, with either sign."""

import re

import numpy as np
import pytest

import wavesmith
from support.annotated_kernels import CROWD, STORE, compiled, kernel, run, run_crowd
from support.compiling import check_kernel
from wavesmith.checker.functions import read_functions
from wavesmith.gcn.prepare import features
from wavesmith.isa.processors import PROCESSORS
from wavesmith.isa.table import opcode_table


def having(text):
    return f'"target-features"="{text}"'


def mnemonics(code):
    return re.findall(r"(?m)^\s+([a-z]\w+)", code.assembly.split(".amdgpu_metadata")[0])


def arithmetic(type, steps):
    return f"""
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr [3 x {type}], ptr addrspace(1) %out, i32 %id
  %abc = load [3 x {type}], ptr addrspace(1) %at
  %a = extractvalue [3 x {type}] %abc, 0
  %b = extractvalue [3 x {type}] %abc, 1
  %c = extractvalue [3 x {type}] %abc, 2
  {steps.replace("; ", chr(10)).replace("$", type)}
  store {type} %r, ptr addrspace(1) %at"""


FMA = "%r = call $ @llvm.fma($ %a, $ %b, $ %c)"
MIXED = "%h = fptrunc $ %a to half; %w = fpext half %h to $; %r = call $ @llvm.fma($ %w, $ %b, $ %c)"
ATOMIC = (
    '%r = atomicrmw fadd ptr addrspace(1) %at, $ %b syncscope("agent") monotonic, !amdgpu.no.fine.grained.memory !{}'
)
FLUSH = ' "denormal-fp-math"="preserve-sign"'


@pytest.mark.parametrize(
    ("feature", "mcpu", "type", "dtype", "steps", "instruction"),
    [
        ("packed-fp32-ops", "gfx950", "<2 x float>", "f4", FMA, "v_pk_fma_f32"),
        ("packed-fp32-ops", "gfx90a", "<2 x float>", "f4", "%r = fmul $ %a, %b", "v_pk_mul_f32"),
        ("fma-mix-insts", "gfx942", "float", "f4", MIXED, "v_fma_mix"),
        ("mad-mac-f32-insts", "gfx803", "float", "f4", "%p = fmul $ %a, %b; %r = fadd $ %p, %c", "v_ma[cd]_f32"),
        ("dl-insts", "gfx1100", "float", "f4", FMA, "v_fmac_f32"),
        ("lshl-add-u64-inst", "gfx942", "i64", "i8", "%r = add $ %a, %b", "v_lshl_add_u64"),
        ("atomic-fadd-rtn-insts", "gfx942", "float", "f4", ATOMIC, "global_atomic_add_f32"),
        ("atomic-fmin-fmax-global-f32", "gfx1100", "float", "f4", ATOMIC.replace("fadd", "fmax"), "global_atomic_max"),
        ("vopd", "gfx1100", "<2 x float>", "f4", "%p = fmul $ %a, %b; %r = fadd $ %p, %c", "v_dual"),
        ("sdwa", "gfx900", "i32", "i4", "%p = and $ %a, 255; %r = xor $ %p, %b", r"\w+_sdwa"),
    ],
)
def test_instructions_are_avoided(feature, mcpu, type, dtype, steps, instruction):
    results = []
    for sign in "+-":
        code = compiled(having(sign + feature) + FLUSH, arithmetic(type, steps), mcpu=mcpu)
        assert any(re.match(instruction, each) for each in mnemonics(code)) == (sign == "+")
        results.append(run(code, np.arange(24, dtype=dtype).reshape(4, 6)).tolist())
    assert results[0] == results[1]


def test_an_instruction_that_cannot_be_avoided_is_an_error_at_its_line():
    body = arithmetic("i32", "%r = call i32 @llvm.amdgcn.sdot4(i32 %a, i32 %b, i32 %c, i1 true)")
    assert "v_dot4_i32_i8" in mnemonics(compiled(having("-dot1-insts,+dot1-insts,-dot2-insts"), body, mcpu="gfx942"))
    with pytest.raises(wavesmith.CompileError, match=r"v_dot4_i32_i8.*'-dot1-insts'") as caught:
        compiled(having("+dot1-insts,-dot1-insts"), body, mcpu="gfx942")
    assert caught.value.location.line == 9


def test_each_pattern_matches_an_instruction():
    tables = {opcode_table(processor) for processor in PROCESSORS.values()}
    forms = {f"{each.operation} {encoding}" for table in tables for each in table for encoding in each.encodings}
    text = ",".join(f"-{name}" for name in features.FEATURES.rows)
    forbidden = features.resolve_features(text, PROCESSORS["gfx950"]).forbidden
    assert len(forbidden) > 80
    assert [name for name, pattern in forbidden if not any(map(pattern.match, forms))] == []


@pytest.mark.parametrize(
    ("text", "mcpu", "message"),
    [
        ("+made-up", "gfx942", "unknown"),
        ("-made-up-insts", "gfx942", "unknown"),
        ("+wavefrontsize16", "gfx942", "not supported"),
        ("+wavefrontsize16", "cypress", "wave size of 16"),
        ("-16-bit-insts", "gfx942", "not supported on gfx942"),
        ("+architected-sgprs", "gfx1100", "not supported on gfx1100"),
        ("-architected-flat-scratch", "gfx1100", "not supported on gfx1100"),
    ],
)
def test_refusals(text, mcpu, message):
    with pytest.raises(wavesmith.CompileError, match=message) as caught:
        wavesmith.compile("\n" + kernel(having(text)), mcpu=mcpu)
    assert caught.value.location.line == 2


def test_features_that_the_processor_lacks_matter_only_if_used():
    text = "+gfx12-insts,+mai-insts,+future-insts,-16-bit-insts,-packed-fp32-ops,-dpp,+tgsplit,+DumpCode"
    assert bytes(compiled(having(text), mcpu="gfx700")) == bytes(compiled(mcpu="gfx700"))


def test_flat_scratch_is_refused_only_where_it_would_show():
    run_crowd(compiled(having("+enable-flat-scratch"), CROWD, mcpu="gfx900", max_vgprs=24))
    source = f"define void @f() {having('+enable-flat-scratch')} {{\nret void\n}}"
    wavesmith.compile(source, mcpu="gfx942")
    with pytest.raises(wavesmith.CompileError, match="enable-flat-scratch"):
        wavesmith.compile(source, mcpu="gfx900")


ACQUIRING = """define void @acquire() noinline {
  fence syncscope("workgroup") acquire
  ret void
}"""


def invalidates(code, name):
    (function,) = [each for each in read_functions(code.object_file) if each.symbol.name == name]
    return any("inv" in site.instruction.opcode.operation for block in function.blocks for site in block)


@pytest.mark.parametrize(
    ("mcpu", "attribute", "field", "value"),
    [
        ("gfx1100", having("+cumode"), "workgroup_processor_mode", 0),
        ("gfx90a", having("+tgsplit"), "tg_split", 1),
        ("gfx942", '"amdgpu-tg-split"', "tg_split", 1),
    ],
)
def test_each_kernel_has_its_own_mode_and_a_callee_suits_both(mcpu, attribute, field, value):
    body = 'fence syncscope("workgroup") acquire\ncall void @acquire()\n' + STORE
    code = compiled(attribute, body, ACQUIRING + kernel("", body).replace("@k", "@plain"), mcpu=mcpu)
    assert [getattr(code.kernels[name].descriptor, field) for name in ("k", "plain")] == [value, 1 - value]
    assert [invalidates(code, name) for name in ("k", "plain", "acquire")] == [value == 1, value == 0, True]
    assert run(code, np.zeros(1, np.int32))[0] == 7


def test_cu_mode_is_kept_when_a_library_does_not_state_it():
    code = compiled(having("+cumode"), "call void @acquire()", ACQUIRING)
    assert not code.kernels["k"].descriptor.workgroup_processor_mode
    assert not invalidates(code, "acquire")


def test_a_split_work_group_has_no_lds():
    assert run_crowd(compiled(having("+tgsplit"), CROWD, mcpu="gfx942", max_vgprs=24, lds_spills=True)).lds_bytes == 0
    with pytest.raises(wavesmith.CompileError, match="tgsplit"):
        compiled(
            having("+tgsplit"), "store i32 0, ptr addrspace(3) @v", "@v = addrspace(3) global i32 poison", mcpu="gfx942"
        )


@pytest.mark.parametrize("mcpu", ["gfx700", "gfx942", "gfx1100", "gfx1201"])
def test_precise_memory_waits_after_every_access(mcpu):
    code = compiled(having("+precise-memory"), CROWD.replace("volatile", ""), mcpu=mcpu, max_vgprs=24)
    run_crowd(code)
    found = mnemonics(code)
    followers = [
        found[at + 1]
        for at, each in enumerate(found)
        if re.search("_(load|store|read|write)_", each) and "accvgpr" not in each
    ]
    assert len(followers) > 10
    assert all(each.startswith("s_wait") for each in followers)


def test_precise_memory_survives_inlining():
    callee = f"define internal void @f(ptr addrspace(1) %out) {having('+precise-memory')} {{\n{STORE}\nret void\n}}"
    found = mnemonics(compiled("", "call void @f(ptr addrspace(1) %out)", callee, mcpu="gfx942"))
    assert found[found.index("global_store_dword") + 1] == "s_waitcnt"


@pytest.mark.parametrize("mcpu", ["gfx803", "gfx1100"])
def test_without_a_trap_handler_a_trap_ends_the_wave(mcpu):
    body = f"call void @llvm.debugtrap()\n{STORE}\ncall void @llvm.trap()\n{STORE.replace('7', '8')}"
    assert run(compiled(having("-trap-handler"), body, mcpu=mcpu), np.zeros(1, np.int32))[0] == 7


@pytest.mark.parametrize("mcpu", ["gfx900", "gfx942", "gfx1201"])
def test_accesses_are_split_without_unaligned_access(mcpu):
    callee = f"""define i32 @fetch(ptr addrspace(1) %at) noinline {having("-unaligned-access-mode")} {{
  %x = load i32, ptr addrspace(1) %at, align 1
  ret i32 %x
}}"""
    data = np.arange(4096, dtype=np.uint32).tobytes()
    body = "%at = getelementptr i8, ptr addrspace(1) %memory, i32 %id\n%result = call i32 @fetch(ptr addrspace(1) %at)"
    check_kernel(body, lambda at: int.from_bytes(data[at : at + 4], "little"), callee, processors=[mcpu])
    loads = [each for each in mnemonics(wavesmith.compile(callee, mcpu=mcpu)) if "_load_" in each]
    assert len(loads) == 4
