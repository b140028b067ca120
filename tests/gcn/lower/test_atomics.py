"""Every atomic operation on every type and in every address space, against NumPy."""

from itertools import cycle, product

import ml_dtypes
import numpy as np
import pytest

import wavesmith
from support.lane_kernels import PROCESSORS, build, load, run, store

LANES = 72
PROMISES = ", !amdgpu.no.fine.grained.memory !0, !amdgpu.ignore.denormal.mode !0"


def as_signed(operation):
    return lambda old, data: operation(*(x.view(f"i{x.itemsize}") for x in (old, data))).view(old.dtype)


INTEGER_OPERATIONS = {
    "xchg": lambda old, data: data,
    "add": np.add,
    "sub": np.subtract,
    "and": np.bitwise_and,
    "nand": lambda old, data: ~(old & data),
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "max": as_signed(np.maximum),
    "min": as_signed(np.minimum),
    "umax": np.maximum,
    "umin": np.minimum,
    "uinc_wrap": lambda old, data: np.where(old >= data, 0, old + 1),
    "udec_wrap": lambda old, data: np.where((old == 0) | (old > data), data, old - 1),
    "usub_cond": lambda old, data: np.where(old >= data, old - data, old),
    "usub_sat": lambda old, data: np.where(old >= data, old - data, 0),
}
FLOAT_OPERATIONS = {
    "fadd": np.add,
    "fsub": np.subtract,
    "fmax": np.fmax,
    "fmin": np.fmin,
    "fmaximum": np.maximum,
    "fminimum": np.minimum,
}
# The type of an element, and how many there are.
TYPES = {
    **{f"i{bits}": (np.dtype(f"u{bits // 8}"), 1) for bits in (8, 16, 32, 64)},
    "half": (np.dtype(np.float16), 1),
    "bfloat": (np.dtype(ml_dtypes.bfloat16), 1),
    "float": (np.dtype(np.float32), 1),
    "double": (np.dtype(np.float64), 1),
    "<2 x half>": (np.dtype(np.float16), 2),
    "<2 x bfloat>": (np.dtype(ml_dtypes.bfloat16), 2),
    "<2 x float>": (np.dtype(np.float32), 2),
}
POINTERS = {"global": "ptr addrspace(1)", "local": "ptr addrspace(3)", "private": "ptr addrspace(5)", "flat": "ptr"}


def cell(type, space):
    """%cell is the work-item's own, beside its neighbours'. A flat one is in a different memory from lane to lane."""
    return f"""
  %stack = alloca [4 x {type}], align 8, addrspace(5)
  %slot = and i32 %id, 3
  %private = getelementptr {type}, ptr addrspace(5) %stack, i32 %slot
  %local = getelementptr {type}, ptr addrspace(3) @lds, i32 %id
  %global = getelementptr {type}, ptr addrspace(1) %cells, i32 %id
  %flat.private = addrspacecast ptr addrspace(5) %private to ptr
  %flat.local = addrspacecast ptr addrspace(3) %local to ptr
  %flat.global = addrspacecast ptr addrspace(1) %global to ptr
  %third = urem i32 %id, 3
  %is.private = icmp eq i32 %third, 0
  %is.local = icmp eq i32 %third, 1
  %flat.shared = select i1 %is.local, ptr %flat.local, ptr %flat.global
  %flat = select i1 %is.private, ptr %flat.private, ptr %flat.shared
  %cell = getelementptr i8, {POINTERS[space]} %{space}, i32 0
"""


LDS = f"@lds = addrspace(3) global [{LANES} x i64] undef, align 8"


def samples(dtype, count):
    """Old values and data. Some are equal, some are 0, and some floats are NaN."""
    random = np.random.default_rng(0)
    if dtype.kind == "u":
        old, data = random.integers(0, np.iinfo(dtype).max, (2, LANES, count), dtype, endpoint=True)
    else:
        old, data = random.standard_normal((2, LANES, count)).astype(dtype)
        old[3::11], data[4::11] = np.nan, np.nan
    data[::5], old[1::7] = old[::5], 0
    return old, data


def comparable(array):
    return array if array.dtype.kind == "u" else array.astype(np.float64)


def check_operations(mcpu, type, space, metadata):
    dtype, count = TYPES[type]
    operations = INTEGER_OPERATIONS if dtype.kind == "u" else FLOAT_OPERATIONS
    rows = list(product(operations, ("", "unused")))
    old, data = samples(dtype, count)
    pointer = f"{POINTERS[space]} %cell"
    body = cell(type, space) + load("old", type, "olds") + load("x", type, "data")
    for row, (operation, is_unused) in enumerate(rows):
        body += f"""
  store {type} %old, {pointer}
  %found{row} = atomicrmw {operation} {pointer}, {type} %x syncscope("agent") monotonic{metadata}
  %left{row} = load {type}, {pointer}
  %at{row} = add i32 %id, {row * LANES}
"""
        body += store(f"left{row}", type, "left", f"%at{row}")
        body += "" if is_unused else store(f"found{row}", type, "found", f"%at{row}")
    found, left = np.zeros((2, len(rows), LANES, count), dtype)
    run(mcpu, body, {"cells": old.copy(), "olds": old, "data": data, "found": found, "left": left}, LANES, LDS)
    for row, (operation, is_unused) in enumerate(rows):
        with np.errstate(invalid="ignore"):
            expected = operations[operation](old, data)
        np.testing.assert_array_equal(comparable(left[row]), comparable(expected), operation)
        if not is_unused:
            np.testing.assert_array_equal(comparable(found[row]), comparable(old), operation)


