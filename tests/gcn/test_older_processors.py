"""What the processors from Southern Islands to RDNA2 lack, and what stands in for it."""

import math
import re
from fractions import Fraction
from itertools import product
from random import Random

import numpy as np
import pytest

import wavesmith
from support.compiling import FLUSHING, check, check_kernel, evaluate, signed, to_bits, to_number
from support.float_cases import call, reference, scattered, special

GCN1, GCN2, GCN3 = ("gfx600",), ("gfx700",), ("gfx803",)


def mnemonics(body, mcpu, attributes=""):
    source = f"define float @f(float %x, float %y) {attributes} {{\n{body}\nret float %r\n}}"
    return re.findall(r"\bv_[a-z]+", wavesmith.compile(source, mcpu=mcpu).assembly)


# Memory


@pytest.mark.parametrize("mcpu", ["gfx600", "gfx803", "gfx1010"])
@pytest.mark.parametrize("space", ["global", "local", "flat"])
def test_every_size_at_every_alignment(space, mcpu):
    sizes, row = (2, 4, 8, 12, 16), 1024
    pointer = {"global": "ptr addrspace(1)", "local": "ptr addrspace(3)", "flat": "ptr"}[space]
    lines = [
        f"%global = getelementptr [{row} x i8], ptr addrspace(1) %data, i32 %id",
        f"%local = getelementptr [{row} x i8], ptr addrspace(3) @lds, i32 %id",
        "%lds = addrspacecast ptr addrspace(3) %local to ptr",
        "%other = addrspacecast ptr addrspace(1) %global to ptr",
        "%is.odd = trunc i32 %id to i1",
        "%flat = select i1 %is.odd, ptr %lds, ptr %other" if mcpu != "gfx600" else "%flat = bitcast ptr %lds to ptr",
    ]
    data = np.random.default_rng(0).integers(0, 256, (5, row), np.uint8)
    expected = data.copy()
    for at, (size, align) in enumerate(product(sizes, (1, 2, 4, 8))):
        type, start = f"<{size} x i8>", 256 + 32 * at + align
        lines += [
            f"%in{at} = load volatile {type}, ptr addrspace(1) %global, align 16",
            f"%p{at} = getelementptr i8, {pointer} %{space}, i32 {start}",
            f"store volatile {type} %in{at}, {pointer} %p{at}, align {align}",
            f"%back{at} = load volatile {type}, {pointer} %p{at}, align {align}",
            f"%q{at} = getelementptr i8, ptr addrspace(1) %global, i32 {start}",
            f"%sum{at} = add {type} %back{at}, splat (i8 1)",
            f"store volatile {type} %sum{at}, ptr addrspace(1) %q{at}, align {align}",
        ]
        expected[:, start : start + size] = data[:, :size] + 1
    body = "\n".join(lines)
    source = f"""@lds = addrspace(3) global [{data.size} x i8] poison, align 16
define amdgpu_kernel void @k(ptr addrspace(1) %data) {{
%id = call i32 @llvm.amdgcn.workitem.id.x()
{body}
ret void }}"""
    code = wavesmith.compile(source, mcpu=mcpu, verify=True)
    wavesmith.emulate(code, "k", [data], global_size=(5,), local_size=(5,))
    np.testing.assert_array_equal(data, expected)
    assert mcpu != "gfx600" or "dwordx3" not in code.assembly


@pytest.mark.parametrize("detour", [0, 4096, -4096, 1 << 31, -(1 << 47), 1 << 52])
def test_the_uniform_part_of_an_address_may_lie_anywhere(detour):
    body = f"""
  %wide = zext i32 %three to i64
  %far = mul i64 %wide, {detour}
  %base = getelementptr i8, ptr addrspace(1) %memory, i64 %far
  %lane = zext i32 %id to i64
  %bytes = shl i64 %lane, 2
  %back = sub i64 %bytes, {3 * detour}
  %frozen = call i64 @llvm.amdgcn.ubfe.i64(i64 %back, i32 0, i32 63)
  %top = and i64 %back, -9223372036854775808
  %hidden = xor i64 %frozen, %top
  %p = getelementptr i8, ptr addrspace(1) %base, i64 %hidden
  %first = load i32, ptr addrspace(1) %p
  %q = getelementptr i8, ptr addrspace(1) %base, i64 {8 - 3 * detour}
  %r = getelementptr i32, ptr addrspace(1) %q, i32 %id
  %second = load i32, ptr addrspace(1) %r
  %result = mul i32 %first, %second"""
    check_kernel(body, lambda id: id * (id + 2), processors=GCN1)


