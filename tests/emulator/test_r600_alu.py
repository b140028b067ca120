"""Every ALU opcode of the R600 family, against values worked out from the Evergreen and Cayman manuals."""

import math
import operator

import numpy as np
import pytest

from support.r600_programs import alu, export, shade
from wavesmith.isa.r600.opcodes import opcodes
from wavesmith.isa.r600.processors import CHIPS

INF, NAN, MAX = math.inf, math.nan, float(np.finfo(np.float32).max)
TINY = 2.0**-126

# Rows of sources and a result. An int stands for its bits.
VALUES = {
    "ADD": [(1.5, 2.0, 3.5), (TINY / 2, TINY / 2, 0.0)],
    "MUL": [(3.0, -2.0, -6.0), (0.0, INF, 0.0)],
    "MUL_IEEE": [(0.0, INF, NAN), (TINY, -0.5, -0.0)],
    "MAX": [(1.0, 2.0, 2.0), (NAN, 2.0, 2.0), (1.0, NAN, NAN)],
    "MIN": [(1.0, 2.0, 1.0), (NAN, 2.0, 2.0), (1.0, NAN, NAN)],
    "MAX_DX10": [(1.0, 2.0, 2.0), (1.0, NAN, 1.0)],
    "MIN_DX10": [(1.0, 2.0, 1.0), (1.0, NAN, 1.0)],
    "FRACT": [(-1.25, 0.75)], "TRUNC": [(-1.75, -1.0)], "CEIL": [(1.25, 2.0)], "FLOOR": [(-1.25, -2.0)],
    "RNDNE": [(2.5, 2.0), (3.5, 4.0)],
    "MOV": [(1, 1), (0x7F800001, 0x7F800001)],
    "AND_INT": [(12, 10, 8)], "OR_INT": [(12, 10, 14)], "XOR_INT": [(12, 10, 6)], "NOT_INT": [(5, -6)],
    "ADD_INT": [(-1, 3, 2)], "SUB_INT": [(3, 5, -2)],
    "MAX_INT": [(-1, 3, 3)], "MIN_INT": [(-1, 3, -1)], "MAX_UINT": [(-1, 3, -1)], "MIN_UINT": [(-1, 3, 3)],
    "ADDC_UINT": [(-1, 1, 1), (-2, 1, 0)], "SUBB_UINT": [(1, 2, 1), (2, 2, 0)],
    "ASHR_INT": [(-8, 33, -4)], "LSHR_INT": [(-8, 60, 15)], "LSHL_INT": [(3, 4, 48)],
    "MULLO_INT": [(-3, 5, -15)], "MULLO_UINT": [(1 << 31, 3, 1 << 31)], "MULHI_INT": [(-3, 5, -1)],
    "MULHI_UINT": [(-3, 5, 4)], "RECIP_UINT": [(4, 1 << 30), (3, 0x55555555)],
    "MUL_UINT24": [(0xFF000003, 5, 15)], "MULHI_UINT24": [(-1, -1, 0xFFFF)], "MULADD_UINT24": [(0x1000003, 5, -1, 14)],
    "MUL_INT24": [(0xFFFFFD, 5, -15)], "MULHI_INT24": [(0x800000, 0x800000, 0x4000)],
    "MULADD_INT24": [(0xFFFFFD, 5, 1, -14)],
    "BFE_UINT": [(0xABCD, 4, 8, 0xBC), (-1, 28, 8, 15), (-1, 0, 32, 0)],
    "BFE_INT": [(0xABCD, 4, 8, -0x44), (1 << 31, 28, 8, -8)],
    "BFI_INT": [(0xFF00, 0x1234, 0xABCD, 0x12CD)], "BFM_INT": [(3, 4, 0x70)], "BFREV_INT": [(6, 0x60000000)],
    "BCNT_INT": [(0xF01, 5)], "FFBH_UINT": [(0x100, 23), (0, -1)], "FFBL_INT": [(0x100, 8), (0, -1)],
    "FFBH_INT": [(-256, 24), (1, 31), (-1, -1)],
    "BIT_ALIGN_INT": [(0x12, 0x34000000, 56, 0x1234)], "BYTE_ALIGN_INT": [(0x12, 0x34000000, 7, 0x1234)],
    "LERP_UINT": [(0xFF01, 0xFF02, 0x0001, 0xFF02)], "SAD_ACCUM_UINT": [(0x0105, 0x0401, 10, 17)],
    "SAD_ACCUM_HI_UINT": [(0x0105, 0x0401, 10, 0x7000A)],
    "EXP_IEEE": [(3.0, 8.0)], "LOG_IEEE": [(8.0, 3.0), (0.0, -INF)], "LOG_CLAMPED": [(0.0, -MAX), (2.0, 1.0)],
    "RECIP_IEEE": [(4.0, 0.25), (-0.0, -INF)], "RECIP_CLAMPED": [(-0.0, -MAX)], "RECIP_FF": [(-0.0, -0.0), (2.0, 0.5)],
    "RECIPSQRT_IEEE": [(4.0, 0.5), (0.0, INF)], "RECIPSQRT_CLAMPED": [(0.0, MAX)], "RECIPSQRT_FF": [(0.0, 0.0)],
    "SQRT_IEEE": [(9.0, 3.0), (-1.0, NAN)],
    "SIN": [(0.25, 1.0), (300.25, 0.0)], "COS": [(0.5, -1.0), (300.5, 1.0)],
    "FLT_TO_INT": [(-2.0, -2), (NAN, 0), (INF, 0x7FFFFFFF)], "FLT_TO_UINT": [(2.75, 2), (-INF, 0), (INF, -1)],
    "FLT_TO_INT_RPI": [(-2.5, -2), (2.5, 3)], "FLT_TO_INT_FLOOR": [(-2.25, -3)],
    "INT_TO_FLT": [(-2, -2.0)], "UINT_TO_FLT": [(-2, 2.0**32)],
    "FLT32_TO_FLT16": [(-2.0, 0xC000), (2.0**-24, 1)], "FLT16_TO_FLT32": [(0xFFFFC000, -2.0), (1, 2.0**-24)],
    **{f"UBYTE{byte}_FLT": [(0x84838281, 129.0 + byte)] for byte in range(4)},
    "MULADD": [(2.0, 3.0, 1.0, 7.0), (0.0, INF, 1.0, 1.0)],
    "MULADD_M2": [(2.0, 3.0, 1.0, 14.0)], "MULADD_M4": [(2.0, 3.0, 1.0, 28.0)], "MULADD_D2": [(2.0, 3.0, 1.0, 3.5)],
    "MULADD_IEEE": [(0.0, INF, 1.0, NAN), (1 + 2.0**-23, 1 - 2.0**-23, -1.0, 0.0)],
    "FMA": [(1 + 2.0**-23, 1 - 2.0**-23, -1.0, -(2.0**-46))],
    "MUL_LIT": [(2.0, 3.0, 1.0, 6.0), (2.0, 3.0, 0.0, -MAX)],
    "CNDE": [(-0.0, 1, 2, 1), (NAN, 1, 2, 2)], "CNDGT": [(0.0, 1, 2, 2), (1.0, 1, 2, 1)],
    "CNDGE": [(0.0, 1, 2, 1), (-1.0, 1, 2, 2)], "CNDE_INT": [(0, 1, 2, 1), (-0.0, 1, 2, 2)],
    "CNDGT_INT": [(1, 1, 2, 1), (0, 1, 2, 2), (-1, 1, 2, 2)], "CNDGE_INT": [(0, 1, 2, 1), (-1, 1, 2, 2)],
}  # fmt: skip
_PAIRS = {"": [(1.0, 2.0), (2.0, 1.0), (0.0, -0.0), (NAN, 1.0)], "_INT": [(-1, 1), (1, -1), (1, 1)]}
_PAIRS["_UINT"] = [(2**32 - 1, 1), (1, 2**32 - 1), (1, 1)]
for _stem, _relation in (("E", operator.eq), ("GT", operator.gt), ("GE", operator.ge), ("NE", operator.ne)):
    for _suffix, _pairs in _PAIRS.items():
        _results = {"SET": (0, -1) if _suffix else (0.0, 1.0), "KILL": (0.0, 1.0), "PRED_SET": (1.0, 0.0)}
        for _prefix, _outcomes in _results.items():
            if _suffix != "_UINT" or _stem in ("GT", "GE"):
                VALUES[_prefix + _stem + _suffix] = [(*pair, _outcomes[_relation(*pair)]) for pair in _pairs]
    VALUES[f"SET{_stem}_DX10"] = [(*pair, -_relation(*pair)) for pair in _PAIRS[""]]

