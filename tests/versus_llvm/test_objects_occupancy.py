import itertools
import re

import pytest

import wavesmith
from tools import llvm_tools
from wavesmith.isa.processors import PROCESSORS

KERNEL = """
@lds{index} = internal addrspace(3) global [{lds} x i8] poison
define amdgpu_kernel void @k{index}() #{index} !reqd_work_group_size !{{i32 {size}, i32 1, i32 1}} {{
  call void asm sideeffect "", "~{{v{vgpr}}},~{{s{sgpr}}}"()
  store volatile i8 0, ptr addrspace(3) @lds{index}
  ret void
}}
attributes #{index} = {{ "amdgpu-flat-work-group-size"="{size},{size}" "target-features"="+wavefrontsize{wave}" }}
"""


# One of each set of processors that differ only in name.
DISTINCT = {repr({**vars(each), "name": "", "elf_machine": 0}): each for each in PROCESSORS.values()}.values()


@pytest.mark.parametrize(("mcpu", "wave"), [(each.name, wave) for each in DISTINCT for wave in each.wave_sizes])
def test_occupancy_is_what_llc_says(mcpu, wave, tmp_path):
    # On GCN1 and GCN2, llc says 5 waves of more than 96 SGPRs, which do not fit 512.
    sgprs = 90 if PROCESSORS[mcpu].sgpr_limit < 108 else 100
    most_lds = min(PROCESSORS[mcpu].lds_bytes, 65536)
    cases = [(64, 1, vgpr, 10) for vgpr in range(23, 256, 24)] + [(64, 1, 0, sgpr) for sgpr in range(39, sgprs, 5)]
    cases += [
        (size, lds, 0, 10) for size, lds in itertools.product((64, 128, 192, 256, 1024), (1, 3300, 13100, most_lds))
    ]
    source = tmp_path / "kernels.ll"
    source.write_text(
        "".join(
            KERNEL.format(index=index, size=size, lds=lds, vgpr=vgpr, sgpr=sgpr, wave=wave)
            for index, (size, lds, vgpr, sgpr) in enumerate(cases)
        )
    )
    expected = map(int, re.findall(r"; Occupancy: (\d+)", llvm_tools.llc(source, mcpu, "asm").decode()))
    found = (kernel.occupancy for kernel in wavesmith.load(llvm_tools.llc(source, mcpu)).kernels.values())
    assert dict(zip(cases, found, strict=True)) == dict(zip(cases, expected, strict=True))
