"""Variables of no size all start where the static part of LDS ends."""

import numpy as np
import pytest

import wavesmith
from support.lane_kernels import build


@pytest.mark.parametrize(
    "definition", ["external addrspace(3) global [0 x i32]", "addrspace(3) global [0 x i32] undef"]
)
def test_a_store_through_one_is_seen_through_another(definition):
    body = """
  %first = getelementptr [0 x [2 x i32]], ptr addrspace(3) @a, i32 0, i32 %id, i32 0
  %second = getelementptr [0 x [2 x i32]], ptr addrspace(3) @a, i32 0, i32 %id, i32 1
  %same = getelementptr [0 x [2 x i32]], ptr addrspace(3) @b, i32 0, i32 %id, i32 1
  store i32 7, ptr addrspace(3) %first
  store i32 1, ptr addrspace(3) %same
  %x = load i32, ptr addrspace(3) %first
  store i32 %id, ptr addrspace(3) %same
  %y = load i32, ptr addrspace(3) %second
  %to = getelementptr [2 x i32], ptr addrspace(1) %out, i32 %id
  %pair.x = insertelement <2 x i32> poison, i32 %x, i32 0
  %pair = insertelement <2 x i32> %pair.x, i32 %y, i32 1
  store <2 x i32> %pair, ptr addrspace(1) %to"""
    code, out = build("gfx1100", body, ["out"], f"@a = {definition}\n@b = {definition}"), np.zeros((32, 2), np.int32)
    wavesmith.emulate(code, "k", [out], global_size=(32,), local_size=(32,), dynamic_lds=256)
    assert out.tolist() == [[7, lane] for lane in range(32)]
