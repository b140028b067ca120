"""Vector elements that are chosen at run time."""

import numpy as np
import pytest

import wavesmith

SOURCE = """
define amdgpu_kernel void @k(ptr addrspace(1) %p, i32 %first, i32 %second) {{
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %skew = mul i32 %id, {skew}
  %sum = add i32 %first, %skew
  %from = urem i32 %sum, {count}
  %other = add i32 %second, %skew
  %to = urem i32 %other, {count}
  %row = getelementptr [{count} x i32], ptr addrspace(1) %p, i32 %id
  %old = load <{count} x i32>, ptr addrspace(1) %row, align 4
  %element = extractelement <{count} x i32> %old, i32 %from
  %negated = sub i32 0, %element
  %changed = insertelement <{count} x i32> %old, i32 %negated, i32 %to
  %both = add <{count} x i32> %changed, %old
  store <{count} x i32> %both, ptr addrspace(1) %row, align 4
  ret void
}}
"""


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
@pytest.mark.parametrize("count", [3, 11, 32])
@pytest.mark.parametrize(("skew", "max_vgprs"), [(0, None), (1, None), (0, 16)])
def test_extract_and_insert(mcpu, count, skew, max_vgprs):
    code = wavesmith.compile(SOURCE.format(count=count, skew=skew), mcpu=mcpu, max_vgprs=max_vgprs, verify=True)
    old = np.arange(40 * count, dtype=np.int32).reshape(40, count)
    rows, changed, data = np.arange(40), old.copy(), old.copy()
    changed[rows, (9 + skew * rows) % count] = -old[rows, (5 + skew * rows) % count]
    wavesmith.emulate(code, "k", [data, 5, 9], global_size=(40,), local_size=(40,))
    assert (data == changed + old).all()
    uses_m0 = "v_movrel" in code.assembly or "s_set_gpr_idx_on" in code.assembly
    assert uses_m0 == (count > 3 and not skew and not max_vgprs)
