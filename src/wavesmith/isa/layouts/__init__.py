"""The layout of every encoding, from the "Microcode Formats" chapters of AMD's manuals."""

from __future__ import annotations

from functools import cache
from typing import Final

from wavesmith.isa.fields import Layout
from wavesmith.isa.layouts import alu, graphics, memory
from wavesmith.isa.layouts.alu import DPP8_IDENTITY, DPP_IDENTITY, SDWA_DWORD, SDWA_PRESERVE
from wavesmith.isa.layouts.slots import Style, flags
from wavesmith.isa.operands import INLINE_HALF, PRIVATE_LIMIT, SCC, SHARED_BASE, VCCZ

__all__ = ["DPP8_IDENTITY", "DPP_IDENTITY", "SDWA_DWORD", "SDWA_PRESERVE", "layouts_of"]

_STATUS_BITS: Final = range(VCCZ, SCC + 1)
_GFX8: Final = Style(124, None, (_STATUS_BITS,), 0xD0000000)
_GFX9: Final = _GFX8._replace(
    special_sources=(range(SHARED_BASE, INLINE_HALF), _STATUS_BITS), vop3p_prefix=(0xFF800000, 0xD3800000)
)
_GFX10: Final = _GFX9._replace(
    null=125, vop3_prefix=0xD4000000, vop3p_prefix=(0xFF000000, 0xCC000000), has_vop3_literal=True
)
_GFX11: Final = _GFX10._replace(
    m0=125, null=124, special_sources=(range(SHARED_BASE, PRIVATE_LIMIT + 1), range(SCC, SCC + 1)), has_lds_direct=False
)


def _gfx6(architecture: str) -> list[Layout]:
    style = _GFX8._replace(has_inverse_two_pi=False)
    accesses = memory.gfx6_memory(style) if architecture == "gfx6" else memory.gfx7_memory(style)
    images = graphics.gfx6_images(style, flags(r128=15, tfe=16))
    shading = [graphics.export(0xF8000000, flags(compr=10, vm=12)), graphics.interpolation(0xC8000000)]
    return [*alu.scalar_alu(style), *alu.gfx6_vector_alu(style), *accesses, images, *shading]


def _gfx8_shading(
    style: Style, export_prefix: int = 0xC4000000, interpolation_prefix: int = 0xD4000000
) -> list[Layout]:
    export = graphics.export(export_prefix, flags(compr=10, vm=12))
    return [export, graphics.interpolation(interpolation_prefix), graphics.long_interpolation(style)]


def _gfx8(architecture: str) -> list[Layout]:
    short = alu.short_vector_alu(_GFX8)
    extensions = [*map(alu.dpp, short), *map(alu.gfx8_sdwa, short)]
    accesses = [*memory.gfx8_memory(_GFX8), graphics.gfx6_images(_GFX8, flags(r128=15, tfe=16, d16=63))]
    return [*alu.scalar_alu(_GFX8), *short, *alu.long_vector_alu(_GFX8), *extensions, *accesses, *_gfx8_shading(_GFX8)]


def _gfx9(architecture: str) -> list[Layout]:
    style = _GFX9 if architecture == "gfx9" else _GFX9._replace(has_agpr_memory_operands=True, has_lds_direct=False)
    accesses = memory.gfx942_memory(style) if architecture == "gfx942" else memory.gfx9_memory(style)
    if architecture == "gfx9":
        accesses += [graphics.gfx6_images(style, flags(a16=15, tfe=16, d16=63)), *_gfx8_shading(style)]
    elif architecture == "gfx90a":
        accesses.append(graphics.gfx6_images(style, flags(scc=7, a16=15, d16=63)))
    short = alu.short_vector_alu(style)
    extensions = [*map(alu.dpp, short), *(alu.sdwa(style, base) for base in short)]
    if architecture == "gfx942":
        extensions.append(alu.scaled_matrix(style))
    return [*alu.scalar_alu(style), *short, *alu.long_vector_alu(style), *extensions, *accesses]


def _gfx10(architecture: str) -> list[Layout]:
    short = alu.short_vector_alu(_GFX10)
    extensions = [*map(alu.dpp, short), *map(alu.dpp8, short), *(alu.sdwa(_GFX10, base) for base in short)]
    accesses = [*memory.gfx10_memory(_GFX10), *graphics.gfx10_images(), *_gfx8_shading(_GFX10, 0xF8000000, 0xC8000000)]
    return [*alu.scalar_alu(_GFX10), *short, *alu.long_vector_alu(_GFX10), *extensions, *accesses]


def _gfx11(architecture: str) -> list[Layout]:
    vector = alu.short_vector_alu(_GFX11) + alu.long_vector_alu(_GFX11)
    extensions = [*map(alu.dpp, vector), *map(alu.dpp8, vector), *alu.dual(_GFX11)]
    if architecture == "gfx11":
        accesses = memory.gfx11_memory(_GFX11) + graphics.gfx11_images() + graphics.gfx11_interpolation({})
    else:
        accesses = memory.gfx12_memory(_GFX11) + graphics.gfx12_images()
        accesses += graphics.gfx11_interpolation(flags(wait_vm_vsrc=23))
    return [*alu.scalar_alu(_GFX11), *vector, *extensions, *accesses, graphics.export(0xF8000000, flags(row_en=13))]


_ARCHITECTURES: Final = {
    "gfx6": _gfx6, "gfx7": _gfx6, "gfx8": _gfx8, "gfx9": _gfx9, "gfx90a": _gfx9, "gfx942": _gfx9, "gfx10": _gfx10,
    "gfx11": _gfx11, "gfx12": _gfx11,
}  # fmt: skip


@cache
def layouts_of(architecture: str) -> dict[str, Layout]:
    return {layout.name: layout for layout in _ARCHITECTURES[architecture](architecture)}