def test_a_pointer_argument_may_lie_far_from_what_it_reaches():
    source = """
@cells = addrspace(1) global [2 x i32] [i32 7, i32 9]
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %wild) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %cell = getelementptr i32, ptr addrspace(1) @cells, i32 %id
  %to = ptrtoint ptr addrspace(1) %cell to i64
  %from = ptrtoint ptr addrspace(1) %wild to i64
  %way = sub i64 %to, %from
  %p = getelementptr i8, ptr addrspace(1) %wild, i64 %way
  %x = load i32, ptr addrspace(1) %p
  %q = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %id
  store i32 %x, ptr addrspace(1) %q
  ret void
}"""
    masks = re.findall(r"s_and_b32 .*0xffff$", wavesmith.compile(source, mcpu="gfx600").assembly, re.MULTILINE)
    assert len(masks) == 1  # Only the descriptor for %wild must have its stride cleared.


@pytest.mark.parametrize("mcpu", ["gfx600", "gfx700", "gfx803"])
def test_offsets_on_both_sides_of_each_fields_end(mcpu):
    indices = [254, 255, 256, 1023, 1024, 1025, (1 << 18) - 1, 1 << 18]
    lines, total = ["%constant = addrspacecast ptr addrspace(1) %memory to ptr addrspace(4)"], "0"
    lines.append("%own = getelementptr i32, ptr addrspace(1) %memory, i32 %id")
    for at, (index, pointer) in enumerate(product(indices, ("ptr addrspace(4) %constant", "ptr addrspace(1) %own"))):
        lines += [
            f"%p{at} = getelementptr i32, {pointer}, i32 {index}",
            f"%x{at} = load i32, {pointer.rpartition(' ')[0]} %p{at}",
            f"%sum{at} = add i32 {total}, %x{at}",
        ]
        total = f"%sum{at}"
    body, memory = "\n".join([*lines, f"%result = add i32 {total}, 0"]), np.arange(1 << 19, dtype=np.uint32)
    check_kernel(body, lambda id: 2 * sum(indices) + len(indices) * id, memory=memory, processors=(mcpu,))


def test_lds_with_a_negative_offset():
    body = """
  %low = and i32 %three, 15
  %index = add i32 %id, %low
  %base = getelementptr i32, ptr addrspace(3) @lds, i32 %index
  %own = getelementptr i32, ptr addrspace(3) %base, i32 -3
  store volatile i32 %id, ptr addrspace(3) %own
  %result = load volatile i32, ptr addrspace(3) %own"""
    check_kernel(body, lambda id: id, "@lds = addrspace(3) global [70 x i32] poison", processors=GCN1)


def test_lds_from_a_negative_base():
    body = """
  %own = getelementptr i32, ptr addrspace(3) @lds, i32 %id
  store i32 %id, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %low = and i32 %id, 3
  %shift = mul i32 %three, 10
  %index = sub i32 %low, %shift
  %base = getelementptr i32, ptr addrspace(3) @lds, i32 %index
  %p = getelementptr i32, ptr addrspace(3) %base, i32 40
  %q = getelementptr i32, ptr addrspace(3) %base, i32 30
  %r = getelementptr i32, ptr addrspace(3) %base, i32 50
  %x = load volatile i32, ptr addrspace(3) %p
  %y = load i32, ptr addrspace(3) %q
  %z = load i32, ptr addrspace(3) %r
  %sum = add i32 %y, %z
  %result = mul i32 %x, %sum"""
    prelude = "@lds = addrspace(3) global [70 x i32] poison"
    check_kernel(body, lambda id: (id % 4 + 10) * (2 * (id % 4) + 20), prelude, processors=GCN1)


