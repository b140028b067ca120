"""Each memory, the atomics, and running out of registers."""

import numpy as np
import pytest

import wavesmith
from support.vliw_kernels import CHIPS, build, kernel, launch, operations, put, run

LANES = np.arange(128)
BARRIER = "call void @llvm.r600.group.barrier()"


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(("type", "dtype"), [("i8", np.int8), ("i16", np.int16), ("i64", np.int64)])
def test_narrow_stores_leave_their_neighbours(chip, type, dtype):
    body = f"%wide = zext i32 %id to i128\n%n = trunc i128 %wide to {type}\n%r = sub {type} %k, %n\n{put('%r', type)}"
    assert (run(kernel(body, f"i8 %unused, {type} %k"), chip, 1, -3, dtype=dtype) == (-3 - LANES).astype(dtype)).all()


@pytest.mark.parametrize("chip", CHIPS)
def test_lds_is_exchanged_between_waves(chip):
    body = f"""%mine = getelementptr i16, ptr addrspace(3) @lds, i32 %tidig
      %short = trunc i32 %id to i16
      store i16 %short, ptr addrspace(3) %mine
      {BARRIER}
      %mirror = sub i32 127, %tidig
      %other = getelementptr i16, ptr addrspace(3) @lds, i32 %mirror
      %read = load i16, ptr addrspace(3) %other
      %r = zext i16 %read to i32
      {put("%r")}"""
    source = kernel(body, before="@lds = addrspace(3) global [128 x i16] poison")
    assert (run(source, chip, group=128) == LANES[::-1]).all()


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize(
    ("operation", "start"),
    [("add ptr addrspace(1) %count, i32 1", 0), ("uinc_wrap ptr addrspace(1) %count, i32 -1", 5)],
)
def test_each_lane_gets_its_own_old_value(chip, operation, start):
    count = np.int32([start])
    out = run(kernel(f"%r = atomicrmw {operation} monotonic\n{put('%r')}", "ptr addrspace(1) %count"), chip, count)
    assert sorted(out) == list(start + LANES)
    assert count[0] == start + 128


@pytest.mark.parametrize("chip", CHIPS)
def test_a_float_atomic_retries_a_compare_and_swap(chip):
    total, body = np.float32([0]), "%r = atomicrmw fadd ptr addrspace(1) %total, float 0.5 monotonic\n"
    out = run(kernel(body + put("%r", "float"), "ptr addrspace(1) %total"), chip, total, dtype=np.float32)
    assert sorted(out) == list(LANES / 2)
    assert total[0] == 64


@pytest.mark.parametrize("chip", CHIPS)
@pytest.mark.parametrize("length", [16, 300])
def test_private_arrays_are_indexed_in_registers_or_in_scratch(chip, length):
    body = f"""%array = alloca [{length} x i32], addrspace(5)
      br label %fill
    fill:
      %i = phi i32 [0, %entry], [%next, %fill]
      %element = getelementptr i32, ptr addrspace(5) %array, i32 %i
      %value = mul i32 %i, %id
      store i32 %value, ptr addrspace(5) %element
      %next = add i32 %i, 1
      %more = icmp ult i32 %next, {length}
      br i1 %more, label %fill, label %done
    done:
      %index = urem i32 %id, 13
      %before = sub i32 %index, 2
      %below = getelementptr i32, ptr addrspace(5) %array, i32 %before
      %chosen = getelementptr i8, ptr addrspace(5) %below, i32 11
      store i8 1, ptr addrspace(5) %chosen
      %third = getelementptr i32, ptr addrspace(5) %array, i32 3
      %direct = load i32, ptr addrspace(5) %third
      %above = getelementptr i32, ptr addrspace(5) %below, i32 2
      %indexed = load i32, ptr addrspace(5) %above
      %r = add i32 %direct, %indexed
      {put("%r")}"""
    code = build(kernel(body), chip)
    assert (launch(code) == (LANES % 13 + 3) * LANES + (1 + (LANES % 13 == 3) << 24)).all()
    assert (code.kernels["main"].scratch_bytes > 0) == (length == 300)


