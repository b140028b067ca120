"""Small kernels with one planted cause each, and ways to ask a report about them."""

import json

import wavesmith
from support.debug_ir import with_debug_info

ID = "%id = call i32 @llvm.amdgcn.workitem.id.x() @11"


def kernel(body, arguments="ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %n", attributes="", before=""):
    """The kernel `k` starts at line 10 and reads the work-item id at line 11."""
    header = f"define amdgpu_kernel void @k({arguments}) {attributes} {{ @10"
    text = "\n".join([before, header, "entry:", ID, body, "ret void @99", "}"])
    return with_debug_info(text, "planted.cl")


def explained(text, mcpu="gfx1100", **options):
    """The JSON of the first function."""
    return json.loads(wavesmith.explain(text, mcpu=mcpu, **options).json())["functions"][0]


def findings(function, kind):
    return [finding for finding in function["findings"] if finding["kind"] == kind]


def line(item):
    return item["location"]["line"]


def lines(items):
    return [line(item) for item in items]


def holding(count, attributes=""):
    """Line 20 loads so many values, line 21 needs them all, and line 12 holds one more throughout."""
    body = ["%p = getelementptr i32, ptr addrspace(1) %out, i32 %id @12"]
    body += [f"%x{n} = load volatile i32, ptr addrspace(1) %p @20" for n in range(count)]
    body += [f"store volatile i32 %x{n}, ptr addrspace(1) %p @21" for n in range(count)]
    return kernel("\n".join(body), attributes=attributes)
