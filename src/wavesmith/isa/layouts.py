"""The layout of every encoding, from the "Microcode Formats" chapters of AMD's manuals."""

from __future__ import annotations

from functools import cache
from typing import Final, NamedTuple

from wavesmith.isa.fields import Field, Layout, Run, Slot, bit_range, field, scattered_field, signed_field
from wavesmith.isa.operands import (
    AGPR0,
    EXEC,
    INLINE_HALF,
    INLINE_INVERSE_TWO_PI,
    INLINE_ZERO,
    LITERAL,
    M0,
    NULL,
    OFF,
    PRIVATE_LIMIT,
    SCC,
    SHARED_BASE,
    VCC,
    VCCZ,
    VGPR0,
)

# What the source field of a vector instruction holds to announce a further dword.
_SDWA: Final = 0xF9
_DPP: Final = 0xFA
_DPP8: Final = 0xE9  # One more with `fi`.

DPP_IDENTITY: Final = 0xE4  # quad_perm:[0,1,2,3]
DPP8_IDENTITY: Final = 0xFAC688  # dpp8:[0,1,2,3,4,5,6,7]
SDWA_DWORD: Final = 6
SDWA_PRESERVE: Final = 2


class _Style(NamedTuple):
    """The ways in which architectures differ across many encodings."""

    m0: int
    null: int | None
    special_sources: tuple[range, ...]  # The apertures and status bits that can be read as operands.
    vop3_prefix: int
    vop3p_prefix: tuple[int, int]  # Mask and match.
    has_vop3_literal: bool
    has_agpr_memory_operands: bool = False


def _one(code: int, pattern: int = 0, mask: int = 0) -> Slot:
    return Slot(mask, (Run(range(code, code + 1), pattern),))


def _vgpr(low: int, first: int = VGPR0, marker: int = 0) -> Slot:
    return Slot(bit_range(low, 8) | marker, (Run(range(first, first + 256), marker, low),))


def _either_file(low: int, agpr_bit: int, marker: int = 0) -> Slot:
    return _vgpr(low, VGPR0, marker).joined(_vgpr(low, AGPR0, marker | 1 << agpr_bit))


def _half(low: int, marker: int = 0) -> Slot:
    """A 16-bit operand of a short encoding, whose top bit is lent to op_sel."""
    return Slot(bit_range(low, 8) | marker, (Run(range(VGPR0, VGPR0 + 128), marker, low, 1 << low + 7),))


def _scalar(style: _Style, low: int, marker: int = 0) -> Slot:
    runs = [
        Run(range(M0), marker, low),
        Run(range(M0, M0 + 1), marker | style.m0 << low),
        Run(range(EXEC, EXEC + 2), marker | EXEC << low, low),
    ]
    if style.null is not None:
        runs.append(Run(range(NULL, NULL + 1), marker | style.null << low))
    return Slot(bit_range(low, 7) | marker, tuple(runs))


def _constant(style: _Style, low: int, marker: int = 0, spare: int = 0) -> Slot:
    numbers = (range(INLINE_ZERO, 209), range(INLINE_HALF, INLINE_INVERSE_TWO_PI + 1), range(LITERAL, LITERAL + 1))
    spans = numbers + style.special_sources
    return Slot(bit_range(low, 8), tuple(Run(span, marker | span[0] << low, low, spare) for span in spans))


def _scalar_source(style: _Style, low: int, marker: int = 0) -> Slot:
    return _scalar(style, low, marker).joined(_constant(style, low, marker))


def _source(style: _Style, low: int) -> Slot:
    return _scalar_source(style, low).joined(_vgpr(low, marker=1 << low + 8))


def _aligned_sgprs(low: int, width: int, alignment: int) -> Slot:
    return Slot(bit_range(low, width), (Run(range(0, 128, alignment), 0, low),))


def _layout(
    name: str,
    size: int,
    prefix: tuple[int, int],
    opcode: Field,
    slots: dict[str, Slot],
    modifiers: dict[str, Field] | None = None,
    immediates: dict[str, Field] | None = None,
    takes_literal: bool = False,
) -> Layout:
    return Layout(name, size, prefix[0], (prefix[1],), opcode, slots, modifiers or {}, immediates or {}, takes_literal)


