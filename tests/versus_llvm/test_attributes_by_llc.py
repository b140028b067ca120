"""Attributes and target features, against llc-22."""

import itertools
import re
import subprocess

import pytest

import wavesmith
from wavesmith.gcn.prepare.features import FEATURES

RUNTIME_KEYS = (".kind", ".device_enqueue_symbol", ".workgroup_size_hint", ".vec_type_hint")


def both(source, mcpu="gfx942"):
    command = ["llc-22", "-mtriple=amdgcn-amd-amdhsa", f"-mcpu={mcpu}", "-filetype=obj"]
    theirs = subprocess.run(command, input=source.encode(), capture_output=True, check=True).stdout
    return wavesmith.load(bytes(wavesmith.compile(source, mcpu=mcpu))), wavesmith.load(theirs)


@pytest.mark.parametrize("architecture", ["amdgcn", "r600"])
def test_every_feature_has_a_verdict(architecture):
    listing = subprocess.run(["llc-22", f"-march={architecture}", "-mattr=help"], capture_output=True, text=True).stderr
    names = set(re.findall(r"(?m)^  (\S+) +- ", listing.split("Available features")[1]))
    assert "promote-alloca" in names
    assert names - FEATURES.rows.keys() == set()


def test_denormal_modes():
    modes = ("ieee", "preserve-sign", "positive-zero", "dynamic")
    texts = [*modes, *map(",".join, itertools.product(modes, repeat=2))]
    attributes = [f'"denormal-fp-math"="{text}"' for text in texts]
    attributes += [f'"denormal-fp-math"="preserve-sign" "denormal-fp-math-f32"="{text}"' for text in ("", *texts)]
    source = "".join(
        f"define amdgpu_kernel void @k{at}() {each} {{ ret void }}\n" for at, each in enumerate(attributes)
    )
    ours, theirs = (
        {
            name: (k.descriptor.float_denorm_mode_32, k.descriptor.float_denorm_mode_16_64)
            for name, k in code.kernels.items()
        }
        for code in both(source)
    )
    assert ours == theirs


def test_what_the_runtime_is_told():
    source = """
@handle = internal addrspace(1) externally_initialized constant { ptr addrspace(1), i32, i32 } zeroinitializer, section ".amdgpu.kernel.runtime.handle"
define internal amdgpu_kernel void @child() !associated !{ptr addrspace(1) @handle} { ret void }
define amdgpu_kernel void @parent(ptr addrspace(1) %out) {
  %descriptor = load i64, ptr addrspace(1) @handle
  store i64 %descriptor, ptr addrspace(1) %out
  ret void
}
define amdgpu_kernel void @first() "device-init" !vec_type_hint !{<4 x i16> poison, i32 0} { ret void }
define amdgpu_kernel void @last() "device-fini" !vec_type_hint !{float poison, i32 0} { ret void }
define amdgpu_kernel void @hinted() !work_group_size_hint !{i32 1, i32 2, i32 3} !vec_type_hint !{i64 poison, i32 1} {
  ret void
}"""  # noqa: E501
    codes = both(source)
    ours, theirs = (
        {(name, key): k.metadata[key] for name, k in code.kernels.items() for key in RUNTIME_KEYS if key in k.metadata}
        for code in codes
    )
    assert ours == theirs
    assert ours["child", ".device_enqueue_symbol"] == "handle"
    for name in ("handle", "child.kd"):
        assert len({code.object_file.symbols[name].binding for code in codes}) == 1
