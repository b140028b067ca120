"""The opcodes of each chip, under the names in AMD's manuals.

Left out are doubles, the GDS, interpolation, exception flags, the operations that chain one slot's result into the
next, and those that count predicates in a register. No compiler for this family's LLVM IR makes them.
"""

from __future__ import annotations

from functools import cache
from typing import Final, NamedTuple

from wavesmith.isa.r600.processors import Chip

# Sets of slots. Bit 4 is the transcendental unit.
VECTOR: Final = 0b01111
TRANS: Final = 0b10000
ANY: Final = VECTOR | TRANS
FIRST: Final = 0b00001

LDS_INDEXED: Final = 17  # The three-source opcode that all LDS operations share.


class AluOpcode(NamedTuple):
    name: str
    number: int
    sources: int
    slots: int  # Those that it may use.
    form: str  # op2; op3, which has no absolute values, output scale or write mask; or lds.
    span: int = 1  # It must stand in this many slots from x on: a reduction's four, or Cayman's copies.
    results: int = 0  # The LDS queues that it adds to.
    is_reduction: bool = False
    sets_predicate: bool = False
    kills: bool = False


class Opcodes(NamedTuple):
    alu: dict[str, AluOpcode]
    flow: dict[str, int]  # Of `Flow` and `FetchClause`.
    alu_clauses: dict[str, int]
    exports: dict[str, int]  # Of `Export`, `MemoryWrite` and `RatWrite`.
    rat: dict[str, int]
    texture: dict[str, int]


# A row is the first one's number, the number of sources, the slots, and names that are numbered in turn.
_Rows = tuple[tuple[int, int, int, str], ...]

_COMMON: Final[_Rows] = (
    (0, 2, ANY, "ADD MUL MUL_IEEE MAX MIN MAX_DX10 MIN_DX10"),
    (8, 2, ANY, "SETE SETGT SETGE SETNE SETE_DX10 SETGT_DX10 SETGE_DX10 SETNE_DX10"),
    (16, 1, ANY, "FRACT TRUNC CEIL RNDNE FLOOR"),
    (25, 1, ANY, "MOV"),
    (26, 0, ANY, "NOP"),
    (30, 2, ANY, "PRED_SETGT_UINT PRED_SETGE_UINT PRED_SETE PRED_SETGT PRED_SETGE PRED_SETNE"),
    (44, 2, ANY, "KILLE KILLGT KILLGE KILLNE AND_INT OR_INT XOR_INT"),
    (51, 1, ANY, "NOT_INT"),
    (52, 2, ANY, "ADD_INT SUB_INT MAX_INT MIN_INT MAX_UINT MIN_UINT"),
    (58, 2, ANY, "SETE_INT SETGT_INT SETGE_INT SETNE_INT SETGT_UINT SETGE_UINT KILLGT_UINT KILLGE_UINT"),
    (66, 2, ANY, "PRED_SETE_INT PRED_SETGT_INT PRED_SETGE_INT PRED_SETNE_INT"),
    (70, 2, ANY, "KILLE_INT KILLGT_INT KILLGE_INT KILLNE_INT"),
)
_APPROXIMATE: Final = (
    "EXP_IEEE LOG_CLAMPED LOG_IEEE RECIP_CLAMPED RECIP_FF RECIP_IEEE "
    "RECIPSQRT_CLAMPED RECIPSQRT_FF RECIPSQRT_IEEE SQRT_IEEE"
)
_MULTIPLIES: Final = "MULLO_INT MULHI_INT MULLO_UINT MULHI_UINT"
_SHIFTS: Final = "ASHR_INT LSHR_INT LSHL_INT"
_REDUCTIONS: Final = ("DOT4", "DOT4_IEEE", "CUBE", "MAX4")

