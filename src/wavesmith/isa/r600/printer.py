"""Instructions as text, close to llc's listings. What those leave out follows the operands, in capitals."""

from __future__ import annotations

from struct import pack, unpack
from typing import Final

from wavesmith.isa.r600 import operands, program
from wavesmith.isa.r600.operands import CHANNELS, GPRS, KCACHE, KCACHE_END, KCACHE_LINE, KCACHE_WINDOW, Source

_LLVM_NAMES: Final = {
    "ASHR_INT": "ASHR", "LSHR_INT": "LSHR", "LSHL_INT": "LSHL", "MULHI_UINT": "MULHI",
    "LOOP_END": "END_LOOP", "LOOP_CONTINUE": "CONTINUE", "END": "CF_END",
}  # fmt: skip
SPECIAL_SOURCES: Final = {
    operands.QUEUE_A: "OQA", operands.QUEUE_B: "OQB", operands.QUEUE_A_POP: "OQAP", operands.QUEUE_B_POP: "OQBP",
    operands.HW_WAVE_ID: "HW_WAVE_ID", operands.SE_ID: "SE_ID", operands.ZERO: "0.0", operands.ONE: "1.0",
    operands.ONE_INT: "1", operands.MINUS_ONE_INT: "-1", operands.HALF: "0.5", operands.LITERAL: "literal",
    operands.PV: "PV", operands.PS: "PS",
}  # fmt: skip
_SCALES: Final = ("", " * 2.0", " * 4.0", " / 2.0")
_PREDICATES: Final = ("", "", "Pred_sel_zero", "Pred_sel_one")
_SWIZZLES: Final = ("", "BS:VEC_021/SCL_122", "BS:VEC_120/SCL_212", "BS:VEC_102/SCL_221", "BS:VEC_201", "BS:VEC_210")
_EXPORT_KINDS: Final = ("PIXEL", "POS", "PARAM", "UNKNOWN")
_FORMAT_BYTES: Final = {number: size for size, number in program.DATA_FORMATS.items()}
_SELECTS: Final = "XYZW01?_"


def format_instruction(instruction: program.Control | program.Fetch | program.Alu) -> str:
    if isinstance(instruction, program.Control):
        return format_control(instruction)
    return format_alu(instruction) if isinstance(instruction, program.Alu) else format_fetch(instruction)


def format_alu(alu: program.Alu, is_last: bool = False) -> str:
    """Print an ALU instruction, with a star if it is the last of its bundle."""
    opcode = alu.opcode
    parts = [_source(source) for source in alu.sources[: opcode.sources]]
    if opcode.form != "lds" and opcode.sources:
        updates = "ExecMask," * alu.update_mask + "Pred," * alu.update_predicate
        result = f"{_gpr(alu.gpr, alu.relative)}.{CHANNELS[alu.channel]}{' (MASKED)' * (not alu.write)}"
        parts.insert(0, updates + result + _SCALES[alu.scale])
    elif opcode.results:
        parts.insert(0, "OQAP")
    return _join(
        _LLVM_NAMES.get(opcode.name, opcode.name) + "_SAT" * alu.clamp,
        "*" * is_last,
        ", ".join(parts),
        _PREDICATES[alu.predicate],
        _SWIZZLES[alu.bank_swizzle] if alu.bank_swizzle < len(_SWIZZLES) else f"BS:{alu.bank_swizzle}",
        _setting("OFFSET", alu.lds_offset),
    )


def format_literals(literals: list[int]) -> str:
    """Print literals as integers and as floats."""
    both = (unpack("<if", pack("<II", bits, bits)) for bits in literals)
    return ", ".join(f"{integer}({real:e})" for integer, real in both)


def format_fetch(fetch: program.Fetch) -> str:
    result = _swizzle(fetch.swizzle) if isinstance(fetch, program.TextureFetch) else _swizzle(fetch.swizzle).rstrip("_")
    operands = f"T{fetch.gpr}.{result or '_'}, T{fetch.source_gpr}."
    whole_quad = "WHOLE_QUAD" * fetch.whole_quad
    if isinstance(fetch, program.TextureFetch):
        types = "".join("UN"[is_normalized] for is_normalized in fetch.normalized)
        return _join(
            f"TEX_{fetch.operation} {operands}{_swizzle(fetch.source_swizzle)}",
            f"RID:{fetch.resource} SID:{fetch.sampler} CT:{types}",
            f"OFFSETS:{','.join(map(str, fetch.texel_offsets))}" * any(fetch.texel_offsets),
            _setting("LOD_BIAS", fetch.lod_bias), _setting("MOD", fetch.modifier), whole_quad,
        )  # fmt: skip
    if isinstance(fetch, program.ScratchFetch):
        place = f"{operands}{CHANNELS[fetch.source_channel]}, {fetch.base}"
        return _join("SCRATCH_READ", place, "INDEXED" * fetch.is_indexed, f"SIZE:{fetch.array_size}", whole_quad)
    assert isinstance(fetch, program.VertexFetch)
    is_plain = fetch.data_format in _FORMAT_BYTES and fetch.number_format == program.INTEGER_FORMAT
    return _join(
        f"VTX_READ_{8 * _FORMAT_BYTES[fetch.data_format]}" if is_plain else "VTX_READ",
        f"{operands}{CHANNELS[fetch.source_channel]}, {fetch.displacement}, #{fetch.buffer}",
        f"FORMAT:{fetch.data_format},{fetch.number_format}" * (not is_plain),
        "BUFFER_FORMAT" * fetch.uses_buffer_format, "SIGNED" * fetch.is_signed, whole_quad,
    )  # fmt: skip