def _scalar_alu(style: _Style) -> list[Layout]:
    sdst, src0, src1 = _scalar(style, 16), _scalar_source(style, 0), _scalar_source(style, 8)
    literal = _one(LITERAL)
    simm16 = {"simm16": field(0, 16), "simm16:signed": signed_field(0, 16)}
    sop2_slots = {"sdst": sdst, "src0": src0, "src1": src1, "literal": literal}
    sopk_slots = {"sdst": sdst, "src0": sdst, "literal": literal}
    message, index_mode = {"imm": field(0, 8)}, {"imm": field(8, 4)}
    return [
        _layout("SOP2", 4, (0xC0000000, 0x80000000), field(23, 7), sop2_slots, {}, {}, True),
        _layout("SOPK", 4, (0xF0000000, 0xB0000000), field(23, 5), sopk_slots, {}, simm16, True),
        _layout("SOP1", 4, (0xFF800000, 0xBE800000), field(8, 8), {"sdst": sdst, "src0": src0}, {}, message, True),
        _layout("SOPC", 4, (0xFF800000, 0xBF000000), field(16, 7), {"src0": src0, "src1": src1}, {}, index_mode, True),
        _layout("SOPP", 4, (0xFF800000, 0xBF800000), field(16, 7), {}, {}, simm16),
    ]


def _short_vector_alu(style: _Style) -> list[Layout]:
    vcc = _one(VCC)
    vdst = {"vdst": _vgpr(17), "vdst:half": _half(17)}
    src0 = {"src0": _source(style, 0), "src0:half": _scalar_source(style, 0).joined(_half(0, 1 << 8))}
    src1 = {"src1": _vgpr(9), "src1:half": _half(9)}
    agprs = {"vdst:agpr": _vgpr(17, AGPR0), "src0:agpr": _vgpr(0, AGPR0, 1 << 8)}
    vop1_slots = vdst | src0 | agprs | {"sdst": _scalar(style, 17)}
    vop2_slots = vdst | src0 | src1 | {"sdst:carry": vcc, "src2": vcc, "literal": _one(LITERAL)}
    vopc_slots = src0 | src1 | {"sdst": vcc}
    halves = {"op_sel": scattered_field({0: 7, 1: 16, 3: 24})}
    return [
        _layout("VOP1", 4, (0xFE000000, 0x7E000000), field(9, 8), vop1_slots, halves, takes_literal=True),
        _layout("VOP2", 4, (0x80000000, 0x00000000), field(25, 6), vop2_slots, halves, takes_literal=True),
        _layout("VOPC", 4, (0xFE000000, 0x7C000000), field(17, 8), vopc_slots, halves, takes_literal=True),
    ]


def _long_vector_alu(style: _Style) -> list[Layout]:
    sources = {"src0": _source(style, 32), "src1": _source(style, 41), "src2": _source(style, 50)}
    vop3_slots = sources | {"vdst": _vgpr(0), "sdst": _scalar(style, 0), "sdst:carry": _scalar(style, 8)}
    common = {"neg": field(61, 3), "abs": field(8, 3), "clamp": field(15)}
    vop3_modifiers = common | {
        "sext": field(61, 3),
        "op_sel": field(11, 4),
        "omod": field(59, 2),
        "byte_sel:source": scattered_field({0: 12, 1: 11}),
        "byte_sel:result": field(13, 2),
        "bitop3": Field(((0x07, 61), (0x38, 5), (0xC0, 53))),
    }
    vop3p_slots = sources | {
        "vdst": _vgpr(0),
        "vdst:agpr": _vgpr(0, AGPR0),
        "src0:agpr": _vgpr(32, AGPR0, 1 << 40),
        "src2:agpr": _vgpr(50, AGPR0, 1 << 58).joined(_constant(style, 50)),
        "vdst:matrix": _either_file(0, 15),
        "src0:matrix": _either_file(32, 59, 1 << 40),
        "src1:matrix": _either_file(41, 60, 1 << 49),
        "src2:matrix": _either_file(50, 15, 1 << 58).joined(_constant(style, 50, spare=1 << 15)),
    }
    vop3p_modifiers = common | {
        "op_sel": field(11, 3),
        "op_sel_hi": Field(((0b011, 59), (0b100, 12)), default=0b111),
        "op_sel_hi:mix": Field(((0b011, 59), (0b100, 12))),
        "neg_lo": field(61, 3),
        "neg_hi": field(8, 3),
        "index_key": field(11, 2),
        "cbsz": field(8, 3),
        "abid": field(11, 4),
        "blgp": field(61, 3),
    }
    literal = style.has_vop3_literal
    return [
        _layout("VOP3", 8, (0xFC000000, style.vop3_prefix), field(16, 10), vop3_slots, vop3_modifiers, {}, literal),
        _layout("VOP3P", 8, style.vop3p_prefix, field(16, 7), vop3p_slots, vop3p_modifiers, {}, literal),
    ]