_BEFORE_EVERGREEN: Final[_Rows] = (
    (24, 1, VECTOR, "MOVA_INT"),
    (80, 2, VECTOR, "DOT4 DOT4_IEEE CUBE"),
    (83, 1, VECTOR, "MAX4"),
    (97, 1, TRANS, f"{_APPROXIMATE} FLT_TO_INT INT_TO_FLT UINT_TO_FLT SIN COS"),
    (115, 2, TRANS, _MULTIPLIES),
    (120, 1, TRANS, "RECIP_UINT FLT_TO_UINT"),
    (12, 3, TRANS, "MUL_LIT"),
    (16, 3, ANY, "MULADD MULADD_M2 MULADD_M4 MULADD_D2 MULADD_IEEE"),
    (24, 3, ANY, "CNDE CNDGT CNDGE"),
    (28, 3, ANY, "CNDE_INT CNDGT_INT CNDGE_INT"),
)
_SINCE_EVERGREEN: Final[_Rows] = (
    (21, 2, ANY, _SHIFTS),
    (80, 1, ANY, "FLT_TO_INT BFREV_INT"),
    (82, 2, ANY, "ADDC_UINT SUBB_UINT"),
    (84, 0, ANY, "GROUP_BARRIER"),
    (129, 1, TRANS, _APPROXIMATE),
    (141, 1, TRANS, "SIN COS"),
    (143, 2, TRANS, _MULTIPLIES),
    (160, 2, VECTOR, "BFM_INT"),
    (162, 1, VECTOR, "FLT32_TO_FLT16 FLT16_TO_FLT32 UBYTE0_FLT UBYTE1_FLT UBYTE2_FLT UBYTE3_FLT"),
    (170, 1, VECTOR, "BCNT_INT FFBH_UINT FFBL_INT FFBH_INT"),
    (176, 1, VECTOR, "FLT_TO_INT_RPI FLT_TO_INT_FLOOR"),
    (178, 2, VECTOR, "MULHI_UINT24"),
    (179, 1, VECTOR, "MBCNT_32HI_INT"),
    (181, 2, VECTOR, "MUL_UINT24"),
    (183, 1, 0b0111, "MBCNT_32LO_ACCUM_PREV_INT"),  # It adds the MBCNT_32HI_INT in the slot above.
    (190, 2, VECTOR, "DOT4 DOT4_IEEE CUBE"),
    (193, 1, VECTOR, "MAX4"),
    (204, 1, VECTOR, "MOVA_INT"),
    (4, 3, VECTOR, "BFE_UINT BFE_INT BFI_INT FMA"),
    (11, 3, VECTOR, "LERP_UINT BIT_ALIGN_INT BYTE_ALIGN_INT SAD_ACCUM_UINT SAD_ACCUM_HI_UINT MULADD_UINT24"),
    (20, 3, ANY, "MULADD MULADD_M2 MULADD_M4 MULADD_D2 MULADD_IEEE CNDE CNDGT CNDGE CNDE_INT CNDGT_INT CNDGE_INT"),
    (31, 3, TRANS, "MUL_LIT"),
)
_CONVERSIONS: Final = "FLT_TO_UINT INT_TO_FLT UINT_TO_FLT"
_ALU: Final[dict[str, _Rows]] = {
    "r600": (*_BEFORE_EVERGREEN, (112, 2, TRANS, _SHIFTS)),
    "r700": (*_BEFORE_EVERGREEN, (112, 2, ANY, _SHIFTS)),
    "evergreen": (*_SINCE_EVERGREEN, (148, 1, TRANS, "RECIP_UINT"), (154, 1, TRANS, _CONVERSIONS)),
    "cayman": (
        *_SINCE_EVERGREEN,
        (91, 2, VECTOR, "MUL_INT24 MULHI_INT24"),
        (154, 1, VECTOR, _CONVERSIONS),
        (8, 3, VECTOR, "MULADD_INT24"),
    ),
}

_LDS_ATOMICS: Final = "ADD SUB RSUB INC DEC MIN_INT MAX_INT MIN_UINT MAX_UINT AND OR XOR"
# Here the third number counts results. The first source is an address in bytes.
_LDS: Final[_Rows] = (
    (0, 2, 0, _LDS_ATOMICS),
    (12, 3, 0, "MSKOR"),
    (13, 2, 0, "WRITE"),
    (14, 3, 0, "WRITE_REL"),
    (16, 3, 0, "CMP_STORE"),
    (18, 2, 0, "BYTE_WRITE SHORT_WRITE"),
    (32, 2, 1, _LDS_ATOMICS),
    (44, 3, 1, "MSKOR"),
    (45, 2, 1, "XCHG"),
    (48, 3, 1, "CMP_XCHG"),
    (50, 1, 1, "READ"),
    (51, 1, 2, "READ_REL"),
    (52, 2, 2, "READ2"),
    (54, 1, 1, "BYTE_READ UBYTE_READ SHORT_READ USHORT_READ"),
)