# Each type meets each address space, on processors that take turns.
@pytest.mark.parametrize(
    ("type", "space", "mcpu"), [(*case, mcpu) for case, mcpu in zip(product(TYPES, POINTERS), cycle(PROCESSORS[:5]))]
)
def test_operations(type, space, mcpu):
    check_operations(mcpu, type, space, PROMISES)


@pytest.mark.parametrize(("type", "mcpu"), [("i32", "gfx1100"), ("i64", "gfx908"), ("float", "gfx908")])
def test_operations_on_memory_that_may_be_the_hosts(type, mcpu):
    check_operations(mcpu, type, "global", "")


@pytest.mark.parametrize(
    ("type", "space", "mcpu"),
    [
        ("i32", "global", "gfx600"), ("i64", "global", "gfx700"), ("float", "global", "gfx600"),
        ("i64", "local", "gfx600"), ("i64", "flat", "gfx803"), ("double", "global", "gfx1030"),
    ],
)  # fmt: skip
def test_operations_on_older_processors(type, space, mcpu):
    check_operations(mcpu, type, space, PROMISES)


def test_a_flat_sum_of_floats_goes_to_each_memorys_own_instruction():
    check_operations("gfx90a", "float", "flat", PROMISES)


def check_exchange(mcpu, type, space):
    dtype = np.dtype(np.uint64) if type == "ptr" else TYPES[type][0]
    old, expected = samples(dtype, 1)
    new, pointer = ~old, f"{POINTERS[space]} %cell"
    body = cell(type, space) + "".join(load(name, type, f"{name}s") for name in ("old", "expected", "new"))
    body += f"""
  store {type} %old, {pointer}
  %pair = cmpxchg {pointer}, {type} %expected, {type} %new acq_rel acquire
  %found = extractvalue {{{type}, i1}} %pair, 0
  %success = extractvalue {{{type}, i1}} %pair, 1
  %flag = zext i1 %success to i8
  %left = atomicrmw xchg {pointer}, {type} %old seq_cst
"""
    body += store("found", type, "founds") + store("left", type, "lefts") + store("flag", "i8", "flags")
    found, left, flags = np.zeros_like(old), np.zeros_like(old), np.zeros(old.shape, np.uint8)
    arrays = {"olds": old, "expecteds": expected, "news": new, "founds": found, "lefts": left, "flags": flags}
    run(mcpu, body, {"cells": old.copy(), **arrays}, LANES, LDS)
    np.testing.assert_array_equal(found, old)
    np.testing.assert_array_equal(flags, old == expected)
    np.testing.assert_array_equal(left, np.where(old == expected, new, old))


@pytest.mark.parametrize(
    ("type", "space", "mcpu"),
    [(*case, mcpu) for case, mcpu in zip(product(("i8", "i16", "i32", "i64", "ptr"), POINTERS), cycle(PROCESSORS[:5]))],
)
def test_compare_and_exchange(type, space, mcpu):
    check_exchange(mcpu, type, space)


@pytest.mark.parametrize("mcpu", PROCESSORS)
@pytest.mark.parametrize(("operation", "type"), [("add", "i8"), ("fadd", "half"), ("fadd", "double")])
def test_contending_lanes_each_find_a_different_count(mcpu, operation, type):
    dtype = TYPES[type][0]
    body = f"""
  %which = and i32 %id, 3
  %counter = getelementptr {type}, ptr addrspace(1) %counters, i32 %which
  %found = atomicrmw {operation} ptr addrspace(1) %counter, {type} {"1" if type == "i8" else "1.0"} seq_cst
"""
    counters, found = np.zeros(4, dtype), np.zeros((LANES // 4, 4), dtype)
    run(mcpu, body + store("found", type, "out"), {"counters": counters, "out": found}, LANES)
    assert (counters == LANES // 4).all()
    assert (np.sort(found, axis=0) == np.arange(LANES // 4)[:, None]).all()


FINE, REMOTE = ", !amdgpu.no.fine.grained.memory !0", ", !amdgpu.no.remote.memory !0"
AGENT = 'syncscope("agent")'


@pytest.mark.parametrize(
    ("mcpu", "atomic", "attributes", "is_native"),
    [
        ("gfx1100", ("sub", "", ""), "", True),  # As an addition.
        ("gfx1100", ("or", AGENT, ""), "", False),
        ("gfx1100", ("or", "", REMOTE), "", True),
        ("gfx942", ("or", AGENT, ""), "", True),
        ("gfx942", ("fadd", AGENT, ""), "", True),
        ("gfx942", ("fadd", "", ""), "", False),
        ("gfx1100", ("fadd", AGENT, REMOTE), "", False),
        ("gfx1100", ("fadd", "", FINE), "", True),
        ("gfx90a", ("fadd", "", FINE), "", False),
        ("gfx90a", ("fadd", "", FINE), '"denormal-fp-math-f32"="preserve-sign"', True),
        ("gfx908", ("fadd", "", ""), '"amdgpu-unsafe-fp-atomics"="true"', True),
    ],
)
def test_an_instruction_is_used_only_where_it_is_safe(mcpu, atomic, attributes, is_native):
    operation, scope, metadata = atomic
    data = "float 1.0" if operation == "fadd" else "i32 5"
    body = f"%old = atomicrmw {operation} ptr addrspace(1) %cell, {data} {scope} monotonic{metadata}"
    assert ("cmpswap" not in build(mcpu, body, ["cell"], attributes=attributes).assembly) == is_native


@pytest.mark.parametrize("operands", ["i128 1 monotonic", "i32 1 monotonic, align 2"])
def test_what_no_instruction_can_do_is_an_error_at_its_line(operands):
    with pytest.raises(wavesmith.CompileError, match=r":5:\d+: error: .* not supported"):
        build("gfx1100", f"%old = atomicrmw add ptr addrspace(1) %cell, {operands}", ["cell"])
