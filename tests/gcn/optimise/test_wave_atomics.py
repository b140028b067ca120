"""Atomics whose lanes all update one address, which one lane then performs."""

import operator

import numpy as np
import pytest

import wavesmith

OPERATIONS = {
    "add": operator.add, "sub": operator.sub, "and": operator.and_, "or": operator.or_, "xor": operator.xor,
    "umin": min, "umax": max,
}  # fmt: skip
TARGETS = [("gfx1100", 32), ("gfx1201", 64), ("gfx942", 64), ("gfx600", 64)]
START, OPERAND = 0xFFFF_FF53, 0x0765_4321


def run(mcpu, wave_size, operation, type, operand, keeps_result):
    """One wave, in which every third lane stays out."""
    code = wavesmith.compile(
        f"""define amdgpu_kernel void @k(ptr addrspace(1) %cell, ptr addrspace(1) %out, {type} %x) {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %own = {"zext" if type == "i64" else "bitcast"} i32 %id to {type}
  %third = urem i32 %id, 3
  %takes_part = icmp ugt i32 %third, 0
  br i1 %takes_part, label %update, label %end
update:
  %old = atomicrmw {operation} ptr addrspace(1) %cell, {type} {operand} monotonic, !amdgpu.no.fine.grained.memory !{{}}
  %at = getelementptr {type}, ptr addrspace(1) %out, i32 %id
  store {type} {"%old" if keeps_result else "0"}, ptr addrspace(1) %at
  br label %end
end:
  ret void
}}""",
        mcpu=mcpu,
        wave_size=wave_size,
        verify=True,
    )
    dtype = np.uint32 if type == "i32" else np.uint64
    cell, out = np.array([START], dtype), np.zeros(wave_size, dtype)
    wavesmith.emulate(code, "k", [cell, out, dtype(OPERAND)], global_size=(wave_size,), local_size=(wave_size,))
    assert "v_mbcnt" in code.assembly
    return int(cell[0]), [int(old) for lane, old in enumerate(out) if lane % 3]


@pytest.mark.parametrize(("mcpu", "wave_size"), TARGETS)
@pytest.mark.parametrize(("operation", "bits"), [*((name, 32) for name in OPERATIONS), ("add", 64), ("sub", 64)])
def test_lanes_get_what_they_would_one_after_another(mcpu, wave_size, operation, bits):
    final, olds = run(mcpu, wave_size, operation, f"i{bits}", "%x", True)
    history = [START]
    for _ in olds:
        history.append(OPERATIONS[operation](history[-1], OPERAND) % (1 << bits))
    assert [*olds, final] == history


@pytest.mark.parametrize(("mcpu", "wave_size"), TARGETS)
@pytest.mark.parametrize(("operation", "bits"), [("add", 64), ("sub", 32), ("xor", 32), ("umin", 32)])
def test_operands_that_differ_all_count(mcpu, wave_size, operation, bits):
    expected = START
    for lane in range(wave_size):
        expected = OPERATIONS[operation](expected, lane) % (1 << bits) if lane % 3 else expected
    assert run(mcpu, wave_size, operation, f"i{bits}", "%own", False)[0] == expected