def _numbered(*runs: tuple[int, str]) -> dict[str, int]:
    return {name: number for first, names in runs for number, name in enumerate(names.split(), first)}


def _alu_opcodes(chip: Chip) -> dict[str, AluOpcode]:
    table = {}
    for first, sources, slots, names in (*_COMMON, *_ALU[chip.family]):
        usable_slots = slots if chip.has_trans_slot else (slots & VECTOR) or VECTOR
        for number, name in enumerate(names.split(), first):
            span = 4 if name in _REDUCTIONS else 1
            if slots == TRANS and not chip.has_trans_slot:  # Cayman's units join to do what the fifth one did.
                span = 3 if sources == 1 else 4
            table[name] = AluOpcode(
                name, number, sources, usable_slots, form="op3" if sources == 3 else "op2", span=span,
                is_reduction=name in _REDUCTIONS, sets_predicate=name.startswith("PRED_SET"),
                kills=name.startswith("KILL"),
            )  # fmt: skip
    if not chip.has_fma:
        table.pop("FMA", None)
    for first, sources, results, names in _LDS if chip.has_compute else ():
        for number, stem in enumerate(names.split(), first):
            name = f"LDS_{stem}_RET" if results else f"LDS_{stem}"
            table[name] = AluOpcode(name, number, sources, FIRST, "lds", results=results)
    return table


@cache
def opcodes(chip: Chip) -> Opcodes:
    flow = _numbered(
        (0, "NOP TEX VTX"),
        (5, "LOOP_END LOOP_START_DX10"),
        (8, "LOOP_CONTINUE LOOP_BREAK JUMP PUSH"),
        (13, "ELSE POP"),
        (19, "CALL_FS"),
    )
    clauses = _numbered((8, "ALU ALU_PUSH_BEFORE ALU_POP_AFTER ALU_POP2_AFTER"), (15, "ALU_ELSE_AFTER"))
    texture = _numbered(
        (3, "LD GET_TEXTURE_RESINFO"),
        (7, "GET_GRADIENTS_H GET_GRADIENTS_V"),
        (11, "SET_GRADIENTS_H SET_GRADIENTS_V"),
        (16, "SAMPLE SAMPLE_L SAMPLE_LB SAMPLE_LZ SAMPLE_G"),
        (24, "SAMPLE_C SAMPLE_C_L SAMPLE_C_LB SAMPLE_C_LZ SAMPLE_C_G"),
    )
    if not chip.has_compute:
        exports = _numbered((32, "MEM_STREAM0 MEM_STREAM1 MEM_STREAM2 MEM_STREAM3"), (39, "EXPORT EXPORT_DONE"))
        return Opcodes(_alu_opcodes(chip), flow, clauses, exports, {}, texture)

    flow["WAIT_ACK"] = 26
    streams = " ".join(f"MEM_STREAM{stream}_BUF{buffer}" for stream in range(4) for buffer in range(4))
    exports = _numbered((64, f"{streams} MEM_SCRATCH"), (83, "EXPORT EXPORT_DONE"), (86, "MEM_RAT MEM_RAT_CACHELESS"))
    # Cayman's manual drops MSKOR, but LLVM's sub-dword stores use it there too.
    atomics = "ADD SUB RSUB MIN_INT MIN_UINT MAX_INT MAX_UINT AND OR XOR MSKOR INC_UINT DEC_UINT"
    rat = _numbered((0, "NOP"), (4, "CMPXCHG_INT"), (7, atomics))
    rat |= {f"{name}_RTN": number + 32 for name, number in rat.items()} | {"STORE_TYPED": 1, "XCHG_RTN": 34}
    if chip.family == "cayman":
        flow["END"] = 32
        del flow["VTX"]
        rat["STORE_DWORD"] = 20
    else:
        rat["STORE_RAW"] = 2
    return Opcodes(_alu_opcodes(chip), flow, clauses, exports, rat, texture)