@pytest.mark.parametrize("mcpu", ["gfx600", "gfx803"])
def test_m0_serves_lds_spills_and_its_other_users_in_turn(mcpu):
    """Each writelane has its lane's number in M0, while the value that it changes comes back from LDS."""
    count = 24
    lines = ["%nine = mul i32 %three, %three", "%own = getelementptr i32, ptr addrspace(1) %memory, i32 %id"]
    for at in range(count):
        lines.append(f"%p{at} = getelementptr i32, ptr addrspace(1) %own, i32 {at}")
        lines.append(f"%x{at} = load volatile i32, ptr addrspace(1) %p{at}")
    total = "0"
    for at in range(count):
        lines.append(f"%w{at} = call i32 @llvm.amdgcn.writelane.i32(i32 %nine, i32 %three, i32 %x{at})")
        lines.append(f"%sum{at} = add i32 {total}, %w{at}")
        total = f"%sum{at}"
    body = "\n".join([*lines, f"%result = add i32 {total}, 0"])

    def expected(id):
        return 9 * count if id % 64 == 3 else sum(range(id, id + count))

    check_kernel(body, expected, processors=(mcpu,), max_vgprs=16, lds_spills=True)


GENERIC = """
  %private = alloca i32, addrspace(5)
  %local = getelementptr i32, ptr addrspace(3) @lds, i32 %id
  %a = addrspacecast ptr addrspace(5) %private to ptr
  %b = addrspacecast ptr addrspace(3) %local to ptr
  %is.odd = trunc i32 %id to i1
  %p = select i1 %is.odd, ptr %a, ptr %b
  store i32 1000, ptr addrspace(5) %private
  store i32 2000, ptr addrspace(3) %local
  store i32 %id, ptr %p
  %x = load i32, ptr addrspace(5) %private
  %y = load i32, ptr addrspace(3) %local
  %result = add i32 %x, %y"""
LDS = "@lds = addrspace(3) global [70 x i32] poison"


@pytest.mark.parametrize(("mcpu", "version"), [("gfx700", 4), ("gfx803", 5), ("gfx1010", 5)])
def test_generic_pointers_find_their_apertures(mcpu, version):
    check_kernel(GENERIC, lambda id: id + 1000 + id % 2 * 1000, LDS, processors=(mcpu,), code_object_version=version)


def test_a_generic_pointer_that_stays_unknown_needs_flat_accesses():
    with pytest.raises(wavesmith.CompileError, match=r":14:3: error: .* gfx600 has no flat accesses"):
        check_kernel(GENERIC, int, LDS, processors=GCN1)


def test_a_callee_gets_the_apertures_although_the_ir_says_that_it_needs_none():
    prelude = """
define void @bump(ptr %p) noinline "amdgpu-no-implicitarg-ptr" "amdgpu-no-queue-ptr" {
  %old = atomicrmw add ptr %p, i64 5 monotonic
  ret void
}"""
    body = """
  %cell = alloca i64, addrspace(5)
  store i64 37, ptr addrspace(5) %cell
  %flat = addrspacecast ptr addrspace(5) %cell to ptr
  call void @bump(ptr %flat)
  %result = load i32, ptr addrspace(5) %cell"""
    check_kernel(body, lambda id: 42, prelude, processors=GCN3)


def test_the_middle_of_a_wide_flat_load_stays_aligned():
    body = """
  %own = getelementptr <4 x i32>, ptr addrspace(3) @wide, i32 %id
  store <4 x i32> <i32 1, i32 20, i32 300, i32 4000>, ptr addrspace(3) %own
  %lds = addrspacecast ptr addrspace(3) %own to ptr
  %is.lds = icmp eq i32 %three, 3
  %p = select i1 %is.lds, ptr %lds, ptr inttoptr (i64 4096 to ptr)
  %all = load <4 x i32>, ptr %p
  %x = extractelement <4 x i32> %all, i32 1
  %y = extractelement <4 x i32> %all, i32 2
  %result = add i32 %x, %y"""
    check_kernel(body, lambda id: 320, "@wide = addrspace(3) global [70 x <4 x i32>] poison", processors=("gfx1010",))