# What each leaves in the dwords 0 and 1 of LDS, which start as 6 and -2, and what it adds to the queues.
LDS = {
    "ADD #0 #3": (9, -2), "SUB #0 #2": (4, -2), "RSUB #0 #2": (-4, -2), "INC #0 #6": (0, -2), "DEC #0 #9": (5, -2),
    "MIN_INT #4 #1": (6, -2), "MAX_INT #4 #1": (6, 1), "MIN_UINT #4 #1": (6, 1), "MAX_UINT #4 #1": (6, -2),
    "AND #0 #3": (2, -2), "OR #0 #3": (7, -2), "XOR #0 #3": (5, -2), "MSKOR #0 #3 #9": (13, -2),
}  # fmt: skip
LDS |= {text.replace(" ", "_RET ", 1): (*after, -2 if " #4 " in text else 6) for text, after in LDS.items()}
LDS |= {
    "WRITE #4 #3": (6, 3), "WRITE_REL #0 #3 #4 lds_offset=1": (3, 4), "CMP_STORE #0 #6 #1": (1, -2),
    "BYTE_WRITE #1 #0x305": (0x506, -2), "SHORT_WRITE #6 #0x10000": (6, 0xFFFE), "XCHG_RET #0 #1": (1, -2, 6),
    "CMP_XCHG_RET #0 #1 #6": (6, -2, 6), "READ_RET #4": (6, -2, -2), "READ_REL_RET #0 lds_offset=1": (6, -2, 6, -2),
    "READ2_RET #4 #0": (6, -2, -2, 6), "BYTE_READ_RET #4": (6, -2, -2), "UBYTE_READ_RET #4": (6, -2, 0xFE),
    "SHORT_READ_RET #4": (6, -2, -2), "USHORT_READ_RET #4": (6, -2, 0xFFFE),
}  # fmt: skip
TESTED_APART = {"NOP", "MOVA_INT", "GROUP_BARRIER", "DOT4", "DOT4_IEEE", "CUBE", "MAX4"}


