"""The CodeObject of the R600 family."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any, NamedTuple

from wavesmith.codeobject.code import CodeObject, flatten_location, unflatten_location
from wavesmith.codeobject.r600.config import registers
from wavesmith.codeobject.r600.objectfile import Entry, R600Object
from wavesmith.codeobject.r600.writer import write_object
from wavesmith.errors import CompileWarning
from wavesmith.isa.r600.occupancy import waves_for_gprs, waves_for_lds
from wavesmith.isa.r600.processors import Chip
from wavesmith.location import Location
from wavesmith.sources import Sources

if TYPE_CHECKING:
    from wavesmith.codeobject.kernel import Kernel
    from wavesmith.codeobject.shader import Shader


class R600Target(NamedTuple):
    processor: Chip
    wave_size: int
    xnack: None = None
    sramecc: None = None


class R600CodeObject(CodeObject):
    """Code for the R600 family. Nothing links it, so `bytes(code)` and `code.relocatable()` are the same."""

    is_r600 = True

    def __init__(self, file: R600Object, data: bytes | None = None) -> None:
        self.file = file
        self.entries = {entry.name: entry for entry in file.entries}
        self._data = data

    @property
    def target(self) -> R600Target:  # type: ignore[override]
        return R600Target(self.file.chip, self.file.chip.wave_size)

    @cached_property
    def kernels(self) -> dict[str, Kernel]:
        return {name: _kernel(entry, self.file.chip) for name, entry in self.entries.items() if entry.stage == "kernel"}

    @property
    def shaders(self) -> dict[str, Shader]:
        from wavesmith.codeobject.shader import Shader

        chip = self.file.chip
        return {
            name: Shader(name, entry.stage, entry.gprs, 0, entry.lds_bytes, entry.scratch_bytes, registers(entry, chip))
            for name, entry in self.entries.items()
            if entry.stage != "kernel"
        }

    @property
    def warnings(self) -> tuple[CompileWarning, ...]:
        return tuple(self.file.warnings)

    def __bytes__(self) -> bytes:
        if self._data is None:
            self._data = write_object(self.file)
        return self._data

    def relocatable(self) -> bytes:
        return bytes(self)

    def __reduce__(self) -> tuple[Callable[..., CodeObject], tuple[Any, ...]]:
        lines = [[(at, flatten_location(location)) for at, location in entry.lines] for entry in self.file.entries]
        warnings = [(warning.message, flatten_location(warning.location)) for warning in self.warnings]
        return _unpickle, (bytes(self), lines, warnings)

    def end_of(self, function: str) -> int:
        return self.entries[function].offset + len(self.entries[function].code)

    def location_at(self, offset: int) -> Location | None:
        entry = next((each for each in self.file.entries if 0 <= offset - each.offset < len(each.code)), None)
        return None if entry is None else entry.location_at(offset - entry.offset)

    def listing(self, sources: Sources | None) -> str:
        from wavesmith.codeobject.r600.disassembler import disassemble

        return disassemble(self.file, sources)


def load_object(data: bytes) -> R600CodeObject:
    from wavesmith.codeobject.r600.reader import read_object

    code = R600CodeObject(read_object(data), data)
    _ = code.kernels  # A damaged description is refused at once.
    return code


def _kernel(entry: Entry, chip: Chip) -> Kernel:
    from wavesmith.codeobject.descriptor import KernelDescriptor
    from wavesmith.codeobject.kernel import Kernel, read_launch_facts

    sizes = entry.required_group_size
    described = {
        ".args": entry.arguments,
        ".reqd_workgroup_size": list(sizes) if isinstance(sizes, tuple) else sizes,
        ".max_flat_workgroup_size": entry.max_group_size,
    }
    arguments, max_group_size, required = read_launch_facts(described)
    group_size = prod(required) if required else max_group_size
    return Kernel(
        name=entry.name,
        arguments=tuple(arguments),
        vgprs=entry.gprs,
        sgprs=0,
        agprs=0,
        lds_bytes=entry.lds_bytes,
        scratch_bytes=entry.scratch_bytes,
        occupancy=min(waves_for_gprs(entry.gprs), waves_for_lds(chip, group_size, entry.lds_bytes)),
        wave_size=chip.wave_size,
        max_group_size=max_group_size,
        required_group_size=required,
        hidden_arguments=(),
        kernarg_bytes=max((argument.offset + argument.size for argument in arguments), default=0),
        symbol=entry.name,
        descriptor=KernelDescriptor(),
        metadata={} if entry.arguments is None else described,
    )


def _unpickle(
    data: bytes, lines: Sequence[Sequence[tuple[int, Any]]], warnings: Sequence[tuple[str, Any]]
) -> R600CodeObject:
    """Stored pickles name this function, so it keeps its name, its module and these arguments."""
    code = load_object(data)
    for entry, rows in zip(code.file.entries, lines, strict=True):
        entry.lines = [(offset, unflatten_location(chain)) for offset, chain in rows]
    code.file.warnings = [CompileWarning(message, unflatten_location(chain)) for message, chain in warnings]
    return code
