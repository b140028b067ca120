"""Which processor, wave size and code object version a module is compiled for."""

from __future__ import annotations

from typing import Final

from wavesmith.codeobject.metadata import parse_target_id
from wavesmith.codeobject.objectfile import CODE_OBJECT_VERSIONS
from wavesmith.errors import CompileError, Error
from wavesmith.ir.module import Function, Module
from wavesmith.isa.processors import Target
from wavesmith.location import Location

_DEFAULT_VERSION: Final = 500


def choose_target(module: Module, mcpu: str | None, wave_size: int | None) -> Target:
    """The caller's choices come before the functions' attributes."""
    start = Location(module.file, 1)
    if module.triple.startswith("r600") or module.triple.split("-")[2:3] in (["amdpal"], ["mesa3d"]):
        raise CompileError(f"the triple {module.triple} is not supported; use amdgcn-amd-amdhsa", start)
    functions = [function for function in module.functions if function.blocks]
    if mcpu is not None:
        target = parse_target_id(mcpu)
    else:
        name, place = _agreed(
            functions, "processor", [str(f.attributes.get("target-cpu", "")) for f in functions], start
        )
        if not name:
            raise CompileError("no processor is named: give one with --mcpu, or in a target-cpu attribute", start)
        try:
            target = parse_target_id(name)
        except Error as error:
            raise CompileError(str(error), place) from None

    features = [str(function.attributes.get("target-features", "")).split(",") for function in functions]
    sizes = [
        "64" if "+wavefrontsize64" in listed else "32" if "+wavefrontsize32" in listed else "" for listed in features
    ]
    size, place = (str(wave_size), start) if wave_size else _agreed(functions, "wave size", sizes, start)
    if size and size not in map(str, target.processor.wave_sizes):
        raise CompileError(f"a wave size of {size} is not supported on {target.processor.name}", place)
    cu_mode = target.processor.has_wgp_mode and bool(features) and all("+cumode" in listed for listed in features)
    return target._replace(wave_size=int(size or target.wave_size), cu_mode=cu_mode)


def _agreed(functions: list[Function], what: str, choices: list[str], default: Location) -> tuple[str, Location]:
    """The one choice that the functions make, if any does, and where it is first made."""
    made = [(choice, function.location) for choice, function in zip(choices, functions, strict=True) if choice]
    for choice, place in made:
        if choice != made[0][0]:
            raise CompileError(f"this function's {what} is {choice}, but an earlier one's is {made[0][0]}", place)
    return made[0] if made else ("", default)


def code_object_version(module: Module) -> int:
    stated = module.flags.get(
        "amdhsa_code_object_version", module.flags.get("amdgpu_code_object_version", _DEFAULT_VERSION)
    )
    if not isinstance(stated, int) or stated / 100 not in CODE_OBJECT_VERSIONS:
        raise CompileError(
            f"code object version {stated} is not supported; use 400, 500 or 600", Location(module.file, 1)
        )
    return stated // 100
