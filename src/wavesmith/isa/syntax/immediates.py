"""Immediates that are written by their parts: wait counts, ALU delays, hardware registers and messages."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from typing import Final

from wavesmith.isa.fields import Field, field
from wavesmith.isa.opcode import BRANCHES, Opcode
from wavesmith.isa.syntax.expressions import parse_bounded
from wavesmith.isa.syntax.scanner import END, Scanner

_GFX9_COUNTERS: Final = {"vmcnt": Field(((0x0F, 0), (0x30, 10))), "expcnt": field(4, 3), "lgkmcnt": field(8, 4)}
_GFX11_COUNTERS: Final = {"vmcnt": field(10, 6), "expcnt": field(0, 3), "lgkmcnt": field(4, 6)}
_DEPENDENCY_COUNTERS: Final = {
    "depctr_hold_cnt": field(7),
    "depctr_sa_sdst": field(0),
    "depctr_va_vdst": field(12, 4),
    "depctr_va_sdst": field(9, 3),
    "depctr_va_ssrc": field(8),
    "depctr_va_vcc": field(1),
    "depctr_vm_vsrc": field(2, 3),
}

_DELAYS: Final = (
    "NO_DEP", "VALU_DEP_1", "VALU_DEP_2", "VALU_DEP_3", "VALU_DEP_4", "TRANS32_DEP_1", "TRANS32_DEP_2", "TRANS32_DEP_3",
    "FMA_ACCUM_CYCLE_1", "SALU_CYCLE_1", "SALU_CYCLE_2", "SALU_CYCLE_3",
)  # fmt: skip
_DELAY_PARTS: Final = {
    "instid0": (field(0, 4), _DELAYS),
    "instskip": (field(4, 3), ("SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4")),
    "instid1": (field(7, 4), _DELAYS),
}

_COMMON_REGISTERS: Final = {"MODE": 1, "STATUS": 2, "GPR_ALLOC": 5, "LDS_ALLOC": 6, "IB_STS": 7}
_GFX9_REGISTERS: Final = _COMMON_REGISTERS | {
    "TRAPSTS": 3, "HW_ID": 4, "SH_MEM_BASES": 15, "TBA_LO": 16, "TBA_HI": 17, "TMA_LO": 18, "TMA_HI": 19,
}  # fmt: skip
# Of two names for one register, the later is printed.
_HARDWARE_REGISTERS: Final = {
    "gfx9": _GFX9_REGISTERS,
    "gfx90a": _GFX9_REGISTERS,
    "gfx942": _GFX9_REGISTERS | {
        "XCC_ID": 20, "SQ_PERF_SNAPSHOT_DATA": 21, "SQ_PERF_SNAPSHOT_DATA1": 22, "SQ_PERF_SNAPSHOT_PC_LO": 23,
        "SQ_PERF_SNAPSHOT_PC_HI": 24,
    },
    "gfx11": _COMMON_REGISTERS | {
        "TRAPSTS": 3, "SH_MEM_BASES": 15, "PERF_SNAPSHOT_PC_LO": 18, "PERF_SNAPSHOT_PC_HI": 19, "FLAT_SCR_LO": 20,
        "FLAT_SCR_HI": 21, "HW_ID1": 23, "HW_ID2": 24, "PERF_SNAPSHOT_DATA": 27, "SHADER_CYCLES": 29,
    },
    "gfx12": {
        prefix + name: number
        for name, number in {
            "MODE": 1, "STATUS": 2, "STATE_PRIV": 4, "GPR_ALLOC": 5, "LDS_ALLOC": 6, "EXCP_FLAG_PRIV": 17,
            "EXCP_FLAG_USER": 18, "TRAP_CTRL": 19, "SCRATCH_BASE_LO": 20, "SCRATCH_BASE_HI": 21, "HW_ID1": 23,
            "HW_ID2": 24, "SCHED_MODE": 26, "DVGPR_ALLOC_LO": 31, "DVGPR_ALLOC_HI": 32,
        }.items()
        for prefix in ("", "WAVE_")
    } | {
        "IB_STS": 7, "PERF_SNAPSHOT_DATA": 10, "PERF_SNAPSHOT_PC_LO": 11, "PERF_SNAPSHOT_PC_HI": 12,
        "PERF_SNAPSHOT_DATA1": 15, "PERF_SNAPSHOT_DATA2": 16, "SHADER_CYCLES_LO": 29, "SHADER_CYCLES_HI": 30,
    },
}  # fmt: skip

_GFX9_MESSAGES: Final = {
    "INTERRUPT": 1, "GS": 2, "GS_DONE": 3, "SAVEWAVE": 4, "STALL_WAVE_GEN": 5, "HALT_WAVES": 6, "ORDERED_PS_DONE": 7,
    "EARLY_PRIM_DEALLOC": 8, "GS_ALLOC_REQ": 9, "GET_DOORBELL": 10, "SYSMSG": 15,
}  # fmt: skip
_RDNA_MESSAGES: Final = {
    "INTERRUPT": 1, "HS_TESSFACTOR": 2, "DEALLOC_VGPRS": 3, "GS_ALLOC_REQ": 9, "RTN_GET_DOORBELL": 128,
    "RTN_GET_DDID": 129, "RTN_GET_TMA": 130, "RTN_GET_REALTIME": 131, "RTN_SAVE_WAVE": 132, "RTN_GET_TBA": 133,
    "RTN_GET_TBA_TO_PC": 134,
}  # fmt: skip
_MESSAGES: Final = {
    "gfx11": _RDNA_MESSAGES | {"STALL_WAVE_GEN": 5, "HALT_WAVES": 6},
    "gfx12": _RDNA_MESSAGES | {"RTN_GET_SE_AID_ID": 135},
}
_MESSAGES_WITH_OPERATIONS: Final = ("MSG_GS", "MSG_GS_DONE", "MSG_SYSMSG")
_MESSAGE_OPERATIONS: Final = {
    "GS_OP_NOP": 0, "GS_OP_CUT": 1, "GS_OP_EMIT": 2, "GS_OP_EMIT_CUT": 3,
    "SYSMSG_OP_ECC_ERR_INTERRUPT": 1, "SYSMSG_OP_REG_RD": 2, "SYSMSG_OP_TTRACE_PC": 4,
}  # fmt: skip
MICROCODE_VERSIONS: Final = {
    f"UC_VERSION_{name}": bits
    for name, bits in {
        "GFX7": 0, "GFX10": 4, "GFX11": 6, "GFX12": 9, "W64_BIT": 0x2000, "W32_BIT": 0x4000, "MDP_BIT": 0x8000,
    }.items()
}  # fmt: skip
_INDEXED_OPERANDS: Final = {"SRC0": 1, "SRC1": 2, "SRC2": 4, "DST": 8}
_HEXADECIMAL: Final = ("s_clause", "s_wait", "s_round_mode", "s_set_inst", "s_ttrace")


@cache
def _hardware_registers(architecture: str) -> dict[str, int]:
    return {f"HW_REG_{name}": number for name, number in _HARDWARE_REGISTERS[architecture].items()}


@cache
def _messages(architecture: str) -> dict[str, int]:
    return {f"MSG_{name}": number for name, number in _MESSAGES.get(architecture, _GFX9_MESSAGES).items()}


def _counters(operation: str, architecture: str) -> dict[str, Field]:
    if operation == "s_waitcnt_depctr":
        return _DEPENDENCY_COUNTERS
    return _GFX11_COUNTERS if architecture in ("gfx11", "gfx12") else _GFX9_COUNTERS


def format_immediate(opcode: Opcode, value: int, architecture: str) -> str:
    operation = opcode.operation
    bits = value & 0xFFFF
    text = None
    if operation in ("s_waitcnt", "s_waitcnt_depctr"):
        text = _format_counters(bits, _counters(operation, architecture))
    elif operation == "s_delay_alu":
        text = _format_delay(bits)
    elif operation.startswith(("s_getreg", "s_setreg")):
        name = _name_of(bits & 63, _hardware_registers(architecture)) or bits & 63
        text = f"hwreg({name})" if bits >> 6 == 31 << 5 else f"hwreg({name}, {bits >> 6 & 31}, {(bits >> 11) + 1})"
    elif operation.startswith("s_sendmsg"):
        message = _name_of(bits, _messages(architecture))
        text = f"sendmsg({message})" if message and message not in _MESSAGES_WITH_OPERATIONS else None
    elif operation.startswith("s_set_gpr_idx") and bits < 16:
        text = f"gpr_idx({','.join(name for name, bit in _INDEXED_OPERANDS.items() if bits & bit)})"
    elif opcode.flags & BRANCHES or (
        bits <= 64 and "SOPK" not in opcode.encodings and not operation.startswith(_HEXADECIMAL)
    ):
        text = str(bits)
    elif operation == "s_barrier_wait" and bits == 0xFFFF:
        text = "-1"
    return text or hex(bits)


def _name_of(number: int, names: dict[str, int]) -> str | None:
    return next((name for name in reversed(names) if names[name] == number), None)


def _format_counters(bits: int, counters: dict[str, Field]) -> str | None:
    if bits & ~sum(counter.mask for counter in counters.values()):
        return None
    waits = {name: counter for name, counter in counters.items() if ~bits & counter.mask}
    return " ".join(f"{name}({counter.unpack(bits)})" for name, counter in (waits or counters).items())


def _format_delay(bits: int) -> str | None:
    if bits >> 11 or any(part.unpack(bits) >= len(names) for part, names in _DELAY_PARTS.values()):
        return None
    parts = (f"{name}({names[part.unpack(bits)]})" for name, (part, names) in _DELAY_PARTS.items() if bits & part.mask)
    return " | ".join(parts) or "0"


def parse_symbolic_immediate(
    scanner: Scanner, operation: str, architecture: str, symbols: Mapping[str, int]
) -> int | None:
    """None, with nothing taken, unless the immediate is written by its parts."""
    if scanner.peek() != "(" or not scanner.token[:1].isalpha():
        return None
    if operation in ("s_waitcnt", "s_waitcnt_depctr"):
        return _parse_counters(scanner, _counters(operation, architecture), symbols)
    if operation == "s_delay_alu":
        return _parse_delay(scanner)
    if operation.startswith(("s_getreg", "s_setreg")) and scanner.accept("hwreg"):
        return _parse_hardware_register(scanner, architecture, symbols)
    if operation.startswith("s_sendmsg") and scanner.accept("sendmsg"):
        return _parse_message(scanner, architecture, symbols)
    if operation.startswith("s_set_gpr_idx") and scanner.accept("gpr_idx"):
        scanner.expect("(")
        mode = 0
        while not scanner.accept(")"):
            mode |= scanner.choose(_INDEXED_OPERANDS, "SRC0, SRC1, SRC2 or DST")
            scanner.accept(",")
        return mode
    return None


def _parse_counters(scanner: Scanner, counters: dict[str, Field], symbols: Mapping[str, int]) -> int:
    bits = sum(counter.mask for counter in counters.values())
    while scanner.token != END:
        name = scanner.token.removesuffix("_sat")
        if name not in counters:
            raise scanner.unexpected(f"one of {', '.join(counters)}")
        counter = counters[name]
        limit = 1 << 62 if scanner.take() != name else counter.value_mask
        scanner.expect("(")
        count = min(parse_bounded(scanner, symbols, 0, limit, name), counter.value_mask)
        scanner.expect(")")
        bits = bits & ~counter.mask | counter.pack(count)
        if (scanner.accept("&") or scanner.accept(",")) and scanner.token == END:
            raise scanner.unexpected("a counter")
    return bits


def _parse_delay(scanner: Scanner) -> int:
    bits = 0
    while True:
        if scanner.token not in _DELAY_PARTS:
            raise scanner.unexpected("instid0, instskip or instid1")
        part, names = _DELAY_PARTS[scanner.take()]
        scanner.expect("(")
        bits |= part.pack(
            scanner.choose({name: value for value, name in enumerate(names)}, f"a name such as {names[1]}")
        )
        scanner.expect(")")
        if not scanner.accept("|"):
            return bits


def _parse_name_or_number(
    scanner: Scanner, names: dict[str, int], symbols: Mapping[str, int], high: int, what: str
) -> int:
    if scanner.token.isidentifier() and scanner.token not in symbols:
        return scanner.choose(names, f"{what} of this processor")
    return parse_bounded(scanner, symbols, 0, high, what)


def _parse_hardware_register(scanner: Scanner, architecture: str, symbols: Mapping[str, int]) -> int:
    scanner.expect("(")
    number = _parse_name_or_number(scanner, _hardware_registers(architecture), symbols, 63, "a hardware register")
    offset, size = 0, 32
    if scanner.accept(","):
        offset = parse_bounded(scanner, symbols, 0, 31, "the bit offset")
        scanner.expect(",")
        size = parse_bounded(scanner, symbols, 1, 32, "the bit count")
    scanner.expect(")")
    return number | offset << 6 | size - 1 << 11


def _parse_message(scanner: Scanner, architecture: str, symbols: Mapping[str, int]) -> int:
    scanner.expect("(")
    highest = 255 if architecture in _MESSAGES else 15
    bits = _parse_name_or_number(scanner, _messages(architecture), symbols, highest, "a message")
    if scanner.accept(","):
        bits |= _parse_name_or_number(scanner, _MESSAGE_OPERATIONS, symbols, 7, "a message's operation") << 4
        if scanner.accept(","):
            bits |= parse_bounded(scanner, symbols, 0, 3, "the stream") << 8
    scanner.expect(")")
    return bits