def _extended(
    base: Layout, suffix: str, markers: tuple[int, ...], slots: dict[str, Slot], modifiers: dict[str, Field]
) -> Layout:
    """`base` with a further dword, which holds the first source while that source's own field holds a marker."""
    extra = 8 * base.size
    source = extra - 32
    slots = base.slots | {"src0": _vgpr(extra), "src0:half": _vgpr(extra)} | slots
    if base.size == 4:
        slots["src0:half"] = _half(extra)
        modifiers = {"op_sel": scattered_field({0: extra + 7, 1: 16, 3: 24})} | modifiers
    matches = tuple(base.matches[0] | marker << source for marker in markers)
    mask = base.mask | bit_range(source, 9)
    name = f"{base.name}_{suffix}"
    return Layout(name, base.size + 4, mask, matches, base.opcode, slots, base.modifiers | modifiers, {}, False)


def _dpp(base: Layout) -> Layout:
    extra = 8 * base.size
    modifiers = {
        "dpp_ctrl": field(extra + 8, 9, DPP_IDENTITY),
        "row_mask": field(extra + 28, 4, 0xF),
        "bank_mask": field(extra + 24, 4, 0xF),
        "bound_ctrl": field(extra + 19),
        "fi": field(extra + 18),
    }
    if base.size == 4:
        negate = scattered_field({0: 52, 1: 54})
        modifiers |= {"neg": negate, "sext": negate, "abs": scattered_field({0: 53, 1: 55})}
    return _extended(base, "DPP", (_DPP,), {}, modifiers)


def _dpp8(base: Layout) -> Layout:
    extra = 8 * base.size
    modifiers = {"dpp8": field(extra + 8, 24, DPP8_IDENTITY), "fi": Field(((0b11, extra - 32),), bias=1)}
    return _extended(base, "DPP8", (_DPP8, _DPP8 + 1), {}, modifiers)


def _sdwa(style: _Style, base: Layout) -> Layout:
    slots = {
        "src0": _vgpr(32).joined(_scalar_source(style, 32, 1 << 55)),
        "src1": _vgpr(9).joined(_scalar_source(style, 9, 1 << 63)),
    }
    modifiers = {
        "sext": scattered_field({0: 51, 1: 59}),
        "neg": scattered_field({0: 52, 1: 60}),
        "abs": scattered_field({0: 53, 1: 61}),
        "src0_sel": field(48, 3, SDWA_DWORD),
        "src1_sel": field(56, 3, SDWA_DWORD),
    }
    if base.name == "VOPC":
        explicit = _scalar(style, 40, 1 << 47)
        slots["sdst"] = Slot(explicit.mask, explicit.runs + _one(VCC).runs)
    else:
        modifiers |= {
            "dst_sel": field(40, 3, SDWA_DWORD),
            "dst_unused": field(43, 2, SDWA_PRESERVE),
            "clamp": field(45),
            "omod": field(46, 2),
        }
    return _extended(base, "SDWA", (_SDWA,), slots, modifiers)


def _dual(style: _Style) -> list[Layout]:
    """The two halves of VOPD. Y's result lacks its lowest bit, which is the opposite of X's."""
    common = {"src2": _one(VCC), "literal": _one(LITERAL)}
    y_result = Slot(bit_range(49, 7), tuple(Run(range(VGPR0 + odd, AGPR0, 2), 0, 49) for odd in (0, 1)))
    x_slots = common | {"vdst": _vgpr(56), "src0": _source(style, 0), "src1": _vgpr(9)}
    y_slots = common | {"vdst": y_result, "src0": _source(style, 32), "src1": _vgpr(41)}
    prefix = (0xFC000000, 0xC8000000)
    return [
        _layout("VOPDX", 8, prefix, field(22, 4), x_slots, takes_literal=True),
        _layout("VOPDY", 8, prefix, field(17, 5), y_slots, takes_literal=True),
    ]


def _data(style: _Style, low: int, agpr_bit: int) -> Slot:
    return _either_file(low, agpr_bit) if style.has_agpr_memory_operands else _vgpr(low)


def _lds(style: _Style, opcode: Field, gds: dict[str, Field]) -> Layout:
    slots = {"vaddr": _vgpr(32), "vdata": _data(style, 40, 25), "vdata1": _data(style, 48, 25)}
    modifiers = {"offset": field(0, 16), "offset0": field(0, 8), "offset1": field(8, 8)} | gds
    return _layout("DS", 8, (0xFC000000, 0xD8000000), opcode, slots | {"vdst": _data(style, 56, 25)}, modifiers)


