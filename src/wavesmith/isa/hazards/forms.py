"""The errata that one instruction shows by itself. Nothing inserted cures them, so the compiler never makes these."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple

from wavesmith.isa import errata, kind
from wavesmith.isa.dpp import REVERSED_SHIFTS, REVERSED_SUBTRACTIONS
from wavesmith.isa.errata import Erratum
from wavesmith.isa.footprint import register_masks
from wavesmith.isa.hazards.watch import FAULTY_BRANCH_DISTANCE, Cure, Violation
from wavesmith.isa.images import address_registers
from wavesmith.isa.instruction import DualInstruction
from wavesmith.isa.opcode import LANE_MASK, LOADS
from wavesmith.isa.operands import VGPR0, is_inline_constant
from wavesmith.isa.processors import Target
from wavesmith.isa.semantics import WIDE_MULTIPLY_ADDS
from wavesmith.isa.traits import VGPRS, Traits

LONGEST_CLAUSE: Final = 32
_CLAUSE_LENGTH: Final = 0x3F  # In s_clause, which counts from 0.
_MOST_SCATTERED_ADDRESSES: Final = 5
_PACKED_FLOATS: Final = ("v_pk_add_f32", "v_pk_mul_f32", "v_pk_fma_f32")
_FP8_WIDENINGS: Final = ("v_cvt_f32_fp8", "v_cvt_f32_bf8", "v_cvt_pk_f32_fp8", "v_cvt_pk_f32_bf8")


class Setting(NamedTuple):
    """What is known of the wave that runs an instruction."""

    target: Target
    vgprs: int = 0  # How many it owns; 0 if that is not known.
    present: int = 0  # The kinds that are known to occur in its code.


class _Form(NamedTuple):
    erratum: Erratum
    kinds: int
    matches: Callable[[Traits, Setting], bool]


def _operation(traits: Traits) -> str:
    return traits.instruction.opcode.operation


def _offset(traits: Traits, unit: str) -> int:
    return traits.instruction.modifiers.get("offset", 0) if traits.instruction.opcode.unit == unit else 0


def _overwrites_a_factor(traits: Traits) -> bool:
    return bool(traits.writes & VGPRS & (traits.operand("src0") | traits.operand("src1")))


def _overwrites_second_half(traits: Traits, _: Setting) -> bool:
    pair = traits.instruction
    return isinstance(pair, DualInstruction) and bool((register_masks(pair.y, 32)[0] >> pair.x.operands[0]) & 1)


def _overwrites_scalar_source(traits: Traits, setting: Setting) -> bool:
    operands = traits.instruction.opcode.operands
    data = masks = 0
    for operand in operands:
        if operand.is_result and operand.dwords == LANE_MASK:
            masks |= traits.operand(operand.name)
        elif not operand.is_result and operand.dwords != LANE_MASK:
            data |= traits.operand(operand.name)
    return setting.target.wave_size == 64 and bool(masks & -masks & data)


def may_store_part_of_a_dword(traits: Traits) -> bool:
    operation = _operation(traits)
    is_narrow = bool(traits.kinds & kind.IMAGE) or "_format_" in operation or operation.endswith(("_b8", "_b16"))
    return is_narrow and bool(traits.kinds & kind.STORE) and not traits.instruction.opcode.flags & LOADS


_FORMS: Final = (
    _Form(errata.DPP_REVERSED_SUBTRACTION, kind.DPP, lambda t, _: _operation(t) in REVERSED_SUBTRACTIONS),
    _Form(errata.DPP_REVERSED_SHIFT, kind.DPP, lambda t, _: _operation(t) in REVERSED_SHIFTS),
    _Form(errata.VOPD_OVERWRITTEN_SOURCE, kind.VALU, _overwrites_second_half),
    _Form(
        errata.SHIFT_COUNT_IN_LAST_VGPR, kind.SHIFT_64,
        lambda t, wave: wave.vgprs > 0 and t.instruction.operands[1] == VGPR0 + wave.vgprs - 1,
    ),
    _Form(
        errata.MAD64_FORWARDING, kind.VALU,
        lambda t, _: _operation(t) in WIDE_MULTIPLY_ADDS and _overwrites_a_factor(t),
    ),
    _Form(errata.WAVE64_MASK_OVER_SOURCE, kind.VALU_WRITES_SCALAR, _overwrites_scalar_source),
    _Form(
        errata.SCALAR_TRANSCENDENTAL_CONSTANT, kind.VALU_WRITES_SCALAR,
        lambda t, _: _operation(t).startswith("v_s_") and _operation(t).endswith("_f16")
        and is_inline_constant(t.instruction.operands[1]),
    ),
    _Form(
        errata.PACKED_FLOATS_BESIDE_MATRICES, kind.VALU,
        lambda t, wave: bool(wave.present & kind.MFMA) and _operation(t) in _PACKED_FLOATS,
    ),
    _Form(
        errata.PACKED_FLOAT_HIGH_HALF, kind.VALU,
        lambda t, _: _operation(t) in _PACKED_FLOATS and bool(t.instruction.modifiers.get("op_sel")),
    ),
    _Form(
        errata.FP6_RESULT_OVER_SOURCE, kind.VALU, lambda t, _: "_2xpk16_" in _operation(t) and bool(t.reads & t.writes),
    ),
    _Form(
        errata.FP8_WIDENING_ENCODING, kind.VALU,
        lambda t, _: t.instruction.encoding == "VOP1" and _operation(t) in _FP8_WIDENINGS,
    ),
    _Form(
        errata.NARROW_STORE, kind.BUFFER,
        lambda t, _: may_store_part_of_a_dword(t) and not t.instruction.modifiers.get("glc")
    ),
    _Form(errata.FLAT_OFFSET, kind.VECTOR_MEMORY, lambda t, _: _offset(t, "flat") != 0),
    _Form(
        errata.NEGATIVE_SCRATCH_OFFSET, kind.VECTOR_MEMORY,
        lambda t, _: _offset(t, "scratch") < 0 and bool(t.operand("saddr"))
    ),
    _Form(
        errata.UNALIGNED_NEGATIVE_SCRATCH_OFFSET, kind.VECTOR_MEMORY,
        lambda t, _: min(_offset(t, "scratch"), 0) % 4 != 0 and bool(t.operand("vaddr")),
    ),
    _Form(
        errata.SCATTERED_ADDRESSES, kind.IMAGE,
        lambda t, _: t.instruction.encoding != "MIMG"
        and len(address_registers(t.instruction)) > _MOST_SCATTERED_ADDRESSES,
    ),
    _Form(
        errata.NARROW_SCALAR_BUFFER_LOAD, kind.SCALAR_MEMORY,
        lambda t, _: _operation(t).startswith(("s_buffer_load_u", "s_buffer_load_i")),
    ),
    _Form(
        errata.LONG_CLAUSE, kind.ANY,
        lambda t, _: _operation(t) == "s_clause" and t.instruction.operands[0] & _CLAUSE_LENGTH >= LONGEST_CLAUSE,
    ),
    _Form(errata.BRANCH_OF_63_DWORDS, kind.BRANCH, lambda t, _: t.instruction.operands[-1] == FAULTY_BRANCH_DISTANCE),
    _Form(errata.INSTRUCTION_PREFETCH, kind.ANY, lambda t, _: t.instruction.opcode.name == "s_inst_prefetch"),
)  # fmt: skip
FORM_ERRATA: Final = tuple([form.erratum for form in _FORMS])


class FaultyForms:
    """The forms that one wave must not run."""

    def __init__(self, setting: Setting, with_precautions: bool = False) -> None:
        self._setting = setting
        self._forms = [form for form in _FORMS if form.erratum.applies(setting.target.processor, with_precautions)]

    def check(self, traits: Traits) -> Violation | None:
        for erratum, kinds, matches in self._forms:
            if traits.kinds & kinds and matches(traits, self._setting):
                return Violation(erratum.trigger, None, Cure.OTHER_CODE, 0, erratum)
        return None
