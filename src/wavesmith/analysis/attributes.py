"""What a function's attributes and metadata ask of the hardware."""

from __future__ import annotations

from math import prod
from typing import Final

from wavesmith.errors import CompileError
from wavesmith.ir.module import Function, Module
from wavesmith.location import Location

MAX_GROUP_SIZE: Final = 1024
_GRAPHICS_GROUP_SIZE: Final = 32  # One wave, of either size.

# Bits of a denormal mode, as in the MODE register.
KEEPS_SOURCES: Final = 1
KEEPS_RESULTS: Final = 2
KEEPS_DENORMALS: Final = KEEPS_SOURCES | KEEPS_RESULTS


def numbers(function: Function, name: str) -> list[int]:
    """The value of an attribute such as "1,256"; empty if there is none."""
    text = str(function.attributes.get(name, ""))
    try:
        values = [int(part, 16 if "x" in part else 10) for part in text.split(",")] if text else []
    except ValueError:
        values = [-1]
    if not all(0 <= value < 1 << 32 for value in values):
        raise CompileError(f'the attribute "{name}" cannot be "{text}"', function.location)
    return values


def _denormal_mode(text: str) -> int:
    results, _, sources = text.partition(",")
    kept = ("ieee", "dynamic")
    return (KEEPS_RESULTS if results in kept else 0) | (KEEPS_SOURCES if (sources or results) in kept else 0)


class FunctionSettings:
    __slots__ = (
        "denormals_16_64", "denormals_32", "dx10_clamp", "ieee_mode", "max_group_size", "max_ids", "may_flush_32",
        "min_waves", "required_group_size",
    )  # fmt: skip

    def __init__(self, function: Function) -> None:
        attributes = function.attributes
        general = str(attributes.get("denormal-fp-math", "ieee"))
        self.denormals_16_64 = _denormal_mode(general)
        single = str(attributes.get("denormal-fp-math-f32", general))
        self.denormals_32 = _denormal_mode(single)
        self.may_flush_32 = self.denormals_32 != KEEPS_DENORMALS or ("dynamic" in single and not function.is_entry)
        self.ieee_mode = attributes.get("amdgpu-ieee", "false" if function.is_shader else "true") != "false"
        self.dx10_clamp = attributes.get("amdgpu-dx10-clamp") != "false"
        self.min_waves = (numbers(function, "amdgpu-waves-per-eu") or [1])[0]

        required = [size for size in function.metadata.get("reqd_work_group_size", ()) if isinstance(size, int)]
        self.required_group_size = required if len(required) == 3 and min(required) > 0 else None
        default = _GRAPHICS_GROUP_SIZE if function.is_shader and function.convention != "amdgpu_cs" else MAX_GROUP_SIZE
        self.max_group_size = (numbers(function, "amdgpu-flat-work-group-size") or [default])[-1]
        largest = prod(self.required_group_size or [self.max_group_size])
        if not 0 < largest <= MAX_GROUP_SIZE or not 0 < self.max_group_size <= MAX_GROUP_SIZE:
            raise CompileError(f"a work-group has from 1 to {MAX_GROUP_SIZE} work-items", function.location)
        self.max_ids = [size - 1 for size in self.required_group_size or [largest] * 3]

    @property
    def largest_group(self) -> int:
        return prod(self.required_group_size or [self.max_group_size])


def agreed(functions: list[Function], what: str, choices: list[str], default: Location) -> tuple[str, Location]:
    """The one choice that the functions make, if any does, and where it is first made."""
    made = [(choice, function.location) for choice, function in zip(choices, functions, strict=True) if choice]
    for choice, place in made:
        if choice != made[0][0]:
            raise CompileError(f"this function's {what} is {choice}, but an earlier one's is {made[0][0]}", place)
    return made[0] if made else ("", default)


def stated_processor(module: Module) -> tuple[str, Location]:
    functions, start = [function for function in module.functions if function.blocks], Location(module.file, 1)
    name, place = agreed(functions, "processor", [str(f.attributes.get("target-cpu", "")) for f in functions], start)
    if not name:
        raise CompileError("no processor is named: give one with --mcpu, or in a target-cpu attribute", start)
    return name, place