def _flat(base: Layout, segment: int, saddr: Slot, signed_offset: Field, scratch_vaddr: Slot) -> list[Layout]:
    """FLAT, and the two encodings that differ from it in the segment field, which starts at bit `segment`."""
    flat = base._replace(mask=base.mask | 3 << segment, slots=base.slots | {"saddr": saddr})
    signed = flat._replace(modifiers=flat.modifiers | {"offset": signed_offset})
    scratch_slots = flat.slots | {"vaddr": scratch_vaddr}
    return [
        flat,
        signed._replace(name="SCRATCH", matches=(base.matches[0] | 1 << segment,), slots=scratch_slots),
        signed._replace(name="GLOBAL", matches=(base.matches[0] | 2 << segment,)),
    ]


def _optional_scalar(style: _Style, low: int, absent: int) -> Slot:
    return _one(OFF, absent << low).joined(_scalar(style, low))


def _buffer_slots(style: _Style) -> dict[str, Slot]:
    data = _data(style, 40, 55)
    return {
        "vdst": data,
        "vdata": data,
        "vaddr": _vgpr(32).joined(_one(OFF)),
        "srsrc": _aligned_sgprs(48, 5, 4),
        "soffset": _scalar_source(style, 56),
    }


def _scalar_memory_slots(style: _Style, soffset: Slot) -> dict[str, Slot]:
    return {"sdst": _scalar(style, 6), "sdata": _scalar(style, 6), "sbase": _aligned_sgprs(0, 6, 2), "soffset": soffset}


def _bits(**positions: int) -> dict[str, Field]:
    return {name: field(position) for name, position in positions.items()}


def _gfx9_memory(
    style: _Style,
    flat_cache: dict[str, Field],
    mubuf_cache: dict[str, Field],
    mtbuf_cache: dict[str, Field],
    scratch_vaddr: Slot,
) -> list[Layout]:
    has_immediate, has_soffset = 1 << 17, 1 << 14
    soffset = _one(OFF, has_immediate).joined(_scalar(style, 57, has_immediate | has_soffset))
    smem = _layout(
        "SMEM", 8, (0xFC000000, 0xC0000000), field(18, 8), _scalar_memory_slots(style, soffset),
        {"offset": signed_field(32, 21), "glc": field(16)}, {"imm": field(6, 7)},
    )  # fmt: skip
    # With no immediate, the SGPR can take its place.
    smem_soffset = smem._replace(
        name="SMEM_SOFFSET",
        mask=smem.mask | has_immediate | has_soffset,
        slots=_scalar_memory_slots(style, _scalar(style, 32)),
        modifiers=_bits(glc=16),
    )
    flat_slots = {"vaddr": _vgpr(32), "vdata": _data(style, 40, 55), "vdst": _data(style, 56, 55)}
    flat = _layout("FLAT", 8, (0xFC000000, 0xDC000000), field(18, 7), flat_slots, {"offset": field(0, 12)} | flat_cache)
    addressing = {"offset": field(0, 12)} | _bits(offen=12, idxen=13)
    mubuf_modifiers = addressing | mubuf_cache | _bits(lds=16)
    mtbuf_modifiers = addressing | mtbuf_cache | {"format": field(19, 7, 1)}
    return [
        smem,
        smem_soffset,
        _lds(style, field(17, 8), _bits(gds=16)),
        *_flat(flat, 14, _optional_scalar(style, 48, 0x7F), signed_field(0, 13), scratch_vaddr),
        _layout("MUBUF", 8, (0xFC000000, 0xE0000000), field(18, 7), _buffer_slots(style), mubuf_modifiers),
        _layout("MTBUF", 8, (0xFC000000, 0xE8000000), field(15, 4), _buffer_slots(style), mtbuf_modifiers),
    ]


def _gfx11_memory(style: _Style) -> list[Layout]:
    smem_slots = _scalar_memory_slots(style, _optional_scalar(style, 57, 0x7C))
    smem_modifiers = {"offset": signed_field(32, 21)} | _bits(glc=14, dlc=13)
    flat_slots = {"vaddr": _vgpr(32), "vdata": _vgpr(40), "vdst": _vgpr(56)}
    flat_modifiers = {"offset": field(0, 12)} | _bits(glc=14, slc=15, dlc=13)
    flat = _layout("FLAT", 8, (0xFC000000, 0xDC000000), field(18, 7), flat_slots, flat_modifiers)
    scratch_vaddr = _vgpr(32, marker=1 << 55).joined(_one(OFF))
    mubuf_modifiers = {"offset": field(0, 12)} | _bits(offen=54, idxen=55, glc=14, slc=12, dlc=13)
    mtbuf_modifiers = mubuf_modifiers | {"format": field(19, 7, 1)}
    return [
        _layout("SMEM", 8, (0xFC000000, 0xF4000000), field(18, 8), smem_slots, smem_modifiers, {"imm": field(6, 7)}),
        _lds(style, field(18, 8), _bits(gds=17)),
        *_flat(flat, 16, _optional_scalar(style, 48, 0x7C), signed_field(0, 13), scratch_vaddr),
        _layout("MUBUF", 8, (0xFC000000, 0xE0000000), field(18, 8), _buffer_slots(style), mubuf_modifiers),
        _layout("MTBUF", 8, (0xFC000000, 0xE8000000), field(15, 4), _buffer_slots(style), mtbuf_modifiers),
    ]