def bits(value):
    return int(np.float32(value).view(np.uint32)) if isinstance(value, float) else value % 2**32


def exported(*bundles, inputs=(), mcpu="cypress", **launch):
    """T1 at the end."""
    return shade([alu(*bundles, mcpu=mcpu), export(1)], inputs, mcpu, "vs", **launch).exports["mrt0"].data


def test_every_opcode_has_values():
    names = {name for chip in CHIPS.values() for name in opcodes(chip).alu if not name.startswith("MBCNT")}
    assert names == {*VALUES, *TESTED_APART, *(f"LDS_{text.split()[0]}" for text in LDS)}


@pytest.mark.parametrize("name", VALUES)
def test_values(name):
    rows = np.array([[bits(value) for value in row] for row in VALUES[name]], np.uint32)
    for mcpu in ("cypress", "cayman"):
        if opcode := opcodes(CHIPS[mcpu]).alu.get(name):
            sources = " ".join(f"T0.{channel}" for channel in "XYZ"[: opcode.sources])
            text = "; ".join(f"{name} T1.{channel} {sources}" for channel in "XYZW"[: opcode.span])
            results = exported(text, inputs=[rows[:, :-1]], mcpu=mcpu)[:, 0]
            for result, row in zip(results, VALUES[name], strict=True):
                assert np.isnan(result) if row[-1] is NAN else result.view(np.uint32) == bits(row[-1]), (mcpu, row)


@pytest.mark.parametrize("text", LDS)
def test_lds(text):
    queued = ["", "MOV T1.Z OQAP", "MOV T1.Z OQAP; MOV T1.W OQBP"][len(LDS[text]) - 2]
    reads = ["LDS_READ2_RET #0 #4", "MOV T1.X OQA; MOV T1.Y OQBP"]
    bundles = ["LDS_WRITE #0 #6", "LDS_WRITE #4 #-2", f"LDS_{text}", *filter(None, [queued]), *reads]
    result = shade([alu(*bundles), export(1)], stage="cs", active=[True], lds_bytes=8).exports["mrt0"].data
    assert tuple(result[0].view(np.int32))[: len(LDS[text])] == LDS[text]


