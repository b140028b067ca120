"""Small kernels that carry the attributes and metadata that a test gives them."""

import numpy as np

import wavesmith

STORE = "store i32 7, ptr addrspace(1) %out"
# Keeps 40 VGPRs alive, and leaves their sum in the work-item's first element.
CROWD = """
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr <40 x i32>, ptr addrspace(1) %out, i32 %id
  %all = load volatile <40 x i32>, ptr addrspace(1) %at
  store volatile <40 x i32> %all, ptr addrspace(1) %at
  %sum = call i32 @llvm.vector.reduce.add(<40 x i32> %all)
  store i32 %sum, ptr addrspace(1) %at"""


def kernel(attributes="", body=STORE, rest=""):
    return f"define amdgpu_kernel void @k(ptr addrspace(1) %out) {attributes} {{\n{body}\nret void\n}}\n{rest}"


def compiled(*parts, mcpu="gfx1100", **options):
    return wavesmith.load(bytes(wavesmith.compile(kernel(*parts), mcpu=mcpu, verify=True, **options)))


def run(code, out):
    wavesmith.emulate(code, "k", [out], global_size=(len(out),), local_size=(len(out),))
    return out


def run_crowd(code):
    rows = np.arange(3 * 64, dtype=np.int32).reshape(3, 64)
    assert run(code, rows.copy())[:, 0].tolist() == rows[:, :40].sum(axis=1).tolist()
    return code.kernels["k"]
