"""A frozen poison is any one value, and poison harms no value beside it."""

import numpy as np
import pytest

import wavesmith
from support.compiling import PROCESSORS, check_kernel

LOAD = """%at = getelementptr i32, ptr addrspace(1) %memory, i32 %id
  %x = load i32, ptr addrspace(1) %at, !range !{i32 0, i32 16}
"""
NUMBERS = np.arange(4096, dtype=np.uint32) * 0x10101


@pytest.mark.parametrize("step", ["add i32 %x, 0", "shl i32 %x, 1", "udiv i32 %x, 3"])
def test_a_load_outside_its_range_can_be_masked_after_a_freeze(step):
    body = f"""{LOAD}  %y = {step}
  %frozen = freeze i32 %y
  %masked = and i32 %frozen, 31
  store volatile i32 %masked, ptr addrspace(1) %at
  %stored = load volatile i32, ptr addrspace(1) %at
  %result = lshr i32 %stored, 5"""
    check_kernel(body, lambda thread: 0, memory=NUMBERS)


def test_a_load_outside_its_range_spares_the_other_element_of_a_vector():
    body = f"""{LOAD}  %low = trunc i32 %x to i16
  %pair = insertelement <2 x i16> <i16 0, i16 256>, i16 %low, i32 0
  store volatile <2 x i16> %pair, ptr addrspace(1) %at
  %upper = getelementptr i16, ptr addrspace(1) %at, i32 1
  %high = load volatile i16, ptr addrspace(1) %upper
  %result = zext i16 %high to i32"""
    check_kernel(body, lambda thread: 256, memory=NUMBERS)


@pytest.mark.parametrize("source", ["poison", "%element", "%shuffled", "%joined"])
def test_all_users_of_a_freeze_see_one_value(source):
    """Taking the 1 away again must not bring back something that a select may replace as it likes."""
    body = f"""%vector = insertelement <2 x i32> zeroinitializer, i32 %id, i32 0
  %element = extractelement <2 x i32> %vector, i32 2
  %mixed = shufflevector <2 x i32> %vector, <2 x i32> %vector, <2 x i32> <i32 poison, i32 0>
  %shuffled = extractelement <2 x i32> %mixed, i32 0
  %odd = trunc i32 %id to i1
  %joined = select i1 %odd, i32 poison, i32 undef
  %y = add i32 {source}, 1
  %frozen = freeze i32 %y
  %back = add i32 %frozen, -1
  %first = select i1 %odd, i32 %back, i32 %id
  %second = select i1 %odd, i32 %back, i32 %three
  %result = sub i32 %first, %second"""
    check_kernel(body, lambda thread: 0 if thread % 2 else thread - 3)


def test_a_frozen_phi_of_poison_is_the_same_to_the_scalar_and_the_vector_unit():
    body = """%at = getelementptr i32, ptr addrspace(1) %memory, i32 %id
  %junk = load volatile i32, ptr addrspace(1) %at
  store volatile i32 %junk, ptr addrspace(1) %at
  %never = icmp eq i32 %three, 0
  br i1 %never, label %load, label %join
load:
  %loaded = load volatile i32, ptr addrspace(1) %memory
  br label %join
join:
  %maybe = phi i32 [%loaded, %load], [poison, %entry]
  %frozen = freeze i32 %maybe
  store volatile i32 %frozen, ptr addrspace(1) %at
  %stored = load volatile i32, ptr addrspace(1) %at
  %is_odd = trunc i32 %frozen to i1
  br i1 %is_odd, label %odd, label %end
odd:
  store volatile i32 0, ptr addrspace(1) %at
  br label %end
end:
  %bit = phi i32 [1, %odd], [0, %join]
  %difference = xor i32 %stored, %bit
  %result = and i32 %difference, 1"""
    check_kernel(body, lambda thread: 0, memory=NUMBERS)


@pytest.mark.parametrize("mcpu", PROCESSORS)
def test_a_misaligned_argument_has_one_value_after_a_freeze(mcpu):
    source = """define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) align 1073741824 %odd) {
  %frozen = freeze ptr addrspace(1) %odd
  %bits = ptrtoint ptr addrspace(1) %frozen to i32
  %low = and i32 %bits, 1073741823
  %second = getelementptr i32, ptr addrspace(1) %out, i32 1
  store i32 %bits, ptr addrspace(1) %out
  store i32 %low, ptr addrspace(1) %second
  ret void
}"""
    out = np.zeros(2, np.uint32)
    wavesmith.emulate(wavesmith.compile(source, mcpu=mcpu), "k", [out, out[1:]], global_size=(1,), local_size=(1,))
    assert out[1] == out[0] % (1 << 30) != 0


def test_the_users_of_a_frozen_minimum_agree_about_nan():
    """R600's clamp modifier makes 0 of NaN, where the minimum makes 1."""
    source = """define amdgpu_kernel void @k(ptr addrspace(1) %p) {
  %x = load float, ptr addrspace(1) %p
  %least = call nnan float @llvm.minnum.f32(float %x, float 1.0)
  %frozen = freeze float %least
  %held = call nnan float @llvm.maxnum.f32(float %frozen, float 0.0)
  %second = getelementptr float, ptr addrspace(1) %p, i32 1
  store float %frozen, ptr addrspace(1) %p
  store float %held, ptr addrspace(1) %second
  ret void
}"""
    data = np.float32([np.nan, 5])
    wavesmith.emulate(wavesmith.compile(source, mcpu="cypress"), "k", [data], global_size=(1,), local_size=(1,))
    assert data[1] == np.fmax(data[0], 0)