def across(name, first, second=""):
    pairs = zip("XYZW", first, second or "    ", strict=True)
    return "; ".join(f"{name} T1.{slot} T0.{a} {f'T0.{b}' * (b != ' ')}" for slot, a, b in pairs)


def test_reductions():
    vectors = np.float32([[1, 2, 3, 4], [0, 1, 1, INF]])
    assert exported(across("DOT4", "XYZW", "WZYX"), inputs=[vectors]).tolist() == [[20] * 4, [2] * 4]
    assert np.isnan(exported(across("DOT4_IEEE", "XYZW", "WZYX"), inputs=[vectors])[1]).all()
    assert exported(across("MAX4", "XWZY"), inputs=[vectors])[:, 0].tolist() == [4, INF]


def test_cube():
    directions = np.float32([[4, 1, 2], [-4, 1, 2], [1, 4, 2], [1, -4, 2], [1, 2, 4], [1, 2, -4]])
    assert exported(across("CUBE", "ZZXY", "YXZZ"), inputs=[directions]).tolist() == [
        [-1, -2, 8, 0], [-1, 2, -8, 1], [2, 1, 8, 2], [-2, 1, -8, 3], [-2, 1, 8, 4], [-2, -1, -8, 5],
    ]  # fmt: skip


def test_modifiers():
    text = "MOV T1.X -|T0.X|; ADD T1.Y T0.X 1.0 scale=2; MOV T1.Z T0.X clamp=1; MOV T1.W T0.X scale=3 clamp=1"
    assert exported(text, inputs=[np.float32([-3, 1.5])]).tolist() == [[-3, -8, 0, 0], [-1.5, 10, 1, 0.75]]


def test_a_bundle_reads_before_it_writes_and_forwards_its_results():
    first = "MOV T0.X T0.Y; MOV T0.Y T0.X; ADD T2.X T0.X T0.Y write=0"
    second = "MOV T1.X T0.X; MOV T1.Y T0.Y; MOV T1.Z PV.X; MOV T1.W PS"
    assert exported(first, second, inputs=[np.float32([[1, 2]])]).tolist() == [[2, 1, 2, 3]]


def test_only_the_trans_unit_truncates():
    result = exported("FLT_TO_INT T1.X T0.X; MOV T2.Y 0.0; FLT_TO_INT T1.Y T0.X", inputs=[np.float32([2.75])])
    assert result.view(np.int32)[0, :2].tolist() == [3, 2]


def test_r600_takes_radians():
    assert exported("COS T1.X T0.X", inputs=[np.float32([math.pi])], mcpu="r600")[0, 0] == -1


def test_predicates():
    bundles = ("PRED_SETGT T1.Y T0.X 0.0 update_predicate=1", "MOV T1.X 1.0 predicate=3; MOV T1.X 0.5 predicate=2")
    assert exported(*bundles, inputs=[np.float32([1, -1])])[:, :2].tolist() == [[1, 0], [0.5, 1]]


def test_counting_the_lanes_below():
    text = "MBCNT_32LO_ACCUM_PREV_INT T1.X #0x55555555; MBCNT_32HI_INT T1.Y -1"
    wanted = [[(min(lane, 32) + 1) // 2 + max(lane - 32, 0), max(lane - 32, 0)] for lane in range(64)]
    assert exported(text).view(np.uint32)[:, :2].tolist() == wanted


def test_relative_registers():
    bundles = ("MOVA_INT T0.X T0.X write=0", "MOV T1.X T3[AR].X", "MOV T3[AR].X #9.0", "NOP", "MOV T1.Y T2.X")
    inputs = [np.int32([-1, 1, 0]), 0, 2.0, 3.0, 4.0]
    assert exported(*bundles, inputs=inputs)[:, :2].tolist() == [[2, 9], [4, 2], [3, 2]]


def test_constant_buffers():
    constants = {0: np.float32([1, 2]), 1: np.arange(128, dtype=np.float32)}
    assert exported("ADD T1.X KC0[0].Y KC1[2].Z", constants=constants)[0, 0] == 2 + 4 * 18 + 2
