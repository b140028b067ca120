"""Kernels of one work-group, written as the few lines that each work-item runs."""

import numpy as np

import wavesmith

PROCESSORS = ("gfx1100", "gfx942", "gfx1201", "gfx90a", "gfx950", "gfx908")


def kernel_text(body, parameters, prelude="", attributes=""):
    """Each parameter is a global pointer, and %id is the work-item's number."""
    pointers = ", ".join(f"ptr addrspace(1) %{name}" for name in parameters)
    return f"""{prelude}
define amdgpu_kernel void @k({pointers}) "amdgpu-flat-work-group-size"="1,128" {attributes} {{
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
{body}
  ret void
}}
!0 = !{{}}
"""


def build(mcpu, body, parameters, prelude="", attributes="", **options):
    return wavesmith.compile(kernel_text(body, parameters, prelude, attributes), mcpu=mcpu, verify=True, **options)


def run(mcpu, body, arrays, lanes, prelude="", **options):
    code = build(mcpu, body, arrays, prelude, **options)
    arguments = [array.view(np.uint8) for array in arrays.values()]
    wavesmith.emulate(code, "k", arguments, global_size=(lanes,), local_size=(lanes,))
    return code


def load(name, type, array, index="%id"):
    return f"""
  %{name}.at = getelementptr {type}, ptr addrspace(1) %{array}, i32 {index}
  %{name} = load {type}, ptr addrspace(1) %{name}.at
"""


def store(name, type, array, index="%id"):
    return f"""
  %{name}.to = getelementptr {type}, ptr addrspace(1) %{array}, i32 {index}
  store {type} %{name}, ptr addrspace(1) %{name}.to
"""