@pytest.mark.parametrize("chip", CHIPS)
def test_a_flat_pointer_reaches_every_memory(chip):
    before = """@table = addrspace(4) constant [2 x i32] [i32 10, i32 11]
      @tables = addrspace(4) constant [1 x ptr addrspace(4)] [ptr addrspace(4) getelementptr (i32, ptr addrspace(4) @table, i32 1)]
      @lds = addrspace(3) global [64 x i32] poison"""  # noqa: E501
    body = f"""%private = alloca i32, addrspace(5)
      %local = getelementptr i32, ptr addrspace(3) @lds, i32 %tidig
      store i32 20, ptr addrspace(5) %private
      store i32 30, ptr addrspace(3) %local
      %constant = load ptr addrspace(4), ptr addrspace(4) @tables
      %p0 = addrspacecast ptr addrspace(4) %constant to ptr
      %p1 = addrspacecast ptr addrspace(5) %private to ptr
      %p2 = addrspacecast ptr addrspace(3) %local to ptr
      %p3 = addrspacecast ptr addrspace(1) %in to ptr
      %p4 = addrspacecast ptr addrspace(4) %struct to ptr
      {"".join(f"%v{n + 1} = insertelement <5 x ptr> {f'%v{n}' if n else 'poison'}, ptr %p{n}, i32 {n} " for n in range(5))}
      %which = urem i32 %id, 5
      %pointer = extractelement <5 x ptr> %v5, i32 %which
      %r = load i32, ptr %pointer
      {put("%r")}"""  # noqa: E501
    source = kernel(body, "ptr addrspace(1) %in, ptr addrspace(4) byref({ i32, i32 }) %struct", before)
    out = run(source, chip, np.int32([40]), np.int32([50, 51]).tobytes())
    assert (out == np.resize([11, 20, 30, 40, 50], 128)).all()


def crowded_kernel(count):
    """All the values are alive across a barrier."""
    lines = [f"%p{n} = getelementptr i32, ptr addrspace(1) %in, i32 {n}" for n in range(count)]
    lines += [f"%x{n} = load i32, ptr addrspace(1) %p{n}" for n in range(count)]
    lines += ["%r0 = add i32 %id, 0", BARRIER, "%late = load i32, ptr addrspace(1) %in", "%s0 = add i32 %r0, %late"]
    for n in range(count):
        lines += [f"%t{n} = mul i32 %s{n}, 3", f"%s{n + 1} = add i32 %t{n}, %x{n}"]
    return kernel("\n".join([*lines, put(f"%s{count}")]), "ptr addrspace(1) %in")


@pytest.mark.parametrize(("count", "cap", "spills"), [(400, None, False), (560, None, True), (40, 4, True)])
def test_values_spill_only_when_the_registers_are_full(count, cap, spills):
    x = np.arange(count, dtype=np.uint32) ** 3 + 1
    expected = LANES.astype(np.uint32) + x[0]
    for each in x:
        expected = 3 * expected + each
    code = wavesmith.compile(crowded_kernel(count), mcpu="cypress", max_vgprs=cap, verify=True)
    assert (launch(code, x, dtype=np.uint32) == expected).all()
    assert code.kernels["main"].vgprs <= (cap or 124)
    assert ("MEM_SCRATCH" in operations(code)) == bool(code.warnings) == spills


@pytest.mark.parametrize("chip", CHIPS)
def test_arguments_beyond_two_windows_of_constants(chip):
    picks = [0, 130, 260, 390, 1, 131, 261]
    lines = [f"%x{n} = extractelement <400 x i32> %v, i32 {at}" for n, at in enumerate(picks)]
    lines += ["%c = icmp eq i32 %x0, 0", "%s3 = select i1 %c, i32 %x1, i32 %x2"]
    lines += [f"%s{n + 1} = xor i32 %s{n}, %x{n}" for n in range(3, 7)]
    v = np.arange(400, dtype=np.int32) * 77
    out = run(kernel("\n".join([*lines, put("%s7")]), "<400 x i32> %v"), chip, np.pad(v, (0, 112)).tobytes())
    assert (out == np.bitwise_xor.reduce(v[[130, 390, 1, 131, 261]])).all()
