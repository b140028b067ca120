"""Compile IR for the R600 family, with every check on, and run it."""

import numpy as np

import wavesmith
from wavesmith.codeobject.r600.objectfile import program_of

CHIPS = ("cypress", "cayman", "cedar")  # Cedar has no FMA, waves of 32 and the bug in ALU_PUSH_BEFORE.


def kernel(body, parameters="", before=""):
    """The body has %id and the pointer %out, and need not return."""
    return f"""{before}
define amdgpu_kernel void @main(ptr addrspace(1) %out{parameters and ", "}{parameters}) {{
entry:
  %tidig = call i32 @llvm.r600.read.tidig.x()
  %tgid = call i32 @llvm.r600.read.tgid.x()
  %local_size = call i32 @llvm.r600.read.local.size.x()
  %first_id = mul i32 %tgid, %local_size
  %id = add i32 %first_id, %tidig
  {body}
  ret void
}}"""


def put(value, type="i32"):
    return f"%own = getelementptr {type}, ptr addrspace(1) %out, i32 %id\nstore {type} {value}, ptr addrspace(1) %own"


def build(source, chip, **options):
    return wavesmith.load(bytes(wavesmith.compile(source, mcpu=chip, verify=True, **options)))


def launch(code, *arguments, lanes=128, group=64, dtype=np.int32, **options):
    out = np.zeros(lanes, dtype)
    wavesmith.emulate(code, "main", [out, *arguments], global_size=(lanes,), local_size=(group,), **options)
    return out


def run(source, chip, *arguments, **options):
    return launch(build(source, chip), *arguments, **options)


def operations(code):
    """The control-flow instructions' names."""
    return [control.operation for control in program_of(code.entries["main"], code.file.chip)]


def bundles(code):
    program = program_of(code.entries["main"], code.file.chip)
    return [bundle for control in program for bundle in getattr(control, "bundles", ())]