def _gfx12_memory(style: _Style) -> list[Layout]:
    smem_slots = _scalar_memory_slots(style, _optional_scalar(style, 57, 0x7C))
    smem_modifiers = {"offset": signed_field(32, 24), "th": field(23, 2), "scope": field(21, 2)}
    cache = {"th": field(52, 3), "scope": field(50, 2)}
    flat_slots = {"vaddr": _vgpr(64), "vdata": _vgpr(55), "vdst": _vgpr(32)}
    offset = signed_field(72, 24)
    flat = _layout("FLAT", 12, (0xFC000000, 0xEC000000), field(14, 8), flat_slots, {"offset": offset} | cache)
    scratch_vaddr = _vgpr(64, marker=1 << 49).joined(_one(OFF))
    buffer_slots = {
        "vdst": _vgpr(32),
        "vdata": _vgpr(32),
        "vaddr": _vgpr(64).joined(_one(OFF)),
        "srsrc": _aligned_sgprs(43, 5, 4),
        "soffset": _scalar(style, 0),
    }
    mubuf_modifiers = {"offset": field(72, 23)} | _bits(offen=62, idxen=63) | cache
    mtbuf_modifiers = mubuf_modifiers | {"format": field(55, 7, 1)}
    return [
        _layout("SMEM", 8, (0xFC000000, 0xF4000000), field(13, 6), smem_slots, smem_modifiers, {"imm": field(6, 5)}),
        _lds(style, field(18, 8), {}),
        *_flat(flat, 24, _optional_scalar(style, 0, 0x7C), offset, scratch_vaddr),
        # The manual calls both VBUFFER; the typed ones are a corner of its opcode space.
        _layout("MUBUF", 12, (0xFC000000, 0xC4000000), field(14, 8), buffer_slots, mubuf_modifiers),
        _layout("MTBUF", 12, (0xFC3C0000, 0xC4200000), field(14, 4), buffer_slots, mtbuf_modifiers),
    ]


def _gfx9(architecture: str) -> list[Layout]:
    special_sources = (range(SHARED_BASE, INLINE_HALF), range(VCCZ, SCC + 1))
    style = _Style(124, None, special_sources, 0xD0000000, (0xFF800000, 0xD3800000), False, architecture != "gfx9")
    if architecture == "gfx942":
        memory = _gfx9_memory(
            style,
            _bits(sc0=16, nt=17, sc1=25),
            _bits(sc0=14, nt=17, sc1=15),
            _bits(sc0=14, nt=54, sc1=53),
            _vgpr(32, marker=1 << 13).joined(_one(OFF)),
        )
    else:
        memory = _gfx9_memory(
            style,
            _bits(glc=16, slc=17, scc=25, lds=13),
            _bits(glc=14, slc=17, scc=15),
            _bits(glc=14, slc=54, scc=53),
            _vgpr(32).joined(_one(OFF)),
        )
    short = _short_vector_alu(style)
    extensions = [*map(_dpp, short), *(_sdwa(style, base) for base in short)]
    return [*_scalar_alu(style), *short, *_long_vector_alu(style), *extensions, *memory]


def _gfx11(architecture: str) -> list[Layout]:
    special_sources = (range(SHARED_BASE, PRIVATE_LIMIT + 1), range(SCC, SCC + 1))
    style = _Style(125, 124, special_sources, 0xD4000000, (0xFF000000, 0xCC000000), True)
    vector = _short_vector_alu(style) + _long_vector_alu(style)
    memory = _gfx11_memory(style) if architecture == "gfx11" else _gfx12_memory(style)
    return [*_scalar_alu(style), *vector, *map(_dpp, vector), *map(_dpp8, vector), *_dual(style), *memory]


_ARCHITECTURES: Final = {"gfx9": _gfx9, "gfx90a": _gfx9, "gfx942": _gfx9, "gfx11": _gfx11, "gfx12": _gfx11}


@cache
def layouts_of(architecture: str) -> dict[str, Layout]:
    return {layout.name: layout for layout in _ARCHITECTURES[architecture](architecture)}
