"""What a kernel's attributes and metadata tell the runtime, without changing its code."""

from __future__ import annotations

from typing import Final

from wavesmith.abi.attributes import numbers
from wavesmith.llvm.module import Function, GlobalVariable, Module
from wavesmith.llvm.types import Type

_HANDLE_SECTION: Final = ".amdgpu.kernel.runtime.handle"
_INTEGER_NAMES: Final = {8: "char", 16: "short", 32: "int", 64: "long"}


def export_runtime_handles(module: Module) -> None:
    """Make a kernel that OpenCL's enqueue_kernel starts, and its handle, visible to the runtime that fills that in."""
    for function in module.functions:
        if (handle := _runtime_handle(function)) is not None:
            if handle not in module.variables:  # The linker found no use of it.
                del function.metadata["associated"]
                continue
            handle.is_constant = False
            for symbol in (function, handle):
                symbol.linkage = "external" if symbol.is_internal else symbol.linkage
                symbol.visibility = "protected"


def _runtime_handle(function: Function) -> GlobalVariable | None:
    for symbol in function.metadata.get("associated", ()):
        if function.is_kernel and isinstance(symbol, GlobalVariable) and symbol.section == _HANDLE_SECTION:
            return symbol
    return None


def runtime_facts(kernel: Function, module: Module) -> dict[str, object]:
    """Entries for the kernel's map in the metadata."""
    facts: dict[str, object] = {}
    for kind in ("fini", "init"):
        if f"device-{kind}" in kernel.attributes:
            facts[".kind"] = kind
    handle = _runtime_handle(kernel)
    if name := kernel.attributes.get("runtime-handle") if handle is None else handle.name:
        facts[".device_enqueue_symbol"] = name
    for axis, most in zip("xyz", numbers(kernel, "amdgpu-max-num-workgroups"), strict=False):
        if 0 < most < (1 << 32) - 1:
            facts[f".max_num_workgroups_{axis}"] = most
    sizes = kernel.metadata.get("work_group_size_hint", ())
    if len(sizes) == 3 and all(isinstance(size, int) and 0 <= size < 1 << 32 for size in sizes):
        facts[".workgroup_size_hint"] = list(sizes)
    hint = kernel.metadata.get("vec_type_hint", ())
    if len(hint) == 2 and isinstance(type := hint[0], Type):
        facts[".vec_type_hint"] = _opencl_name(type, bool(hint[1]))
    for version in module.named_metadata.get("opencl.ocl.version", [])[:1]:
        if len(version) == 2 and all(isinstance(number, int) for number in version):
            facts |= {".language": "OpenCL C", ".language_version": list(version)}
    return facts


def _opencl_name(type: Type, is_signed: bool) -> str:
    if type.kind == "vector":
        return f"{_opencl_name(type.element, is_signed)}{type.count}"
    if type.kind == "int":
        return ("" if is_signed else "u") + _INTEGER_NAMES.get(type.bits, type.name)
    return type.name if type.name in ("half", "float", "double") else "unknown"