@pytest.mark.parametrize("stride", [0, 5, -7, (1 << 22) - 1, 1 << 22])
def test_evenly_spaced_loads_step_by_a_scalar_offset(stride):
    count, first = 16, 200
    lines = ["%stride = mul i32 %three, " + str(stride * pow(3, -1, 1 << 32) % (1 << 32)), "br label %loads", "loads:"]
    lines += [f"%index0 = add i32 %id, {first}", "%sum0 = add i32 0, 0"]
    for at in range(count):
        lines += [
            f"%p{at} = getelementptr i8, ptr addrspace(1) %memory, i32 %index{at}",
            f"%byte{at} = load i8, ptr addrspace(1) %p{at}",
            f"%x{at} = zext i8 %byte{at} to i32",
            f"%sum{at + 1} = add i32 %sum{at}, %x{at}",
            f"%index{at + 1} = add i32 %index{at}, %stride",
        ]
    lines[1] = "%is.three = icmp eq i32 %three, 3\nbr i1 %is.three, label %loads, label %never\nnever:\nret void"
    memory = np.zeros(max(stride, 0) * count + 1024, np.uint8)
    for at in range(count):
        memory[first + at * stride :][:70] = np.arange(70) + at

    def expected(id):
        return sum(int(memory[first + id + at * stride]) for at in range(count))

    check_kernel("\n".join([*lines, f"%result = add i32 %sum{count}, 0"]), expected, memory=memory, processors=GCN1)


def test_a_term_that_recurs_is_multiplied():
    body = "\n".join(f"%s{at + 1} = add i32 %s{at}, %three" for at in range(7))
    check_kernel(f"%s0 = mul i32 %id, %id\n{body}\n%result = xor i32 %s7, %s2", lambda id: id * id + 21 ^ id * id + 6)


# Arithmetic


def test_saturating_sums_without_a_clamp():
    def clamped(number):
        return max(-(1 << 31), min(number, (1 << 31) - 1))

    functions = {
        "uadd": lambda a, b: min(a + b, (1 << 32) - 1),
        "usub": lambda a, b: max(a - b, 0),
        "sadd": lambda a, b: clamped(signed(a, 32) + signed(b, 32)),
        "ssub": lambda a, b: clamped(signed(a, 32) - signed(b, 32)),
    }
    cases = {f"i32: call i32 @llvm.{name}.sat.i32(i32 %a, i32 %b)": function for name, function in functions.items()}
    numbers = (0, 1, 0x7FFF_FFFF, 0x8000_0000, 0x8000_0001, 0xFFFF_FFFF)
    check(["i32", "i32"], list(product(numbers, repeat=2)), cases, processors=GCN1)


def test_shuffles_of_bytes_without_v_perm():
    rng, cases = Random(0), {}
    for _ in range(24):
        picks = [rng.randrange(8) for _ in range(4)]
        mask = ", ".join(f"i32 {pick}" for pick in picks)
        cases[f"<4 x i8>: shufflevector <4 x i8> %a, <4 x i8> %b, <4 x i32> <{mask}>"] = lambda a, b, picks=picks: sum(
            ((b << 32 | a) >> 8 * pick & 0xFF) << 8 * at for at, pick in enumerate(picks)
        )
    check(["<4 x i8>"] * 2, [(0x8382_8180, 0xF7F6_F5F4)], cases, processors=GCN1)


def test_a_fused_multiply_add_of_halves_rounds_once():
    """A tiny addend decides products that lie midway between two halves, and is lost in a float."""
    rng = Random(0)
    rows = [(to_bits("half", 3), 0x4000 | rng.getrandbits(8) | 1, tiny) for tiny in (1, 0x8001) for _ in range(40)]
    rows += zip(*(scattered("half", 300, seed) for seed in range(3)), strict=True)
    rows = [row for row in rows if all(math.isfinite(to_number("half", bits)) for bits in row)]
    fused = reference("half", lambda x, y, z: Fraction(x) * Fraction(y) + Fraction(z) or None)
    check(["half"] * 3, rows, {call("fma", "half", "half %b", "half %c"): fused}, processors=GCN1)