def format_control(control: program.Control) -> str:
    """Print a control-flow instruction. As in the encoding, addresses count words and lengths are one short."""
    name, ends = _LLVM_NAMES.get(control.operation, control.operation), control.end_of_program
    if isinstance(control, program.AluClause):
        address = control.bundles[0].instructions[0].offset // 8
        locks = ", ".join(f"KC{window}[{_lock(lock)}]" for window, lock in enumerate(control.locks))
        text = f"{name} {sum(bundle.words for bundle in control.bundles) - 1}, @{address}, {locks}"
    elif isinstance(control, program.FetchClause):
        text = f"{name} {len(control.fetches) - 1} @{control.fetches[0].offset // 8}"
    elif isinstance(control, program.Export):
        place = f"{_EXPORT_KINDS[control.kind]}:{control.base}"
        text = _join(f"{name} T{control.gpr}.{_swizzle(control.swizzle)}", place, _setting("BURST", control.burst))
    elif isinstance(control, program.BufferWrite):
        text = _buffer_write(control)
    elif name == "NOP" and ends:
        text, ends = "CF_END", False
    else:
        assert isinstance(control, program.Flow)
        has_target = control.target or name not in ("NOP", "CF_END", "CALL_FS", "WAIT_ACK")
        text = _join(name, f"@{control.target}" * bool(has_target), _setting("POP", control.pop_count))
    return _join(
        text, ("MARK" if isinstance(control, program.BufferWrite) else "WHOLE_QUAD") * control.whole_quad,
        "VALID_PIXELS" * control.valid_pixels, "NO_BARRIER" * (not control.barrier), "END_OF_PROGRAM" * ends,
    )  # fmt: skip


def _buffer_write(write: program.BufferWrite) -> str:
    channels = "".join(name for bit, name in enumerate(CHANNELS) if (write.mask >> bit) & 1)
    operands = f"T{write.gpr}.{channels}" + f", T{write.index_gpr}.X" * write.is_indexed
    if isinstance(write, program.RatWrite):
        text = _join(write.operation, write.function, operands, _setting("RAT", write.rat))
    else:
        assert isinstance(write, program.MemoryWrite)
        text = f"{write.operation} {operands} BASE:{write.base}"
    settings = (("SIZE", write.array_size), ("ELEMENT", write.element_size), ("BURST", write.burst))
    return _join(text, *(_setting(*setting) for setting in settings), "ACK" * write.wants_ack)


def _source(source: Source) -> str:
    select, channel = source.select, CHANNELS[source.channel]
    if select < GPRS:
        text = f"{_gpr(select, source.relative)}.{channel}"
    elif select < KCACHE_END:
        text = "KC{}[{}].{}".format(*divmod(select - KCACHE, KCACHE_WINDOW), channel)
    else:
        suffix = {operands.LITERAL: f".{channel.lower()}", operands.PV: f".{channel}"}.get(select, "")
        text = SPECIAL_SOURCES.get(select, f"SOURCE_{select}") + suffix
    return "-" * source.negate + (f"|{text}|" if source.absolute else text)


def _gpr(number: int, is_relative: bool) -> str:
    return f"T({number} + AR.x)" if is_relative else f"T{number}"


def _lock(lock: program.Lock) -> str:
    return f"CB{lock.bank}:{lock.line * KCACHE_LINE}-{(lock.line + lock.lines) * KCACHE_LINE}" if lock.lines else ""


def _swizzle(swizzle: program.Swizzle) -> str:
    return "".join(_SELECTS[select] for select in swizzle)


def _setting(name: str, value: int) -> str:
    return f"{name}:{value}" if value else ""


def _join(*parts: str) -> str:
    return " ".join(filter(None, parts))