def test_the_classes_of_halves():
    numbers = [0x7C01, 0x7E00, 0xFC00, 0xBC00, 0x83FF, 0x8000, 0, 1, 0x0400, 0x7C00]  # One of each, in order.
    cases = {
        f"i1: call i1 @llvm.is.fpclass.f16(half %a, i32 {1 << at})": lambda a, wanted=wanted: a == wanted
        for at, wanted in enumerate(numbers)
    }
    check(["half"], [(bits,) for bits in numbers], cases, processors=GCN1)


@pytest.mark.parametrize("type", ["half", "bfloat"])
def test_16_bit_floats_cross_a_call_unchanged(type):
    prelude = f"define <2 x {type}> @same(<2 x {type}> %x) noinline {{\nret <2 x {type}> %x\n}}"
    patterns = np.array([*special(type), 0x7C01, 0xFD55, 0x7F81, 0xFFFF], np.uint32)
    patterns |= patterns[::-1] << 16
    body = f"""
  %p = getelementptr i32, ptr addrspace(1) %memory, i32 %id
  %x = load <2 x {type}>, ptr addrspace(1) %p
  %y = call <2 x {type}> @same(<2 x {type}> %x)
  %result = bitcast <2 x {type}> %y to i32"""
    check_kernel(body, lambda id: int(patterns[id]), prelude, patterns, len(patterns), GCN1)


@pytest.mark.parametrize("type", ["half", "float", "double"])
def test_frexp_passes_infinities_and_nan_on(type):
    name, pair = call("frexp", type).partition("@")[2].replace("(", ".i32("), f"{{{type}, i32}}"
    cases = {
        f"{type}: $r = call {pair} @{name}; extractvalue {pair} $r, 0": reference(type, lambda x: math.frexp(x)[0])
    }
    cases[f"i32: $r = call {pair} @{name}; extractvalue {pair} $r, 1"] = lambda a: math.frexp(to_number(type, a))[1]
    check([type], [(bits,) for bits in special(type)], cases, processors=GCN1)


def test_angles_of_many_turns():
    angles = [to_bits("float", x) for x in (2000.0, -2000.0, 5000.5)]
    for label, (found,) in evaluate(["float"], [(bits,) for bits in angles], [call("sin", "float")], processors=GCN3):
        wanted = [math.sin(to_number("float", bits)) for bits in angles]
        np.testing.assert_allclose([to_number("float", bits) for bits in found], wanted, atol=1e-3, err_msg=label)


def test_canonicalize_flushes_although_min_and_max_do_not():
    least = "$m = call nnan float @llvm.minnum.f32(float %a, float 1.0); call float @llvm.canonicalize.f32(float $m)"
    cases = {
        call("canonicalize", "float"): reference("float", lambda x: x, FLUSHING),
        f"float: {least}": reference("float", lambda x: min(x, 1.0), FLUSHING),
    }
    check(["float"], [(bits,) for bits in special("float")[:-1]], cases, attributes=FLUSHING, processors=GCN3)


@pytest.mark.parametrize("attributes", ["", FLUSHING])
def test_an_unfused_multiply_add_rounds_and_flushes_like_its_parts(attributes):
    rows = list(zip(*(scattered("float", 200, seed) for seed in range(3)), strict=True))
    rows += [(to_bits("float", 2.0**-100), to_bits("float", 2.0**-30), 0), (0x3F80_0001, 0x3F7F_FFFE, 0xBF80_0000)]
    product_of, sum_of = (reference("float", f, attributes) for f in (lambda x, y: x * y, lambda x, y: x + y))
    cases = {"float: $p = fmul float %a, %b; fadd float $p, %c": lambda a, b, c: sum_of(product_of(a, b), c)}
    check(["float"] * 3, rows, cases, attributes=attributes, processors=GCN3)


@pytest.mark.parametrize(
    ("mcpu", "attributes", "wanted"),
    [("gfx803", "", ["v_mul", "v_add"]), ("gfx803", FLUSHING, ["v_mad"]), ("gfx900", "", ["v_fma"])],
)
def test_a_multiply_add_is_fused_only_where_that_is_fast(mcpu, attributes, wanted):
    assert mnemonics("%r = call float @llvm.fmuladd.f32(float %x, float %y, float %y)", mcpu, attributes) == wanted


@pytest.mark.parametrize(("shift", "type"), [(0, "i8"), (8, "i8"), (16, "i16")])
def test_a_branch_on_a_part_of_a_dword(shift, type):
    """RDNA2 can either select the part or narrow exec in the comparison, but not both."""
    body = f"""
  %word = mul i32 %id, 505290270
  %moved = lshr i32 %word, {shift}
  %part = trunc i32 %moved to {type}
  %wide = sext {type} %part to i32
  %is.less = icmp slt i32 %wide, %id
  br i1 %is.less, label %less, label %end
less:
  %x = load volatile i32, ptr addrspace(1) %memory
  br label %end
end:
  %result = phi i32 [%x, %less], [%word, %entry]"""

    def expected(id):
        word, bits = id * 505290270, int(type[1:])
        return 0 if signed((word >> shift) % (1 << bits), bits) < id else word

    check_kernel(body, expected, processors=("gfx1030",))


def test_one_over_two_pi_is_not_always_an_inline_constant():
    factor = 0x3E22_F983
    scaled = reference("float", lambda x: x * to_number("float", factor))
    cases = {
        "float: fmul float %a, 0x3FC45F3060000000": lambda a, b: scaled(a),
        f"i32: xor i32 %b, {factor}": lambda a, b: b ^ factor,
    }
    check(["float", "i32"], [(to_bits("float", 3), 5)], cases, processors=GCN2)


@pytest.mark.parametrize(
    ("mcpu", "instruction"),
    [
        ("gfx600", "call i32 @llvm.amdgcn.ds.bpermute(i32 %x, i32 %x)"),
        ("gfx700", "call i32 @llvm.amdgcn.update.dpp.i32(i32 %x, i32 %x, i32 1, i32 15, i32 15, i1 false)"),
        ("gfx700", "call i32 @llvm.amdgcn.perm(i32 %x, i32 %x, i32 %x)"),
        ("gfx700", "call half @llvm.amdgcn.rcp.f16(half 2.0)"),
        ("gfx700", "call half @llvm.amdgcn.raw.buffer.load.format.f16(<4 x i32> poison, i32 %x, i32 0, i32 0)"),
        ("gfx700", "call i64 @llvm.amdgcn.s.memrealtime()"),
        ("gfx803", "call i32 @llvm.amdgcn.permlane16.i32(i32 %x, i32 %x, i32 0, i32 0, i1 false, i1 false)"),
        ("gfx900", "call i32 @llvm.amdgcn.udot4(i32 %x, i32 %x, i32 %x, i1 false)"),
        ("gfx1030", "call float @llvm.amdgcn.log.clamp.f32(float 2.0)"),
    ],
)
def test_what_a_processor_lacks_is_a_located_error(mcpu, instruction):
    with pytest.raises(wavesmith.CompileError, match=rf":2:1: error: .* is not supported on {mcpu}"):
        wavesmith.compile(f"define void @f(i32 %x) {{\n%r = {instruction}\nret void\n}}", mcpu=mcpu)


def test_an_atomic_access_to_private_memory_may_be_split():
    body = """
      %cells = alloca [4 x i64], addrspace(5)
      %cell = getelementptr i64, ptr addrspace(5) %cells, i32 %three
      %wide = zext i32 %id to i64
      %value = mul i64 %wide, 8589934593
      store atomic volatile i64 %value, ptr addrspace(5) %cell seq_cst, align 8
      %back = load atomic volatile i64, ptr addrspace(5) %cell seq_cst, align 8
      %high = lshr i64 %back, 32
      %sum = add i64 %high, %back
      %result = trunc i64 %sum to i32"""
    check_kernel(body, lambda id: 3 * id, processors=GCN1 + GCN3)
